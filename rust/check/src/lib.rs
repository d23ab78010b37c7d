//! Finds the syntax errors that a change adds to a text. It is given both versions, and does no I/O.
//!
//! `format` picks the checker: one of `parsers`, or one of `brackets` for a language that has no
//! parser here. `compare` tells new errors from old ones. `worker` runs all that within limits,
//! since it is inside someone else's process. docs/internals/syntax-warnings.md has the rules.

mod allocator;
mod brackets;
mod compare;
mod format;
mod limits;
mod parsers;
mod problem;
mod templates;
mod worker;

pub use limits::{MAX_BYTES, Unchecked};

use crate::format::Format;
use crate::problem::Lines;

/// The most errors that are reported for one text.
const MAX_ERRORS: usize = 3;
/// The longest message. A parser may quote a name of any length.
const MAX_MESSAGE_CHARS: usize = 160;

/// A syntax error, on a line that counts from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub line: usize,
    pub message: String,
}

/// Whether files like the one at `path`, whose text starts with `head`, are checked at all.
pub fn is_checked(path: &str, head: &[u8]) -> bool {
    Format::of(path, head).is_some()
}

/// The errors that `new` has and `old` did not. Lines end with `\n`, and a new file's `old` is empty.
///
/// `stop` is polled while the parser runs.
pub fn new_errors(
    path: &str,
    old: &str,
    new: &str,
    stop: &dyn Fn() -> bool,
) -> Result<Vec<SyntaxError>, Unchecked> {
    let Some(format) = Format::of(path, new.as_bytes()) else { return Ok(Vec::new()) };
    if old.len().max(new.len()) > MAX_BYTES {
        return Err(Unchecked::TooLarge);
    }
    let needs = format.needs(old)?.max(format.needs(new)?);
    let (old, new) = (old.to_owned(), new.to_owned());
    worker::run(needs, stop, move || {
        let problems = compare::new_problems(format, &old, &new);
        if problems.is_empty() {
            return Vec::new();
        }
        let lines = Lines::new(&new);
        let errors = problems.into_iter().take(MAX_ERRORS).map(|problem| {
            let line = lines.index_of(problem.at) + 1;
            let mut message = printable(&problem.message);
            let opened = problem.opened_at.map(|at| lines.index_of(at) + 1);
            if let Some(opened) = opened.filter(|&opened| opened != line) {
                message += &format!(" (opened on line {opened})");
            }
            SyntaxError { line, message }
        });
        errors.collect()
    })
}

/// `message` as one short line.
fn printable(message: &str) -> String {
    let shown = message.trim_end_matches('.').chars().take(MAX_MESSAGE_CHARS);
    shown.map(|char| if char.is_control() { ' ' } else { char }).collect()
}
