//! What searches and the builder share, under one lock that is only ever held briefly.

use std::sync::Arc;
use std::time::Instant;

use super::Key;
use super::event::{Event, Refusal, Suspicion};
use super::store::Store;
use super::watcher::Watcher;
use crate::rules::Rules;
use crate::source::Disk;
use crate::tree::Node;

/// Past this many events during one step of the builder, everything is checked by stamps instead.
const MAX_JOURNAL: usize = 100_000;

/// The indexed tree, and what it was made under.
#[derive(Clone)]
pub(super) struct Tree {
    pub root: Arc<Node>,
    /// The root's device and inode.
    pub identity: (u64, u64),
    pub outer_rules: Arc<Rules>,
}

/// A span of time in which there was always something new to learn.
#[derive(Clone, Copy)]
pub(super) struct Unrest {
    pub first: Instant,
    pub last: Instant,
}

#[derive(Default)]
pub(super) struct State {
    pub tree: Option<Tree>,
    pub store: Store,
    /// Or why there is none.
    pub watcher: Option<Watcher>,
    pub no_watcher_reason: String,
    pub refusal: Option<Refusal>,
    /// How often events could not be relied on, and how many of those times a survey has made good.
    pub doubts: u64,
    pub doubts_cleared: u64,
    /// A search saw a change that no event had reported.
    pub drifted: bool,
    pub unrest: Option<Unrest>,
    /// While the builder works from a copy of the tree: the events that its result must also get.
    pub journal: Option<Vec<Event>>,
    pub tree_bytes: usize,
    pub over_budget: bool,
    pub ready: bool,
}

impl State {
    /// Whether watches vouch for the tree.
    pub fn is_trusted(&self) -> bool {
        self.doubts == self.doubts_cleared
    }

    /// Until the next full survey, searches check every stamp.
    pub fn doubt(&mut self) {
        self.doubts += 1;
        self.stir();
    }

    /// Notes that the builder has work.
    pub fn stir(&mut self) {
        let now = Instant::now();
        self.unrest =
            Some(Unrest { first: self.unrest.map_or(now, |unrest| unrest.first), last: now });
    }

    /// Applies the events that are queued now.
    pub fn catch_up(&mut self, key: &Key) {
        let Some(watcher) = &mut self.watcher else { return };
        let Some(events) = watcher.drain() else { return self.doubt() };
        if events.is_empty() {
            return;
        }
        let (mut suspect, mut stirred) = (true, true);
        if let Some(Tree { root, .. }) = &mut self.tree {
            let (root_path, skip_dirs, top) = (&key.root[..], &key.skip_dirs, &*Disk::top());
            suspect = Suspicion { root, root_path, skip_dirs, top }.is_raised_by(&events);
            stirred = events.iter().fold(false, |stirred, event| event.apply(root) | stirred);
        }
        if let Some(journal) = &mut self.journal {
            suspect |= journal.len() > MAX_JOURNAL;
            if journal.len() <= MAX_JOURNAL {
                journal.extend(events);
            }
        }
        // Before there is a tree, nothing is known that a hidden change could make wrong.
        if suspect && self.tree.is_some() {
            self.doubt();
        } else if stirred {
            self.stir();
        }
    }

    /// Makes `tree` the tree, less what has changed since the journal was begun.
    pub fn publish(&mut self, mut tree: Option<Tree>) -> Option<Tree> {
        let journal = self.journal.take().unwrap_or_default();
        if let Some(Tree { root, .. }) = &mut tree
            && journal.iter().fold(false, |stirred, event| event.apply(root) | stirred)
        {
            self.stir();
        }
        if journal.len() > MAX_JOURNAL {
            self.doubt();
        }
        std::mem::replace(&mut self.tree, tree)
    }
}
