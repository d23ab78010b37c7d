//! The searches that one which found nothing may have been meant as.

use std::fmt::Write;

use unicode_normalization::UnicodeNormalization;

use super::request::{GrepRequest, PatternOptions};
use super::syntax;
use crate::near_miss::{MissReason, NearMiss};

/// A longer pattern has no variants.
const MAX_PATTERN_BYTES: usize = 500;

/// A search that differs from the one asked for in one way.
pub(super) struct Variant {
    /// The way.
    pub reason: MissReason,
    /// Its regex or text.
    pub pattern: String,
    /// How that is read.
    pub options: PatternOptions,
    /// The regex that does the same under the options that were asked for, `literal` aside.
    pub retry: Option<String>,
}

impl Variant {
    /// The pattern of `request` as it is, for a search of other files.
    pub fn unchanged(reason: MissReason, request: &GrepRequest) -> Variant {
        Variant { reason, pattern: request.pattern.clone(), options: request.options, retry: None }
    }
}

/// The variants of `request`, the likeliest first. Unless `all` are wanted, only those that the index
/// answers quickly.
pub(super) fn of(request: &GrepRequest, all: bool) -> Vec<Variant> {
    let (text, asked) = (&request.pattern, request.options);
    let mut variants = Vec::new();
    if text.len() > MAX_PATTERN_BYTES {
        return variants;
    }
    let with_options =
        |reason, options, retry| Variant { reason, pattern: text.clone(), options, retry };
    let with_regex = |reason, regex: String| Variant {
        reason,
        pattern: regex.clone(),
        options: PatternOptions { literal: false, ..asked },
        retry: Some(regex),
    };
    let has_syntax = syntax::has_metacharacters(text);
    let is_text = asked.literal || !has_syntax;
    let regex = if asked.literal { escape(text) } else { text.clone() };

    if has_syntax && asked.literal {
        let options = PatternOptions { literal: false, ..asked };
        variants.push(with_options(MissReason::Regex, options, Some(text.clone())));
    } else if has_syntax && (all || !is_surely_regex(text)) {
        let options = PatternOptions { literal: true, ..asked };
        variants.push(with_options(MissReason::Literal, options, Some(escape(text))));
    }
    if !text.is_ascii() {
        let forms: [String; 2] = [regex.nfd().collect(), regex.nfc().collect()];
        for form in forms.iter().filter(|form| **form != regex) {
            variants.push(with_regex(MissReason::Unicode, spell_out(form)));
        }
    }
    if !asked.ignore_case && text.contains(char::is_alphabetic) && (all || is_text) {
        let options = PatternOptions { ignore_case: true, ..asked };
        variants.push(with_options(MissReason::Case, options, Some(format!("(?i){regex}"))));
    }
    if asked.word {
        variants.push(with_options(
            MissReason::Word,
            PatternOptions { word: false, ..asked },
            None,
        ));
    }
    if !all {
        return variants;
    }
    if (is_text || !is_surely_regex(text))
        && let Some(loose) = with_any_spacing(text)
    {
        variants.push(with_regex(MissReason::Spacing, loose));
    }
    if !asked.multiline && !asked.literal && ["\\s", "[^", "(?s"].iter().any(|s| text.contains(s)) {
        let options = PatternOptions { multiline: true, ..asked };
        variants.push(with_options(MissReason::Multiline, options, None));
    }
    variants
}

/// The likely mistake in `request`, where it cannot be checked: brackets that were meant as text.
pub(super) fn guess(request: &GrepRequest) -> Option<NearMiss> {
    let text = &request.pattern;
    let follows_a_name = |pair: &[u8]| pair[0].is_ascii_alphanumeric() && b"([".contains(&pair[1]);
    let is_likely = !request.options.literal
        && text.len() <= MAX_PATTERN_BYTES
        && !is_surely_regex(text)
        && text.as_bytes().windows(2).any(follows_a_name);
    is_likely.then(|| NearMiss {
        reason: MissReason::Literal,
        path: None,
        line: None,
        retry: Some(escape(text)),
    })
}

/// Whether `text` has what only someone who writes a regex would put there.
fn is_surely_regex(text: &str) -> bool {
    text.starts_with('^')
        || ["\\", ".*", ".+", "(?", "]+", "]*"].iter().any(|mark| text.contains(mark))
        || (text.contains('|') && !text.contains(" |"))
}

/// The regex for the plain `text`, with no more escapes than it needs.
fn escape(text: &str) -> String {
    let mut regex = String::new();
    for character in text.chars() {
        if syntax::METACHARACTERS.contains(character) {
            regex.push('\\');
        }
        regex.push(character);
    }
    regex
}

/// `regex` with escapes for all that is not ASCII, so that its form survives being typed again.
fn spell_out(regex: &str) -> String {
    let mut spelled = String::new();
    for character in regex.chars() {
        if character.is_ascii() {
            spelled.push(character);
        } else {
            _ = write!(spelled, "\\x{{{:x}}}", u32::from(character));
        }
    }
    spelled
}

/// The regex for the plain `text` with any blanks, quotes and dashes in place of its own, if it
/// has some.
fn with_any_spacing(text: &str) -> Option<String> {
    let exact = escape(text);
    let mut regex = String::new();
    for character in exact.chars() {
        match character {
            _ if character.is_whitespace() && regex.ends_with("\\s*") => {}
            _ if character.is_whitespace() => regex.push_str("\\s*"),
            '\'' | '"' | '‘' | '’' | '“' | '”' => regex.push_str("['\"\\p{Pi}\\p{Pf}]"),
            '–' | '—' => regex.push_str("\\p{Pd}"),
            '-' if text.contains(" - ") => regex.push_str("\\p{Pd}"),
            _ => regex.push(character),
        }
    }
    (regex != exact && text.contains(char::is_alphanumeric)).then_some(regex)
}
