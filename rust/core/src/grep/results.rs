//! What a search gives.

use crate::{Coverage, NearMiss};

/// One page of a search.
pub struct GrepPage {
    /// The files with a match on the page, in path order.
    pub files: Vec<FileMatches>,
    /// Whether there are results after this page.
    pub more: bool,
    /// What was not looked at.
    pub coverage: Coverage,
    /// If nothing matches, what comes nearest.
    pub near_miss: Option<NearMiss>,
}

/// A file's part of a page.
pub struct FileMatches {
    /// As results show it, before escaping.
    pub path: Vec<u8>,
    /// How many of its matches are on the page. Always 1 when only files are asked for.
    pub count: usize,
    /// Those matches and their context, if lines were asked for.
    pub lines: Vec<Line>,
}

/// A matching line, or a line of context.
pub struct Line {
    /// Its number in the file, from 1.
    pub number: u64,
    /// Its text, without the line ending.
    pub text: String,
    /// False for context.
    pub is_match: bool,
    /// For a line that was cut: the column where `text` starts, and the whole line's length.
    pub window: Option<(usize, usize)>,
}
