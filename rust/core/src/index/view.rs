//! What one search takes from the index.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::query::Query;
use super::shared::Shared;
use super::store::Candidates;
use crate::tree::{Node, Trust};

/// The tree as it was when a search began. The search walks it without a lock.
pub(crate) struct IndexView {
    /// The node of the workspace's root.
    pub root: Arc<Node>,
    /// How far the tree can be trusted at the root.
    pub trust: Trust,
    /// The blocks that may match the search's pattern; `None` if any may.
    pub candidates: Option<Candidates>,
    /// Whether this search has reported drift, so that it takes the lock for that only once.
    pub(super) drift_reported: AtomicBool,
    /// The index to report to.
    pub(super) shared: Arc<Shared>,
}

impl IndexView {
    /// Whether any indexed block may match another `query`. Files that are not indexed are not
    /// considered, so this serves only to decide whether a hint is worth a walk.
    pub fn has_candidates_for(&self, query: &Query) -> bool {
        self.shared.update(|state| state.store.probe(query)).is_none_or(|found| !found.is_empty())
    }

    /// Asks for a full refresh, because the disk differs from the tree although no event said so.
    pub fn report_drift(&self) {
        // The plain load keeps the search's threads from contending for the flag.
        if self.drift_reported.load(Relaxed) || self.drift_reported.swap(true, Relaxed) {
            return;
        }
        self.shared.update(|state| {
            state.drifted = true;
            // Marking it again would put off the round that is already due.
            if state.pending.is_none() {
                state.mark_dirty();
            }
        });
    }
}
