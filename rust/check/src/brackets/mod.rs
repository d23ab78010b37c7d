//! Checks that brackets, quotes and block keywords balance, for languages that have no parser here.
//!
//! Each language has a lexer that knows its comments and literals, and nothing of its grammar. New
//! syntax therefore never looks like an error.

mod curly;
mod ruby;
mod scanner;
mod shell;

use std::ops::Range;

pub(crate) use curly::Curly;
use scanner::{Halt, Scanner};

use crate::problem::Problem;

#[derive(Clone, Copy)]
pub(crate) enum Lexer {
    Curly(Curly),
    Ruby,
    Shell,
}

/// The first thing in `text` that does not balance. `suspect` is where it is likeliest to be.
pub(crate) fn problem(text: &str, lexer: Lexer, suspect: Range<usize>) -> Option<Problem> {
    let mut scanner = Scanner::new(text, suspect);
    let scanned = match lexer {
        Lexer::Curly(language) => curly::scan(&mut scanner, language),
        Lexer::Ruby => ruby::scan(&mut scanner),
        Lexer::Shell => shell::scan(&mut scanner),
    };
    match scanned.and_then(|()| scanner.finish()) {
        Err(Halt::Found(problem)) => Some(scanner.blame(problem)),
        Ok(()) | Err(Halt::Unsure) => None,
    }
}
