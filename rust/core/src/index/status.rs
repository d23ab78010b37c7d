//! The index's report on itself.

use super::event::WatchRefusal;
use super::shared::Shared;
use crate::source::Kind;
use crate::tree::{Known, Node};

/// How searches are answered now, and why.
#[derive(Default)]
pub struct Status {
    /// `watch`, `sweep` or `scan`.
    pub mode: &'static str,
    /// Why that mode is in use, for a person to read.
    pub reason: String,
    /// Whether a round of building has run to its end.
    pub ready: bool,
    /// How many files the tree has, not counting ignored ones.
    pub files: usize,
    /// How many of those have no signature, so that every search reads them.
    pub pending: usize,
    /// About how much memory the tree and the signatures take.
    pub bytes: usize,
    /// How many folders are watched.
    pub watches: usize,
}

impl Status {
    /// The status when no index answers.
    pub(super) fn scan(reason: &str) -> Status {
        Status { mode: "scan", reason: reason.to_owned(), ..Status::default() }
    }

    /// The status of a running index. Its tree is counted after the lock is released.
    pub(super) fn of(shared: &Shared) -> Status {
        if shared.is_poisoned() {
            return Status::scan("the index failed and is not trusted; warm() builds a new one");
        }
        let (tree, mut status, refusal, over_budget) = shared.update(|state| {
            state.apply_events(&shared.key);
            state.examine_arrivals(&shared.key);
            let (mode, reason) = match &state.watcher {
                None => ("sweep", &state.no_watcher_reason[..]),
                Some(_) if state.events_are_complete() => ("watch", "inotify reports every change"),
                Some(_) => ("watch", "checking every stamp until the index has caught up"),
            };
            let status = Status {
                mode,
                reason: reason.to_owned(),
                ready: state.ready,
                bytes: state.store.bytes,
                watches: state.watcher.as_ref().map_or(0, |watcher| watcher.count()),
                ..Status::default()
            };
            (state.tree.clone(), status, state.last_refusal, state.over_budget)
        });
        let Some(tree) = tree else {
            let reason = if status.ready {
                "the root is unreadable or over the memory budget"
            } else {
                "the index is being built"
            };
            return Status { ready: status.ready, ..Status::scan(reason) };
        };
        let stats = TreeStats::of(&tree.root);
        if let Some(refusal) = refusal
            && stats.unwatched_folders > 0
        {
            let cause = match refusal {
                WatchRefusal::FileSystem => "their file system does not report every change",
                WatchRefusal::Limit => "the watch limit is reached",
            };
            status.mode = if tree.root.watch.is_some() { "watch" } else { "sweep" };
            status.reason = format!("{} folders are swept: {cause}", stats.unwatched_folders);
        }
        if over_budget {
            status.reason += "; the memory budget is reached, so the rest is scanned";
        }
        Status {
            files: stats.files,
            pending: stats.unindexed_files,
            bytes: status.bytes + stats.bytes,
            ..status
        }
    }
}

/// How much a tree holds, not counting what is ignored.
#[derive(Default)]
pub(super) struct TreeStats {
    /// How many files there are.
    pub files: usize,
    /// How many of them have no signature.
    pub unindexed_files: usize,
    /// How many folders have no watch.
    pub unwatched_folders: usize,
    /// About how much memory the tree takes, without the signatures.
    pub bytes: usize,
}

impl TreeStats {
    /// Counts `root` and all below it.
    pub fn of(root: &Node) -> TreeStats {
        let mut stats = TreeStats::default();
        stats.add(root);
        stats
    }

    fn add(&mut self, node: &Node) {
        self.bytes += node.own_bytes();
        if node.watch.is_none() {
            self.unwatched_folders += 1;
        }
        for entry in node.entries.iter().filter(|entry| entry.ignored == Some(false)) {
            let is_file = entry.kind == Kind::File;
            if is_file {
                self.files += 1;
            }
            match &entry.known {
                Known::File { file, .. } => self.bytes += file.bytes(),
                Known::Folder(child) => self.add(child),
                Known::Nothing | Known::Unindexable if is_file => self.unindexed_files += 1,
                Known::Nothing | Known::Unindexable => {}
            }
        }
    }
}
