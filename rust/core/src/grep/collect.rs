//! Turning one file's matches into the lines of a result.

use std::collections::VecDeque;
use std::io;

use grep_matcher::Matcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkError, SinkMatch};

use super::cost::TOO_MUCH_WORK;
use super::pattern::Pattern;
use super::request::{GrepMode, GrepRequest};
use super::results::Line;
use crate::codec::{self, Encoding};
use crate::memory;
use crate::{Code, Result};

/// What a line adds to a page besides its text, at the least.
const LINE_OVERHEAD: usize = 6;

/// Which of a file's matches are wanted.
#[derive(Clone, Copy)]
pub(super) struct Quota {
    /// How many to pass over first.
    pub skip: usize,
    /// The search stops once it has counted this many after those skipped.
    pub take: usize,
    /// Whether to keep their lines, or only count.
    pub with_lines: bool,
}

/// What the search of one file found.
#[derive(Default)]
pub(super) struct Hits {
    /// How many matches. It exceeds those in `lines` if the byte cap was reached.
    pub count: usize,
    /// The matching lines and their context, if lines are kept.
    pub lines: Vec<Line>,
    /// Whether the file was passed over because it is binary.
    pub is_binary: bool,
}

impl Hits {
    /// Keeps the first `count` matches that have lines, and `after` lines of context after the last.
    pub fn keep_first(&mut self, count: usize, after: usize) {
        let matches =
            || self.lines.iter().enumerate().filter(|(_, line)| line.is_match).take(count);
        self.count = matches().count();
        let Some((at, last)) = matches().last() else { return };
        let end = last.number.saturating_add(after as u64);
        let trail =
            self.lines[at + 1..].iter().take_while(|line| !line.is_match && line.number <= end);
        self.lines.truncate(at + 1 + trail.count());
    }
}

/// Why the searcher gave up: the file could not be read, or the pattern failed on it.
pub(super) struct SearchError(pub io::Error);

impl SinkError for SearchError {
    /// Takes an error of the pattern, which `grep-searcher` passes on as text only. Too much work
    /// skips this file. Any other error is wrapped as an `Error`, which ends the whole search.
    fn error_message<T: std::fmt::Display>(message: T) -> SearchError {
        let message = message.to_string();
        if message == TOO_MUCH_WORK {
            SearchError(io::Error::other(message))
        } else {
            SearchError(io::Error::other(Code::InvalidInput.because(message)))
        }
    }

    fn error_io(error: io::Error) -> SearchError {
        SearchError(error)
    }
}

/// The sink that `grep-searcher` gives one file's matching lines and context to.
pub(super) struct Collector<'a> {
    /// What was asked for.
    request: &'a GrepRequest,
    /// Its pattern, to find where in a long line the match is.
    pattern: &'a Pattern<'a>,
    /// Fails once the search must stop.
    check: &'a dyn Fn() -> Result<()>,
    /// Which matches are wanted. Its `skip` counts down.
    quota: Quota,
    /// How many lines come before the text being searched.
    pub lines_before: u64,
    /// What has been found so far.
    pub hits: Hits,
    /// The latest lines, which become context if a match follows.
    leading: VecDeque<Line>,
    /// How many more lines are context after the last match that was kept.
    trailing: usize,
    /// About how much the lines that were kept add to a page.
    bytes: usize,
}

impl<'a> Collector<'a> {
    pub fn new(
        request: &'a GrepRequest,
        pattern: &'a Pattern<'a>,
        check: &'a dyn Fn() -> Result<()>,
        quota: Quota,
    ) -> Self {
        Collector {
            request,
            pattern,
            check,
            quota,
            lines_before: 0,
            hits: Hits::default(),
            leading: VecDeque::new(),
            trailing: 0,
            bytes: 0,
        }
    }

    /// Whether all the wanted matches, and the context after the last, have been seen.
    pub fn is_full(&self) -> bool {
        self.hits.count >= self.quota.take && self.trailing == 0
    }

    /// Skips, counts or keeps a matching line, as the quota says.
    fn add_match(&mut self, number: u64, text: &[u8]) -> io::Result<()> {
        self.trailing = 0;
        if self.quota.skip > 0 {
            self.quota.skip -= 1;
            self.leading.clear();
        } else if self.hits.count < self.quota.take {
            self.hits.count += 1;
            if self.quota.with_lines && self.bytes >= self.request.max_bytes {
                // Counting one match that is not kept shows that there are more. Stop there.
                self.quota.take = self.hits.count;
            } else if self.quota.with_lines {
                let line = self.line(number, text, true)?;
                let first = line.number.saturating_sub(self.request.before as u64);
                for context in std::mem::take(&mut self.leading) {
                    if context.number >= first {
                        self.keep(context)?;
                    }
                }
                self.keep(line)?;
                self.trailing = self.request.after;
            }
        }
        Ok(())
    }

    fn keep(&mut self, line: Line) -> io::Result<()> {
        self.bytes += line.text.len() + LINE_OVERHEAD;
        memory::push(&mut self.hits.lines, line, 0)
    }

    /// Makes a line, and cuts a long one to the part around its match. `number` counts from the
    /// start of the text being searched.
    fn line(&self, number: u64, raw: &[u8], is_match: bool) -> io::Result<Line> {
        let raw = raw.strip_suffix(b"\n").map_or(raw, |raw| raw.strip_suffix(b"\r").unwrap_or(raw));
        // A long line is copied only as far as it is shown, unless it has stray bytes to replace.
        let is_borrowed = str::from_utf8(raw).is_ok();
        let shown = raw.len().min(self.request.width.saturating_mul(4));
        let _room = memory::reserve(if is_borrowed { shown } else { 8 * raw.len() })?;
        let text = codec::decode(raw, Encoding::Utf8);
        let (number, width) = (self.lines_before + number, self.request.width);
        // A line has no more characters than bytes, so a short one need not be counted.
        let length = if text.len() > width { text.chars().count() } else { 0 };
        if length <= width {
            return Ok(Line { number, text: text.into_owned(), is_match, window: None });
        }
        let found = if is_match { self.pattern.find(raw).unwrap_or(None) } else { None };
        let chars = |range| codec::decode(&raw[range], Encoding::Utf8).chars().count();
        let first = found.map_or(0, |found| {
            let margin = width.saturating_sub(chars(found.start()..found.end())) / 2;
            chars(0..found.start()).saturating_sub(margin).min(length - width)
        });
        let text = text.chars().skip(first).take(width).collect();
        Ok(Line { number, text, is_match, window: Some((first + 1, length)) })
    }

    /// How many matches lie in a block of lines: ripgrep counts those when a pattern spans lines.
    fn matches_in(&self, block: &SinkMatch<'_>) -> std::result::Result<usize, SearchError> {
        let (range, mut count) = (block.bytes_range_in_buffer(), 0);
        let each = |found: grep_matcher::Match| {
            if found.start() < range.end {
                count += 1;
            }
            found.end() < range.end
        };
        self.pattern
            .find_iter_at(block.buffer(), range.start, each)
            .map_err(SearchError::error_message)?;
        Ok(count.max(1))
    }
}

impl Sink for Collector<'_> {
    type Error = SearchError;

    fn matched(
        &mut self,
        _: &Searcher,
        block: &SinkMatch<'_>,
    ) -> std::result::Result<bool, SearchError> {
        if self.pattern.spans_lines() {
            (self.check)().map_err(|error| SearchError(io::Error::other(error)))?;
            if self.request.mode == GrepMode::Count && !self.request.invert {
                self.hits.count = (self.hits.count + self.matches_in(block)?).min(self.quota.take);
                return Ok(!self.is_full());
            }
        }
        for (number, text) in (block.line_number().unwrap_or(0)..).zip(block.lines()) {
            self.add_match(number, text).map_err(SearchError)?;
            if self.is_full() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn context(
        &mut self,
        _: &Searcher,
        context: &SinkContext<'_>,
    ) -> std::result::Result<bool, SearchError> {
        let line = self
            .line(context.line_number().unwrap_or(0), context.bytes(), false)
            .map_err(SearchError)?;
        if self.trailing > 0 {
            self.trailing -= 1;
            self.keep(line).map_err(SearchError)?;
        } else {
            self.leading.push_back(line);
            if self.leading.len() > self.request.before {
                self.leading.pop_front();
            }
        }
        Ok(!self.is_full())
    }
}
