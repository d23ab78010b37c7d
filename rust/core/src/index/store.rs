//! The store of all signatures.
//!
//! Each block has a number, by which the tree knows it, and a column in a slab of its signature's
//! size. A file's blocks have consecutive numbers. Probing the store with a query gives the numbers of
//! the blocks that may match. The few wide signatures are not in slabs: each is kept by itself.

mod saved;

use std::collections::HashMap;
use std::ops::Range;

use super::arena::Arena;
use super::memory::has_headroom;
use super::query::Query;
use super::signature::{self, SIZES, Signature, WIDE};
use super::slab::{Slab, VACANT};
use crate::sync::lock;
use crate::tree::ReleasedBlocks;

/// A probe asks for a slab's first rows this many slabs ahead.
const LOOK_AHEAD: usize = 3;

/// Where one signature is stored.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Column {
    /// The slab's index in the store, or that of a wide signature.
    slab: u32,
    /// The column in that slab.
    at: u16,
    /// The signature's size, as an index into [`SIZES`], or [`WIDE`].
    class: u8,
}

/// The slabs of one signature size.
#[derive(Default)]
struct SizeClass {
    /// How many there are.
    slabs: u32,
    /// Their unused columns. The next to use is last.
    vacant: Vec<Column>,
}

/// The signature of a block that has too many grams for a slab.
struct WideSignature {
    /// The block's number, or [`VACANT`].
    block: u32,
    /// The filter. It is empty while this is vacant.
    bits: Box<[u64]>,
}

impl WideSignature {
    fn passes(&self, query: &Query) -> bool {
        query.passes(&|hash| {
            let (word, bit) = signature::wide_position(hash, self.bits.len());
            self.bits[word] & bit != 0
        })
    }
}

/// The signatures of one index.
#[derive(Default)]
pub(super) struct Store {
    /// The memory of the slabs.
    arena: Arena,
    /// The slabs of all sizes, oldest first.
    slabs: Vec<Slab>,
    /// The wide signatures.
    wide: Vec<WideSignature>,
    /// The bookkeeping of slabs and wide signatures, by [`Signature::class`].
    classes: HashMap<usize, SizeClass>,
    /// The column of each block, by block number.
    columns: Vec<Column>,
    /// The first number of each unused run of block numbers, by the run's length.
    free_runs: HashMap<u32, Vec<u32>>,
    /// The block numbers that trees have given up since the last insertion.
    pub released: ReleasedBlocks,
    /// How much memory the signatures and their bookkeeping take.
    pub bytes: usize,
}

/// The blocks that a query does not rule out, as one bit for each block number.
pub(crate) struct Candidates(Vec<u64>);

impl Candidates {
    /// Whether no block may match.
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    /// Whether any of `blocks` may match.
    #[inline]
    pub fn any(&self, blocks: Range<u32>) -> bool {
        if blocks.is_empty() {
            return false;
        }
        let (first, last) = (blocks.start as usize, blocks.end as usize - 1);
        // The bits of the first and of the last word that lie in the range.
        let low = u64::MAX << (first % 64);
        let high = u64::MAX >> (63 - last % 64);
        match self.0.get(first / 64..=last / 64) {
            Some([only]) => only & low & high != 0,
            Some([a, middle @ .., z]) => {
                a & low != 0 || z & high != 0 || middle.iter().any(|&word| word != 0)
            }
            // Numbers that the probe did not cover are not ruled out.
            _ => true,
        }
    }

    /// The runs of candidates among the `count` blocks from `first` on, with `first` counted as 0.
    pub fn runs(&self, first: u32, count: u32) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for at in (0..count).filter(|at| self.any(first + at..first + at + 1)).map(|at| at as usize)
        {
            match runs.last_mut() {
                Some(run) if run.end == at => run.end += 1,
                _ => runs.push(at..at + 1),
            }
        }
        runs
    }
}

/// The memory of a slab and its bookkeeping, with rows of `words` words and signatures of `size` bits.
fn slab_bytes(size: usize, words: usize) -> usize {
    words * (size * 8 + 64 * (size_of::<u32>() + size_of::<Column>()))
}

impl Store {
    /// Tests every signature against `query`. `None` if the query can rule out nothing.
    pub fn probe(&self, query: &Query) -> Option<Candidates> {
        if matches!(query, Query::All) {
            return None;
        }
        let mut passed = vec![0u64; self.columns.len().div_ceil(64)];
        let mut pass = |block: u32| passed[block as usize / 64] |= 1 << (block % 64);
        for (at, slab) in self.slabs.iter().enumerate() {
            if let Some(later) = self.slabs.get(at + LOOK_AHEAD) {
                later.prefetch(&self.arena, query);
            }
            slab.probe(&self.arena, query, &mut pass);
        }
        for wide in &self.wide {
            if wide.block != VACANT && wide.passes(query) {
                pass(wide.block);
            }
        }
        Some(Candidates(passed))
    }

    /// Stores each file's signatures under consecutive block numbers, and gives those. A file that
    /// would take the store past `max_bytes` gets none.
    pub fn insert(&mut self, files: &[&[Signature]], max_bytes: usize) -> Vec<Option<Range<u32>>> {
        self.reclaim();
        let mut placed: Vec<(Column, &Signature)> = Vec::new();
        let mut place_file = |signatures| {
            let columns = self.take_columns(signatures, max_bytes)?;
            let blocks = self.take_numbers(columns.len() as u32);
            for ((block, column), signature) in blocks.clone().zip(columns).zip(signatures) {
                self.columns[block as usize] = column;
                if signature.class == WIDE {
                    self.wide[column.slab as usize].block = block;
                } else {
                    self.slabs[column.slab as usize].blocks[usize::from(column.at)] = block;
                    placed.push((column, signature));
                }
            }
            Some(blocks)
        };
        let numbers = files.iter().map(|signatures| place_file(signatures)).collect();
        // Columns that share a word are written together.
        placed.sort_unstable_by_key(|(column, _)| *column);
        for group in placed.chunk_by(|(a, _), (b, _)| (a.slab, a.at / 64) == (b.slab, b.at / 64)) {
            let columns: Vec<_> = group.iter().map(|&(column, bits)| (column.at, bits)).collect();
            self.slabs[group[0].0.slab as usize].write(&mut self.arena, &columns);
        }
        numbers
    }

    /// A column for each signature, or none at all if they do not all fit.
    fn take_columns(&mut self, signatures: &[Signature], max_bytes: usize) -> Option<Vec<Column>> {
        let columns = signatures.iter().map_while(|signature| match signature.class {
            WIDE => self.take_wide(&signature.bits, max_bytes),
            class => self.take_column(class, max_bytes),
        });
        let columns: Vec<Column> = columns.collect();
        if columns.len() == signatures.len() {
            return Some(columns);
        }
        for column in columns {
            self.vacate(column);
        }
        None
    }

    /// A vacant column of size `class`, from a new slab if need be. Each new slab of a class is wider
    /// than the last, up to a limit, so that a small tree takes little memory.
    fn take_column(&mut self, class: usize, max_bytes: usize) -> Option<Column> {
        let size_class = self.classes.entry(class).or_default();
        if size_class.vacant.is_empty() {
            let size = SIZES[class];
            let words = usize::min(1 << size_class.slabs.min(3), Slab::widest(size));
            let bytes = slab_bytes(size, words);
            if self.bytes + bytes > max_bytes {
                return None;
            }
            let (slab, class) = (self.slabs.len() as u32, class as u8);
            self.slabs.push(Slab::new(&mut self.arena, size, words)?);
            size_class.vacant.extend((0..words as u16 * 64).rev().map(|at| Column {
                slab,
                at,
                class,
            }));
            size_class.slabs += 1;
            self.bytes += bytes;
        }
        size_class.vacant.pop()
    }

    /// A place among the wide signatures, which then holds `bits`.
    fn take_wide(&mut self, bits: &[u64], max_bytes: usize) -> Option<Column> {
        if self.bytes + size_of_val(bits) > max_bytes || !has_headroom() {
            return None;
        }
        self.bytes += size_of_val(bits);
        let column = self.classes.entry(WIDE).or_default().vacant.pop().unwrap_or_else(|| {
            self.wide.push(WideSignature { block: VACANT, bits: Box::default() });
            Column { slab: self.wide.len() as u32 - 1, at: 0, class: WIDE as u8 }
        });
        self.wide[column.slab as usize].bits = bits.into();
        Some(column)
    }

    /// Frees `column`. In a slab its bits stay until they are overwritten; a probe passes over vacant
    /// columns.
    fn vacate(&mut self, column: Column) {
        if usize::from(column.class) == WIDE {
            let wide = &mut self.wide[column.slab as usize];
            wide.block = VACANT;
            self.bytes -= size_of_val(&*std::mem::take(&mut wide.bits));
        } else {
            self.slabs[column.slab as usize].blocks[usize::from(column.at)] = VACANT;
        }
        self.classes.entry(column.class.into()).or_default().vacant.push(column);
    }

    /// `count` consecutive block numbers. Runs are reserved in powers of two, so that a growing file
    /// finds old ones to reuse.
    fn take_numbers(&mut self, count: u32) -> Range<u32> {
        if count == 0 {
            return 0..0;
        }
        let room = count.next_power_of_two();
        let first = self.free_runs.get_mut(&room).and_then(Vec::pop).unwrap_or_else(|| {
            let first = self.columns.len();
            self.columns.resize(first + room as usize, Column::default());
            first as u32
        });
        first..first + count
    }

    /// Frees the numbers and columns of the files that no tree holds any more.
    fn reclaim(&mut self) {
        let released = std::mem::take(&mut *lock(&self.released));
        for blocks in released {
            self.free_runs
                .entry((blocks.len() as u32).next_power_of_two())
                .or_default()
                .push(blocks.start);
            for block in blocks {
                self.vacate(self.columns[block as usize]);
            }
        }
    }
}
