//! The grams of a text, as hashes.
//!
//! A gram is a few bytes in a row: any three within a line (a *trigram*), or some whose classes
//! fit one of the [`KINDS`]. Whether they fit depends on those bytes alone. So part of a text has no
//! gram that the whole lacks, which is all that a search relies on.

use std::borrow::Cow;

use memchr::memmem;

use Class::{Digit, Letter, Lower, NotLetter, NotWord, Upper, Word};

/// A set of bytes. Letters are those of ASCII, and no class holds the newline.
#[derive(Clone, Copy)]
enum Class {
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
    /// The classes of its first bytes. Any bytes may follow.
    classes: &'static [Class],
    /// The length of each gram that is hashed there. A length that is repeated sets more bits, and
    /// each halves the chance that a block without the gram seems to have it.
    lengths: &'static [usize],
}

/// Every kind of gram but the trigram, those that rule out most blocks first.
///
/// All are hashed in lower case. Case is known from the kind: only `Stat` is a gram of the first,
/// and not `stat` or `STAT`. Most kinds are tied to the start or end of a word, so a block has few
/// of them, while nearly every name or phrase has some. docs/internals/index.md compares other sets.
const KINDS: [Kind; 8] = [
    Kind { classes: &[Upper, Lower], lengths: &[5, 4, 4, 4, 3] },
    Kind { classes: &[Letter, Letter, Letter, NotLetter, Letter, Letter, Letter], lengths: &[7] },
    Kind { classes: &[Letter, Digit, Word, Word, Word], lengths: &[5] },
    Kind { classes: &[Digit, NotWord, Digit], lengths: &[4, 4] },
    Kind { classes: &[Letter, Letter, NotLetter, Letter, Letter], lengths: &[6, 5] },
    Kind { classes: &[Letter, Letter, Letter, Letter], lengths: &[5, 4] },
    Kind { classes: &[Upper, Upper, Upper, Upper], lengths: &[4] },
    Kind { classes: &[Letter, Letter, Letter, NotWord], lengths: &[4] },
];

/// The most lengths of one kind.
const MAX_HASHES: usize = 5;
/// A gram's bytes are loaded as one number of this many bytes, so none is longer.
const WINDOW: usize = size_of::<u64>();
/// How many bytes are hashed at a time: few enough that the buffers stay in the fastest cache.
const STRIDE: usize = 4096;
/// How many lanes a stretch is cut into: one for each bit of a byte.
const LANES: usize = u8::BITS as usize;
/// The length of the longest lane.
const MAX_LANE: usize = STRIDE / LANES;
/// How far a mask runs past the end of a lane: more than a gram, and a whole number of vectors.
const OVERHANG: usize = 32;
/// How much of a literal is hashed. More would rule out little more.
const MAX_LITERAL_BYTES: usize = 256;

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
    /// Whether, if it is a letter, it may be of either case.
    pub any_case: bool,
}

/// Finds and hashes grams, a stretch of text at a time.
///
/// It keeps a mask of each class, with a bit for each byte, so that ANDing a few finds where a kind
/// fits, and only those places are visited. The stretch is cut into eight *lanes*, and bit `n` of a
/// mask's bytes belongs to lane `n`. So the next byte of text is the next byte of the mask, and all
/// work on masks is plain loops over bytes, which the compiler vectorises on any target.
pub(super) struct GramHasher {
    /// The stretch, filled up with newlines. It is in lower case once the masks are made.
    text: [u8; STRIDE + MAX_LANE + OVERHANG],
    /// The length of a lane.
    lane: usize,
    /// The mask of each class. It runs on past the end of each lane, into the next.
    masks: [[u8; MAX_LANE + OVERHANG]; CLASSES],
}

impl GramHasher {
    pub fn new() -> GramHasher {
        GramHasher {
            text: [0; STRIDE + MAX_LANE + OVERHANG],
            lane: 0,
            masks: [[0; MAX_LANE + OVERHANG]; CLASSES],
        }
    }

    /// Calls `each` with the hashes of every gram in `text`, repeats included.
    #[inline(always)]
    pub fn scan(&mut self, text: &[u8], mut each: impl FnMut(u32)) {
        let text = fold_look_alikes(text);
        // Stretches overlap, so that each gram lies wholly in one.
        for from in (0..text.len()).step_by(STRIDE - WINDOW) {
            let stretch = &text[from..text.len().min(from + STRIDE)];
            self.classify(stretch);
            self.hash_kinds(&mut |hash, _| each(hash));
            self.hash_trigrams(stretch.len(), &mut each);
        }
    }

    /// Takes in `stretch`, which is no longer than [`STRIDE`], and makes its masks.
    #[inline(always)]
    fn classify(&mut self, stretch: &[u8]) {
        self.lane = stretch.len().div_ceil(LANES * OVERHANG) * OVERHANG;
        let text = &mut self.text[..LANES * self.lane + OVERHANG];
        text[..stretch.len()].copy_from_slice(stretch);
        text[stretch.len()..].fill(b'\n');
        let width = self.lane + OVERHANG;
        // In the order of `Class`.
        let [letter, upper, lower, digit, word, not_letter, not_word] =
            self.masks.each_mut().map(|mask| &mut mask[..width]);
        let lanes = || (0..LANES).map(|lane| (lane * self.lane, 1 << lane));
        fill_mask(upper, text, lanes(), |byte| byte.is_ascii_uppercase());
        fill_mask(lower, text, lanes(), |byte| byte.is_ascii_lowercase());
        fill_mask(digit, text, lanes(), |byte| byte.is_ascii_digit());
        fill_mask(word, text, lanes(), |byte| byte == b'_');
        fill_mask(not_letter, text, lanes(), |byte| byte != b'\n');
        for at in 0..width {
            letter[at] = upper[at] | lower[at];
            word[at] |= letter[at] | digit[at];
            not_letter[at] &= !letter[at];
            not_word[at] = not_letter[at] & !word[at];
        }
        text.make_ascii_lowercase();
    }

    /// Calls `each` with the hashes of the stretch's grams of every one of [`KINDS`], in that order,
    /// and with where each gram ends. Some run past the end of their line, or of the stretch.
    #[inline(always)]
    fn hash_kinds(&self, each: &mut impl FnMut(u32, usize)) {
        // Where in the text each bit of the first 8 bytes of a mask stands.
        let places = std::array::from_fn(|bit| (bit % 8 * self.lane + bit / 8) as u16);
        let mut starts = [0; MAX_LANE];
        let starts = &mut starts[..self.lane];
        for (kind, multipliers) in KINDS.iter().zip(&MULTIPLIERS) {
            starts.fill(u8::MAX);
            for (offset, &class) in kind.classes.iter().enumerate() {
                let mask = &self.masks[class as usize][offset..];
                starts.iter_mut().zip(mask).for_each(|(starts, mask)| *starts &= mask);
            }
            // A loop for each count of lengths, so that the innermost one is unrolled.
            match *kind.lengths {
                [a] => self.hash_at(starts, &places, [a], multipliers, each),
                [a, b] => self.hash_at(starts, &places, [a, b], multipliers, each),
                [a, b, c, d, e] => {
                    self.hash_at(starts, &places, [a, b, c, d, e], multipliers, each)
                }
                _ => unreachable!("no kind has that many lengths"),
            }
        }
    }

    /// Hashes the grams of `lengths` that start at each bit of the mask `starts`.
    #[inline(always)]
    fn hash_at<const HASHES: usize>(
        &self,
        starts: &[u8],
        places: &[u16; 64],
        lengths: [usize; HASHES],
        multipliers: &[u64; MAX_HASHES],
        each: &mut impl FnMut(u32, usize),
    ) {
        // Shifted, a multiplier pushes the bytes past the gram out of the product.
        let multipliers: [u64; HASHES] =
            std::array::from_fn(|at| multipliers[at] << (64 - 8 * lengths[at]));
        for (at, &eight) in starts.as_chunks().0.iter().enumerate() {
            let text = &self.text[8 * at..][..STRIDE + WINDOW];
            let mut bits = u64::from_le_bytes(eight);
            while bits != 0 {
                // The remainder changes nothing, but lets the compiler drop the bounds checks.
                let start = usize::from(places[bits.trailing_zeros() as usize]) % STRIDE;
                let window = text[start..].first_chunk();
                let window = window.map_or(0, |&window| u64::from_le_bytes(window));
                for (multiplier, length) in multipliers.iter().zip(&lengths) {
                    each((window.wrapping_mul(*multiplier) >> 32) as u32, 8 * at + start + length);
                }
                bits &= bits - 1;
            }
        }
    }

    /// Calls `each` with the two hashes of every trigram in the first `len` bytes of the stretch.
    /// One starts at nearly every byte, so all are hashed, in 16-bit steps that vectorise well.
    #[inline(always)]
    fn hash_trigrams(&self, len: usize, each: &mut impl FnMut(u32)) {
        const BATCH: usize = 64;
        for from in (0..len).step_by(BATCH) {
            let text = &self.text[from..from + BATCH + 2];
            let (mut first, mut second) = ([0u16; BATCH], [0u16; BATCH]);
            for at in 0..BATCH {
                let [a, b, c] = [text[at], text[at + 1], text[at + 2]];
                // No query has a newline, so all trigrams with one, or past the end, hash to 0.
                let kept = u16::from((a != b'\n') & (b != b'\n') & (c != b'\n')).wrapping_neg();
                let hash = |[x, y, z]: [u16; 3]| {
                    let term = |byte: u8, factor| u16::from(byte).wrapping_mul(factor);
                    let sum = term(a, x).wrapping_add(term(b, y)).wrapping_add(term(c, z));
                    (sum ^ sum >> 7) & kept
                };
                first[at] = hash([0x9e37, 0x5bd1, 0x2c1b]);
                second[at] = hash([0x6a0d, 0xc2b3, 0x85eb]);
            }
            for (&first, &second) in first.iter().zip(&second) {
                each(u32::from(first) << 16 | u32::from(second));
                each(u32::from(second) << 16 | u32::from(first));
            }
        }
    }
}

/// Makes `mask` say which bytes of `text` pass `test`. Each of `lanes` is a start and its bit.
#[inline(always)]
fn fill_mask(
    mask: &mut [u8],
    text: &[u8],
    lanes: impl Iterator<Item = (usize, u8)>,
    test: impl Fn(u8) -> bool,
) {
    mask.fill(0);
    for (start, bit) in lanes {
        for (mask, &byte) in mask.iter_mut().zip(&text[start..]) {
            *mask |= u8::from(test(byte)).wrapping_neg() & bit;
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

/// Hashes that any text which holds `literal` must have, those of rarer kinds first. The literal
/// is part of one line, and has been through [`fold_look_alikes`].
pub(super) fn of_literal(literal: &[Wanted]) -> Vec<u32> {
    let literal = &literal[..literal.len().min(MAX_LITERAL_BYTES)];
    let mut hasher = GramHasher::new();
    hasher.classify(&literal.iter().map(|wanted| wanted.byte).collect::<Vec<_>>());
    for (at, _) in literal.iter().enumerate().filter(|(_, wanted)| wanted.any_case) {
        let (lane, place) = (at / hasher.lane, at % hasher.lane);
        for class in [Upper, Lower] {
            let mask = &mut hasher.masks[class as usize];
            mask[place] &= !(1 << lane);
            // The start of a lane is also the overhang of the one before.
            if lane > 0 && place < OVERHANG {
                mask[hasher.lane + place] &= !(1 << (lane - 1));
            }
        }
    }
    let mut hashes = Vec::with_capacity(5 * literal.len());
    hasher.hash_kinds(&mut |hash, end| hashes.extend((end <= literal.len()).then_some(hash)));
    hasher.hash_trigrams(literal.len(), &mut |hash| hashes.extend((hash != 0).then_some(hash)));
    hashes
}
