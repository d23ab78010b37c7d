//! Patterns that run in linear time: plain text, and regexes without look-around or
//! back-references.

use std::sync::{Arc, OnceLock};

use grep_matcher::{LineMatchKind, Match, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use memchr::memmem::Finder;
use regex_syntax::hir::{Hir, HirKind, Look};

use super::cost::{self, MAX_WORK};
use super::required::RequiredText;
use super::syntax;
use crate::{Code, Deadline, Error, Result};

const MAX_COMPILED_BYTES: usize = 10 << 20;
const MAX_DFA_BYTES: usize = 16 << 20;
/// How much work the regex engine is given at a time, as the pattern's breadth times the bytes of
/// text. One call cannot be interrupted, so the deadline is checked between such portions.
const PORTION_WORK: usize = 20_000_000;
/// The broadest pattern that is [widened](LineRegex::widened). A broader one is compiled as it is,
/// so that one which is too large is refused before the search starts.
const MAX_WIDENED_BREADTH: usize = 64;
/// A pattern of no more than that breadth and this many nodes cannot be too large, so compiling it
/// can wait until a line needs it.
const MAX_DEFERRED_NODES: usize = 500;
/// The most that an assertion such as `\b` looks ahead: one character.
const CHARACTER_BYTES: usize = 4;

/// A compiled pattern that needs no backtracking.
#[derive(Clone)]
pub(crate) struct Regular<'a> {
    /// Its syntax tree.
    pub hir: Arc<Hir>,
    /// Whether matches are sought in the whole file rather than line by line.
    pub spans_lines: bool,
    /// Whether a `\r` before the `\n` is taken off a line before matching. It stays for a pattern
    /// that spells out `\r`.
    trims_return: bool,
    /// Its worst cost for each byte of text. See [`syntax::breadth`].
    breadth: usize,
    /// Checked between portions of a long text.
    deadline: &'a Deadline<'a>,
    /// What finds the matches.
    compiled: Compiled,
}

/// What a pattern is compiled to.
#[derive(Clone)]
enum Compiled {
    /// A substring search. It saves compiling a regex, which would be a third of an indexed search.
    Text(Arc<Finder<'static>>),
    Regex(Box<LineRegex>),
}

/// A regex in two forms: a fast one that may match too much, and an exact one for the few lines on
/// which that can happen.
///
/// Both shortcuts pay. These are median CPU times of indexed searches of Linux's `kernel/` folder
/// (557 files), in the `quick` profile:
///
/// | pattern | as here | without | what was turned off |
/// |---|---|---|---|
/// | `\w+_setscheduler\(` | 1.0 ms | 8.2 ms | widening |
/// | `futex_\w+_pi\(\w+, \w+` | 1.8 ms | 5.9 ms | widening |
/// | `\bcopy_process\b` | 0.7 ms | 2.2 ms | searching many lines at once, `\r` and all |
/// | `^#include <linux/mm.h>$` | 3.1 ms | 12.7 ms | the same |
#[derive(Clone)]
struct LineRegex {
    /// Finds the lines that are worth trying, if the pattern has plain text to go by.
    required: Option<Arc<RequiredText>>,
    /// Finds every match, in many lines at once. It can find false ones only for the two reasons
    /// below, and a line on which it may have done so is tried again alone.
    fast: LazyRegex,
    /// Whether a `\r` can give `fast` a false match. It sees the `\r` of each `\r\n`, which is not
    /// part of the line, and its `$` matches before any `\r`.
    misreads_return: bool,
    /// Whether each large class in `fast`, such as `\w`, also takes every character outside ASCII.
    /// That makes it far quicker to compile, and changes nothing for ASCII text.
    widened: bool,
    /// The pattern as it was written.
    exact: LazyRegex,
}

/// A regex that is compiled when it is first needed, once for all threads.
#[derive(Clone)]
struct LazyRegex {
    /// The arguments for [`compile`].
    hir: Arc<Hir>,
    line_end: Option<Look>,
    widen: bool,
    /// The result, which all clones share.
    shared: Arc<OnceLock<Result<RegexMatcher>>>,
    /// This clone's copy of it, which has scratch space of its own.
    own: OnceLock<Result<RegexMatcher>>,
}

impl LazyRegex {
    fn new(hir: &Arc<Hir>, line_end: Option<Look>, widen: bool) -> LazyRegex {
        LazyRegex {
            hir: hir.clone(),
            line_end,
            widen,
            shared: Arc::default(),
            own: OnceLock::new(),
        }
    }

    fn get(&self) -> Result<&RegexMatcher> {
        let compiled = || compile(&self.hir, self.line_end, self.widen);
        self.own
            .get_or_init(|| self.shared.get_or_init(compiled).clone())
            .as_ref()
            .map_err(Error::clone)
    }
}

impl<'a> Regular<'a> {
    /// Compiles `hir`. For the prefilter of a backtracking pattern, `look_arounds` are those that
    /// were left out of it: a `\r` or `\n` in them counts as one in the pattern.
    pub fn new(
        hir: Hir,
        look_arounds: &[Hir],
        spans_lines: bool,
        deadline: &'a Deadline<'a>,
    ) -> Result<Self> {
        let spells_out =
            |byte| look_arounds.iter().chain([&hir]).any(|hir| syntax::spells_out(hir, byte));
        if !spans_lines && spells_out(b'\n') {
            let message = "The pattern holds a newline, which no line does. Set multiline=true.";
            return Err(Code::InvalidInput.because(message));
        }
        let trims_return = !spans_lines && !spells_out(b'\r');
        let hir = Arc::new(hir);
        let (compiled, breadth) = if let HirKind::Literal(text) = hir.kind() {
            (Compiled::Text(Arc::new(Finder::new(&text.0).into_owned())), 1)
        } else {
            let breadth = syntax::breadth(&hir).max(1);
            let line_end = if trims_return { Look::EndCRLF } else { Look::EndLF };
            let line_end = if spans_lines { None } else { Some(line_end) };
            let widened =
                !spans_lines && breadth <= MAX_WIDENED_BREADTH && syntax::has_large_class(&hir);
            let has_assertion = !hir.properties().look_set().is_empty();
            let regex = LineRegex {
                required: if spans_lines { None } else { RequiredText::of(&hir).map(Arc::new) },
                fast: LazyRegex::new(&hir, line_end, widened),
                misreads_return: trims_return && (has_assertion || syntax::can_match(&hir, b'\r')),
                widened,
                exact: LazyRegex::new(&hir, Some(Look::EndLF), false),
            };
            let is_small = !spans_lines
                && breadth <= MAX_WIDENED_BREADTH
                && syntax::node_count(&hir) <= MAX_DEFERRED_NODES;
            if !is_small {
                regex.fast.get()?;
            }
            (Compiled::Regex(Box::new(regex)), breadth)
        };
        Ok(Regular { hir, spans_lines, trims_return, breadth, deadline, compiled })
    }

    /// The part of `line` that is matched: all but a final `\r` that belongs to its ending.
    pub fn trim<'t>(&self, line: &'t [u8]) -> &'t [u8] {
        match line {
            [rest @ .., b'\r'] if self.trims_return => rest,
            _ => line,
        }
    }

    /// The first match that starts at `at` or later. Unless the pattern spans lines, `text` is one
    /// line without its `\n`.
    pub fn find_at(&self, text: &[u8], at: usize) -> Result<Option<Match>> {
        let text = self.trim(text);
        if at > text.len() {
            return Ok(None);
        }
        // Each of a file's matches may take a pass over all the rest of it, and the searcher goes
        // from one to the next without a word for as long as they are on adjacent lines.
        if self.spans_lines {
            self.deadline.check()?;
        }
        match &self.compiled {
            Compiled::Text(finder) => {
                let found = finder.find(&text[at..]);
                Ok(found.map(|start| Match::new(start, start + finder.needle().len()).offset(at)))
            }
            Compiled::Regex(regex) => self.find_in_portions(regex.for_line(text)?, text, at),
        }
    }

    /// Whether [`Regular::find_at`] finds a match. That also searches backwards for where the match
    /// starts, which after a `.*` is a second pass over the line.
    pub fn is_match_at(&self, text: &[u8], at: usize) -> Result<bool> {
        let line = self.trim(text);
        match &self.compiled {
            Compiled::Regex(regex)
                if !self.spans_lines
                    && at <= line.len()
                    && line.len() < PORTION_WORK / self.breadth =>
            {
                Ok(regex.for_line(line)?.is_match_at(line, at).unwrap_or(false))
            }
            _ => Ok(self.find_at(text, at)?.is_some()),
        }
    }

    /// A place in the first of `lines` that matches (`Confirmed`) or may match (`Candidate`).
    pub fn find_candidate_line(&self, lines: &[u8]) -> Result<Option<LineMatchKind>> {
        if let Compiled::Regex(regex) = &self.compiled
            && let Some(required) = &regex.required
        {
            // A long text comes back here after each line that was tried in vain.
            if lines.len() > PORTION_WORK / self.breadth {
                self.deadline.check()?;
            }
            return Ok(required.first_line(lines));
        }
        let mut from = 0;
        while from < lines.len() {
            let mut portion = &lines[from..];
            if let Some(most) = portion.get(..PORTION_WORK / self.breadth) {
                self.deadline.check()?;
                match memchr::memrchr(b'\n', most) {
                    Some(end) => portion = &portion[..=end],
                    // A line that is more than a portion by itself is left to `find_at`.
                    None => return Ok(Some(LineMatchKind::Candidate(from))),
                }
            }
            match self.first_candidate(portion)? {
                Some(LineMatchKind::Confirmed(at)) => {
                    return Ok(Some(LineMatchKind::Confirmed(from + at)));
                }
                Some(LineMatchKind::Candidate(at)) => {
                    return Ok(Some(LineMatchKind::Candidate(from + at)));
                }
                None => from += portion.len(),
            }
        }
        Ok(None)
    }

    /// [`Regular::find_candidate_line`] within one portion.
    fn first_candidate(&self, lines: &[u8]) -> Result<Option<LineMatchKind>> {
        let found = match &self.compiled {
            Compiled::Text(finder) => finder.find(lines).map(LineMatchKind::Confirmed),
            Compiled::Regex(regex) => regex.first_candidate(lines)?,
        };
        // An empty match after the last line ending is on no line.
        Ok(found.filter(|&(LineMatchKind::Confirmed(at) | LineMatchKind::Candidate(at))| {
            at < lines.len() || !lines.ends_with(b"\n")
        }))
    }

    /// Searches with `regex`, checking the deadline between portions of a long text.
    ///
    /// Portions overlap by the longest possible match. If there is no longest, the text is one
    /// portion, and is refused if that would be more than [`MAX_WORK`].
    fn find_in_portions(
        &self,
        regex: &RegexMatcher,
        text: &[u8],
        mut at: usize,
    ) -> Result<Option<Match>> {
        let longest = self.hir.properties().maximum_len().unwrap_or(usize::MAX);
        loop {
            let last_start = at + PORTION_WORK / self.breadth;
            let end =
                last_start.saturating_add(longest).saturating_add(CHARACTER_BYTES).min(text.len());
            match (end - at).saturating_mul(self.breadth) {
                ..PORTION_WORK => {}
                PORTION_WORK..MAX_WORK => self.deadline.check()?,
                _ => return Err(cost::too_much_work()),
            }
            let found = regex.find_at(&text[..end], at).unwrap_or(None);
            if end == text.len() || found.is_some_and(|found| found.start() <= last_start) {
                return Ok(found);
            }
            at = last_start + 1;
        }
    }
}

impl LineRegex {
    /// The first of `lines` that `fast` finds. It is only a candidate if the match may be false.
    fn first_candidate(&self, lines: &[u8]) -> Result<Option<LineMatchKind>> {
        match self.fast.get()?.find_candidate_line(lines).unwrap_or(None) {
            Some(LineMatchKind::Confirmed(end))
                if self.misreads_return || (self.widened && !lines[..end].is_ascii()) =>
            {
                Ok(Some(LineMatchKind::Candidate(end)))
            }
            found => Ok(found),
        }
    }

    /// The form that is right for `line`, which has no line ending.
    fn for_line(&self, line: &[u8]) -> Result<&RegexMatcher> {
        if (self.misreads_return && line.contains(&b'\r')) || (self.widened && !line.is_ascii()) {
            self.exact.get()
        } else {
            self.fast.get()
        }
    }
}

/// Compiles `hir`. [`syntax::print`] says what `line_end` and `widen` do.
fn compile(hir: &Hir, line_end: Option<Look>, widen: bool) -> Result<RegexMatcher> {
    let mut builder = RegexMatcherBuilder::new();
    builder.size_limit(MAX_COMPILED_BYTES).dfa_size_limit(MAX_DFA_BYTES).nest_limit(u32::MAX);
    if line_end.is_some() {
        builder.line_terminator(Some(b'\n'));
    }
    builder.build(&syntax::print(hir, line_end, widen)).map_err(|error| syntax::unusable(&error))
}
