//! The encodings, and their names.

use crate::{Code, Result};

/// No encoding has so long a name, so no more of one is looked at.
const MAX_NAME_CHARS: usize = 40;

/// A text encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
    Utf32Le,
    Utf32Be,
    /// Any other encoding of the WHATWG Encoding Standard.
    Legacy(&'static encoding_rs::Encoding),
}

use Encoding::*;

impl Encoding {
    /// Its name, in lower case.
    pub fn name(self) -> String {
        match self {
            Utf8 => "utf-8".to_owned(),
            Utf16Le => "utf-16-le".to_owned(),
            Utf16Be => "utf-16-be".to_owned(),
            Utf32Le => "utf-32-le".to_owned(),
            Utf32Be => "utf-32-be".to_owned(),
            Legacy(legacy) => legacy.name().to_ascii_lowercase(),
        }
    }

    /// The encoding with this WHATWG label or Python codec name.
    pub fn named(name: &str) -> Result<Encoding> {
        let name = &name.chars().take(MAX_NAME_CHARS).collect::<String>();
        let bare = bare_name(name);
        let label = match bare.as_str() {
            "utf8" | "utf8sig" | "utf8bom" => return Ok(Utf8),
            "utf16" | "utf16le" => return Ok(Utf16Le),
            "utf16be" => return Ok(Utf16Be),
            "utf32" | "utf32le" => return Ok(Utf32Le),
            "utf32be" => return Ok(Utf32Be),
            // Python's and Windows's names that WHATWG does not list.
            "cp874" => "windows-874",
            "cp932" | "shiftjis" => "shift_jis",
            "cp936" | "ms936" | "euccn" => "gbk",
            "cp949" | "ms949" | "uhc" | "euckr" => "euc-kr",
            "cp950" | "ms950" | "big5hkscs" => "big5",
            "eucjp" => "euc-jp",
            "iso2022jp" => "iso-2022-jp",
            "macroman" => "macintosh",
            "maccyrillic" => "x-mac-cyrillic",
            _ => name,
        };
        let found = [label, &label.replace('_', "-"), &bare]
            .iter()
            .find_map(|label| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()));
        found.map(Encoding::from).ok_or_else(|| {
            Code::InvalidInput.because(format!(
                "Unknown encoding {name:?}. Use a name such as utf-8, utf-16-le, windows-1252, gbk \
                 or shift_jis."
            ))
        })
    }

    /// Whether a file written in the encoding called `name` starts with a BOM, as in Python.
    pub fn name_implies_bom(name: &str) -> bool {
        matches!(bare_name(name).as_str(), "utf8sig" | "utf8bom" | "utf16" | "utf32")
    }

    /// Whether ASCII text is the same bytes in it.
    pub(super) fn is_ascii_compatible(self) -> bool {
        match self {
            Utf8 => true,
            Utf16Le | Utf16Be | Utf32Le | Utf32Be => false,
            Legacy(legacy) => legacy.is_ascii_compatible(),
        }
    }
}

impl From<&'static encoding_rs::Encoding> for Encoding {
    fn from(encoding: &'static encoding_rs::Encoding) -> Encoding {
        if encoding == encoding_rs::UTF_8 {
            Utf8
        } else if encoding == encoding_rs::UTF_16LE {
            Utf16Le
        } else if encoding == encoding_rs::UTF_16BE {
            Utf16Be
        } else {
            Legacy(encoding)
        }
    }
}

/// `name` in lower case, without blanks, dashes or underscores.
fn bare_name(name: &str) -> String {
    name.replace([' ', '-', '_'], "").to_ascii_lowercase()
}
