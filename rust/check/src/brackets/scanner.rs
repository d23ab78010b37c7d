//! What the lexers share: a position in the text, the open brackets, and the placing of an error.
//!
//! A lost bracket shows only far away, often at the end of the text. Indentation says where it was
//! lost: from there on, each closer pairs with an opener that is indented differently.

use std::ops::Range;

use crate::limits::MAX_NESTING;
use crate::problem::{Problem, is_word, line_end};

/// The most of a line that is looked at to find its indent.
const MAX_LINE_BYTES: usize = 400;

/// Why a scan ends early.
pub(super) enum Halt {
    Found(Problem),
    /// The text is past a limit, or has something that the lexer cannot read with certainty.
    Unsure,
}

pub(super) type Scan<T = ()> = Result<T, Halt>;

/// A bracket or keyword that awaits its `closer`.
#[derive(Clone, Copy)]
struct Opener {
    at: usize,
    end: usize,
    closer: &'static str,
}

pub(super) struct Scanner<'a> {
    pub text: &'a [u8],
    /// The offset of the next byte. It may be past the end, after a final backslash.
    pub at: usize,
    open: Vec<Opener>,
    suspect: Range<usize>,
    /// The first opener around `suspect` that was paired with a closer of an outer block.
    overrun: Option<Opener>,
    /// The first closer around `suspect` that was paired with the opener of an outer block.
    early: Option<Range<usize>>,
    /// The first quote in `suspect` that was not closed on its line.
    long_quote: Option<usize>,
    /// Whether the scan ended inside a literal.
    in_literal: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, suspect: Range<usize>) -> Scanner<'a> {
        Scanner {
            text: text.as_bytes(),
            at: 0,
            open: Vec::new(),
            suspect,
            overrun: None,
            early: None,
            long_quote: None,
            in_literal: false,
        }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    /// The next byte, or 0 at the end.
    pub fn peek(&self) -> u8 {
        self.rest().first().copied().unwrap_or(0)
    }

    pub fn take(&mut self) -> Option<u8> {
        let byte = *self.text.get(self.at)?;
        self.at += 1;
        Some(byte)
    }

    /// Passes `expected` if it comes next.
    pub fn eat(&mut self, expected: &[u8]) -> bool {
        let is_next = self.rest().starts_with(expected);
        self.at += if is_next { expected.len() } else { 0 };
        is_next
    }

    pub fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let length = rest.iter().take_while(|&&byte| wanted(byte)).count();
        self.at += length;
        &rest[..length]
    }

    /// The word that starts at `start`, whose first byte has been taken.
    pub fn word_from(&mut self, start: usize) -> &'a [u8] {
        self.take_while(is_word);
        &self.text[start..self.at]
    }

    /// Moves to the `\n` that ends this line, and returns what it passed.
    pub fn rest_of_line(&mut self) -> &'a [u8] {
        let start = self.at.min(self.text.len());
        self.at = line_end(self.text, start);
        &self.text[start..self.at]
    }

    /// Moves past the next `end`, which closes the `what` that starts at `start`.
    pub fn pass(&mut self, end: &[u8], start: usize, what: &str) -> Scan {
        let Some(length) = memchr::memmem::find(self.rest(), end) else {
            return Err(self.unclosed(start, what));
        };
        self.at += length + end.len();
        Ok(())
    }

    /// Notes that the quote at `start` has just been closed.
    pub fn note_quote(&mut self, start: usize) {
        let is_first = self.long_quote.is_none() && self.suspect.contains(&start);
        if is_first && self.text[start..self.at].contains(&b'\n') {
            self.long_quote = Some(start);
        }
    }

    /// The error for a literal or comment that starts at `start` and has no end.
    pub fn unclosed(&mut self, start: usize, what: &str) -> Halt {
        self.in_literal = true;
        Halt::Found(Problem::new(start, format!("{what} is never closed")))
    }

    pub fn depth(&self) -> usize {
        self.open.len()
    }

    /// What closes the innermost opener.
    pub fn awaited(&self) -> Option<&'static str> {
        self.open.last().map(|opener| opener.closer)
    }

    /// Notes that the text from `start` to here awaits `closer`.
    pub fn open(&mut self, start: usize, closer: &'static str) -> Scan {
        self.open.push(Opener { at: start, end: self.at, closer });
        if self.open.len() > MAX_NESTING { Err(Halt::Unsure) } else { Ok(()) }
    }

    /// Pairs the text from `start` to here with the innermost opener.
    pub fn close(&mut self, start: usize) -> Scan {
        let closer = start..self.at;
        let Some(opener) = self.open.pop() else {
            return Err(self.unopened(self.early.clone().unwrap_or(closer)));
        };
        let is_awaited_by =
            |opener: &Opener| opener.closer.as_bytes() == &self.text[closer.clone()];
        if !is_awaited_by(&opener) {
            let is_in_opener = opener.at < self.suspect.end && self.suspect.start <= opener.at;
            let closer_is_suspect = self.suspect.contains(&start) && !is_in_opener;
            return Err(match (self.overrun.filter(|lost| lost.at > opener.at), &self.early) {
                (Some(lost), _) => self.never_closed(lost),
                (None, Some(early)) if early.start > opener.at => self.unopened(early.clone()),
                _ if closer_is_suspect || !self.open.iter().any(is_awaited_by) => {
                    let message = format!(
                        "`{}` does not match `{}`",
                        self.shown(closer),
                        self.shown(opener.at..opener.end)
                    );
                    Halt::Found(Problem {
                        opened_at: Some(opener.at),
                        ..Problem::new(start, message)
                    })
                }
                _ => self.never_closed(opener),
            });
        }
        if opener.at <= self.suspect.end && start >= self.suspect.start {
            self.compare_indents(opener, closer);
        }
        Ok(())
    }

    /// Opens or closes with the bracket just taken. Any other byte is ignored.
    pub fn bracket(&mut self, byte: u8) -> Scan {
        let start = self.at - 1;
        match byte {
            b'(' => self.open(start, ")"),
            b'[' => self.open(start, "]"),
            b'{' => self.open(start, "}"),
            b')' | b']' | b'}' => self.close(start),
            _ => Ok(()),
        }
    }

    /// Fails if anything is still open.
    pub fn finish(&mut self) -> Scan {
        let Some(&opener) = self.open.last() else { return Ok(()) };
        Err(self.never_closed(self.overrun.filter(|lost| lost.at > opener.at).unwrap_or(opener)))
    }

    /// `problem`, or the quote that is its likely cause. After a lost quote, strings and code swap.
    pub fn blame(&self, problem: Problem) -> Problem {
        let is_one_line = line_end(self.text, self.suspect.start) >= self.suspect.end;
        match self.long_quote {
            Some(at) if at < problem.at && (self.in_literal || is_one_line) => {
                Problem::new(at, "quotes do not balance from here on")
            }
            _ => problem,
        }
    }

    fn compare_indents(&mut self, opener: Opener, closer: Range<usize>) {
        let Some((closer_indent, true)) = self.indent(closer.start) else { return };
        let Some((opener_indent, _)) = self.indent(opener.at) else { return };
        if closer_indent < opener_indent {
            self.overrun.get_or_insert(opener);
        } else if closer_indent > opener_indent {
            self.early.get_or_insert(closer);
        }
    }

    /// The indent of the line that holds `at`, and whether `at` is straight after it.
    fn indent(&self, at: usize) -> Option<(usize, bool)> {
        let earliest = at.saturating_sub(MAX_LINE_BYTES);
        let before = &self.text[earliest..at];
        let start = memchr::memrchr(b'\n', before).map(|newline| newline + 1);
        let line = &before[start.or((earliest == 0).then_some(0))?..];
        let indent = line.len() - line.trim_ascii_start().len();
        Some((indent, indent == line.len()))
    }

    fn never_closed(&self, opener: Opener) -> Halt {
        let shown = self.shown(opener.at..opener.end);
        Halt::Found(Problem::new(opener.at, format!("`{shown}` has no `{}`", opener.closer)))
    }

    fn unopened(&self, closer: Range<usize>) -> Halt {
        Halt::Found(Problem::new(closer.start, format!("`{}` closes nothing", self.shown(closer))))
    }

    fn shown(&self, range: Range<usize>) -> String {
        String::from_utf8_lossy(&self.text[range]).into_owned()
    }
}
