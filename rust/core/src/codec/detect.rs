//! The rule by which a file is taken as text, and in which encoding.
//!
//! 1. A BOM decides, and without one, an encoding that the caller stated.
//! 2. A NUL near the start means that the file is binary.
//! 3. It is UTF-8 if it is valid, or has more valid multi-byte sequences than invalid ones.
//! 4. Otherwise it is what `chardetng` guesses.
//!
//! A *plain* file is valid UTF-8 with no BOM, whose lines do not end in a lone CR. Its bytes are
//! its text, so searches and the index use them without decoding.

use std::io::{self, BufRead, BufReader, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

use super::Encoding::{self, *};
use super::decode::{Decoder, unfinished_bytes};
use super::{CHUNK_BYTES, Stated, TextForm};
use crate::source::Stream;

/// How much of a file decides whether it is binary. The first line of a file with CR endings must
/// end within as much.
pub(crate) const SNIFF_BYTES: usize = 8000;
/// Text that is valid for this long after its first non-ASCII byte is UTF-8, whatever follows.
const VALID_RUN_BYTES: usize = 1 << 20;
/// Counting valid and invalid sequences stops after about this many.
const MAX_SEQUENCES: usize = 1 << 20;
/// How much `chardetng` is given, of the lines that are not ASCII. It takes a few MB a second.
const SAMPLE_BYTES: usize = 64 * 1024;
/// The top-level domain that `chardetng` is told. A Western one keeps short Latin-1 files right:
/// without it, `£5` is read as `Ł5`.
const WESTERN_DOMAIN: &[u8] = b"uk";

/// The form of a whole file, or `None` if it is binary.
pub fn detect(data: &[u8], stated: Option<Stated>) -> Option<TextForm> {
    // Reading a slice cannot fail.
    detect_in(data, |offset| &data[offset..], stated).ok().flatten()
}

/// [`detect`] for an open file, of which `head` is the first [`SNIFF_BYTES`] or more.
pub(crate) fn detect_file(
    head: &[u8],
    file: &Stream<'_>,
    stated: Option<Stated>,
) -> io::Result<Option<TextForm>> {
    detect_in(head, |offset| Stream { offset: offset as u64, ..*file }, stated)
}

/// [`detect`] for a file that `open` gives from any offset on.
fn detect_in<R: Read>(
    head: &[u8],
    open: impl Fn(usize) -> R,
    stated: Option<Stated>,
) -> io::Result<Option<TextForm>> {
    let mut form = TextForm::PLAIN;
    match (sniff(head), stated) {
        (None, None) => return Ok(None),
        (Some((encoding, bom @ 1..)), _) => (form.encoding, form.bom) = (encoding, bom),
        (None, Some(stated)) if head.starts_with(UTF8_BOM) && stated.encoding == Utf8 => {
            (form.bom, form.stated) = (UTF8_BOM.len(), true);
        }
        (None, Some(stated)) => (form.encoding, form.stated) = (stated.encoding, true),
        (Some(_), stated) => {
            let count = count_sequences(open(0))?;
            let passes_for_utf8 = |stated: Stated| {
                count.invalid == 0 && (count.valid > 0 || !stated.encoding.is_ascii_compatible())
            };
            match stated.filter(|&stated| stated.overrules_utf8 || !passes_for_utf8(stated)) {
                Some(stated) => {
                    (form.encoding, form.stated) = (stated.encoding, true);
                    form.overrules_utf8 = passes_for_utf8(stated);
                }
                None if count.invalid == 0 || count.valid > count.invalid => {}
                None => (form.encoding, form.guessed) = (guess(open(0))?, true),
            }
        }
    }
    if !form.encoding.is_ascii_compatible() || may_have_cr_endings(head) {
        form.cr_endings = has_cr_endings(Decoder::new(open(form.bom), form))?;
    }
    Ok(Some(form))
}

const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";

/// What a file's start says: its encoding and the length of its BOM, or `None` if it is binary.
/// Without a BOM the answer is UTF-8, which [`detect`] may overturn.
pub(crate) fn sniff(head: &[u8]) -> Option<(Encoding, usize)> {
    let bom = match head {
        [0xff, 0xfe, 0, 0, ..] => return Some((Utf32Le, 4)),
        [0, 0, 0xfe, 0xff, ..] => return Some((Utf32Be, 4)),
        [0xff, 0xfe, ..] => return Some((Utf16Le, 2)),
        [0xfe, 0xff, ..] => return Some((Utf16Be, 2)),
        _ if head.starts_with(UTF8_BOM) => UTF8_BOM.len(),
        _ => 0,
    };
    let has_nul = memchr::memchr(0, &head[..head.len().min(SNIFF_BYTES)]).is_some();
    if has_nul { None } else { Some((Utf8, bom)) }
}

/// Whether a file that starts with `head` is plain, provided that it is valid UTF-8.
pub(crate) fn may_be_plain(head: &[u8]) -> bool {
    utf8_start(head) == Some(0)
}

/// Where the text starts, after any BOM, in a file that needs no decoding if it is valid UTF-8.
pub(crate) fn utf8_start(head: &[u8]) -> Option<usize> {
    match sniff(head)? {
        (Utf8, bom) if !may_have_cr_endings(head) => Some(bom),
        _ => None,
    }
}

/// Whether the file that is `head` and then `rest` is plain. `rest` is `None` if `head` is all.
pub(crate) fn is_plain_file(head: &[u8], rest: Option<&Stream<'_>>) -> io::Result<bool> {
    if !may_be_plain(head) {
        return Ok(false);
    }
    let Some(rest) = rest else { return Ok(is_utf8(head)) };
    let mut checked = Utf8Stream::new(head, Stream { ..*rest });
    let mut buffer = vec![0; CHUNK_BYTES];
    while checked.read(&mut buffer)? > 0 {}
    Ok(!checked.met_invalid)
}

/// Whether `data` is valid UTF-8. This is several times as fast as `str::from_utf8`.
pub(crate) fn is_utf8(data: &[u8]) -> bool {
    encoding_rs::Encoding::utf8_valid_up_to(data) == data.len()
}

/// A file's bytes for as long as they are valid UTF-8, so that one pass can use and check them.
pub(crate) struct Utf8Stream<'a> {
    /// The valid part of the file's start that has not been given yet.
    head: &'a [u8],
    /// The file after that.
    rest: Stream<'a>,
    /// Whether the stream has ended early, at a byte that is not UTF-8.
    pub met_invalid: bool,
    /// Whether all that it has given is ASCII.
    pub is_ascii: bool,
    /// Whether it has given the whole file.
    pub is_complete: bool,
}

impl<'a> Utf8Stream<'a> {
    /// The file of which `head` has been read, and `rest` follows.
    pub fn new(head: &'a [u8], mut rest: Stream<'a>) -> Self {
        let mut is_ascii = true;
        let valid = valid_prefix(head, &mut is_ascii);
        rest.offset -= (head.len() - valid) as u64;
        Utf8Stream { head: &head[..valid], rest, met_invalid: false, is_ascii, is_complete: false }
    }
}

impl Read for Utf8Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.head.is_empty() || buffer.is_empty() {
            return self.head.read(buffer);
        }
        let read = self.rest.read(buffer)?;
        let valid = valid_prefix(&buffer[..read], &mut self.is_ascii);
        // What follows is read again next time, since the buffer's end may have cut a character.
        // If the buffer cannot hold even one, the file is taken as not plain, which only costs time.
        self.rest.offset -= (read - valid) as u64;
        self.met_invalid |= valid == 0 && read > 0;
        self.is_complete = read == 0;
        Ok(valid)
    }
}

/// The length of the valid UTF-8 at the start of `data`. Clears `is_ascii` unless `data` is ASCII.
fn valid_prefix(data: &[u8], is_ascii: &mut bool) -> usize {
    if *is_ascii && data.is_ascii() {
        return data.len();
    }
    *is_ascii = false;
    encoding_rs::Encoding::utf8_valid_up_to(data)
}

/// How many of a text's UTF-8 sequences, other than ASCII, are valid and how many are not.
#[derive(Default)]
struct SequenceCount {
    valid: usize,
    invalid: usize,
}

/// Counts the sequences of `text`, up to [`VALID_RUN_BYTES`] or [`MAX_SEQUENCES`].
fn count_sequences(mut text: impl Read) -> io::Result<SequenceCount> {
    let mut count = SequenceCount::default();
    let mut buffer = Vec::with_capacity(CHUNK_BYTES + 3);
    let mut since_ascii = 0;
    loop {
        let read = (&mut text).take(CHUNK_BYTES as u64).read_to_end(&mut buffer)?;
        let at_end = read < CHUNK_BYTES;
        let ready = buffer.len() - if at_end { 0 } else { unfinished_bytes(&buffer, Utf8) };
        let data = &buffer[encoding_rs::Encoding::ascii_valid_up_to(&buffer[..ready])..ready];
        let (valid, rest) = data.split_at(encoding_rs::Encoding::utf8_valid_up_to(data));
        count.valid += multi_byte_sequences(valid);
        for chunk in rest.utf8_chunks() {
            count.valid += multi_byte_sequences(chunk.valid().as_bytes());
            count.invalid += usize::from(!chunk.invalid().is_empty());
        }
        if count.valid > 0 {
            since_ascii += ready;
        }
        let is_settled = match count.invalid {
            0 => since_ascii >= VALID_RUN_BYTES,
            invalid => count.valid + invalid >= MAX_SEQUENCES,
        };
        if at_end || is_settled {
            return Ok(count);
        }
        buffer.drain(..ready);
    }
}

/// How many characters of valid UTF-8 are not ASCII.
fn multi_byte_sequences(valid: &[u8]) -> usize {
    valid.iter().filter(|&&byte| byte >= 0xc0).count()
}

/// `chardetng`'s guess for text that is not UTF-8. ASCII lines tell it nothing, and are left out.
fn guess(text: impl Read) -> io::Result<Encoding> {
    let mut text = BufReader::with_capacity(CHUNK_BYTES, text);
    let mut sample = Vec::new();
    let mut at_end = false;
    while !at_end && sample.len() < SAMPLE_BYTES {
        let line_start = sample.len();
        at_end = (&mut text).take(SAMPLE_BYTES as u64).read_until(b'\n', &mut sample)? == 0;
        if sample[line_start..].is_ascii() {
            sample.truncate(line_start);
        }
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, at_end);
    Ok(detector.guess(Some(WESTERN_DOMAIN), Utf8Detection::Deny).into())
}

/// Whether the first line ending in `head`, which is in a superset of ASCII, may be a lone CR.
fn may_have_cr_endings(head: &[u8]) -> bool {
    let head = &head[..head.len().min(SNIFF_BYTES)];
    memchr::memchr2(b'\n', b'\r', head)
        .is_some_and(|at| head[at] == b'\r' && head.get(at + 1) != Some(&b'\n'))
}

/// Whether `text` has a CR in its first [`SNIFF_BYTES`] characters, and no LF at all.
fn has_cr_endings(mut text: Decoder<impl Read>) -> io::Result<bool> {
    if !text.peek()?.chars().take(SNIFF_BYTES).any(|character| character == '\r') {
        return Ok(false);
    }
    loop {
        let chunk = text.peek()?;
        if chunk.is_empty() || chunk.contains('\n') {
            return Ok(chunk.is_empty());
        }
        let len = chunk.len();
        text.consume(len);
    }
}
