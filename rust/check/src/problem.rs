//! What a checker finds, and the lines of the text that it was found in.

use std::ops::Range;

/// A syntax error at a byte offset.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub at: usize,
    /// It names no position, so that it stays the same when the error moves.
    pub message: String,
    /// Where the bracket or tag that is at fault was opened.
    pub opened_at: Option<usize>,
    /// Whether it is valid in a related language, such as Python 2 or JSON with comments. A file
    /// that already has such a problem is taken to be in that language.
    pub is_dialect: bool,
}

impl Problem {
    pub fn new(at: usize, message: impl Into<String>) -> Problem {
        Problem { at, message: message.into(), opened_at: None, is_dialect: false }
    }

    pub fn dialect(self, is_dialect: bool) -> Problem {
        Problem { is_dialect, ..self }
    }
}

/// The lines of a text, each with its `\n`. An empty text has one.
pub(crate) struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Lines<'a> {
        let after_newlines = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1);
        let starts = [0].into_iter().chain(after_newlines.filter(|&at| at < text.len())).collect();
        Lines { text, starts }
    }

    /// The index of the line that holds the offset `at`. The end of the text is on the last line.
    pub fn index_of(&self, at: usize) -> usize {
        self.starts.partition_point(|&start| start <= at) - 1
    }

    pub fn range(&self, index: usize) -> Range<usize> {
        self.starts[index]..self.starts.get(index + 1).copied().unwrap_or(self.text.len())
    }

    pub fn line(&self, index: usize) -> &'a str {
        &self.text[self.range(index)]
    }

    pub fn all(&self) -> Vec<&'a str> {
        (0..self.starts.len()).map(|index| self.line(index)).collect()
    }
}

/// The offset of the start of the line that holds `at`.
pub(crate) fn line_start(text: &[u8], at: usize) -> usize {
    memchr::memrchr(b'\n', &text[..at]).map_or(0, |newline| newline + 1)
}

/// The offset of the `\n` that ends the line that holds `at`, or else of the end of the text.
pub(crate) fn line_end(text: &[u8], at: usize) -> usize {
    let rest = text.get(at..).unwrap_or_default();
    memchr::memchr(b'\n', rest).map_or(text.len(), |length| at + length)
}

/// Whether a byte can be part of a name or a number.
pub(crate) fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}
