//! Telling, without parsing, that a text only uses a name.
//!
//! Parsing is some hundred times slower than searching, and most files that hold a name do not
//! define it. So the text around each occurrence is tried against the language's `sites` regex, in a
//! form that makes such a regex short: the name is `\x00`, and a list in parentheses after it is `()`.
//!
//! ```text
//! p = kmalloc(size(n), GFP_KERNEL);      becomes      p = \x00();
//! ```

use std::ops::Range;

use regex::bytes::RegexBuilder;

use super::require_room;
use crate::c_family::Skeleton;
use crate::language::{Input, Language};
use crate::once::get_or_make;

/// How much text on each side of a name is looked at.
const CONTEXT_BYTES: usize = 160;
/// The longest list in parentheses that is skipped. After a longer one, anything may follow.
const MAX_LIST_BYTES: usize = 4096;
/// The most words that are tried in one text. With more, the text is taken to define one.
const MAX_WORDS: usize = 5000;

impl Language {
    /// Whether `text` could have a definition whose name overlaps one of `matches`, which are in
    /// order. Once `stop` returns true, it could.
    pub fn may_define(
        &self,
        text: &str,
        matches: &[Range<usize>],
        stop: &dyn Fn() -> bool,
    ) -> bool {
        let Some(grammar) = &self.grammar else { return false };
        if require_room("").is_err() {
            return true;
        }
        let sites = get_or_make(&grammar.compiled_sites, || {
            RegexBuilder::new(grammar.sites).unicode(false).build().ok()
        });
        let bytes = text.as_bytes();
        let mut context = Vec::new();
        let mut is_site = |word: &Range<usize>| {
            // An operator, such as Ruby's `<=>` or C++'s `operator+`, has no word of its own.
            word.is_empty()
                || &bytes[word.clone()] == b"operator"
                || !write_context(&mut context, bytes, word)
                || sites.as_ref().is_none_or(|sites| sites.is_match(&context))
        };
        let mut words = matches.iter().flat_map(|found| words(bytes, found)).enumerate();
        if !words.any(|(count, word)| count >= MAX_WORDS || is_site(&word)) {
            return false;
        }
        // In C, a name inside a function's body looks much like one outside it.
        match grammar.input {
            Input::Skeleton => match require_room(text).and_then(|()| Skeleton::of(bytes, stop)) {
                Ok(skeleton) => skeleton.names_any(matches),
                Err(_) => true,
            },
            Input::Guarded(_) | Input::Python => true,
        }
    }
}

fn is_word_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$".contains(byte) || !byte.is_ascii()
}

/// The words that `found` overlaps, or one empty range if there are none.
fn words(text: &[u8], found: &Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut start = found.start;
    let all = text[found.clone()].split(|byte| !is_word_byte(byte)).map(move |word| {
        let range = start..start + word.len();
        start = range.end + 1;
        range
    });
    let has_word = text[found.clone()].iter().any(is_word_byte);
    all.filter(move |word| !has_word || !word.is_empty()).map(|word| {
        let before = text[..word.start].iter().rev().take(CONTEXT_BYTES);
        let after = text[word.end..].iter().take(CONTEXT_BYTES);
        word.start - before.take_while(|byte| is_word_byte(byte)).count()
            ..word.end + after.take_while(|byte| is_word_byte(byte)).count()
    })
}

/// Writes the text around `word` in the form that `sites` match. False if its list does not end.
fn write_context(context: &mut Vec<u8>, text: &[u8], word: &Range<usize>) -> bool {
    context.clear();
    if word.start < CONTEXT_BYTES {
        context.push(b'\n');
    }
    context.extend(&text[word.start.saturating_sub(CONTEXT_BYTES)..word.start]);
    // The mark of a private member in JavaScript is part of its name.
    context.pop_if(|last| *last == b'#');
    context.push(0);
    let mut rest = &text[word.end..];
    if let Some(list) = rest.trim_ascii_start().strip_prefix(b"(") {
        let mut depth = 1;
        let end = list.iter().take(MAX_LIST_BYTES).position(|&byte| {
            depth += i32::from(byte == b'(') - i32::from(byte == b')');
            depth == 0
        });
        // A bracket in a string or a comment may be what seems to end the list.
        let Some(end) = end.filter(|&end| !has_quoted_bracket(&list[..end])) else { return false };
        context.extend(b"()");
        rest = &list[end + 1..];
    }
    context.extend(&rest[..rest.len().min(CONTEXT_BYTES)]);
    if rest.len() < CONTEXT_BYTES {
        context.push(b'\n');
    }
    true
}

/// Whether `list` seems to end inside a string or a comment.
fn has_quoted_bracket(list: &[u8]) -> bool {
    let last_line = list.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    let count = |mark: &[u8]| memchr::memmem::find_iter(last_line, mark).count();
    count(b"\"") % 2 == 1
        || count(b"'") % 2 == 1
        || count(b"// ") > 0
        || count(b"/*") > count(b"*/")
}
