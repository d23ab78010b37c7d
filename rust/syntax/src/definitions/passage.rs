//! The part of a text that must be parsed to learn which definitions hold a line.
//!
//! Code is laid out with its top-level statements at the margin and blank lines between them, so
//! one of those can be parsed alone. Where that guess is wrong, as inside a long string, the passage
//! has syntax errors, and its outline is not to be used.

use std::ops::Range;

use crate::language::{Input, Language};

/// A text up to this long is one passage.
const SMALL_BYTES: usize = 4096;
/// How many bytes of C or C++, of which only a skeleton is parsed, take as long as one of the others.
const SKELETON_SPEEDUP: usize = 6;
/// The most comment lines at the margin that are looked past.
const MAX_COMMENT_LINES: usize = 100;

impl Language {
    /// The top-level statements of `text` around the offset `at`, in whole lines.
    pub fn passage(&self, text: &str, at: usize) -> Range<usize> {
        if text.len() <= SMALL_BYTES || self.parses_skeleton() {
            return 0..text.len();
        }
        let bytes = text.as_bytes();
        let is_start = |&start: &usize| starts_statement(text, start);
        let before = memchr::memrchr_iter(b'\n', &bytes[..at]).map(|end| end + 1).find(is_start);
        let after = memchr::memchr_iter(b'\n', &bytes[at..]).map(|end| at + end + 1).find(is_start);
        before.unwrap_or(0)..after.unwrap_or(text.len())
    }

    /// The work of parsing `bytes` of this language, in bytes of one that is parsed in full.
    pub fn cost(&self, bytes: usize) -> usize {
        if self.parses_skeleton() { bytes / SKELETON_SPEEDUP } else { bytes }
    }

    fn parses_skeleton(&self) -> bool {
        self.grammar.as_ref().is_some_and(|grammar| matches!(grammar.input, Input::Skeleton))
    }
}

/// Whether the line at `start` follows a blank one, and begins a statement or the comment above one.
fn starts_statement(text: &str, start: usize) -> bool {
    let (before, rest) = text.split_at(start);
    if !(before.ends_with("\n\n") || before.ends_with("\n\r\n"))
        || rest.starts_with(char::is_whitespace)
    {
        return false;
    }
    let is_code =
        |line: &&str| !line.is_empty() && !line.starts_with('#') && !line.starts_with("//");
    rest.lines().take(MAX_COMMENT_LINES).find(is_code).is_some_and(|line| {
        let is_label = line.strip_suffix(':').is_some_and(|word| !word.contains(' '));
        !line.starts_with([' ', '\t', '}', ')', ']']) && !is_label && line != "end"
    })
}
