//! Patterns with look-around or back-references, which run on a backtracking engine.
//!
//! That engine is slow, and can take exponential time. So it has a limit on its steps, and sees
//! only the text that a regular prefilter cannot rule out.

use fancy_regex::{BytesMode, CompileError, Expr, Regex, RegexBuilder, RegexInput};
use grep_matcher::Match;
use regex_syntax::ast::parse::Parser;
use regex_syntax::hir::{Dot, Hir, Repetition};

use super::cost::{self, Cost, MAX_WORK};
use super::regular::Regular;
use super::request::PatternOptions;
use super::syntax::{self, Parsed};
use crate::{Code, Deadline, Error, Result};

/// The most times that one attempt may backtrack.
const MAX_STEPS: usize = 1_000_000;
/// The largest that one regular part of a pattern may compile to. The engine compiles each alone.
const MAX_PART_BYTES: usize = 10 << 20;
/// The same for all large counted repeats together. Only they can make a part much larger than its
/// text shows.
const MAX_REPEATS_BYTES: usize = 32 << 20;
/// How many ranges the counted repeats of single characters may expand to before they count as
/// large. A range compiles to some 60 bytes.
const SPARE_RANGES: usize = 200_000;
/// What a repeated character costs besides the ranges of its class.
const RANGES_PER_CHARACTER: usize = 16;
/// Longer text is tried one start at a time, so that the deadline is seen in between.
const SHORT_TEXT_BYTES: usize = 512;

/// A compiled pattern that needs backtracking.
pub(crate) struct Backtracker<'a> {
    /// The pattern itself.
    regex: Regex,
    /// A regular pattern that matches wherever this one does, and rules out most text quickly.
    pub prefilter: Regular<'a>,
    /// Whether one attempt can take the square of the text's length, unseen by the step limit.
    quadratic: bool,
    /// Checked before each attempt.
    deadline: &'a Deadline<'a>,
}

impl<'a> Backtracker<'a> {
    /// Compiles `text` and its prefilter.
    pub fn new(text: &str, options: PatternOptions, deadline: &'a Deadline<'a>) -> Result<Self> {
        let case = if options.ignore_case { "i" } else { "" };
        let crlf = if options.multiline { "R" } else { "" };
        let (open, close) = if options.word { (r"(?<!\w)(?:", r")(?!\w)") } else { ("", "") };
        let head = format!("(?m{case}{crlf}){open}");
        let whole = format!("{head}{text}{close}");
        let invalid = |error| match error {
            fancy_regex::Error::ParseError(at, what) => {
                syntax::syntax_error(text, at.saturating_sub(head.len()), &what)
            }
            fancy_regex::Error::CompileError(error) if is_too_large(&error) => cost::too_large(),
            other => syntax::unusable(&other),
        };
        let tree = Expr::parse_tree(&whole).map_err(invalid)?;
        let mut spare_ranges = SPARE_RANGES;
        let repeats = count_large_repeats(&tree.expr, &mut Cost::default(), &mut spare_ranges)?;
        let part_bytes = MAX_PART_BYTES.min(MAX_REPEATS_BYTES / repeats.max(1));
        let mut builder = RegexBuilder::new(&whole);
        builder.bytes_mode(BytesMode::UnicodeBytes).backtrack_limit(MAX_STEPS);
        let regex = builder.delegate_size_limit(part_bytes).build().map_err(invalid)?;
        let mut look_arounds = Vec::new();
        collect_look_arounds(&tree.expr, &mut look_arounds);
        let prefilter =
            Regular::new(superset(&tree.expr), &look_arounds, options.multiline, deadline)?;
        Ok(Backtracker { regex, prefilter, quadratic: is_quadratic(&tree.expr), deadline })
    }

    /// The first match that starts at `at` or later. Unless the pattern spans lines, `text` is one
    /// line without its `\n`.
    pub fn find_at(&self, text: &[u8], mut at: usize) -> Result<Option<Match>> {
        let text = self.prefilter.trim(text);
        if at > text.len() {
            return Ok(None);
        }
        // On short text the pattern is at fault, and the search fails. Else only this file does.
        let give_up = || match text.len() {
            ..=SHORT_TEXT_BYTES => too_many_steps(),
            _ => cost::too_much_work(),
        };
        if self.quadratic && text.len().saturating_pow(2) > MAX_WORK / 4 {
            return Err(give_up());
        }
        let find = |input: RegexInput<'_, [u8]>| {
            self.deadline.check()?;
            let found = self.regex.find_input(input).map_err(|_| give_up())?;
            Ok(found.map(|found| Match::new(found.start(), found.end())))
        };
        // The engine's own loop over the starts is right only for valid UTF-8: it takes a stray
        // byte for the start of a character, and skips the bytes after it.
        if text.len() <= SHORT_TEXT_BYTES && str::from_utf8(text).is_ok() {
            return find(RegexInput::new(text).from_pos(at));
        }
        while let Some(possible) = self.prefilter.find_at(text, at)? {
            // The prefilter's match may be long, so every start in it is tried before the next.
            let starts = possible.start()..=possible.end();
            for start in starts.filter(|&start| !is_inside_character(text, start)) {
                if let Some(found) = find(RegexInput::new(text).from_pos(start).anchored(true))? {
                    return Ok(Some(found));
                }
            }
            at = possible.end() + 1;
        }
        Ok(None)
    }
}

/// Whether the byte at `at` continues a UTF-8 sequence.
fn is_inside_character(text: &[u8], at: usize) -> bool {
    matches!(text.get(at), Some(0x80..0xc0))
}

/// How many counted repeats in `expr` may compile to something large. Repeats of one character do
/// not, until they have used up `spare_ranges`. The classes in `expr` are added to `cost`.
fn count_large_repeats(expr: &Expr, cost: &mut Cost, spare_ranges: &mut usize) -> Result<usize> {
    if let Expr::Delegate { inner, casei } = expr
        && let Ok(ast) = Parser::new().parse(inner)
    {
        cost.add(&ast, *casei)?;
    }
    let (before, mut repeats) = (cost.ranges, 0);
    for child in expr.children_iter() {
        repeats += count_large_repeats(child, cost, spare_ranges)?;
    }
    if let Expr::Repeat { child, lo, hi, .. } = expr
        && let count @ 2.. = if *hi == usize::MAX { *lo } else { *hi }
    {
        let ranges = count.saturating_mul(cost.ranges - before + RANGES_PER_CHARACTER);
        let is_one_character =
            matches!(**child, Expr::Literal { .. } | Expr::Delegate { .. } | Expr::Any { .. });
        if is_one_character && ranges <= *spare_ranges {
            *spare_ranges -= ranges;
        } else {
            repeats += 1;
        }
    }
    Ok(repeats)
}

fn is_too_large(error: &CompileError) -> bool {
    matches!(error, CompileError::InnerError(inner) if inner.size_limit().is_some())
}

fn too_many_steps() -> Error {
    Code::InvalidInput.because(format!(
        "The regex took over {MAX_STEPS} backtracking steps on one line. \
         Remove nested repeats, or the look-around or back-reference."
    ))
}

/// Whether a look-around that can run to the end of the text does so at each turn of a repeat.
fn is_quadratic(expr: &Expr) -> bool {
    let is_long = |expr: &Expr| matches!(expr, Expr::Repeat { hi: 64.., .. });
    let looks_far =
        |expr: &Expr| matches!(expr, Expr::LookAround(..)) && expr.has_descendant(is_long);
    expr.has_descendant_or_self(|expr| is_long(expr) && expr.has_descendant(looks_far))
}

/// Adds the [`superset`] of what each look-around in `expr` looks for.
fn collect_look_arounds(expr: &Expr, supersets: &mut Vec<Hir>) {
    if let Expr::LookAround(body, _) = expr {
        supersets.push(superset(body));
    }
    for child in expr.children_iter() {
        collect_look_arounds(child, supersets);
    }
}

/// A regular pattern that matches at least what `expr` does. In it, assertions hold everywhere and
/// back-references match anything.
fn superset(expr: &Expr) -> Hir {
    let parse = |text: &str, literal, ignore_case| {
        let options = PatternOptions { literal, ignore_case, ..PatternOptions::default() };
        match syntax::parse(text, options, false) {
            Ok(Parsed::Regular(hir)) => hir,
            _ => anything(),
        }
    };
    match expr {
        Expr::Empty | Expr::Assertion(_) | Expr::LookAround(..) | Expr::KeepOut => Hir::empty(),
        Expr::Any { newline: true, .. } => Hir::dot(Dot::AnyChar),
        Expr::Any { .. } => Hir::dot(Dot::AnyCharExceptLF),
        Expr::Literal { val, casei } => parse(val, true, *casei),
        Expr::Delegate { inner, casei } => parse(inner, false, *casei),
        Expr::Concat(parts) => Hir::concat(parts.iter().map(superset).collect()),
        Expr::Alt(parts) => Hir::alternation(parts.iter().map(superset).collect()),
        Expr::Group(inner) => superset(inner),
        Expr::AtomicGroup(inner) => superset(inner),
        Expr::Repeat { child, lo, hi, .. } => {
            let (min, max) = ((*lo).min(1) as u32, (*hi <= 1).then_some(*hi as u32));
            Hir::repetition(Repetition { min, max, greedy: true, sub: superset(child).into() })
        }
        _ => anything(),
    }
}

/// The pattern that matches any bytes, as few as possible.
fn anything() -> Hir {
    Hir::repetition(Repetition {
        min: 0,
        max: None,
        greedy: false,
        sub: Hir::dot(Dot::AnyByte).into(),
    })
}
