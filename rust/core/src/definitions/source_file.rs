//! Reading a file for the parser: its language, and its text as read shows it.

use std::io::{self, Read};

use toolroll_syntax::{Language, MAX_SOURCE_BYTES, Unparsed};

use crate::codec::{self, Decoder, TextForm};
use crate::source::Stream;
use crate::walk::WalkEntry;
use crate::{Engine, memory};

/// How much of a file is read for its `#!` line.
const HEAD_BYTES: usize = 256;

/// What a file is, to the parser.
pub(super) enum SourceFile {
    Text(&'static Language, String),
    /// It is in a known language, but past a limit.
    Refused(Unparsed),
    /// It is in no known language, or binary.
    Other,
}

/// The names of the languages whose definitions are searched.
pub fn code_languages() -> Vec<&'static str> {
    let languages = Language::all().iter().filter(|language| language.is_code());
    languages.map(|language| language.name).collect()
}

impl Engine {
    pub(super) fn source_file(&self, entry: &WalkEntry<'_>) -> io::Result<SourceFile> {
        let content = entry.open()?;
        let stream = || Stream { content: &*content, offset: 0, check: entry.check };
        let mut language = Language::of(entry.name, b"");
        if language.is_none() {
            let mut head = [0; HEAD_BYTES];
            let length = stream().fill(&mut head)?;
            language = Language::of(entry.name, &head[..length]);
        }
        let Some(language) = language else { return Ok(SourceFile::Other) };
        let size = content.stat()?.size;
        if size > MAX_SOURCE_BYTES as u64 {
            return Ok(SourceFile::Refused(Unparsed::TooLarge));
        }
        let mut bytes = Vec::new();
        // Decoding may triple the text.
        let reserved = memory::reserve(4 * size as usize);
        if reserved.is_err() || bytes.try_reserve_exact(size as usize + 1).is_err() {
            return Ok(SourceFile::Refused(Unparsed::NoMemory));
        }
        // If the file has grown past the limit since, the parser refuses it.
        stream().take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        let stated = self.stated_encoding(&entry.real());
        let Some(form) = codec::detect(&bytes, stated) else { return Ok(SourceFile::Other) };
        let mut text = String::new();
        if form == TextForm::PLAIN && codec::is_utf8(&bytes) {
            text = String::from_utf8(bytes).map_err(io::Error::other)?;
        } else {
            Decoder::new(&bytes[form.bom..], form).read_to_string(&mut text)?;
        }
        Ok(SourceFile::Text(language, text))
    }
}
