//! A block's signature: a Bloom filter of its [grams](super::grams), sized to how many it has.
//!
//! Nearly all signatures have one of a few sizes, so that they can be stored side by side. A block
//! with a very long line, such as minified code or a source map, would fill the largest of those and
//! pass every query. It gets a *wide* signature, as long as it needs.

use super::grams::GramHasher;

/// The largest of [`SIZES`], and how many places the table of marks has.
const MAX_SIZE: usize = 1 << u16::BITS;
/// A signature of `n` hashes has at least `n * BITS_PER_HASH + √n * BITS_PER_ROOT` bits, and is
/// about half full. Small blocks get more for each hash, since opening a file in vain costs
/// the same whatever its size.
const BITS_PER_HASH: f32 = 1.15;
const BITS_PER_ROOT: f32 = 7.0;
/// A wide signature starts with at least this many bits for each byte of text.
const WIDE_BITS_PER_BYTE: usize = 2;
/// It is halved for as long as fewer than this share of its bits are set, which leaves 30 to 51%.
const WIDE_MIN_FILL: f32 = 0.3;

/// The signature sizes in bits, each about a quarter above the last.
pub(super) const SIZES: [usize; 25] = {
    let mut sizes = [128usize; 25];
    let mut class = 1;
    while class < sizes.len() {
        let grown = (sizes[class - 1] * 5 / 4).next_multiple_of(64);
        sizes[class] = if grown < MAX_SIZE { grown } else { MAX_SIZE };
        class += 1;
    }
    sizes
};

/// The class of a wide signature, which comes after those of [`SIZES`].
pub(super) const WIDE: usize = SIZES.len();

/// A Bloom filter of one block's grams.
pub(super) struct Signature {
    /// Its size, as an index into [`SIZES`], or [`WIDE`].
    pub class: usize,
    /// The filter, 64 bits to a word.
    pub bits: Vec<u64>,
}

/// The bit that stands for `hash` in a signature whose `size` is one of [`SIZES`].
///
/// Only the hash's top 16 bits count. The high ten of those, scaled to the size, pick the word. The
/// low six pick the bit, in the order that [`SignatureMaker::take_marks`] packs most cheaply.
#[inline]
pub(super) fn position(hash: u32, size: usize) -> usize {
    let mark = (hash >> 16) as usize;
    mark / 64 * size / MAX_SIZE * 64 + mark % 8 * 8 + mark % 64 / 8
}

/// The word and the mask that stand for `hash` in a wide signature of `words` words. Halving the
/// signature halves the word's index and keeps the mask.
#[inline]
pub(super) fn wide_position(hash: u32, words: usize) -> (usize, u64) {
    (((u64::from(hash << 6) * words as u64) >> 32) as usize, 1 << (hash >> 26))
}

/// Makes signatures. It first marks every hash in a full table, to learn how many there are and so
/// which size they need.
pub(super) struct SignatureMaker {
    /// The buffers for hashing.
    hasher: GramHasher,
    /// 1 for each hash that the block has. A byte each, since a plain store is faster than setting a bit.
    seen: Box<[u8; MAX_SIZE]>,
}

impl SignatureMaker {
    pub fn new() -> SignatureMaker {
        SignatureMaker { hasher: GramHasher::new(), seen: Box::new([0; MAX_SIZE]) }
    }

    /// The signature of `block`.
    pub fn signature(&mut self, block: &[u8]) -> Signature {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("popcnt")
        {
            // SAFETY: the processor has the features that the function is compiled for.
            return unsafe { self.make_with_avx2(block) };
        }
        self.make(block)
    }

    /// [`SignatureMaker::make`], compiled for wider vectors. It takes about an eighth less time.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,bmi1,popcnt")]
    fn make_with_avx2(&mut self, block: &[u8]) -> Signature {
        self.make(block)
    }

    /// Makes the signature. Its loops are all inlined, to be compiled as the caller is.
    #[inline(always)]
    fn make(&mut self, block: &[u8]) -> Signature {
        // A block so long would mostly overflow the table, and be hashed twice.
        if block.len() > 2 * MAX_SIZE {
            return self.wide_signature(block);
        }
        let seen = &mut *self.seen;
        self.hasher.scan(block, |hash| seen[(hash >> 16) as usize] = 1);
        let words = self.take_marks();
        // Hashes that share a mark were counted once, so this is the expected number of them.
        let hashes = -(MAX_SIZE as f32) * (1.0 - fill(&words)).ln();
        let wanted = (hashes * BITS_PER_HASH + hashes.sqrt() * BITS_PER_ROOT) as usize;
        let class = SIZES.partition_point(|&size| size < wanted);
        let Some(&size) = SIZES.get(class) else { return self.wide_signature(block) };
        let mut bits = vec![0; size / 64];
        for (at, word) in words.into_iter().enumerate() {
            bits[at * size / MAX_SIZE] |= word;
        }
        Signature { class, bits }
    }

    /// Empties the table into one bit a mark. Within each 64, the order is that of [`position`].
    #[inline(always)]
    fn take_marks(&mut self) -> [u64; MAX_SIZE / 64] {
        let mut words = [0; MAX_SIZE / 64];
        for (word, marks) in words.iter_mut().zip(self.seen.as_chunks::<64>().0) {
            let eights = marks.as_chunks().0.iter().map(|&eight| u64::from_le_bytes(eight));
            *word = eights.enumerate().fold(0, |word, (at, eight)| word | eight << at);
        }
        self.seen.fill(0);
        words
    }

    /// The wide signature of `block`.
    fn wide_signature(&mut self, block: &[u8]) -> Signature {
        let words = (block.len() * WIDE_BITS_PER_BYTE).div_ceil(64).next_power_of_two();
        let mut bits = vec![0; words];
        self.hasher.scan(block, |hash| {
            let (word, bit) = wide_position(hash, words);
            bits[word] |= bit;
        });
        while bits.len() > 1 && fill(&bits) < WIDE_MIN_FILL {
            bits = bits.as_chunks().0.iter().map(|[even, odd]| even | odd).collect();
        }
        Signature { class: WIDE, bits }
    }
}

/// The share of the bits of `words` that are set.
#[inline(always)]
fn fill(words: &[u64]) -> f32 {
    words.iter().map(|word| word.count_ones()).sum::<u32>() as f32 / (64 * words.len()) as f32
}
