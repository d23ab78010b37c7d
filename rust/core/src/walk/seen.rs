//! What a walk noticed besides its results, from which an empty result is explained.

use std::collections::VecDeque;

use crate::index::IndexView;
use crate::source::Kind;
use crate::tree::Node;

/// The most entries in a tree that is small enough to be walked again for a hint.
pub(crate) const SMALL_TREE: usize = 2500;
/// The most links, and the most look-alikes, that are kept.
pub(super) const MAX_NOTED: usize = 32;

/// What a walk noticed. No path in it is denied or ignored.
#[derive(Default)]
pub(crate) struct Seen {
    /// Whether a wanted entry was left out because it is ignored.
    pub ignored: bool,
    /// Whether one was left out because it is hidden.
    pub hidden: bool,
    /// The index, if it was used.
    pub index: Option<IndexView>,
    /// Whether any file was handed to the visitor.
    pub visited: bool,
    /// How many entries were in the folders that had to be opened.
    pub entries_read: usize,
    /// How many entries the index has below the starts. The count stops past [`SMALL_TREE`].
    pub entries_known: usize,
    /// The absolute paths of some links that were not followed.
    pub links: Vec<Vec<u8>>,
    /// Some entries that match the filter's look-alike globs: their paths as results show them.
    pub look_alikes: Vec<(Vec<u8>, Kind)>,
}

impl Seen {
    /// Adds what the walk from another start saw.
    pub(super) fn add(&mut self, other: Seen) {
        self.ignored |= other.ignored;
        self.hidden |= other.hidden;
        self.index = other.index.or(self.index.take());
        self.visited |= other.visited;
        self.entries_read += other.entries_read;
        self.entries_known += other.entries_known;
        self.links.extend(other.links.into_iter().take(MAX_NOTED - self.links.len()));
        let room = MAX_NOTED - self.look_alikes.len();
        self.look_alikes.extend(other.look_alikes.into_iter().take(room));
    }

    /// Whether all that was walked is small enough to be read again.
    pub fn is_small(&self) -> bool {
        self.entries_read.max(self.entries_known) <= SMALL_TREE
    }

    /// Whether another walk would be quick: the tree is small, or the index covers nearly all of it.
    pub fn can_walk_again(&self) -> bool {
        self.entries_read <= SMALL_TREE
    }
}

/// How many entries are in and below `node`, or some number over [`SMALL_TREE`].
pub(super) fn count_entries(node: &Node) -> usize {
    let mut count = node.entries.len();
    // Breadth first, and a folder is counted before its entries are gone through, so few are.
    let mut waiting = VecDeque::from([node]);
    while let Some(node) = waiting.pop_front() {
        for child in node.children() {
            count += child.entries.len();
            if count > SMALL_TREE {
                return count;
            }
            waiting.push_back(child);
        }
    }
    count
}
