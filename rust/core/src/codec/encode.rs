//! Turning text back into bytes, and finding the bytes that would not come back as they were.
//!
//! `encoding_rs` encodes a Chinese or Japanese character by a linear search, so each distinct
//! character is encoded only once.

use std::borrow::Cow;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use encoding_rs::DecoderResult;

use super::Encoding::{self, *};
use crate::{Code, Error, Result};

/// The longest character of any legacy encoding.
const MAX_CHAR_BYTES: usize = 4;
/// The most [`Irregular`] pieces that a file may have, and still be changed.
const MAX_IRREGULARS: usize = 1 << 20;

/// `text` in `encoding`, without a BOM. Fails if a character would not be read back as itself.
pub fn encode(text: &str, encoding: Encoding) -> Result<Cow<'_, [u8]>> {
    Ok(match encoding {
        Utf8 => Cow::Borrowed(text.as_bytes()),
        Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        Utf32Le => text.chars().flat_map(|c| u32::from(c).to_le_bytes()).collect(),
        Utf32Be => text.chars().flat_map(|c| u32::from(c).to_be_bytes()).collect(),
        Legacy(legacy) if legacy.is_ascii_compatible() => Cow::Owned(encode_legacy(text, legacy)?),
        Legacy(legacy) => {
            // ISO-2022-JP has shift states, so its characters are only checked one by one.
            encode_legacy(text, legacy)?;
            legacy.encode(text).0
        }
    })
}

/// The bytes of each character of `text` in turn.
fn encode_legacy(text: &str, legacy: &'static encoding_rs::Encoding) -> Result<Vec<u8>> {
    let mut known: HashMap<char, Vec<u8>> = HashMap::new();
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        if character.is_ascii() && legacy.is_ascii_compatible() {
            bytes.push(character as u8);
            continue;
        }
        let encoded = match known.entry(character) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let mut buffer = [0; 4];
                let text = &*character.encode_utf8(&mut buffer);
                let encoded = legacy.encode(text).0;
                // This also catches the substitutes of the standard, such as `\` for `¥`.
                if legacy.decode_without_bom_handling(&encoded).0 != text {
                    return Err(unencodable(character, Legacy(legacy)));
                }
                entry.insert(encoded.into_owned())
            }
        };
        bytes.extend_from_slice(encoded);
    }
    Ok(bytes)
}

fn unencodable(character: char, encoding: Encoding) -> Error {
    let (name, code) = (encoding.name(), u32::from(character));
    Code::InvalidInput.because(format!(
        "The file is {name}, which cannot hold {character} (U+{code:04X}). Use other text, or if \
         it is not {name}, read it with the right encoding."
    ))
}

/// A piece of a file that [`encode`] would not give back: a byte that does not decode, or a
/// character that the encoder spells in another way or not at all.
pub struct Irregular<'a> {
    /// Where it starts in the decoded text, in characters.
    pub offset: usize,
    /// What it decodes to; `None` for a bad byte, which is one U+FFFD.
    pub text: Option<String>,
    /// Its bytes in the file.
    pub bytes: &'a [u8],
}

/// The irregular pieces of `data`, in order. Only a legacy encoding is looked at.
pub fn irregulars(data: &[u8], encoding: Encoding) -> Result<Vec<Irregular<'_>>> {
    let Legacy(legacy) = encoding else { return Ok(Vec::new()) };
    let name = encoding.name();
    if !legacy.is_ascii_compatible() {
        if legacy.encode(&legacy.decode_without_bom_handling(data).0).0 == data {
            return Ok(Vec::new());
        }
        return Err(Code::InvalidInput.because(format!(
            "The file's {name} escapes could not be kept as they are. Convert it with a command."
        )));
    }
    // For each character so far: its text, and whether that encodes to the same bytes.
    let mut known: HashMap<&[u8], (Cow<'_, str>, bool)> = HashMap::new();
    let mut found = Vec::new();
    let (mut rest, mut offset) = (data, 0);
    loop {
        // One turn adds at most the bytes of one character.
        found.try_reserve(MAX_CHAR_BYTES).map_err(|_| Error::out_of_memory())?;
        let ascii = encoding_rs::Encoding::ascii_valid_up_to(rest);
        (rest, offset) = (&rest[ascii..], offset + ascii);
        if rest.is_empty() {
            return Ok(found);
        }
        // No character's bytes are the start of another's, so the first that is known is the one.
        let starts = || (1..=MAX_CHAR_BYTES).map_while(|len| rest.get(..len));
        let character = starts().find(|bytes| known.contains_key(bytes)).or_else(|| {
            starts().find(|&bytes| {
                let text = legacy.decode_without_bom_handling_and_without_replacement(bytes);
                let Some(text) = text else { return false };
                let is_regular = legacy.encode(&text).0 == bytes;
                known.insert(bytes, (text, is_regular));
                true
            })
        });
        if let Some(bytes) = character {
            let (text, is_regular) = &known[bytes];
            if !is_regular {
                found.push(Irregular { offset, text: Some(text.to_string()), bytes });
            }
            (rest, offset) = (&rest[bytes.len()..], offset + text.chars().count());
        } else {
            let (bad, after) = rest.split_at(malformed_len(rest, legacy));
            for bytes in bad.chunks(1) {
                found.push(Irregular { offset, text: None, bytes });
                offset += 1;
            }
            rest = after;
        }
        if found.len() > MAX_IRREGULARS {
            return Err(Code::TooLarge.because(format!(
                "Over {MAX_IRREGULARS} bytes of the file are not {name}. Read it with the right \
                 encoding."
            )));
        }
    }
}

/// How many bytes the decoder takes as the malformed sequence with which `data` starts.
fn malformed_len(data: &[u8], legacy: &'static encoding_rs::Encoding) -> usize {
    let sequence = &data[..data.len().min(MAX_CHAR_BYTES)];
    let mut decoder = legacy.new_decoder_without_bom_handling();
    match decoder.decode_to_utf8_without_replacement(sequence, &mut [0; 32], true).0 {
        DecoderResult::Malformed(bytes, _) => bytes.into(),
        DecoderResult::InputEmpty | DecoderResult::OutputFull => 1,
    }
}
