//! Finding the definitions in a text.
//!
//! A language's query gives `captures`, which `assemble` nests and turns into an `outline`. `sites`
//! tells without parsing whether a name could be defined in a text.

mod assemble;
mod captures;
mod markdown;
mod outline;
mod passage;
mod sites;

use std::time::Instant;

use captures::{Capture, Captures};
pub use outline::{Definition, Kind, Outline};

use crate::arena::{require_memory, thread_lacks_heap};
use crate::c_family::Skeleton;
use crate::language::{Grammar, Input, Language};
use crate::python_lines::join_bracketed_lines;
use crate::scanners::guard_python;
use crate::unparsed::{MAX_SOURCE_BYTES, MAX_TIME, Unparsed};

/// The memory that is needed besides the tree: this much, for compiling a query, and
/// [`WORK_BYTES_PER_BYTE`] for each byte of text, for tokens and captures.
const MIN_WORK_BYTES: usize = 16 << 20;
const WORK_BYTES_PER_BYTE: usize = 64;

impl Language {
    /// The definitions in `text`. It fails with `Stopped` soon after `stop` returns true.
    pub fn outline(&self, text: &str, stop: &dyn Fn() -> bool) -> Result<Outline, Unparsed> {
        require_room(text)?;
        let started = Instant::now();
        let must_end = &|| stop() || started.elapsed() > MAX_TIME;
        let captures = match &self.grammar {
            Some(grammar) => capture(grammar, text, must_end),
            None => Ok(markdown::headings(text)),
        };
        match captures.and_then(|found| assemble::outline(found, text, self.separator, must_end)) {
            Err(Unparsed::Stopped) if !stop() => Err(Unparsed::TooSlow),
            outline => outline,
        }
    }
}

/// Fails if `text` is too long, or too long for the memory that is left.
fn require_room(text: &str) -> Result<(), Unparsed> {
    if text.len() > MAX_SOURCE_BYTES {
        return Err(Unparsed::TooLarge);
    }
    if thread_lacks_heap() {
        return Err(Unparsed::NoMemory);
    }
    require_memory(MIN_WORK_BYTES + text.len() * WORK_BYTES_PER_BYTE)
}

/// What the grammar's query captures, at its places in `text`.
fn capture(grammar: &Grammar, text: &str, stop: &dyn Fn() -> bool) -> Result<Captures, Unparsed> {
    match grammar.input {
        Input::Guarded(guard) => Captures::find(grammar, &guard(text.as_bytes())?, stop),
        Input::Python => {
            let captures = Captures::find(grammar, &guard_python(text.as_bytes())?, stop)?;
            match captures.has_errors.then(|| join_bracketed_lines(text.as_bytes())).flatten() {
                Some(joined) => Captures::find(grammar, &guard_python(&joined)?, stop),
                None => Ok(captures),
            }
        }
        Input::Skeleton => {
            let skeleton = Skeleton::of(text.as_bytes(), stop)?;
            let mut captures = Captures::find(grammar, &skeleton.text, stop)?;
            for capture in &mut captures.definitions {
                capture.name = skeleton.original(&capture.name);
                capture.whole = skeleton.original(&capture.whole);
                capture.head_end =
                    capture.head_end.map(|at| skeleton.original(&(at..at + 1)).start);
                capture.split_qualified_name(text);
            }
            let macros = skeleton.macros.into_iter();
            let macros = macros.map(|found| Capture::new(Kind::Macro, found.name, found.whole));
            captures.definitions.extend(macros);
            captures.comments = skeleton.comments;
            Ok(captures)
        }
    }
}
