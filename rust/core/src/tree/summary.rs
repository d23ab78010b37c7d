//! Small summaries of a subtree, by which a search passes over it unseen. Each may claim more than
//! is there, never less.

use std::ops::Range;

use memchr::memmem::Finder;
use xxhash_rust::xxh3::xxh3_64;

const NAME_WORDS: usize = 16;
const ENDING_BYTES: usize = 3;

/// A Bloom filter of file names and of their last bytes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Names([u64; NAME_WORDS]);

impl Names {
    pub fn add(&mut self, name: &[u8]) {
        for key in [name, &name[name.len().saturating_sub(ENDING_BYTES)..]] {
            let (word, bit) = Names::place(key);
            self.0[word] |= bit;
        }
    }

    pub fn merge(&mut self, other: &Names) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own |= other);
    }

    fn place(key: &[u8]) -> (usize, u64) {
        let hash = xxh3_64(key) as usize;
        (hash / 64 % NAME_WORDS, 1 << (hash % 64))
    }
}

/// Text that a wanted file's `/name/` holds.
pub(crate) struct Needle<'a> {
    pub finder: Finder<'a>,
    place: Option<(usize, u64)>,
}

impl<'a> Needle<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let key = text.strip_suffix(b"/").and_then(|end| {
            end.strip_prefix(b"/").or_else(|| end.last_chunk::<ENDING_BYTES>().map(|end| &end[..]))
        });
        Needle { finder: Finder::new(text), place: key.map(Names::place) }
    }

    pub fn may_be_in(&self, names: &Names) -> bool {
        self.place.is_none_or(|(word, bit)| names.0[word] & bit != 0)
    }
}

const SPANS: usize = 3;

/// A few ranges that cover a set of numbers, and perhaps more.
///
/// Blocks are first numbered in path order, so one range covers a folder; files signed later add
/// others, and the two closest merge when there are too many.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spans {
    ranges: [(u32, u32); SPANS + 1],
    len: u8,
}

impl Spans {
    pub fn iter(&self) -> impl Iterator<Item = Range<u32>> {
        self.ranges[..self.len.into()].iter().map(|&(start, end)| start..end)
    }

    pub fn cover(&mut self, range: Range<u32>) {
        if range.is_empty() {
            return;
        }
        let mut len = usize::from(self.len) + 1;
        self.ranges[len - 1] = (range.start, range.end);
        self.ranges[..len].sort_unstable();
        let gap = |ranges: &[(u32, u32)], at: usize| ranges[at].0.saturating_sub(ranges[at - 1].1);
        while let Some(at) = (1..len).min_by_key(|&at| gap(&self.ranges, at))
            && (len > SPANS || gap(&self.ranges, at) == 0)
        {
            self.ranges[at - 1].1 = self.ranges[at - 1].1.max(self.ranges[at].1);
            self.ranges.copy_within(at + 1.., at);
            len -= 1;
        }
        self.len = len as u8;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_never_lose_a_number() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let (mut spans, mut all) = (Spans::default(), Vec::new());
            for _ in 0..random.usize(..12) {
                let start = random.u32(..200);
                let range = start..start + random.u32(..30);
                all.extend(range.clone());
                spans.cover(range);
            }
            assert!(all.iter().all(|n| spans.iter().any(|span| span.contains(n))));
        }
    }
}
