//! Small summaries of a subtree, by which a search can skip it without entering it. Each may claim
//! more than is there, never less.

use std::ops::Range;

use memchr::memmem::Finder;
use xxhash_rust::xxh3::xxh3_64;

/// The size of a [`NameFilter`], in 64-bit words.
const NAME_WORDS: usize = 16;
/// How many of a key's last bytes are hashed.
const KEY_BYTES: usize = 32;
/// How many of a name's last bytes are a key of their own, for patterns such as `*.rs`.
const ENDING_BYTES: usize = 3;

/// A Bloom filter of names and of their last bytes. It ignores ASCII case, so that a glob which
/// finds nothing has come upon the names that differ only in that.
#[derive(Clone, Copy, Default)]
pub(crate) struct NameFilter([u64; NAME_WORDS]);

impl NameFilter {
    /// Adds a file's name and its ending.
    pub fn add(&mut self, name: &[u8]) {
        for key in [name, &name[name.len().saturating_sub(ENDING_BYTES)..]] {
            let (word, bit) = NameFilter::bit(key);
            self.0[word] |= bit;
        }
    }

    /// Adds all that `other` holds.
    pub fn merge(&mut self, other: &NameFilter) {
        for (own, other) in self.0.iter_mut().zip(other.0) {
            *own |= other;
        }
    }

    /// The bit that stands for `key`: the index of its word, and its mask.
    fn bit(key: &[u8]) -> (usize, u64) {
        let mut buffer = [0; KEY_BYTES];
        let folded = &mut buffer[..key.len().min(KEY_BYTES)];
        folded.copy_from_slice(&key[key.len() - folded.len()..]);
        folded.make_ascii_lowercase();
        let hash = xxh3_64(folded) as usize;
        (hash / 64 % NAME_WORDS, 1 << (hash % 64))
    }
}

/// Text that a file's name, written as `/name/`, must contain to match a glob.
pub(crate) struct Needle<'a> {
    /// Finds the text, in lower case.
    finder: Finder<'a>,
    /// Its bit in a [`NameFilter`], if the text fixes a whole name or an ending.
    bit: Option<(usize, u64)>,
}

impl<'a> Needle<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let key = match text {
            [b'/', whole_name @ .., b'/'] => Some(whole_name),
            [tail @ .., b'/'] => tail.last_chunk::<ENDING_BYTES>().map(|ending| &ending[..]),
            _ => None,
        };
        Needle {
            finder: Finder::new(&text.to_ascii_lowercase()).into_owned(),
            bit: key.map(NameFilter::bit),
        }
    }

    /// Whether a folder's joined `names` hold the text, in any ASCII case.
    pub fn is_in(&self, names: &[u8], scratch: &mut Vec<u8>) -> bool {
        scratch.clear();
        scratch.extend(names.iter().map(u8::to_ascii_lowercase));
        self.finder.find(scratch).is_some()
    }

    /// Whether a subtree with these `names` may have a file that contains the text.
    pub fn may_be_in(&self, names: &NameFilter) -> bool {
        self.bit.is_none_or(|(word, bit)| names.0[word] & bit != 0)
    }
}

/// How many ranges a [`BlockSpans`] keeps.
const MAX_SPANS: usize = 3;

/// A few ranges that cover a set of block numbers, and perhaps more.
///
/// Blocks are first numbered in path order, so one range covers a folder; files indexed later add
/// others, and the two closest merge when there are too many.
#[derive(Clone, Copy, Default)]
pub(crate) struct BlockSpans {
    /// Starts and ends, sorted and apart. The extra place is used while a range is added.
    ranges: [(u32, u32); MAX_SPANS + 1],
    /// How many of `ranges` are in use.
    len: u8,
}

impl BlockSpans {
    /// The ranges, in order.
    pub fn iter(&self) -> impl Iterator<Item = Range<u32>> {
        self.ranges[..self.len.into()].iter().map(|&(start, end)| start..end)
    }

    /// Adds `range`, then merges ranges that touch, and the closest ones while there are too many.
    pub fn cover(&mut self, range: Range<u32>) {
        if range.is_empty() {
            return;
        }
        let mut len = usize::from(self.len) + 1;
        self.ranges[len - 1] = (range.start, range.end);
        self.ranges[..len].sort_unstable();
        let gap = |ranges: &[(u32, u32)], at: usize| ranges[at].0.saturating_sub(ranges[at - 1].1);
        while let Some(at) = (1..len).min_by_key(|&at| gap(&self.ranges, at))
            && (len > MAX_SPANS || gap(&self.ranges, at) == 0)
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
            let (mut spans, mut all) = (BlockSpans::default(), Vec::new());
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
