//! What a search is asked for.

use crate::{EscapedPath, Page, Scope};

/// The most text that a search may hold for lines that might not end up on its page.
const MAX_SPARE_CHARS: usize = 4 << 20;

/// How a pattern is read.
#[derive(Clone, Copy, Default)]
pub struct PatternOptions {
    /// Whether a letter matches its other case too.
    pub ignore_case: bool,
    /// Whether the pattern is plain text, not a regex.
    pub literal: bool,
    /// Whether a match must have no word character on either side.
    pub word: bool,
    /// Whether a match may span lines.
    pub multiline: bool,
}

/// What a search gives, and so what counts as one result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GrepMode {
    /// The matching lines. Each is a result.
    Content,
    /// The files that match. Each is a result.
    Files,
    /// The same, with the number of matches in each.
    Count,
}

/// What to search for, and where. A cap that is not wanted is `usize::MAX`.
#[derive(Clone)]
pub struct GrepRequest {
    /// The regex or text to find.
    pub pattern: String,
    /// How `pattern` is read.
    pub options: PatternOptions,
    /// Each is a file, a folder or a glob.
    pub paths: Vec<EscapedPath>,
    /// Only the files that these globs select are searched.
    pub globs: Vec<Vec<u8>>,
    /// Only the files of these types, as ripgrep names them, are searched.
    pub types: Vec<String>,
    /// Whether hidden and ignored files are searched.
    pub scope: Scope,
    /// Whether to give lines, files or counts.
    pub mode: GrepMode,
    /// Whether to find the lines that do not match.
    pub invert: bool,
    /// How many lines of context to give before each match.
    pub before: usize,
    /// How many to give after it.
    pub after: usize,
    /// Which of the results to give.
    pub page: Page,
    /// The most matches to take from one file.
    pub max_per_file: usize,
    /// Longer lines are cut to this many characters around their match.
    pub width: usize,
    /// One file adds no more matches to a page once it has given this much text.
    pub max_bytes: usize,
}

impl GrepRequest {
    /// Whether to count the matches first, and then search the files on the page again for lines.
    ///
    /// Which lines an offset skips, or a byte cap leaves out, is known only once the files before
    /// them are searched. Keeping them all meanwhile could take much memory.
    pub(super) fn must_count_first(&self) -> bool {
        let lines = self.page.limit.saturating_mul(1 + self.before + self.after);
        let capped = self.max_bytes != usize::MAX;
        self.page.offset > 0 || (capped && lines.saturating_mul(self.width) > MAX_SPARE_CHARS)
    }
}
