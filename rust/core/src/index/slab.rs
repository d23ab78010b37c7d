//! Bit-sliced storage for up to 512 signatures of one size.
//!
//! A slab is a matrix of bits. Each signature is a column, so row `n` holds bit `n` of them all, and
//! testing every signature for a few grams is an AND of a few rows.

use super::arena::{self, Arena, Extent};
use super::query::Query;
use super::signature::{self, Signature};

/// The most 64-bit words in a row: one cache line.
const MAX_WORDS: usize = 8;
/// How many rows a probe reads before it first tests whether any column is left. It mostly waits for
/// memory, and reads that do not depend on each other overlap. Each row rules out about half of the
/// columns, so these mostly leave none.
const FIRST_ROWS: usize = 12;
/// How many it reads between later tests.
const LATER_ROWS: usize = 4;
/// The most alternatives whose rows are prefetched.
const MAX_PREFETCHED: usize = 8;
/// The block number of a column that is not in use.
pub(super) const VACANT: u32 = u32::MAX;

/// One bit for each column.
type Row = [u64; MAX_WORDS];

/// A matrix of signatures, one to a column.
pub(super) struct Slab {
    /// The signatures' length in bits, which is the number of rows.
    pub size: usize,
    /// The width of a row in words; there are 64 columns to each.
    words: usize,
    /// Where the rows are, one after another.
    pub rows: Extent,
    /// The number of the block in each column, or [`VACANT`].
    pub blocks: Vec<u32>,
}

impl Slab {
    /// The most words that a row can have, with signatures of `size` bits.
    pub fn widest(size: usize) -> usize {
        1 << (arena::MAX_BYTES / (size * 8)).clamp(1, MAX_WORDS).ilog2()
    }

    /// An empty slab; `None` if there is no memory. `words` is a power of two.
    pub fn new(arena: &mut Arena, size: usize, words: usize) -> Option<Slab> {
        let rows = arena.take(size * words * 8)?;
        Some(Slab { size, words, rows, blocks: vec![VACANT; words * 64] })
    }

    /// Calls `each` with every block that passes `query`.
    pub fn probe(&self, arena: &Arena, query: &Query, mut each: impl FnMut(u32)) {
        let rows = arena.words(self.rows);
        let all = [u64::MAX; MAX_WORDS];
        let passed = match self.words {
            1 => narrow::<1>(rows, query, all),
            2 => narrow::<2>(rows, query, all),
            4 => narrow::<4>(rows, query, all),
            _ => narrow::<8>(rows, query, all),
        };
        for (at, mut word) in passed.into_iter().enumerate().take(self.words) {
            while word != 0 {
                let block = self.blocks[at * 64 + word.trailing_zeros() as usize];
                if block != VACANT {
                    each(block);
                }
                word &= word - 1;
            }
        }
    }

    /// Starts loading into the cache the rows that [`Slab::probe`] will read first.
    ///
    /// On the Linux tree, this takes a grep for an absent name from 252 to 156 µs.
    /// docs/internals/index.md has the measurement.
    pub fn prefetch(&self, arena: &Arena, query: &Query) {
        let rows = arena.words(self.rows);
        let deeper = |part| self.prefetch(arena, part);
        match query {
            Query::All => {}
            Query::Grams(hashes) => {
                for &hash in hashes.iter().take(FIRST_ROWS) {
                    prefetch(&rows[signature::position(hash, self.size) * self.words]);
                }
            }
            Query::And(parts) => parts.iter().take(1).for_each(deeper),
            Query::Or(parts) => parts.iter().take(MAX_PREFETCHED).for_each(deeper),
        }
    }

    /// Writes signatures into their columns, which all lie in one word of a row, 64 rows at a time.
    pub fn write(&self, arena: &mut Arena, group: &[(u16, &Signature)]) {
        let word = usize::from(group[0].0 / 64);
        let mask = group.iter().fold(0u64, |mask, (column, _)| mask | 1 << (column % 64));
        for (at, rows) in arena.words_mut(self.rows).chunks_exact_mut(64 * self.words).enumerate() {
            let mut square = [0; 64];
            for (column, signature) in group {
                square[usize::from(column % 64)] = signature.bits[at];
            }
            transpose(&mut square);
            for (row, bits) in rows.chunks_exact_mut(self.words).zip(square) {
                row[word] = row[word] & !mask | bits;
            }
        }
    }
}

/// The columns among `alive` that pass `query`, in `rows` of `WORDS` words.
fn narrow<const WORDS: usize>(rows: &[u64], query: &Query, mut alive: Row) -> Row {
    let is_empty = |row: &Row| row[..WORDS].iter().fold(0, |all, word| all | word) == 0;
    match query {
        Query::All => {}
        Query::Grams(hashes) => {
            let (first, later) = hashes.split_at(hashes.len().min(FIRST_ROWS));
            for group in [first].into_iter().chain(later.chunks(LATER_ROWS)) {
                for &hash in group {
                    let row =
                        &rows[signature::position(hash, rows.len() / WORDS) * WORDS..][..WORDS];
                    alive.iter_mut().zip(row).for_each(|(alive, word)| *alive &= word);
                }
                if is_empty(&alive) {
                    break;
                }
            }
        }
        Query::And(parts) => {
            for part in parts {
                if is_empty(&alive) {
                    break;
                }
                alive = narrow::<WORDS>(rows, part, alive);
            }
        }
        Query::Or(parts) => {
            let mut any = Row::default();
            for part in parts {
                let passed = narrow::<WORDS>(rows, part, alive);
                any.iter_mut().zip(passed).for_each(|(any, word)| *any |= word);
            }
            alive = any;
        }
    }
    alive
}

/// Starts loading the cache line of `word`.
#[cfg(target_arch = "x86_64")]
fn prefetch(word: &u64) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 processor has SSE, and a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(word).cast()) };
}

/// Does nothing: the prefetch was measured only on x86-64.
#[cfg(not(target_arch = "x86_64"))]
fn prefetch(_: &u64) {}

/// Swaps rows and columns of a square of bits, by swapping ever smaller corners.
fn transpose(square: &mut [u64; 64]) {
    let mut mask = u64::MAX;
    for half in [32, 16, 8, 4, 2, 1] {
        mask ^= mask << half;
        for pair in square.chunks_exact_mut(2 * half) {
            let (upper, lower) = pair.split_at_mut(half);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let differing = (*upper >> half ^ *lower) & mask;
                *upper ^= differing << half;
                *lower ^= differing;
            }
        }
    }
}
