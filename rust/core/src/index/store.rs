//! All signatures: the number of each block, and its column in a slab.

use std::collections::HashMap;
use std::ops::Range;

use super::Query;
use super::arena::Arena;
use super::grams::{SIZES, Signature};
use super::slab::{Slab, VACANT};
use crate::sync::lock;
use crate::tree::Released;

/// A probe asks for a slab's first rows this many slabs ahead.
const LOOK_AHEAD: usize = 3;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Column {
    slab: u32,
    at: u16,
    class: u8,
}

#[derive(Default)]
struct Class {
    slabs: u32,
    /// The next to use is last.
    vacant: Vec<Column>,
}

#[derive(Default)]
pub(super) struct Store {
    arena: Arena,
    slabs: Vec<Slab>,
    classes: HashMap<usize, Class>,
    /// By block number.
    columns: Vec<Column>,
    /// Unused runs of block numbers, by length.
    spare: HashMap<u32, Vec<u32>>,
    pub released: Released,
    pub bytes: usize,
}

/// The blocks that a query does not rule out.
pub(crate) struct Candidates(Vec<u64>);

impl Candidates {
    #[inline]
    pub fn any(&self, blocks: Range<u32>) -> bool {
        if blocks.is_empty() {
            return false;
        }
        let (first, last) = (blocks.start as usize, blocks.end as usize - 1);
        let (low, high) = (u64::MAX << (first % 64), u64::MAX >> (63 - last % 64));
        match self.0.get(first / 64..=last / 64) {
            Some([only]) => only & low & high != 0,
            Some([a, middle @ .., z]) => {
                a & low != 0 || z & high != 0 || middle.iter().any(|&word| word != 0)
            }
            _ => true,
        }
    }

    /// The runs of candidates among `count` blocks, counted from `first`.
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

impl Store {
    /// `None` if the query rules out nothing.
    pub fn probe(&self, query: &Query) -> Option<Candidates> {
        if matches!(query, Query::All) {
            return None;
        }
        let mut found = vec![0u64; self.columns.len().div_ceil(64)];
        for (at, slab) in self.slabs.iter().enumerate() {
            self.slabs.get(at + LOOK_AHEAD).inspect(|later| later.prefetch(&self.arena, query));
            slab.probe(&self.arena, query, |block| found[block as usize / 64] |= 1 << (block % 64));
        }
        Some(Candidates(found))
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
                self.slabs[column.slab as usize].blocks[usize::from(column.at)] = block;
                placed.push((column, signature));
            }
            Some(blocks)
        };
        let numbers = files.iter().map(|signatures| place_file(signatures)).collect();
        placed.sort_unstable_by_key(|(column, _)| *column);
        for group in placed.chunk_by(|(a, _), (b, _)| (a.slab, a.at / 64) == (b.slab, b.at / 64)) {
            let columns: Vec<_> = group.iter().map(|&(column, bits)| (column.at, bits)).collect();
            self.slabs[group[0].0.slab as usize].write(&mut self.arena, &columns);
        }
        numbers
    }

    fn take_columns(&mut self, signatures: &[Signature], max_bytes: usize) -> Option<Vec<Column>> {
        let columns =
            signatures.iter().map_while(|signature| self.take_column(signature.class, max_bytes));
        let columns: Vec<Column> = columns.collect();
        if columns.len() == signatures.len() {
            return Some(columns);
        }
        columns.into_iter().for_each(|column| self.vacate(column));
        None
    }

    /// A class's slabs widen as it fills, so that a small tree takes little memory.
    fn take_column(&mut self, class: usize, max_bytes: usize) -> Option<Column> {
        let own = self.classes.entry(class).or_default();
        if own.vacant.is_empty() {
            let size = SIZES[class];
            let words = usize::min(1 << own.slabs.min(3), Slab::widest(size));
            let bytes = words * (size * 8 + 64 * (size_of::<u32>() + size_of::<Column>()));
            if self.bytes + bytes > max_bytes {
                return None;
            }
            let (slab, class) = (self.slabs.len() as u32, class as u8);
            self.slabs.push(Slab::new(&mut self.arena, size, words)?);
            own.vacant.extend((0..words as u16 * 64).rev().map(|at| Column { slab, at, class }));
            own.slabs += 1;
            self.bytes += bytes;
        }
        own.vacant.pop()
    }

    fn vacate(&mut self, column: Column) {
        self.slabs[column.slab as usize].blocks[usize::from(column.at)] = VACANT;
        self.classes.entry(column.class.into()).or_default().vacant.push(column);
    }

    /// Runs are rounded up to a power of two, so that a growing file finds old ones to reuse.
    fn take_numbers(&mut self, count: u32) -> Range<u32> {
        if count == 0 {
            return 0..0;
        }
        let room = count.next_power_of_two();
        let first = self.spare.get_mut(&room).and_then(Vec::pop).unwrap_or_else(|| {
            let first = self.columns.len();
            self.columns.resize(first + room as usize, Column::default());
            first as u32
        });
        first..first + count
    }

    fn reclaim(&mut self) {
        let released = std::mem::take(&mut *lock(&self.released));
        for blocks in released {
            self.spare
                .entry((blocks.len() as u32).next_power_of_two())
                .or_default()
                .push(blocks.start);
            blocks.for_each(|block| self.vacate(self.columns[block as usize]));
        }
    }
}
