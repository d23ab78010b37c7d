//! What the tree keeps of a file whose content is indexed.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::source::Stat;
use crate::sync::lock;

/// The block numbers of files that no tree holds any more, waiting to be used again.
pub(crate) type Released = Arc<Mutex<Vec<Range<u32>>>>;

/// Where a block ends, and how many lines the file has up to there.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cut {
    pub offset: u64,
    pub lines: u64,
}

/// A file as it was when it was signed. Its block numbers are reused once no tree holds it.
pub(crate) struct IndexedFile {
    pub blocks: Range<u32>,
    pub stamp: u64,
    pub settled: bool,
    /// Empty unless its blocks can be read one by one.
    pub cuts: Box<[Cut]>,
    pub released: Released,
}

impl IndexedFile {
    /// Whether `stat` alone shows that the file has not changed since.
    pub fn proves(&self, stat: &Stat) -> bool {
        self.settled && self.stamp == stat.stamp()
    }

    /// Whether the open file with `stat` can be searched by [`IndexedFile::extent`].
    pub fn can_read_blocks(&self, stat: &Stat) -> bool {
        !self.cuts.is_empty() && self.stamp == stat.stamp()
    }

    /// The bytes of a run of blocks, and how many lines come before them.
    pub fn extent(&self, run: &Range<usize>) -> (Range<u64>, u64) {
        let start = run.start.checked_sub(1).map_or(Cut::default(), |before| self.cuts[before]);
        (start.offset..self.cuts[run.end - 1].offset, start.lines)
    }

    pub fn bytes(&self) -> usize {
        size_of::<IndexedFile>() + 3 * size_of::<usize>() + size_of_val(&*self.cuts)
    }
}

impl Drop for IndexedFile {
    fn drop(&mut self) {
        if !self.blocks.is_empty() {
            lock(&self.released).push(self.blocks.clone());
        }
    }
}
