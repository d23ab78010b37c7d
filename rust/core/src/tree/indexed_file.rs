//! What the tree keeps of a file whose content is indexed. The signatures themselves are in the
//! index's store, under the block numbers that are recorded here.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::sync::lock;

/// The block numbers of files that no tree holds any more, waiting for the store to reuse them.
pub(crate) type ReleasedBlocks = Arc<Mutex<Vec<Range<u32>>>>;

/// Where a block ends in its file.
#[derive(Clone, Copy, Default)]
pub(crate) struct BlockEnd {
    /// The offset just past the block's last byte.
    pub offset: u64,
    /// How many lines the file has up to there.
    pub lines: u64,
}

/// A file as it was when it was indexed.
///
/// Its block numbers are released only when the last tree that holds it is dropped, so that they
/// never come to mean another file while a search still walks an old view.
pub(crate) struct IndexedFile {
    /// The numbers of its blocks in the store. A binary file has none.
    pub blocks: Range<u32>,
    /// Its stamp from just before it was read.
    pub stamp: u64,
    /// Whether any later write is sure to have changed `stamp`.
    pub settled: bool,
    /// The end of each block. Empty if there is only one, or if the text had to be decoded.
    pub block_ends: Box<[BlockEnd]>,
    /// Where `blocks` goes when this is dropped.
    pub released: ReleasedBlocks,
}

impl IndexedFile {
    /// The byte range of a run of blocks, and how many lines come before it.
    pub fn extent(&self, run: &Range<usize>) -> (Range<u64>, u64) {
        let start = match run.start {
            0 => BlockEnd::default(),
            first => self.block_ends[first - 1],
        };
        (start.offset..self.block_ends[run.end - 1].offset, start.lines)
    }

    /// `runs` of blocks, each widened to take in at least `before` and `after` more lines, and
    /// joined where they then meet.
    pub fn with_context(
        &self,
        runs: &[Range<usize>],
        before: u64,
        after: u64,
    ) -> Vec<Range<usize>> {
        let lines_before = |block: usize| self.extent(&(block..block + 1)).1;
        let blocks = self.block_ends.len();
        let mut widened: Vec<Range<usize>> = Vec::new();
        for run in runs {
            let Range { mut start, mut end } = *run;
            while start > 0 && lines_before(run.start) - lines_before(start) < before {
                start -= 1;
            }
            while end < blocks && lines_before(end) - lines_before(run.end) < after {
                end += 1;
            }
            match widened.last_mut() {
                Some(last) if last.end >= start => last.end = end,
                _ => widened.push(start..end),
            }
        }
        widened
    }

    /// About how much memory this takes, with the counts of its `Arc` and the allocator's header.
    pub fn bytes(&self) -> usize {
        size_of::<IndexedFile>() + 3 * size_of::<usize>() + size_of_val(&*self.block_ends)
    }
}

impl Drop for IndexedFile {
    fn drop(&mut self) {
        if !self.blocks.is_empty() {
            lock(&self.released).push(self.blocks.clone());
        }
    }
}
