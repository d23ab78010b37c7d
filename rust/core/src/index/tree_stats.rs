//! Counting what a tree holds.

use crate::source::Kind;
use crate::tree::{Known, Node};

/// How much a tree holds, not counting what is ignored.
#[derive(Default)]
pub(super) struct TreeStats {
    /// How many files there are.
    pub files: usize,
    /// How many of them have no signature.
    pub unindexed_files: usize,
    /// How many were indexed before their stamps had settled.
    pub unsettled_files: usize,
    /// How many blocks the indexed ones have.
    pub blocks: usize,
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
                Known::File { file, .. } => {
                    self.bytes += file.bytes();
                    self.blocks += file.blocks.len();
                    self.unsettled_files += usize::from(!file.settled);
                }
                Known::Folder(child) => self.add(child),
                Known::Nothing | Known::Unindexable if is_file => self.unindexed_files += 1,
                Known::Nothing | Known::Unindexable => {}
            }
        }
    }
}
