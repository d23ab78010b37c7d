//! Detecting, decoding and encoding text. Every tool uses this, so all see a file alike.
//!
//! A BOM decides. Without one, a NUL near the start means binary; else the text is UTF-8, stray
//! bytes and all, if it is valid or has any valid multi-byte sequence; else it is windows-1252.

use std::borrow::Cow;
use std::io::{self, Read};

use encoding_rs::WINDOWS_1252;

use crate::{Code, Result};

/// How much of a file decides whether it is binary.
pub(crate) const SNIFF_BYTES: usize = 8000;
/// How much of a stream is decoded at a time.
const CHUNK_BYTES: usize = 64 * 1024;

/// A text encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
    Utf32Le,
    Utf32Be,
    Windows1252,
}

use Encoding::*;

impl Encoding {
    /// Its name in Python's spelling.
    pub fn name(self) -> &'static str {
        match self {
            Utf8 => "utf-8",
            Utf16Le => "utf-16-le",
            Utf16Be => "utf-16-be",
            Utf32Le => "utf-32-le",
            Utf32Be => "utf-32-be",
            Windows1252 => "windows-1252",
        }
    }

    /// The inverse of [`Encoding::name`].
    pub fn named(name: &str) -> Result<Encoding> {
        [Utf8, Utf16Le, Utf16Be, Utf32Le, Utf32Be, Windows1252]
            .into_iter()
            .find(|encoding| encoding.name() == name)
            .ok_or_else(|| Code::InvalidInput.because(format!("Unknown encoding {name}.")))
    }
}

/// A file's encoding and BOM length, judged by its start, or `None` for binary. Without a BOM the
/// answer is UTF-8, which [`is_legacy`] may overturn.
pub(crate) fn sniff(head: &[u8]) -> Option<(Encoding, usize)> {
    let bom = match head {
        [0xff, 0xfe, 0, 0, ..] => return Some((Utf32Le, 4)),
        [0, 0, 0xfe, 0xff, ..] => return Some((Utf32Be, 4)),
        [0xff, 0xfe, ..] => return Some((Utf16Le, 2)),
        [0xfe, 0xff, ..] => return Some((Utf16Be, 2)),
        [0xef, 0xbb, 0xbf, ..] => 3,
        _ => 0,
    };
    let has_nul = memchr::memchr(0, &head[..head.len().min(SNIFF_BYTES)]).is_some();
    if has_nul { None } else { Some((Utf8, bom)) }
}

/// A whole file's encoding and BOM length, or `None` for binary.
pub fn detect(data: &[u8]) -> Option<(Encoding, usize)> {
    match sniff(data)? {
        (Utf8, 0) if is_legacy(data).unwrap_or(false) => Some((Windows1252, 0)),
        found => Some(found),
    }
}

/// Whether text without a BOM is windows-1252. Reads up to the first valid multi-byte sequence.
pub(crate) fn is_legacy(mut text: impl Read) -> io::Result<bool> {
    let mut buffer = Vec::with_capacity(CHUNK_BYTES);
    let mut high_bytes = false;
    while (&mut text).take(CHUNK_BYTES as u64).read_to_end(&mut buffer)? > 0 {
        if !buffer.is_ascii() {
            if buffer.utf8_chunks().any(|chunk| !chunk.valid().is_ascii()) {
                return Ok(false);
            }
            high_bytes = true;
        }
        // A sequence may span two reads.
        buffer.drain(..buffer.len().saturating_sub(3));
    }
    Ok(high_bytes)
}

/// `data` as text. Each stray byte or bad code unit becomes one U+FFFD.
pub fn decode(data: &[u8], encoding: Encoding) -> Cow<'_, str> {
    if encoding == Utf8
        && let Ok(text) = str::from_utf8(data)
    {
        return Cow::Borrowed(text);
    }
    let mut text = String::with_capacity(data.len());
    decode_into(&mut text, data, encoding);
    Cow::Owned(text)
}

/// Appends what [`decode`] would give to `text`.
fn decode_into(text: &mut String, data: &[u8], encoding: Encoding) {
    let bad = char::REPLACEMENT_CHARACTER;
    match encoding {
        Utf8 => match str::from_utf8(data) {
            Ok(valid) => text.push_str(valid),
            Err(_) => {
                for chunk in data.utf8_chunks() {
                    text.push_str(chunk.valid());
                    text.extend(std::iter::repeat_n(bad, chunk.invalid().len()));
                }
            }
        },
        Windows1252 => text.push_str(&WINDOWS_1252.decode_without_bom_handling(data).0),
        Utf16Le | Utf16Be => {
            let (units, rest) = data.as_chunks();
            let read = if encoding == Utf16Le { u16::from_le_bytes } else { u16::from_be_bytes };
            let characters = char::decode_utf16(units.iter().copied().map(read));
            text.extend(characters.map(|character| character.unwrap_or(bad)));
            if !rest.is_empty() {
                text.push(bad);
            }
        }
        Utf32Le | Utf32Be => {
            let (units, rest) = data.as_chunks();
            let read = if encoding == Utf32Le { u32::from_le_bytes } else { u32::from_be_bytes };
            text.extend(units.iter().map(|&unit| char::from_u32(read(unit)).unwrap_or(bad)));
            if !rest.is_empty() {
                text.push(bad);
            }
        }
    }
}

/// How many bytes at the end of `data` may belong to a character that is not all there yet.
fn unfinished_bytes(data: &[u8], encoding: Encoding) -> usize {
    match encoding {
        Windows1252 => 0,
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

/// `text` in `encoding`, without a BOM.
pub fn encode(text: &str, encoding: Encoding) -> Result<Cow<'_, [u8]>> {
    Ok(match encoding {
        Utf8 => Cow::Borrowed(text.as_bytes()),
        Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        Utf32Le => text.chars().flat_map(|c| u32::from(c).to_le_bytes()).collect(),
        Utf32Be => text.chars().flat_map(|c| u32::from(c).to_be_bytes()).collect(),
        Windows1252 => {
            let mut bytes = Vec::with_capacity(text.len() + 1);
            let mut encoder = WINDOWS_1252.new_encoder();
            let (end, _) =
                encoder.encode_from_utf8_to_vec_without_replacement(text, &mut bytes, true);
            if let encoding_rs::EncoderResult::Unmappable(c) = end {
                let code = u32::from(c);
                return Err(Code::InvalidInput.because(format!(
                    "The file is windows-1252, which cannot hold {c} (U+{code:04X}). Use other text."
                )));
            }
            Cow::Owned(bytes)
        }
    })
}

/// Decodes a stream a chunk at a time, exactly as [`decode`] would decode the whole.
pub(crate) struct Decoder<R> {
    /// The bytes to decode, without a BOM.
    source: R,
    /// Their encoding.
    encoding: Encoding,
    /// Bytes that were read but not decoded, as their character may go on in the next chunk.
    raw: Vec<u8>,
    /// The decoded chunk.
    text: String,
    /// How many bytes of `text` have been consumed.
    taken: usize,
}

impl<R: Read> Decoder<R> {
    pub fn new(source: R, encoding: Encoding) -> Self {
        Decoder { source, encoding, raw: Vec::new(), text: String::new(), taken: 0 }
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
        if self.taken == self.text.len() {
            self.raw.reserve(CHUNK_BYTES);
            let read = (&mut self.source).take(CHUNK_BYTES as u64).read_to_end(&mut self.raw)?;
            let held =
                if read < CHUNK_BYTES { 0 } else { unfinished_bytes(&self.raw, self.encoding) };
            let ready = self.raw.len() - held;
            self.text.clear();
            self.taken = 0;
            decode_into(&mut self.text, &self.raw[..ready], self.encoding);
            self.raw.drain(..ready);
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

/// The bytes after a BOM, as a search sees them. UTF-16 and UTF-32 are transcoded to UTF-8, and
/// other text is searched as it is.
pub(crate) fn searchable<'a>(bytes: impl Read + 'a, encoding: Encoding) -> Box<dyn Read + 'a> {
    match encoding {
        Utf8 | Windows1252 => Box::new(bytes),
        wide => Box::new(Decoder::new(bytes, wide)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunked_decoding_equals_whole_decoding() {
        let mut random = fastrand::Rng::with_seed(2);
        for encoding in [Utf8, Utf16Le, Utf16Be, Utf32Le, Utf32Be, Windows1252] {
            for _ in 0..20 {
                let pool = if encoding == Windows1252 { "aé€" } else { "aé€😀😀" };
                let pool: Vec<char> = pool.chars().collect();
                let text: String = (0..90_000).map(|_| pool[random.usize(..pool.len())]).collect();
                let mut data = encode(&text, encoding).unwrap().into_owned();
                assert_eq!(decode(&data, encoding), text);
                data[CHUNK_BYTES - random.usize(..4)] = random.u8(..);
                data.truncate(data.len() - random.usize(..4));
                let mut streamed = String::new();
                Decoder::new(&data[..], encoding).read_to_string(&mut streamed).unwrap();
                assert!(streamed == decode(&data, encoding), "{encoding:?}");
            }
        }
    }

    #[test]
    fn one_valid_sequence_anywhere_means_utf8() {
        let mut data = vec![b'a'; CHUNK_BYTES - 1];
        data[0] = 0xfc;
        assert_eq!(detect(&data), Some((Windows1252, 0)));
        data.extend("é".as_bytes());
        assert_eq!(detect(&data), Some((Utf8, 0)));
    }

    #[test]
    fn every_legacy_byte_round_trips() {
        let data: Vec<u8> = (1..=255).collect();
        assert_eq!(encode(&decode(&data, Windows1252), Windows1252).unwrap(), data);
        assert!(encode("→", Windows1252).is_err());
    }
}
