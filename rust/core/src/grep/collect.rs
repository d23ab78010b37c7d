//! Turning one file's matches into the lines of a result.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::io;

use grep_matcher::Matcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkError, SinkMatch};

use super::pattern::{Pattern, TOO_MUCH_WORK};
use super::{GrepMode, GrepRequest, Line};
use crate::codec::{self, Encoding};
use crate::source::{Content, Stream};
use crate::{Code, Result};

/// What a line adds to a page besides its text, at the least.
const LINE_OVERHEAD: usize = 6;

/// Which of a file's matches are wanted.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub skip: usize,
    /// The search stops once it has counted this many after those skipped.
    pub take: usize,
    /// Whether to keep their lines, or only count.
    pub lines: bool,
}

/// A file's matches. `count` may exceed those in `lines`, if the byte cap was reached.
#[derive(Default)]
pub(super) struct Hits {
    pub count: usize,
    pub lines: Vec<Line>,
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
pub(super) struct Halt(pub io::Error);

impl SinkError for Halt {
    fn error_message<T: std::fmt::Display>(message: T) -> Halt {
        Halt(match message.to_string() {
            only_this_file if only_this_file == TOO_MUCH_WORK => io::Error::other(only_this_file),
            message => io::Error::other(Code::InvalidInput.because(message)),
        })
    }

    fn error_io(error: io::Error) -> Halt {
        Halt(error)
    }
}

pub(super) struct Collector<'a> {
    request: &'a GrepRequest,
    pattern: &'a Pattern<'a>,
    content: &'a dyn Content,
    check: &'a dyn Fn() -> Result<()>,
    share: Share,
    /// How many lines come before the text being searched.
    pub lines_before: u64,
    /// Set for a file with a BOM; else worked out when the first invalid line needs it.
    pub encoding: OnceCell<Encoding>,
    pub hits: Hits,
    /// Context that waits for its match.
    lead: VecDeque<Line>,
    /// How many more lines are context after the last match that was kept.
    trail: usize,
    bytes: usize,
}

impl<'a> Collector<'a> {
    pub fn new(
        request: &'a GrepRequest,
        pattern: &'a Pattern<'a>,
        content: &'a dyn Content,
        check: &'a dyn Fn() -> Result<()>,
        share: Share,
    ) -> Self {
        let (encoding, hits, lead) = Default::default();
        Collector {
            request,
            pattern,
            content,
            check,
            share,
            lines_before: 0,
            encoding,
            hits,
            lead,
            trail: 0,
            bytes: 0,
        }
    }

    pub fn is_full(&self) -> bool {
        self.hits.count >= self.share.take && self.trail == 0
    }

    fn add_match(&mut self, number: u64, text: &[u8]) -> io::Result<()> {
        self.trail = 0;
        if self.share.skip > 0 {
            self.share.skip -= 1;
            self.lead.clear();
        } else if self.hits.count < self.share.take {
            self.hits.count += 1;
            if self.share.lines && self.bytes >= self.request.max_bytes {
                // Counted but not kept: that shows that there are more.
                self.share.take = self.hits.count;
            } else if self.share.lines {
                let line = self.line(number, text, true)?;
                let lead = std::mem::take(&mut self.lead);
                let first = line.number.saturating_sub(self.request.before as u64);
                lead.into_iter()
                    .filter(|lead| lead.number >= first)
                    .for_each(|lead| self.keep(lead));
                self.keep(line);
                self.trail = self.request.after;
            }
        }
        Ok(())
    }

    fn keep(&mut self, line: Line) {
        self.bytes += line.text.len() + LINE_OVERHEAD;
        self.hits.lines.push(line);
    }

    fn line(&self, number: u64, raw: &[u8], is_match: bool) -> io::Result<Line> {
        let raw = raw.strip_suffix(b"\n").map_or(raw, |raw| raw.strip_suffix(b"\r").unwrap_or(raw));
        let encoding =
            if str::from_utf8(raw).is_ok() { Encoding::Utf8 } else { self.file_encoding()? };
        let text = codec::decode(raw, encoding);
        let (number, width) = (self.lines_before + number, self.request.width);
        let length = if text.len() > width { text.chars().count() } else { 0 };
        if length <= width {
            return Ok(Line { number, text: text.into_owned(), is_match, window: None });
        }
        let found = is_match.then(|| self.pattern.find(raw).ok()).flatten().flatten();
        let chars = |range| codec::decode(&raw[range], encoding).chars().count();
        let first = found.map_or(0, |found| {
            let margin = width.saturating_sub(chars(found.start()..found.end())) / 2;
            chars(0..found.start()).saturating_sub(margin).min(length - width)
        });
        let text = text.chars().skip(first).take(width).collect();
        Ok(Line { number, text, is_match, window: Some((first + 1, length)) })
    }

    fn file_encoding(&self) -> io::Result<Encoding> {
        if self.encoding.get().is_none() {
            let legacy =
                codec::is_legacy(Stream { content: self.content, offset: 0, check: self.check })?;
            _ = self.encoding.set(if legacy { Encoding::Windows1252 } else { Encoding::Utf8 });
        }
        Ok(self.encoding.get().copied().unwrap_or(Encoding::Utf8))
    }

    /// How many matches lie in a block of lines: ripgrep counts those when a pattern spans lines.
    fn matches_in(&self, block: &SinkMatch<'_>) -> std::result::Result<usize, Halt> {
        let (range, mut count) = (block.bytes_range_in_buffer(), 0);
        let each = |found: grep_matcher::Match| {
            count += usize::from(found.start() < range.end);
            found.end() < range.end
        };
        self.pattern
            .find_iter_at(block.buffer(), range.start, each)
            .map_err(Halt::error_message)?;
        Ok(count.max(1))
    }
}

impl Sink for Collector<'_> {
    type Error = Halt;

    fn matched(&mut self, _: &Searcher, block: &SinkMatch<'_>) -> std::result::Result<bool, Halt> {
        if self.pattern.spans_lines {
            (self.check)().map_err(|error| Halt(io::Error::other(error)))?;
            if self.request.mode == GrepMode::Count && !self.request.invert {
                self.hits.count = (self.hits.count + self.matches_in(block)?).min(self.share.take);
                return Ok(!self.is_full());
            }
        }
        for (number, text) in (block.line_number().unwrap_or(0)..).zip(block.lines()) {
            self.add_match(number, text).map_err(Halt)?;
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
    ) -> std::result::Result<bool, Halt> {
        let line =
            self.line(context.line_number().unwrap_or(0), context.bytes(), false).map_err(Halt)?;
        if self.trail > 0 {
            self.trail -= 1;
            self.keep(line);
        } else {
            self.lead.push_back(line);
            if self.lead.len() > self.request.before {
                self.lead.pop_front();
            }
        }
        Ok(!self.is_full())
    }
}
