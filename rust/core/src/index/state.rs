//! What searches and the builder share under one lock, and how events and finished work change it.
//!
//! A search holds the lock while it applies the queued events and probes the signatures. The builder
//! lists folders and reads files without it, but holds it while it stores the signatures of a whole
//! batch of files, and a search that begins then has to wait.

use std::sync::Arc;
use std::time::Instant;

use super::event::{self, Event, WatchRefusal};
use super::hard_links::{Arrivals, LinkRisk};
use super::key::IndexKey;
use super::store::Store;
use super::watcher::Watcher;
use crate::rules::Rules;
use crate::tree::Node;

/// Past this many events during one step of the builder, a full check replaces the journal.
const MAX_JOURNAL: usize = 100_000;
/// A new snapshot is due once one file in this many differs from the last.
const FILES_PER_UNSAVED: usize = 100;

/// The indexed tree, and what it was built from.
#[derive(Clone)]
pub(super) struct Tree {
    /// The node of the workspace's root.
    pub root: Arc<Node>,
    /// The root's device and inode.
    pub identity: (u64, u64),
    /// The ignore rules from above the root.
    pub outer_rules: Arc<Rules>,
}

/// When the changes that are not yet indexed began, and when the latest came.
#[derive(Clone, Copy)]
pub(super) struct PendingChanges {
    /// When the first was noticed.
    pub first: Instant,
    /// When the latest was noticed.
    pub last: Instant,
}

/// Everything about an index that changes.
#[derive(Default)]
pub(super) struct State {
    /// The tree; `None` before the first refresh, or if the root could not be listed.
    pub tree: Option<Tree>,
    /// The signatures of the tree's files. Only the holder of the `building` lock changes them or
    /// takes another reference, which lets it save them while searches go on.
    pub store: Arc<Store>,
    /// The source of events; `None` if searches sweep.
    pub watcher: Option<Watcher>,
    /// Why `watcher` is `None`, for the status.
    pub no_watcher_reason: String,
    /// Why a folder was last left without a watch, for the status.
    pub last_refusal: Option<WatchRefusal>,
    /// Goes up each time a change may have gone unreported.
    pub required_generation: u64,
    /// What `required_generation` was when the last finished full refresh began. These are counters
    /// and not a flag so that a refresh does not clear a demand that came while it ran.
    pub checked_generation: u64,
    /// Whether a search has seen a change that no event reported. The next refresh is then full.
    pub drifted: bool,
    /// The new names, which may be hard links to indexed files.
    pub arrivals: Arrivals,
    /// Since when a link may have come and gone unexamined, if no full refresh has begun since.
    pub link_suspected: Option<Instant>,
    /// The changes that the builder has yet to take up; `None` if there are none.
    pub pending: Option<PendingChanges>,
    /// While the builder works without the lock: the events to apply to its result as well.
    pub journal: Option<Vec<Event>>,
    /// About how much memory the tree took at the last refresh.
    pub tree_bytes: usize,
    /// Whether anything was ever left out to stay within the memory budget.
    pub over_budget: bool,
    /// Whether a round of building has run to its end.
    pub ready: bool,
    /// How many files the tree had at the last refresh.
    pub files: usize,
    /// Whether a refresh has had the chance to start from the snapshot.
    pub snapshot_tried: bool,
    /// Whether a snapshot was loaded or saved, or why the last could not be saved.
    pub snapshot: Option<Result<(), String>>,
    /// How many names were listed and files indexed since then: work that the next process would repeat.
    pub unsaved: usize,
}

impl State {
    /// Whether events have reported every change in the watched folders.
    pub fn events_are_complete(&self) -> bool {
        self.required_generation == self.checked_generation
    }

    /// Stops trusting watches: searches check every stamp until a full refresh has done so.
    pub fn require_full_check(&mut self) {
        self.required_generation += 1;
        self.arrivals.clear();
        self.mark_dirty();
    }

    /// Notes that the builder has work.
    pub fn mark_dirty(&mut self) {
        let now = Instant::now();
        let first = self.pending.map_or(now, |pending| pending.first);
        self.pending = Some(PendingChanges { first, last: now });
    }

    /// Whether enough has been built since the last snapshot to be worth another.
    pub fn needs_saving(&self) -> bool {
        self.ready && self.unsaved > self.files / FILES_PER_UNSAVED
    }

    /// How many watches the index may have; `None` without a watcher.
    pub fn watch_limit(&self) -> Option<usize> {
        self.watcher.as_ref().map(Watcher::limit)
    }

    /// Applies the events that are queued now, so that the tree holds nothing that they outdate.
    pub fn apply_events(&mut self, key: &IndexKey) {
        let Some(watcher) = &mut self.watcher else { return };
        let Some(events) = watcher.drain() else {
            self.require_full_check();
            return;
        };
        if events.is_empty() {
            return;
        }
        let root = self.tree.as_ref().map(|tree| &tree.root);
        let risk = self.arrivals.note(&events, root, key);
        let mut may_hide_change = false;
        let mut has_work = true;
        if let Some(Tree { root, .. }) = &mut self.tree {
            may_hide_change |= events.iter().any(|event| event.needs_full_check(root, key));
            has_work = event::apply_all(&events, root);
        }
        if let Some(journal) = &mut self.journal {
            if journal.len() > MAX_JOURNAL {
                may_hide_change = true;
            } else {
                journal.extend(events);
            }
        }
        if may_hide_change {
            self.require_full_check();
        } else if has_work {
            self.mark_dirty();
        }
        self.act_on(risk);
    }

    /// Looks for hard links among the new names. Watches may be trusted only after this.
    pub fn examine_arrivals(&mut self, key: &IndexKey) {
        let Some(tree) = self.tree.as_ref().filter(|_| self.events_are_complete()) else { return };
        let risk = self.arrivals.examine(&tree.root, key);
        self.act_on(risk);
    }

    /// Has the stamps checked as `risk` calls for: in the background, or by every search.
    fn act_on(&mut self, risk: LinkRisk) {
        match risk {
            LinkRisk::None => {}
            LinkRisk::Passed if self.link_suspected.is_some() => {}
            LinkRisk::Passed => {
                self.link_suspected = Some(Instant::now());
                self.mark_dirty();
            }
            LinkRisk::Present => self.require_full_check(),
        }
    }

    /// Makes `tree` the current tree, after applying the journal to it. Gives the old one, which may
    /// be large, for the caller to drop once it has released the lock.
    pub fn publish(&mut self, mut tree: Option<Tree>) -> Option<Tree> {
        let journal = self.journal.take().unwrap_or_default();
        if let Some(Tree { root, .. }) = &mut tree
            && event::apply_all(&journal, root)
        {
            self.mark_dirty();
        }
        if journal.len() > MAX_JOURNAL {
            self.require_full_check();
        }
        std::mem::replace(&mut self.tree, tree)
    }
}
