//! A compiled pattern of either kind, as the `Matcher` that `grep-searcher` drives.

use std::sync::Arc;

use grep_matcher::{LineMatchKind, LineTerminator, Match, Matcher, NoCaptures};
use regex_syntax::hir::Hir;

use super::backtrack::Backtracker;
use super::regular::Regular;
use super::request::PatternOptions;
use super::syntax::{self, Parsed};
use crate::index::Query;
use crate::{Deadline, Error, Result};

/// A compiled pattern. Each thread clones its own, so that they share no scratch space.
#[derive(Clone)]
pub(crate) enum Pattern<'a> {
    /// Plain text, or a regex that runs in linear time.
    Regular(Regular<'a>),
    /// A regex with look-around or back-references.
    Backtracking(Arc<Backtracker<'a>>),
}

impl<'a> Pattern<'a> {
    /// Compiles `text`. Searches with it fail once `deadline` has passed.
    pub fn new(text: &str, options: PatternOptions, deadline: &'a Deadline<'a>) -> Result<Self> {
        match syntax::parse(text, options, options.multiline)? {
            Parsed::Regular(hir) => {
                let spans_lines = spans_lines(&hir, options);
                Ok(Pattern::Regular(Regular::new(hir, &[], spans_lines, deadline)?))
            }
            Parsed::NeedsBacktracking => {
                Ok(Pattern::Backtracking(Arc::new(Backtracker::new(text, options, deadline)?)))
            }
        }
    }

    /// Whether matches are sought in the whole file rather than line by line.
    pub fn spans_lines(&self) -> bool {
        self.superset().spans_lines
    }

    /// What the index can require of a file that matches.
    pub fn query(&self) -> Query {
        Query::plan(&self.superset().hir, self.spans_lines())
    }

    /// [`Pattern::query`] without compiling. `None` unless `text` is a regular pattern.
    pub fn query_for(text: &str, options: PatternOptions) -> Option<Query> {
        // Parsing a pattern that ignores case takes longer than asking the index about it.
        if options.ignore_case
            && text.is_ascii()
            && !syntax::has_metacharacters(text)
            && !text.contains('\n')
        {
            return Some(Query::ignoring_case(text));
        }
        match syntax::parse(text, options, options.multiline).ok()? {
            Parsed::Regular(hir) => Some(Query::plan(&hir, spans_lines(&hir, options))),
            Parsed::NeedsBacktracking => None,
        }
    }

    /// A regular pattern that matches at least wherever this one does.
    fn superset(&self) -> &Regular<'a> {
        match self {
            Pattern::Regular(regular) => regular,
            Pattern::Backtracking(backtracker) => &backtracker.prefilter,
        }
    }
}

/// Whether the matches of `hir` must be sought in the whole file.
fn spans_lines(hir: &Hir, options: PatternOptions) -> bool {
    let anchored = hir.properties().look_set().contains_anchor_haystack();
    options.multiline && (anchored || syntax::can_match(hir, b'\n'))
}

impl Matcher for Pattern<'_> {
    type Captures = NoCaptures;
    type Error = Error;

    /// Unless the pattern spans lines, `text` is one line without its `\n`.
    fn find_at(&self, text: &[u8], at: usize) -> Result<Option<Match>> {
        match self {
            Pattern::Regular(regular) => regular.find_at(text, at),
            Pattern::Backtracking(backtracker) => backtracker.find_at(text, at),
        }
    }

    fn is_match_at(&self, text: &[u8], at: usize) -> Result<bool> {
        match self {
            Pattern::Regular(regular) => regular.is_match_at(text, at),
            Pattern::Backtracking(backtracker) => Ok(backtracker.find_at(text, at)?.is_some()),
        }
    }

    fn new_captures(&self) -> Result<NoCaptures> {
        Ok(NoCaptures::new())
    }

    fn line_terminator(&self) -> Option<LineTerminator> {
        if self.spans_lines() { None } else { Some(LineTerminator::byte(b'\n')) }
    }

    fn find_candidate_line(&self, lines: &[u8]) -> Result<Option<LineMatchKind>> {
        match (self, self.superset().find_candidate_line(lines)?) {
            // The prefilter cannot confirm a line, so the searcher must try it with `find_at`.
            (Pattern::Backtracking(_), Some(LineMatchKind::Confirmed(at))) => {
                Ok(Some(LineMatchKind::Candidate(at)))
            }
            (_, found) => Ok(found),
        }
    }
}
