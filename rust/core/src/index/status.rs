//! The index's report on itself.

use std::path::PathBuf;

use super::event::WatchRefusal;
use super::shared::Shared;
use super::snapshot::Snapshot;
use super::tree_stats::TreeStats;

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
    /// How many files were indexed too soon after a write for a snapshot to hold them.
    pub recent: usize,
    /// The snapshot that was loaded or last saved.
    pub snapshot: Option<PathBuf>,
    /// Why the last snapshot could not be saved.
    pub snapshot_error: Option<String>,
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
                snapshot: Snapshot::of(&shared.key)
                    .filter(|_| state.snapshot == Some(Ok(())))
                    .map(|snapshot| snapshot.path()),
                snapshot_error: state.snapshot.clone().and_then(Result::err),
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
            recent: stats.unsettled_files,
            bytes: status.bytes + stats.bytes,
            ..status
        }
    }
}
