//! Which part of a walk's results is asked for, and what the answer may be missing.

/// Which results to give.
#[derive(Clone, Copy)]
pub struct Page {
    /// How many to skip.
    pub offset: usize,
    /// How many to give after those.
    pub limit: usize,
}

impl Page {
    /// How many results a walk must find to fill the page and to know whether there are more.
    pub(crate) fn need(self) -> usize {
        self.offset.saturating_add(self.limit).saturating_add(1)
    }
}

/// What a walk did not look at.
#[derive(Default, PartialEq, Debug)]
pub struct Coverage {
    /// Whether the deadline ended the walk.
    pub timed_out: bool,
    /// Whether ignore rules left something out, while nothing was found or the walk began inside an
    /// ignored folder.
    pub ignored: bool,
    /// How many files and folders could not be searched.
    pub skipped: usize,
    /// The first of those, and why.
    pub skip_reason: Option<String>,
    /// Whether a search's globs or types left no file to search.
    pub no_files: bool,
    /// Whether the ignore rules from above the root or a start were dropped, as they hide all files.
    pub rules_dropped: bool,
    /// Where there is an ignore rule that is too long to apply.
    pub bad_rule: Option<String>,
}
