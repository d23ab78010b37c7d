//! Cutting a page of lines out of a stream of text.

use std::io::{self, Read};

use super::request::ReadRequest;
use crate::Code;
use crate::codec::Decoder;
use crate::memory;

/// Consecutive lines, without their endings.
#[derive(Default)]
pub struct TextPage {
    /// The text of each.
    pub lines: Vec<String>,
    /// The number of the first line, from 1.
    pub offset: u64,
    /// Whether there are lines after the page.
    pub more: bool,
    /// How many lines the file has. Known if the file was read to its end.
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

/// The page that `request` asks for. With `count_all`, the lines after it are counted too.
///
/// `open` gives the text from its start. An offset from the end takes two passes.
pub(super) fn page<R: Read>(
    open: impl Fn() -> Decoder<R>,
    request: &ReadRequest,
    count_all: bool,
) -> io::Result<TextPage> {
    let mut page = TextPage { offset: request.offset.unsigned_abs(), ..TextPage::default() };
    if request.offset < 0 {
        let total = skip_lines(&mut open(), u64::MAX)?;
        page.offset = total.saturating_sub(page.offset) + 1;
        page.total_lines = Some(total);
    }
    let text = &mut open();
    let mut seen = skip_lines(text, page.offset.saturating_sub(1))?;
    let mut skip = request.column.saturating_sub(1);
    let mut width = request.first_width();
    let mut bytes = 0;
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
            let cut = CutLine { number: seen, next_column: end + 1, length: line.length };
            memory::push(&mut page.cut, cut, 0)?;
        }
        page.final_newline = line.ended;
        bytes += line.shown.len() + 1;
        let len = line.shown.len();
        memory::push(&mut page.lines, line.shown, len)?;
        skip = 0;
        width = request.width;
    }
    page.more = !text.peek()?.is_empty();
    if count_all || !page.more {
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
            // A last line counts even if it has no ending.
            return Ok(if midline { skipped + 1 } else { skipped });
        }
        let here = (memchr::memchr_iter(b'\n', chunk).count() as u64).min(count - skipped);
        skipped += here;
        let mut len = chunk.len();
        if skipped == count
            && let Some(last) = memchr::memchr_iter(b'\n', chunk).nth(here as usize - 1)
        {
            len = last + 1;
        }
        midline = !chunk.ends_with(b"\n");
        text.consume(len);
    }
    Ok(skipped)
}

/// The part of one line that goes on a page.
struct PageLine {
    /// The characters that were kept.
    shown: String,
    /// The length of the whole line in characters, without its ending.
    length: usize,
    /// Whether it has an ending.
    ended: bool,
}

/// Reads one line, keeping `width` characters after the first `skip`.
fn read_line<R: Read>(text: &mut Decoder<R>, skip: usize, width: usize) -> io::Result<PageLine> {
    let mut line = PageLine { shown: String::new(), length: 0, ended: false };
    let end = skip.saturating_add(width);
    let mut has_return = false;
    while !line.ended {
        let chunk = text.peek()?;
        if chunk.is_empty() {
            return Ok(line);
        }
        let newline = memchr::memchr(b'\n', chunk.as_bytes());
        let piece = &chunk[..newline.unwrap_or(chunk.len())];
        // The piece holds these characters of the line, of which `skip..end` are wanted.
        let (from, to) = (line.length, line.length + piece.chars().count());
        if skip <= from && to <= end {
            line.shown.try_reserve(piece.len())?;
            line.shown.push_str(piece);
        } else if skip < to && from < end {
            line.shown.try_reserve(piece.len().min((end - from).saturating_mul(4)))?;
            line.shown.extend(piece.chars().take(end - from).skip(skip.saturating_sub(from)));
        }
        // The `\r` of a `\r\n` may have been the end of the chunk before.
        has_return = piece.ends_with('\r') || (has_return && piece.is_empty());
        line.length = to;
        line.ended = newline.is_some();
        let len = newline.map_or(chunk.len(), |at| at + 1);
        text.consume(len);
    }
    // That `\r` is part of the ending, though it was counted and perhaps kept.
    if has_return {
        if (skip + 1..=end).contains(&line.length) {
            line.shown.pop();
        }
        line.length -= 1;
    }
    Ok(line)
}
