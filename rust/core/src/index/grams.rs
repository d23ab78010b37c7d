//! The grams of a text, and the Bloom signature made from them.
//!
//! A text's grams are every 3 bytes in a row, and every 6 in a row that are all word characters,
//! with ASCII case folded. Part of a text has no gram that the whole lacks, which is all that a
//! search relies on.

use std::borrow::Cow;

use memchr::memmem;

/// How many different hashes there are.
const HASHES: usize = 1 << u16::BITS;
/// The length of a short gram, in bytes.
const SHORT: usize = 3;
/// The length of a long gram.
const LONG: usize = 6;
/// Bits per distinct gram, in sixteenths: a signature is at most about 40% full.
const BITS_PER_GRAM_16THS: usize = 31;
/// How many grams of each kind are hashed at a time.
const STRIDE: usize = 512;

/// The signature sizes in bits, each about a quarter above the last.
pub(super) const SIZES: [usize; 25] = {
    let mut sizes = [128usize; 25];
    let mut class = 1;
    while class < sizes.len() {
        let grown = (sizes[class - 1] * 5 / 4).next_multiple_of(64);
        sizes[class] = if grown < HASHES { grown } else { HASHES };
        class += 1;
    }
    sizes
};

/// The hashes of the grams that start at each of up to `STRIDE` bytes. Where no long gram starts,
/// its place repeats the short one.
///
/// Each step is a loop of its own over 16-bit lanes, which the compiler vectorises on any target.
struct GramHasher {
    /// The text, in lower case.
    folded: [u8; STRIDE + LONG - 1],
    /// 1 for each byte that is a letter, a digit or `_`, else 0.
    is_word: [u8; STRIDE + LONG - 1],
    /// The hash of the three bytes at each place; two of these make a long gram's.
    triples: [u16; STRIDE + SHORT],
    /// The hash of the short gram at each place.
    short: [u16; STRIDE],
    /// The hash of the long gram at each place.
    long: [u16; STRIDE],
}

impl GramHasher {
    fn new() -> GramHasher {
        GramHasher {
            folded: [0; STRIDE + LONG - 1],
            is_word: [0; STRIDE + LONG - 1],
            triples: [0; STRIDE + SHORT],
            short: [0; STRIDE],
            long: [0; STRIDE],
        }
    }

    /// Calls `each` with the short and the long hashes of each stretch of `text`.
    fn scan(&mut self, text: &[u8], mut each: impl FnMut(&[u16], &[u16])) {
        let text = fold_look_alikes(text);
        let starts = text.len().saturating_sub(SHORT - 1);
        for from in (0..starts).step_by(STRIDE) {
            let count = STRIDE.min(starts - from);
            self.hash(&text[from..], count);
            each(&self.short[..count], &self.long[..count]);
        }
    }

    /// Fills `short` and `long` for the first `count` places of `text`. It has no branches on the text,
    /// which would stop the vectorising.
    fn hash(&mut self, text: &[u8], count: usize) {
        let GramHasher { folded, is_word, triples, short, long } = self;
        // It is never more, but saying so lets the compiler drop the bounds checks.
        let count = count.min(STRIDE);
        is_word[count..count + LONG - 1].fill(0);
        for ((&byte, folded), is_word) in text.iter().zip(&mut *folded).zip(&mut *is_word) {
            let lower = byte | u8::from(byte.wrapping_sub(b'A') < 26) << 5;
            *folded = lower;
            *is_word = u8::from(
                (lower.wrapping_sub(b'a') < 26) | (lower.wrapping_sub(b'0') < 10) | (lower == b'_'),
            );
        }
        for at in 0..count + SHORT {
            let term =
                |offset: usize, factor: u16| u16::from(folded[at + offset]).wrapping_mul(factor);
            let sum = term(0, 0x9e37).wrapping_add(term(1, 0x5bd1)).wrapping_add(term(2, 0x2c1b));
            triples[at] = sum ^ sum >> 7;
        }
        for at in 0..count {
            let is_long = (0..LONG).fold(1, |all, offset| all & is_word[at + offset]);
            let both = triples[at].wrapping_mul(0x6a0d).wrapping_add(triples[at + SHORT]);
            let mask = u16::from(is_long).wrapping_neg();
            short[at] = triples[at];
            long[at] = both & mask | triples[at] & !mask;
        }
    }
}

/// Replaces the Kelvin sign by `k` and the long s by `s`: the only two characters outside ASCII that
/// match ASCII letters when case is ignored. Both text and patterns go through this, so `(?i)k`
/// needs no alternatives.
pub(super) fn fold_look_alikes(text: &[u8]) -> Cow<'_, [u8]> {
    let mut text = Cow::Borrowed(text);
    if !text.is_ascii() {
        for (odd, letter) in [("\u{212a}", b'k'), ("\u{17f}", b's')] {
            let (mut folded, mut from) = (Vec::new(), 0);
            for at in memmem::find_iter(&text, odd) {
                folded.extend(text[from..at].iter().chain([&letter]));
                from = at + odd.len();
            }
            if from > 0 {
                folded.extend(&text[from..]);
                text = Cow::Owned(folded);
            }
        }
    }
    text
}

/// The hashes of the grams of `text`, which is valid UTF-8. Long grams, being rarer, come first.
pub(super) fn of_literal(text: &[u8]) -> Vec<u16> {
    let (mut longs, mut shorts) = (Vec::new(), Vec::new());
    GramHasher::new().scan(text, |short, long| {
        shorts.extend(short);
        longs.extend(
            long.iter().zip(short).filter(|(long, short)| long != short).map(|(long, _)| *long),
        );
    });
    // Neighbouring grams overlap, so a block that has one tends to have the next. Taking every
    // third first rules blocks out sooner.
    let mut hashes = Vec::with_capacity(longs.len() + shorts.len());
    for grams in [longs, shorts] {
        for phase in 0..3 {
            hashes.extend(grams.iter().rev().skip(phase).step_by(3));
        }
    }
    hashes
}

/// The bit that stands for a gram in a signature of `size` bits.
///
/// The hash's high bits, scaled to the size, pick the word. Its low six pick the bit, in the order
/// that [`SignatureMaker::take_marks`] packs most cheaply.
#[inline]
pub(super) fn position(hash: u16, size: usize) -> usize {
    usize::from(hash / 64) * size / HASHES * 64 + usize::from(hash % 8 * 8 + hash % 64 / 8)
}

/// A Bloom filter of one block's grams, `SIZES[class]` bits long.
pub(super) struct Signature {
    /// Its size, as an index into [`SIZES`].
    pub class: usize,
    /// The filter, 64 bits to a word.
    pub bits: Vec<u64>,
}

/// Makes signatures. It first marks every gram in a full table, to learn how many there are and so
/// which size they need.
pub(super) struct SignatureMaker {
    /// The buffers for hashing.
    hasher: GramHasher,
    /// 1 for each hash that the block has. A byte each, since a plain store is faster than setting a bit.
    seen: Box<[u8; HASHES]>,
}

impl SignatureMaker {
    pub fn new() -> SignatureMaker {
        SignatureMaker { hasher: GramHasher::new(), seen: Box::new([0; HASHES]) }
    }

    /// The signature of `block`.
    pub fn signature(&mut self, block: &[u8]) -> Signature {
        let seen = &mut *self.seen;
        self.hasher.scan(block, |short, long| {
            for hashes in [short, long] {
                // Loading several before storing any lets the stores overlap.
                let (groups, rest) = hashes.as_chunks::<8>();
                groups.iter().copied().flatten().for_each(|hash| seen[usize::from(hash)] = 1);
                rest.iter().for_each(|&hash| seen[usize::from(hash)] = 1);
            }
        });
        let words = self.take_marks();
        let marked: usize = words.iter().map(|word| word.count_ones() as usize).sum();
        // Grams that share a hash were counted once, so add the expected number of collisions.
        let grams = marked + marked * marked / (2 * HASHES);
        let wanted = grams * BITS_PER_GRAM_16THS / 16;
        let class = SIZES.partition_point(|&size| size < wanted).min(SIZES.len() - 1);
        let mut bits = vec![0; SIZES[class] / 64];
        for (first, word) in (0..=u16::MAX).step_by(64).zip(words) {
            bits[position(first, SIZES[class]) / 64] |= word;
        }
        Signature { class, bits }
    }

    /// Empties the table into one bit a hash. Within each 64, the order is that of [`position`].
    fn take_marks(&mut self) -> [u64; HASHES / 64] {
        let mut words = [0; HASHES / 64];
        for (word, marks) in words.iter_mut().zip(self.seen.as_chunks::<64>().0) {
            let eights = marks.as_chunks().0.iter().map(|&eight| u64::from_le_bytes(eight));
            *word = eights.enumerate().fold(0, |word, (at, eight)| word | eight << at);
        }
        self.seen.fill(0);
        words
    }
}
