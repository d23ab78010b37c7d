//! Cutting a page of lines out of a stream of text.

use std::io::{self, Read};

use super::ReadRequest;
use crate::Code;
use crate::codec::Decoder;

/// Consecutive lines, without their endings.
#[derive(Default)]
pub struct TextPage {
    pub lines: Vec<String>,
    /// The number of the first.
    pub offset: u64,
    pub more: bool,
    /// Known if the file was read to its end.
    pub total_lines: Option<u64>,
    /// The lines that are not shown to their end.
    pub cut: Vec<CutLine>,
    /// Whether the last line on the page has an ending.
    pub final_newline: bool,
}

impl TextPage {
    /// The number of the line after the page, if there is one.
    pub fn next_offset(&self) -> Option<u64> {
        self.more.then_some(self.offset + self.lines.len() as u64)
    }
}

/// A line that is not shown to its end.
pub struct CutLine {
    /// Its number in the file, from 1.
    pub number: u64,
    /// The column of the first character that is not shown.
    pub next_column: usize,
    /// Its whole length, in characters.
    pub length: usize,
}

/// The page of `open()`'s text that `request` asks for. With `count`, the rest is counted too.
pub(super) fn page<R: Read>(
    open: impl Fn() -> Decoder<R>,
    request: &ReadRequest,
    count: bool,
) -> io::Result<TextPage> {
    let mut page = TextPage { offset: request.offset.unsigned_abs(), ..TextPage::default() };
    if request.offset < 0 {
        let total = skip_lines(&mut open(), u64::MAX)?;
        page.offset = total.saturating_sub(page.offset) + 1;
        page.total_lines = Some(total);
    }
    let text = &mut open();
    let mut seen = skip_lines(text, page.offset.saturating_sub(1))?;
    let (mut skip, mut width, mut bytes) =
        (request.column.saturating_sub(1), request.first_width(), 0);
    while page.lines.len() < request.limit && bytes < request.max_bytes && !text.peek()?.is_empty()
    {
        seen += 1;
        let line = read_line(text, skip, width.min(request.max_bytes))?;
        if skip > line.length {
            let message =
                format!("Line {seen} has {} characters. Use a smaller column.", line.length);
            return Err(io::Error::other(Code::InvalidInput.because(message)));
        }
        let end = skip + line.shown.chars().count();
        if end < line.length {
            page.cut.push(CutLine { number: seen, next_column: end + 1, length: line.length });
        }
        page.final_newline = line.ended;
        bytes += line.shown.len() + 1;
        page.lines.push(line.shown);
        (skip, width) = (0, request.width);
    }
    page.more = !text.peek()?.is_empty();
    if count || !page.more {
        page.total_lines = Some(seen + skip_lines(text, u64::MAX)?);
    }
    Ok(page)
}

/// Moves past `count` lines, or to the end, and says how many there were.
fn skip_lines<R: Read>(text: &mut Decoder<R>, count: u64) -> io::Result<u64> {
    let (mut skipped, mut midline) = (0, false);
    while skipped < count {
        let chunk = text.peek()?.as_bytes();
        if chunk.is_empty() {
            return Ok(skipped + u64::from(midline));
        }
        let here = (memchr::memchr_iter(b'\n', chunk).count() as u64).min(count - skipped);
        skipped += here;
        let last =
            (skipped == count).then(|| memchr::memchr_iter(b'\n', chunk).nth(here as usize - 1));
        let len = last.flatten().map_or(chunk.len(), |at| at + 1);
        midline = !chunk.ends_with(b"\n");
        text.consume(len);
    }
    Ok(skipped)
}

struct Line {
    shown: String,
    /// In characters.
    length: usize,
    ended: bool,
}

/// Reads one line, keeping `width` characters after the first `skip`.
fn read_line<R: Read>(text: &mut Decoder<R>, skip: usize, width: usize) -> io::Result<Line> {
    let mut line = Line { shown: String::new(), length: 0, ended: false };
    let (end, mut has_return) = (skip.saturating_add(width), false);
    while !line.ended {
        let chunk = text.peek()?;
        if chunk.is_empty() {
            return Ok(line);
        }
        let newline = memchr::memchr(b'\n', chunk.as_bytes());
        let piece = &chunk[..newline.unwrap_or(chunk.len())];
        let (from, to) = (line.length, line.length + piece.chars().count());
        if skip <= from && to <= end {
            line.shown.push_str(piece);
        } else if skip < to && from < end {
            line.shown.extend(piece.chars().take(end - from).skip(skip.saturating_sub(from)));
        }
        has_return = piece.ends_with('\r') || (has_return && piece.is_empty());
        (line.length, line.ended) = (to, newline.is_some());
        let len = piece.len() + usize::from(line.ended);
        text.consume(len);
    }
    if has_return {
        if (skip + 1..=end).contains(&line.length) {
            line.shown.pop();
        }
        line.length -= 1;
    }
    Ok(line)
}
