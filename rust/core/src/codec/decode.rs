//! Turning bytes into text, all at once or as a stream.

use std::borrow::Cow;
use std::io::{self, Read};
use std::iter::repeat_n;

use encoding_rs::DecoderResult;

use super::Encoding::{self, *};
use super::{CHUNK_BYTES, TextForm};

/// What stands for a byte, or in UTF-16 and UTF-32 a code unit, that does not decode.
const BAD: char = char::REPLACEMENT_CHARACTER;

/// `data` as text. Each stray byte or bad code unit becomes one U+FFFD.
pub fn decode(data: &[u8], encoding: Encoding) -> Cow<'_, str> {
    if encoding == Utf8
        && let Ok(text) = str::from_utf8(data)
    {
        return Cow::Borrowed(text);
    }
    let mut text = String::with_capacity(data.len());
    ChunkDecoder::new(encoding).decode_into(&mut text, data, true);
    Cow::Owned(text)
}

/// Decodes the consecutive chunks of one text.
struct ChunkDecoder {
    /// The text's encoding.
    encoding: Encoding,
    /// For a legacy encoding, the decoder that carries a character from one chunk to the next.
    legacy: Option<encoding_rs::Decoder>,
}

impl ChunkDecoder {
    fn new(encoding: Encoding) -> Self {
        ChunkDecoder { encoding, legacy: None }
    }

    /// Appends `data` to `text`. Unless it is the last chunk, it has no [`unfinished_bytes`].
    fn decode_into(&mut self, text: &mut String, data: &[u8], is_last: bool) {
        match self.encoding {
            Utf8 => decode_utf8(text, data),
            Utf16Le => decode_utf16(text, data, u16::from_le_bytes),
            Utf16Be => decode_utf16(text, data, u16::from_be_bytes),
            Utf32Le => decode_utf32(text, data, u32::from_le_bytes),
            Utf32Be => decode_utf32(text, data, u32::from_be_bytes),
            Legacy(legacy) => {
                let decoder =
                    self.legacy.get_or_insert_with(|| legacy.new_decoder_without_bom_handling());
                decode_legacy(text, data, decoder, is_last);
            }
        }
    }
}

fn decode_utf8(text: &mut String, data: &[u8]) {
    if let Ok(valid) = str::from_utf8(data) {
        return text.push_str(valid);
    }
    for chunk in data.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(repeat_n(BAD, chunk.invalid().len()));
    }
}

fn decode_utf16(text: &mut String, data: &[u8], read: fn([u8; 2]) -> u16) {
    let (units, rest) = data.as_chunks();
    let characters = char::decode_utf16(units.iter().copied().map(read));
    text.extend(characters.map(|character| character.unwrap_or(BAD)));
    if !rest.is_empty() {
        text.push(BAD);
    }
}

fn decode_utf32(text: &mut String, data: &[u8], read: fn([u8; 4]) -> u32) {
    let (units, rest) = data.as_chunks();
    text.extend(units.iter().map(|&unit| char::from_u32(read(unit)).unwrap_or(BAD)));
    if !rest.is_empty() {
        text.push(BAD);
    }
}

fn decode_legacy(
    text: &mut String,
    mut data: &[u8],
    decoder: &mut encoding_rs::Decoder,
    is_last: bool,
) {
    // `encoding_rs` touches all of its output on each call, and each bad byte ends a call.
    let mut piece = " ".repeat(4096);
    loop {
        let (result, read, written) =
            decoder.decode_to_str_without_replacement(data, &mut piece, is_last);
        text.push_str(&piece[..written]);
        data = &data[read..];
        match result {
            DecoderResult::InputEmpty => return,
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(bytes, _) => text.extend(repeat_n(BAD, bytes.into())),
        }
    }
}

/// How many bytes at the end of `data` must wait, as their character may not be all there yet.
pub(super) fn unfinished_bytes(data: &[u8], encoding: Encoding) -> usize {
    match encoding {
        Legacy(_) => 0,
        Utf32Le | Utf32Be => data.len() % 4,
        Utf16Le | Utf16Be => {
            let (units, rest) = data.as_chunks();
            let read = if encoding == Utf16Le { u16::from_le_bytes } else { u16::from_be_bytes };
            let ends_in_high_surrogate =
                units.last().is_some_and(|&unit| matches!(read(unit), 0xd800..0xdc00));
            if ends_in_high_surrogate { rest.len() + 2 } else { rest.len() }
        }
        // From the last byte that starts a multi-byte sequence, if it is one of the last three.
        Utf8 => data.iter().rev().take(3).position(|&byte| byte >= 0xc0).map_or(0, |at| at + 1),
    }
}

/// A file's text as a stream: what [`decode`] gives, with an LF for each CR if those end its lines.
pub(crate) struct Decoder<R> {
    /// The bytes to decode, without a BOM.
    source: R,
    /// How they become text.
    form: TextForm,
    /// What decodes them.
    chunks: ChunkDecoder,
    /// Bytes that were read but not decoded, as their character may go on in the next chunk.
    raw: Vec<u8>,
    /// The decoded chunk.
    text: String,
    /// How many bytes of `text` have been consumed.
    taken: usize,
    /// Whether `text` is the last chunk.
    at_end: bool,
}

impl<R: Read> Decoder<R> {
    pub fn new(source: R, form: TextForm) -> Self {
        let chunks = ChunkDecoder::new(form.encoding);
        Decoder { source, form, chunks, raw: vec![], text: String::new(), taken: 0, at_end: false }
    }

    /// The text that is ready. Empty only at the end.
    pub fn peek(&mut self) -> io::Result<&str> {
        self.fill()?;
        Ok(&self.text[self.taken..])
    }

    /// Moves past `bytes` of what [`Decoder::peek`] gave.
    pub fn consume(&mut self, bytes: usize) {
        self.taken += bytes;
    }

    /// Decodes the next chunk, if this one is used up.
    fn fill(&mut self) -> io::Result<()> {
        while self.taken == self.text.len() && !self.at_end {
            self.raw.reserve(CHUNK_BYTES);
            let read = (&mut self.source).take(CHUNK_BYTES as u64).read_to_end(&mut self.raw)?;
            self.at_end = read < CHUNK_BYTES;
            let held =
                if self.at_end { 0 } else { unfinished_bytes(&self.raw, self.form.encoding) };
            let ready = self.raw.len() - held;
            self.text.clear();
            self.taken = 0;
            self.chunks.decode_into(&mut self.text, &self.raw[..ready], self.at_end);
            self.raw.drain(..ready);
            if self.form.cr_endings {
                self.text = self.text.replace('\r', "\n");
            }
        }
        Ok(())
    }
}

impl<R: Read> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill()?;
        let read = (&self.text.as_bytes()[self.taken..]).read(buffer)?;
        self.taken += read;
        Ok(read)
    }
}
