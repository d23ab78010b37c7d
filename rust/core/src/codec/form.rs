//! What detection finds out about a file, and decoding needs.

use super::Encoding::{self, Utf8};

/// How a file's bytes become its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextForm {
    /// The encoding of what follows the BOM.
    pub encoding: Encoding,
    /// The length of the BOM; 0 if there is none.
    pub bom: usize,
    /// Whether the encoding is `chardetng`'s guess.
    pub guessed: bool,
    /// Whether the encoding is one that was stated.
    pub stated: bool,
    /// Whether the encoding was stated for a file that would pass for good UTF-8 text.
    pub overrules_utf8: bool,
    /// Whether lines end in CR, and there is no LF. The text then has an LF for each CR.
    pub cr_endings: bool,
}

impl TextForm {
    /// The form of a plain file.
    pub(crate) const PLAIN: TextForm = TextForm {
        encoding: Utf8,
        bom: 0,
        guessed: false,
        stated: false,
        overrules_utf8: false,
        cr_endings: false,
    };
}
