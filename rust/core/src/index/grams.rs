//! The grams of a text, as hashes.
//!
//! A gram is a few bytes in a row, within one line, whose classes fit one of the [`KINDS`]. Whether
//! they fit depends on those bytes alone. So part of a text has no gram that the whole lacks, which
//! is all that a search relies on.

use std::borrow::Cow;

use memchr::memmem;

use Class::{Any, Digit, Letter, Lower, NotLetter, NotWord, Upper, Word};

/// A set of bytes. Letters are those of ASCII, and no class holds the newline.
#[derive(Clone, Copy)]
enum Class {
    Any,
    Letter,
    Upper,
    Lower,
    Digit,
    /// A letter, a digit or `_`.
    Word,
    NotLetter,
    NotWord,
}

/// How many classes there are.
const CLASSES: usize = NotWord as usize + 1;

/// One kind of gram.
struct Kind {
    /// The class of each of its bytes.
    classes: &'static [Class],
    /// How many bits it sets in a signature. Each more than halves the chance that a block without
    /// the gram seems to have it.
    hashes: usize,
}

/// Every kind of gram, those that rule out most blocks first.
///
/// All are hashed in lower case. Case is known from the kind: only `Stat` is a gram of the second,
/// and not `stat` or `STAT`. Most kinds are tied to the start or end of a word, so a block has few
/// of them, while nearly every name or phrase has some. docs/internals/index.md compares other sets.
const KINDS: [Kind; 14] = [
    Kind { classes: &[Upper, Lower, Any, Any, Any], hashes: 1 },
    Kind { classes: &[Upper, Lower, Any, Any], hashes: 3 },
    Kind { classes: &[Letter, Letter, Letter, NotLetter, Letter, Letter, Letter], hashes: 1 },
    Kind { classes: &[Letter, Digit, Word, Word, Word], hashes: 1 },
    Kind { classes: &[Digit, NotWord, Digit, Any], hashes: 2 },
    Kind { classes: &[Letter, Letter, NotLetter, Letter, Letter, Letter], hashes: 1 },
    Kind { classes: &[Letter, Letter, Letter, Letter, Letter, NotLetter], hashes: 1 },
    Kind { classes: &[Letter, Letter, Letter, Letter, Letter], hashes: 1 },
    Kind { classes: &[Upper, Upper, Upper, Upper], hashes: 1 },
    Kind { classes: &[Letter, Letter, NotLetter, Letter, Letter], hashes: 1 },
    Kind { classes: &[Upper, Lower, Any], hashes: 1 },
    Kind { classes: &[Letter, Letter, Letter, NotWord], hashes: 1 },
    Kind { classes: &[Letter, Letter, Letter, Letter], hashes: 1 },
    Kind { classes: &[Any, Any, Any], hashes: 2 },
];

/// The most hashes of one gram.
const MAX_HASHES: usize = 3;
/// A gram's bytes are loaded as one number of this many bytes, so none is longer.
const WINDOW: usize = size_of::<u64>();
/// How many bytes are hashed at a time: few enough that the buffers stay in the fastest cache.
const STRIDE: usize = 4096;

/// For each kind, the odd numbers that a gram is multiplied by to hash it. They are SplitMix64's.
const MULTIPLIERS: [[u64; MAX_HASHES]; KINDS.len()] = {
    let mut all = [[0; MAX_HASHES]; KINDS.len()];
    let mut at = 0;
    while at < KINDS.len() * MAX_HASHES {
        let mut mixed = (at as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        all[at / MAX_HASHES][at % MAX_HASHES] = (mixed ^ mixed >> 31) | 1;
        at += 1;
    }
    all
};

/// One byte of the text that a pattern asks for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Wanted {
    pub byte: u8,
    /// Whether it is a letter that may be of either case.
    pub any_case: bool,
}

/// Finds and hashes grams. It keeps the classes of a stretch of text as masks, a bit for each byte,
/// so that a few shifts find where a kind fits, and only those places are visited.
#[derive(Default)]
pub(super) struct GramHasher {
    /// The stretch in lower case, filled up with newlines to 64 bytes past a multiple of 64.
    folded: Vec<u8>,
    /// For each class, which of those bytes are in it.
    masks: [Vec<u64>; CLASSES],
    /// Where grams of the kind in hand start.
    starts: Vec<u64>,
    /// Room for their hashes.
    hashes: Vec<u32>,
}

impl GramHasher {
    /// Calls `each` with the hashes of the grams in `text`, some at a time, repeats included.
    #[inline]
    pub fn scan(&mut self, text: &[u8], mut each: impl FnMut(&[u32])) {
        let text = fold_look_alikes(text);
        for from in (0..text.len()).step_by(STRIDE) {
            // Stretches overlap, so that each gram lies wholly in one.
            self.classify(&text[from..text.len().min(from + STRIDE + WINDOW)]);
            self.hash(&mut each);
        }
    }

    /// Fills `folded` and `masks` for `stretch`.
    fn classify(&mut self, stretch: &[u8]) {
        let words = stretch.len().div_ceil(64) + 1;
        self.folded.clear();
        self.folded.reserve(words * 64);
        self.folded.extend_from_slice(stretch);
        self.folded.resize(words * 64, b'\n');
        if self.hashes.len() < MAX_HASHES * stretch.len() {
            self.hashes.resize(MAX_HASHES * stretch.len(), 0);
        }
        self.masks.iter_mut().for_each(|mask| mask.resize(words, 0));
        for (at, bytes) in self.folded.as_chunks_mut::<64>().0.iter_mut().enumerate() {
            let upper = mask_of(bytes, |byte| byte.is_ascii_uppercase());
            bytes.make_ascii_lowercase();
            let letter = mask_of(bytes, |byte| byte.is_ascii_lowercase());
            let digit = mask_of(bytes, |byte| byte.is_ascii_digit());
            let word = letter | digit | mask_of(bytes, |byte| byte == b'_');
            let any = !mask_of(bytes, |byte| byte == b'\n');
            let mut set = |class: Class, mask| self.masks[class as usize][at] = mask;
            set(Any, any);
            set(Letter, letter);
            set(Upper, upper);
            set(Lower, letter & !upper);
            set(Digit, digit);
            set(Word, word);
            set(NotLetter, any & !letter);
            set(NotWord, any & !word);
        }
    }

    /// Calls `each` with the hashes of the stretch's grams, kind by kind.
    #[inline]
    fn hash(&mut self, each: &mut impl FnMut(&[u32])) {
        for (kind, &[first, second, third]) in KINDS.iter().zip(&MULTIPLIERS) {
            self.find_starts(kind);
            let len = kind.classes.len();
            // A loop for each count of hashes, so that the innermost one is unrolled.
            let count = match kind.hashes {
                1 => self.hash_at_starts(len, [first]),
                2 => self.hash_at_starts(len, [first, second]),
                _ => self.hash_at_starts(len, [first, second, third]),
            };
            each(&self.hashes[..count]);
        }
    }

    /// Fills `starts` for `kind`.
    fn find_starts(&mut self, kind: &Kind) {
        let first = &self.masks[kind.classes[0] as usize];
        self.starts.clear();
        self.starts.extend_from_slice(&first[..first.len() - 1]);
        for (offset, &class) in kind.classes.iter().enumerate().skip(1) {
            let mask = &self.masks[class as usize];
            for ((starts, low), high) in self.starts.iter_mut().zip(mask).zip(&mask[1..]) {
                *starts &= low >> offset | high << (64 - offset);
            }
        }
    }

    /// Hashes the `len` bytes at each of `starts` with each of `multipliers`. Says how many `hashes`
    /// that made.
    #[inline]
    fn hash_at_starts<const HASHES: usize>(
        &mut self,
        len: usize,
        multipliers: [u64; HASHES],
    ) -> usize {
        let (places, mut count) = (self.hashes.as_chunks_mut::<HASHES>().0, 0);
        let gram_bits = u64::MAX >> (64 - 8 * len);
        for (word, &starts) in self.starts.iter().enumerate() {
            let bytes = &self.folded[word * 64..][..64 + WINDOW];
            let mut starts = starts;
            while starts != 0 {
                let window = bytes[starts.trailing_zeros() as usize..].first_chunk();
                let gram = window.map_or(0, |&window| u64::from_le_bytes(window)) & gram_bits;
                places[count] = multipliers.map(|by| (gram.wrapping_mul(by) >> 32) as u32);
                count += 1;
                starts &= starts - 1;
            }
        }
        count * HASHES
    }
}

/// A bit for each of `bytes` that passes `test`.
#[inline]
fn mask_of(bytes: &[u8; 64], test: impl Fn(u8) -> bool) -> u64 {
    let passed = bytes.map(|byte| u8::from(test(byte)));
    let mut mask = 0;
    for (at, &eight) in passed.as_chunks().0.iter().enumerate() {
        // The product has the lowest bits of the eight bytes side by side in its top byte.
        mask |= u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56 << (8 * at);
    }
    mask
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

/// The hashes that any text which holds `literal` must have, those of rarer kinds first. The literal
/// has been through [`fold_look_alikes`].
pub(super) fn of_literal(literal: &[Wanted]) -> Vec<u32> {
    let mut hasher = GramHasher::default();
    hasher.classify(&literal.iter().map(|wanted| wanted.byte).collect::<Vec<_>>());
    for (at, _) in literal.iter().enumerate().filter(|(_, wanted)| wanted.any_case) {
        for class in [Upper, Lower] {
            hasher.masks[class as usize][at / 64] &= !(1 << (at % 64));
        }
    }
    let mut hashes = Vec::with_capacity(5 * literal.len());
    hasher.hash(&mut |some| hashes.extend_from_slice(some));
    hashes
}
