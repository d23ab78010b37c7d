//! The limits on checking one text, and the error for a text that is past one.

use std::time::Duration;

/// The longest text that is checked.
pub const MAX_BYTES: usize = 4 << 20;
/// The most tokens in a text for a parser that builds a tree.
const MAX_TOKENS: usize = 250_000;
/// The deepest nesting of brackets.
pub(crate) const MAX_NESTING: usize = 500;
/// The longest wait for one file's check.
pub(crate) const MAX_TIME: Duration = Duration::from_secs(5);

/// Twice the most that a parser's frames were seen to take for one token. Unoptimised frames are
/// several times as large.
const STACK_PER_TOKEN: usize = if cfg!(debug_assertions) { 32 << 10 } else { 4 << 10 };
/// More than the trees and errors of all of a check's parses take for one token.
const HEAP_PER_TOKEN: usize = 2 << 10;
/// More than aligning two versions takes for one line.
const HEAP_PER_LINE: usize = 256;

/// Why a text was not checked. The message is a few words, for a notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unchecked {
    #[error("over {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("over {MAX_TOKENS} tokens")]
    TooManyTokens,
    #[error("nested too deeply")]
    TooDeep,
    #[error("the parser took too long")]
    TooSlow,
    /// The process cannot spare the memory, or a thread, just now.
    #[error("not enough memory")]
    NoMemory,
    /// The parser panicked.
    #[error("the parser failed")]
    Failed,
    /// The caller asked to stop.
    #[error("stopped")]
    Stopped,
}

/// The bytes of memory that checking a text may take.
#[derive(Clone, Copy)]
pub(crate) struct Needs {
    pub stack: usize,
    pub heap: usize,
}

impl Needs {
    /// For a checker whose recursion has a limit of its own.
    pub fn flat(text: &str) -> Needs {
        let lines = memchr::memchr_iter(b'\n', text.as_bytes()).count();
        let heap = (16 << 20) + 32 * text.len() + HEAP_PER_LINE * lines;
        Needs { stack: (1 << 20) + MAX_NESTING * STACK_PER_TOKEN, heap }
    }

    /// For a parser that builds a tree. Each level of nesting and each link of a chain of operators
    /// takes at least one token, so a stack in proportion to the tokens cannot overflow. Its pages
    /// cost nothing until they are used.
    pub fn for_tree(text: &str) -> Result<Needs, Unchecked> {
        let tokens = count_tokens(text);
        if tokens > MAX_TOKENS {
            return Err(Unchecked::TooManyTokens);
        }
        let Needs { stack, heap } = Needs::flat(text);
        Ok(Needs { stack: stack + tokens * STACK_PER_TOKEN, heap: heap + tokens * HEAP_PER_TOKEN })
    }

    pub fn max(self, other: Needs) -> Needs {
        Needs { stack: self.stack.max(other.stack), heap: self.heap.max(other.heap) }
    }
}

/// The ASCII words and punctuation marks of `text`. Those in strings and comments count too, so that
/// no mistake about where a string ends can hide any.
fn count_tokens(text: &str) -> usize {
    let mut tokens = 0;
    let mut in_word = false;
    for byte in text.bytes() {
        let is_word = byte.is_ascii_alphanumeric() || byte == b'_';
        tokens += usize::from(if is_word { !in_word } else { byte.is_ascii_punctuation() });
        in_word = is_word;
    }
    tokens
}

/// Fails if more than [`MAX_NESTING`] brackets are open at once, in code, strings or comments.
pub(crate) fn require_shallow(text: &str) -> Result<(), Unchecked> {
    let mut depth = 0_usize;
    for byte in text.bytes() {
        match byte {
            b'(' | b'[' | b'{' if depth == MAX_NESTING => return Err(Unchecked::TooDeep),
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}
