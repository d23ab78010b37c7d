//! Parsing a pattern, asking about its syntax tree, and printing that tree as a regex again.
//!
//! A syntax error says where the fault is and how to fix it.

use regex_syntax::ast::parse::ParserBuilder;
use regex_syntax::ast::{self, ErrorKind};
use regex_syntax::hir::translate::TranslatorBuilder;
use regex_syntax::hir::{Capture, Class, ClassUnicodeRange, Hir, HirKind, Look, Repetition};

use super::cost::Cost;
use super::mend;
use super::request::PatternOptions;
use crate::{Code, Error, Result};

const MAX_PATTERN_BYTES: usize = 64 * 1024;
const MAX_NESTING: u32 = 100;
/// How much of the pattern a syntax error quotes.
const SHOWN_CHARS: usize = 30;
/// The most ranges in a class that is not large. A large one, such as `\w`, is slow to compile.
const FEW_RANGES: usize = 50;

/// The characters that mean something in a regex.
pub(super) const METACHARACTERS: &str = "\\.+*?()|[]{}^$";

/// A parsed pattern, or the finding that only a backtracking engine can run it.
pub(super) enum Parsed {
    Regular(Hir),
    NeedsBacktracking,
}

/// Parses `pattern`. With `crlf`, `.` stops at `\r` and `$` matches before it, as a multiline
/// search needs.
pub(super) fn parse(pattern: &str, options: PatternOptions, crlf: bool) -> Result<Parsed> {
    if pattern.len() > MAX_PATTERN_BYTES {
        let message = format!("The pattern is longer than {MAX_PATTERN_BYTES} bytes. Shorten it.");
        return Err(Code::InvalidInput.because(message));
    }
    let plain = options.literal || !has_metacharacters(pattern);
    let hir = if plain && !options.ignore_case {
        Hir::literal(pattern.as_bytes())
    } else {
        let escaped = options.literal.then(|| regex_syntax::escape(pattern));
        let text = escaped.as_deref().unwrap_or(pattern);
        let ast = match ParserBuilder::new().nest_limit(MAX_NESTING).build().parse(text) {
            Ok(ast) => ast,
            Err(error) if needs_backtracking(text, &error) => return Ok(Parsed::NeedsBacktracking),
            Err(error) => return Err(syntax_error(text, error.span().start.offset, error.kind())),
        };
        Cost::default().add(&ast, options.ignore_case)?;
        let mut builder = TranslatorBuilder::new();
        builder.utf8(false).multi_line(true).crlf(crlf).case_insensitive(options.ignore_case);
        let translated = builder.build().translate(text, &ast);
        translated.map_err(|error| syntax_error(text, error.span().start.offset, error.kind()))?
    };
    let [start, end] = [Look::WordStartHalfUnicode, Look::WordEndHalfUnicode].map(Hir::look);
    Ok(Parsed::Regular(if options.word { Hir::concat(vec![start, hir, end]) } else { hir }))
}

/// Whether `pattern` means anything else as a regex than as plain text.
pub(super) fn has_metacharacters(pattern: &str) -> bool {
    pattern.contains(|c| METACHARACTERS.contains(c))
}

/// Whether `error` is only about a feature that the backtracking engine has.
fn needs_backtracking(pattern: &str, error: &ast::Error) -> bool {
    let rest = pattern.get(error.span().start.offset..).unwrap_or_default();
    match error.kind() {
        ErrorKind::UnsupportedLookAround | ErrorKind::UnsupportedBackreference => true,
        // Named back-references, `\K` and atomic groups.
        ErrorKind::EscapeUnrecognized => rest.starts_with("\\k") || rest.starts_with("\\K"),
        ErrorKind::FlagUnrecognized => rest.starts_with('>') || rest.starts_with("P="),
        _ => false,
    }
}

/// The error for a pattern that parses, but that an engine refuses.
pub(super) fn unusable(why: &dyn std::fmt::Display) -> Error {
    Code::BadRegex.because(format!("Cannot use this regex: {why}. Use a simpler one."))
}

/// The error for a fault at byte `offset` of `pattern`.
pub(super) fn syntax_error(pattern: &str, offset: usize, what: &dyn std::fmt::Display) -> Error {
    let (before, rest) = pattern.split_at_checked(offset).unwrap_or((pattern, ""));
    let place = before.chars().count() + 1;
    let near: String = rest.chars().take(SHOWN_CHARS).collect();
    let fix = match (rest.chars().next(), mend::mend(pattern)) {
        (Some('*'), _) if before.is_empty() && mend::is_valid(&format!(".{pattern}")) => {
            "Write .* for any text, or set literal=true".to_owned()
        }
        (Some(c), Some(mended)) if mended == format!("{before}\\{rest}") => {
            format!("Escape it as \\{c}, or set literal=true")
        }
        (_, Some(mended)) => format!("Write `{mended}`, or set literal=true"),
        _ => "Fix it, or set literal=true".to_owned(),
    };
    Code::BadRegex.because(format!("Bad regex at character {place}, `{near}`: {what}. {fix}."))
}

/// Whether `test` holds for any node of `hir`.
fn any_node(hir: &Hir, test: &impl Fn(&HirKind) -> bool) -> bool {
    test(hir.kind()) || hir.kind().subs().iter().any(|sub| any_node(sub, test))
}

/// Whether the pattern spells out the ASCII `byte`.
pub(super) fn spells_out(hir: &Hir, byte: u8) -> bool {
    any_node(hir, &|kind| matches!(kind, HirKind::Literal(text) if text.0.contains(&byte)))
}

/// Whether a match can hold the ASCII `byte`.
pub(super) fn can_match(hir: &Hir, byte: u8) -> bool {
    spells_out(hir, byte)
        || any_node(hir, &|kind| match kind {
            HirKind::Class(Class::Bytes(class)) => {
                class.iter().any(|range| (range.start()..=range.end()).contains(&byte))
            }
            HirKind::Class(Class::Unicode(class)) => {
                class.iter().any(|range| (range.start()..=range.end()).contains(&byte.into()))
            }
            _ => false,
        })
}

/// About how many places in the pattern a search can be at, at once: its worst cost per byte.
pub(super) fn breadth(hir: &Hir) -> usize {
    let parts = hir.kind().subs().iter().map(breadth).fold(0, usize::saturating_add);
    match hir.kind() {
        HirKind::Literal(text) => 1 + text.0.len() / 16,
        HirKind::Class(_) => 1,
        HirKind::Alternation(_) if hir.properties().is_alternation_literal() => parts.isqrt(),
        HirKind::Repetition(repeat) => {
            parts.saturating_mul(repeat.max.unwrap_or(repeat.min).max(1) as usize)
        }
        _ => parts,
    }
}

/// How many nodes the syntax tree has.
pub(super) fn node_count(hir: &Hir) -> usize {
    1 + hir.kind().subs().iter().map(node_count).sum::<usize>()
}

/// Whether the pattern has a class that is slow to compile.
pub(super) fn has_large_class(hir: &Hir) -> bool {
    any_node(hir, &is_large_class)
}

fn is_large_class(kind: &HirKind) -> bool {
    matches!(kind, HirKind::Class(Class::Unicode(class)) if class.ranges().len() > FEW_RANGES)
}

/// `hir` as the text that `grep-regex` takes. With `line_end`, it is for matching one line at a
/// time: `\A` is `^`, and `\z` and `$` are `line_end`. With `widen`, each large class also takes
/// every character outside ASCII, which makes it small and changes nothing for ASCII text.
pub(super) fn print(hir: &Hir, line_end: Option<Look>, widen: bool) -> String {
    printable(hir, line_end, widen).to_string()
}

/// `hir` with the changes that [`print`] describes, and without its groups.
fn printable(hir: &Hir, line_end: Option<Look>, widen: bool) -> Hir {
    let one = |sub: &Hir| printable(sub, line_end, widen);
    let each = |subs: &[Hir]| subs.iter().map(one).collect();
    match (hir.kind(), line_end) {
        (kind @ HirKind::Class(Class::Unicode(class)), _) if widen && is_large_class(kind) => {
            let mut class = class.clone();
            class.push(ClassUnicodeRange::new('\u{80}', char::MAX));
            Hir::class(Class::Unicode(class))
        }
        (HirKind::Look(Look::Start | Look::StartCRLF), Some(_)) => Hir::look(Look::StartLF),
        (HirKind::Look(Look::End | Look::EndLF | Look::EndCRLF), Some(end)) => Hir::look(end),
        (HirKind::Repetition(repeat), _) => {
            let mut sub = Box::new(one(&repeat.sub));
            // Without a group, the printer would make `(?:a+)?` the lazy `a+?`.
            if matches!(sub.kind(), HirKind::Repetition(_)) {
                sub = Hir::capture(Capture { index: 1, name: None, sub }).into();
            }
            Hir::repetition(Repetition { sub, ..*repeat })
        }
        (HirKind::Capture(capture), _) => one(&capture.sub),
        (HirKind::Concat(subs), _) => Hir::concat(each(subs)),
        (HirKind::Alternation(subs), _) => Hir::alternation(each(subs)),
        _ => hir.clone(),
    }
}
