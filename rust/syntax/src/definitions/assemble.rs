//! From captures to an outline: which definitions count, how they nest, and their lines and text.

use std::cmp::Reverse;
use std::ops::Range;

use super::captures::{Capture, Captures};
use super::outline::{Entry, Kind, Outline};
use crate::unparsed::{MAX_DEFINITIONS, MAX_NESTING, Unparsed};

/// The most of a name or a signature that is kept.
const MAX_TEXT_BYTES: usize = 300;
/// The most of a definition that is looked at for its signature.
const MAX_HEAD_BYTES: usize = 4096;
/// The longest run of words before a definition that is part of it, such as `export const `.
const MAX_MODIFIER_BYTES: usize = 48;

/// The outline of `text`, from what was captured in it.
pub(super) fn outline(
    mut captures: Captures,
    text: &str,
    separator: &'static str,
    stop: &dyn Fn() -> bool,
) -> Result<Outline, Unparsed> {
    if captures.definitions.len() > MAX_DEFINITIONS {
        return Err(Unparsed::TooDense);
    }
    let definitions = distinct_in_order(&mut captures);
    let locals = outermost(captures.locals);
    let source = Source::new(text, captures.comments, captures.decorators);
    let mut outline = Outline { separator, has_errors: captures.has_errors, ..Outline::default() };
    // The definitions that enclose the current one, each with its index in the outline.
    let mut open: Vec<(&Capture, u32)> = Vec::new();
    for capture in &definitions {
        Unparsed::if_told(stop)?;
        while open.last().is_some_and(|(outer, _)| !encloses(outer, capture)) {
            open.pop();
        }
        if open.len() >= MAX_NESTING {
            return Err(Unparsed::TooDeep);
        }
        let parent = open.last().map(|&(outer, _)| outer);
        let name = source.slice(capture.name.clone());
        if parent.is_some_and(|parent| repeats(parent, capture, &source))
            || is_local_variable(capture, parent, &locals)
        {
            continue;
        }
        outline.entries.try_reserve(1).map_err(|_| Unparsed::NoMemory)?;
        let strings = &mut outline.strings;
        strings.try_reserve(4 * MAX_TEXT_BYTES).map_err(|_| Unparsed::NoMemory)?;
        let start = source.start_with_modifiers(capture.whole.start);
        let end = source.end_without_comments(&capture.whole);
        let container = capture.container.clone().map_or("", |range| source.slice(range));
        let is_heading = capture.kind == Kind::Heading;
        let line = source.line(capture.name.start);
        outline.entries.push(Entry {
            kind: refined_kind(capture, name, parent),
            // A Ruby symbol, as in `attr_reader :total`, names what follows its colon.
            name: append(strings, [if is_heading { name } else { name.trim_start_matches(':') }]),
            container: append(strings, without_type_arguments(container)),
            signature: append(strings, source.signature(capture, start..end)),
            start_line: source.first_line(start).min(line),
            line,
            end_line: source.line(end.saturating_sub(1)).max(line),
            depth: open.len() as u32,
            is_prototype: capture.is_prototype,
            parent: open.last().map(|&(_, index)| index),
        });
        if capture.kind != Kind::Macro {
            open.push((capture, outline.entries.len() as u32 - 1));
        }
    }
    outline.entries.shrink_to_fit();
    outline.strings.shrink_to_fit();
    Ok(outline)
}

/// One capture for each name that is not ignored, outer definitions first.
fn distinct_in_order(captures: &mut Captures) -> Vec<Capture> {
    let mut definitions = std::mem::take(&mut captures.definitions);
    captures.ignored.sort_unstable();
    let is_ignored = |at| captures.ignored.binary_search(&at).is_ok();
    definitions.retain(|found| !is_ignored(found.name.start) && !is_ignored(found.whole.start));
    // Two patterns may name one `impl` differently, as `Buf` and as `&Buf<T>`.
    let identity = |found: &Capture| {
        if found.kind == Kind::Impl { found.whole.start } else { found.name.start }
    };
    definitions
        .sort_unstable_by_key(|found| (identity(found), found.pattern, found.head_end.is_none()));
    definitions.dedup_by_key(|found| identity(found));
    definitions.sort_unstable_by_key(|found| {
        (found.whole.start, Reverse(found.whole.end), found.name.start)
    });
    definitions
}

/// Those of `ranges` that are inside no other, in order.
fn outermost(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_unstable_by_key(|range| (range.start, Reverse(range.end)));
    ranges.dedup_by(|inner, outer| inner.start < outer.end);
    ranges
}

/// Whether `inner`, which starts no earlier than `outer`, is a member of it.
fn encloses(outer: &Capture, inner: &Capture) -> bool {
    let is_value = |capture: &Capture| matches!(capture.kind, Kind::Variable | Kind::Constant);
    // In `a = b = 1`, `int a, b;` and `typedef struct a {} b;`, neither name is inside the other.
    let is_beside = (is_value(outer) && is_value(inner) && outer.name.start < inner.name.start)
        || inner.name.start < outer.head_end.unwrap_or(0)
        || (is_value(outer) && inner.whole.end == outer.whole.end)
        || inner.whole.start == outer.whole.start;
    inner.whole.start < outer.whole.end && inner.whole.end <= outer.whole.end && !is_beside
}

/// Whether `inner` only names its parent again, as in `const Row = memo(function Row() {})`.
fn repeats(parent: &Capture, inner: &Capture, source: &Source<'_>) -> bool {
    parent.kind == Kind::Variable
        && inner.kind != Kind::Method
        && source.slice(parent.name.clone()) == source.slice(inner.name.clone())
}

/// Whether `capture` is a variable of a function or of other local code.
fn is_local_variable(capture: &Capture, parent: Option<&Capture>, locals: &[Range<usize>]) -> bool {
    if !matches!(capture.kind, Kind::Variable | Kind::Constant) {
        return false;
    }
    match parent.map(|parent| parent.kind) {
        Some(Kind::Function | Kind::Method) => true,
        Some(Kind::Class | Kind::Struct | Kind::Interface | Kind::Enum | Kind::Type) => false,
        _ => range_at(locals, capture.name.start).is_some(),
    }
}

/// The captured kind, but a method for a type's function, and a constant for a name in capitals.
fn refined_kind(capture: &Capture, name: &str, parent: Option<&Capture>) -> Kind {
    use Kind::*;
    let is_member = capture.container.is_some()
        || parent.is_some_and(|parent| matches!(parent.kind, Class | Struct | Interface | Impl));
    match capture.kind {
        Function if is_member => Method,
        Variable if name.contains(char::is_uppercase) && !name.contains(char::is_lowercase) => {
            Constant
        }
        kind => kind,
    }
}

/// The one of `ranges`, which are in order and apart, that holds the offset `at`.
fn range_at(ranges: &[Range<usize>], at: usize) -> Option<&Range<usize>> {
    ranges.get(ranges.partition_point(|range| range.end <= at)).filter(|range| range.start <= at)
}

/// The parts of `name` that are outside angle brackets.
fn without_type_arguments(name: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    name.split_inclusive(['<', '>']).filter_map(move |part| {
        let is_outside = depth == 0;
        depth += i32::from(part.ends_with('<')) - i32::from(part.ends_with('>'));
        is_outside.then(|| part.trim_end_matches('<').trim())
    })
}

/// Appends `parts` to `strings` as one line of bounded length, and gives its place there.
fn append<'a>(strings: &mut String, parts: impl IntoIterator<Item = &'a str>) -> Range<usize> {
    let start = strings.len();
    let (mut space, mut line_break) = (false, false);
    for character in parts.into_iter().flat_map(str::chars) {
        if character.is_whitespace() {
            space = true;
            line_break |= character == '\n';
            continue;
        }
        if strings.len() - start >= MAX_TEXT_BYTES {
            strings.push('…');
            break;
        }
        let hugs = line_break && (strings.ends_with(['(', '[']) || matches!(character, ')' | ']'));
        if space && !hugs && strings.len() > start {
            strings.push(' ');
        }
        (space, line_break) = (false, false);
        strings.push(character);
    }
    start..strings.len()
}

/// A text, with the places of its lines, comments and decorators.
struct Source<'a> {
    text: &'a str,
    /// The offset of each `\n`.
    line_ends: Vec<u32>,
    /// In order, and without the whitespace that some grammars count as their end.
    comments: Vec<Range<usize>>,
    /// The comments and the decorators, in order.
    attached: Vec<Range<usize>>,
}

impl<'a> Source<'a> {
    fn new(text: &'a str, mut comments: Vec<Range<usize>>, decorators: Vec<Range<usize>>) -> Self {
        let line_ends = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at as u32).collect();
        let mut source = Source { text, line_ends, comments: Vec::new(), attached: decorators };
        comments.retain(|comment| comment.start > 0 || !text.starts_with("#!"));
        for comment in &mut comments {
            comment.end = source.skip_space_before(comment.end).max(comment.start);
        }
        source.comments = outermost(comments);
        source.attached.extend(source.comments.iter().cloned());
        source.attached = outermost(std::mem::take(&mut source.attached));
        source
    }

    fn slice(&self, range: Range<usize>) -> &'a str {
        self.text.get(range).unwrap_or_default()
    }

    /// The line that holds the offset `at`.
    fn line(&self, at: usize) -> u32 {
        self.line_ends.partition_point(|&end| (end as usize) < at) as u32 + 1
    }

    /// Where the line that holds `at` ends.
    fn line_end(&self, at: usize) -> usize {
        self.line_ends.get(self.line(at) as usize - 1).map_or(self.text.len(), |&end| end as usize)
    }

    /// The end of the last character before `at` that is not whitespace.
    fn skip_space_before(&self, at: usize) -> usize {
        self.text.as_bytes()[..at.min(self.text.len())].trim_ascii_end().len()
    }

    /// Whether only whitespace comes before `at` on its line.
    fn starts_line(&self, at: usize) -> bool {
        let before = self.skip_space_before(at);
        before == 0 || self.line(before) < self.line(at)
    }

    /// `start`, moved back over words that begin its line, such as `export const` or `type`.
    fn start_with_modifiers(&self, start: usize) -> usize {
        let before = self.text.as_bytes()[..start.min(self.text.len())].iter().rev();
        let is_modifier = |byte: &&u8| byte.is_ascii_lowercase() || b" \t-".contains(byte);
        let earlier = start - before.take(MAX_MODIFIER_BYTES).take_while(is_modifier).count();
        if self.starts_line(earlier) { earlier } else { start }
    }

    /// The end of `whole`, before any comments that a grammar counts as the end of a block.
    fn end_without_comments(&self, whole: &Range<usize>) -> usize {
        let mut end = self.skip_space_before(whole.end);
        while let Some(comment) = range_at(&self.comments, end.saturating_sub(1))
            && comment.start > whole.start
        {
            end = self.skip_space_before(comment.start);
        }
        end
    }

    /// The first line of the comments and decorators that lead, with no gap, to `start`.
    fn first_line(&self, mut start: usize) -> u32 {
        let mut first = self.line(start);
        while let Some(end) = self.skip_space_before(start).checked_sub(1)
            && let Some(above) = range_at(&self.attached, end)
            && (self.line(end) + 1 >= self.line(start) || range_at(&self.comments, end).is_none())
        {
            start = above.start;
            // A comment that follows other code on its line belongs to that code.
            if self.starts_line(start) {
                first = self.line(start);
            }
        }
        first
    }

    /// The pieces of the signature of `capture`, which spans `whole`: its head, without comments.
    fn signature(&self, capture: &Capture, whole: Range<usize>) -> impl Iterator<Item = &'a str> {
        let mut start = whole.start;
        loop {
            let rest = self.slice(start..capture.name.start);
            start += rest.len() - rest.trim_start().len();
            match range_at(&self.attached, start) {
                Some(leading) if leading.end <= capture.name.start => start = leading.end,
                _ => break,
            }
        }
        let end = match capture.head_end {
            Some(end) => end,
            None if capture.is_prototype => whole.end,
            None => self.line_end(capture.name.start).min(whole.end),
        };
        let mut end = end.min(start + MAX_HEAD_BYTES).min(self.text.len()).max(start);
        while !self.text.is_char_boundary(end) {
            end -= 1;
        }
        let first_comment = self.comments.partition_point(|comment| comment.end <= start);
        let comments =
            self.comments[first_comment..].iter().take_while(move |found| found.start < end);
        let text = self.text;
        comments.cloned().chain(std::iter::once(end..end)).map(move |gap| {
            let piece = text.get(start..gap.start).unwrap_or_default();
            start = gap.end;
            piece
        })
    }
}
