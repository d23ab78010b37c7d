//! The tokens of a C or C++ file, after its directives have been dealt with.
//!
//! Every branch of an `#if` is kept, since each may define things. The exceptions are `#if 0`, and
//! the later branches of one whose first opens a bracket or a declaration that it does not close.

use std::ops::Range;

use memchr::{memchr, memmem};

/// The kinds of token that are not punctuation, whose kind is its own byte.
pub(super) const WORD: u8 = b'w';
/// A number, a string or a character.
pub(super) const LITERAL: u8 = b'0';
/// `::`
pub(super) const SCOPE: u8 = b's';
/// `->`
pub(super) const ARROW: u8 = b'a';

#[derive(Clone, Copy)]
pub(super) struct Token {
    pub kind: u8,
    /// Whether it is the first token of its line.
    pub starts_line: bool,
    pub start: u32,
    pub end: u32,
    /// For an opening bracket that is closed, the index of the closing one; else its own index.
    pub last: u32,
}

/// A `#define`.
pub(crate) struct Macro {
    pub name: Range<usize>,
    pub whole: Range<usize>,
}

/// A file, split up.
#[derive(Default)]
pub(super) struct Lexed {
    pub tokens: Vec<Token>,
    pub macros: Vec<Macro>,
    pub comments: Vec<Range<usize>>,
}

/// What becomes of the current branch of an `#if`.
#[derive(Clone, Copy, PartialEq)]
enum Branch {
    Kept,
    /// `#if 0`. The next branch is kept.
    Dead,
    /// Its tokens are dropped, as are those of the branches after it.
    Dropped,
}

/// An `#if` that has not ended.
struct Conditional {
    branch: Branch,
    /// How many tokens, and how many open brackets, there were at the start of the branch.
    tokens: usize,
    brackets: usize,
}

struct Lexer<'a> {
    text: &'a [u8],
    lexed: Lexed,
    /// The indexes of the brackets that are open, and how many of them are braces.
    brackets: Vec<u32>,
    braces: usize,
    conditionals: Vec<Conditional>,
    /// The index of the latest `;` or `}`.
    last_terminator: Option<usize>,
}

pub(super) fn lex(text: &[u8]) -> Lexed {
    let mut lexer = Lexer {
        text,
        lexed: Lexed::default(),
        brackets: Vec::new(),
        braces: 0,
        conditionals: Vec::new(),
        last_terminator: None,
    };
    let (mut at, mut starts_line) = (0, true);
    while let Some(&byte) = text.get(at) {
        if byte <= b' ' || byte == b'\\' {
            starts_line |= byte == b'\n';
            at += 1;
        } else if let Some(end) = comment_end(text, at) {
            lexer.lexed.comments.push(at..end);
            at = end;
        } else if byte == b'#' && starts_line {
            at = lexer.directive(at);
        } else {
            let (kind, end) = token(text, at);
            if lexer.branch() == Branch::Kept {
                lexer.push(kind, at..end, starts_line);
            }
            (at, starts_line) = (end, false);
        }
    }
    lexer.lexed
}

impl Lexer<'_> {
    fn branch(&self) -> Branch {
        self.conditionals.last().map_or(Branch::Kept, |conditional| conditional.branch)
    }

    /// Adds a token, and pairs it if it closes a bracket. A brace also closes what is open inside it.
    fn push(&mut self, kind: u8, place: Range<usize>, starts_line: bool) {
        let tokens = &mut self.lexed.tokens;
        let index = tokens.len() as u32;
        let (start, end) = (place.start as u32, place.end as u32);
        tokens.push(Token { kind, starts_line, start, end, last: index });
        match kind {
            b'(' | b'[' | b'{' => {
                self.brackets.push(index);
                self.braces += usize::from(kind == b'{');
            }
            b')' | b']' => {
                if let Some(open) = self.brackets.pop_if(|open| tokens[*open as usize].kind != b'{')
                {
                    tokens[open as usize].last = index;
                }
            }
            b'}' if self.braces > 0 => {
                self.braces -= 1;
                while let Some(open) = self.brackets.pop() {
                    if tokens[open as usize].kind == b'{' {
                        tokens[open as usize].last = index;
                        break;
                    }
                }
            }
            _ => {}
        }
        if matches!(kind, b';' | b'}') {
            self.last_terminator = Some(index as usize);
        }
    }

    /// Acts on the directive whose `#` is at `start`, and gives its end.
    fn directive(&mut self, start: usize) -> usize {
        let text = self.text;
        let end = self.directive_end(start);
        let word_after = |at: usize| {
            let blank = text[at..end].iter().take_while(|&&byte| byte <= b' ' || byte == b'\\');
            let start = at + blank.count();
            start..word_end(text, start).min(end)
        };
        let keyword = word_after(start + 1);
        let argument = word_after(keyword.end);
        let (tokens, brackets) = (self.lexed.tokens.len(), self.brackets.len());
        match &text[keyword] {
            b"define" if !argument.is_empty() && self.branch() != Branch::Dead => {
                self.lexed.macros.push(Macro { name: argument, whole: start..end });
            }
            b"if" | b"ifdef" | b"ifndef" => {
                let is_zero = &text[argument] == b"0" && !text[start..end].contains(&b'|');
                let branch = match self.branch() {
                    Branch::Kept if is_zero => Branch::Dead,
                    Branch::Kept => Branch::Kept,
                    _ => Branch::Dropped,
                };
                self.conditionals.push(Conditional { branch, tokens, brackets });
            }
            b"else" | b"elif" | b"elifdef" | b"elifndef" => {
                if let Some(ended) = self.conditionals.pop() {
                    let branch = match ended.branch {
                        Branch::Dead => Branch::Kept,
                        Branch::Kept if self.is_complete(&ended) => Branch::Kept,
                        _ => Branch::Dropped,
                    };
                    self.conditionals.push(Conditional { branch, tokens, brackets });
                }
            }
            b"endif" => _ = self.conditionals.pop(),
            _ => {}
        }
        end
    }

    /// Whether the branch that ends here left no bracket and no declaration open.
    fn is_complete(&self, branch: &Conditional) -> bool {
        let own_tokens = &self.lexed.tokens[branch.tokens..];
        self.brackets.len() == branch.brackets
            && (own_tokens.last().is_none_or(|last| last.kind == b',')
                || self.last_terminator >= Some(branch.tokens))
    }

    /// The end of a directive's last line. Backslashes and block comments carry it over lines.
    fn directive_end(&mut self, mut at: usize) -> usize {
        let text = self.text;
        while let Some(&byte) = text.get(at) {
            at = match byte {
                b'\n' if !is_continued(text, at) => break,
                b'"' => quoted_end(text, at),
                b'/' if matches!(text.get(at + 1), Some(b'*' | b'/')) => {
                    let end = comment_end(text, at).unwrap_or(at + 1);
                    self.lexed.comments.push(at..end);
                    end
                }
                _ => at + 1,
            };
        }
        at
    }
}

/// Whether a backslash comes before the line ending at `at`.
fn is_continued(text: &[u8], at: usize) -> bool {
    text[..at].ends_with(b"\\") || text[..at].ends_with(b"\\\r")
}

/// The end of the comment that starts at `at`, if one does.
fn comment_end(text: &[u8], at: usize) -> Option<usize> {
    let end = match &text[at..] {
        [b'/', b'*', rest @ ..] => memmem::find(rest, b"*/").map(|length| at + length + 4),
        [b'/', b'/', rest @ ..] => {
            let mut ends = memchr::memchr_iter(b'\n', rest).map(|length| at + length + 2);
            ends.find(|&end| !is_continued(text, end))
        }
        _ => return None,
    };
    Some(end.unwrap_or(text.len()))
}

/// The kind and the end of the token that starts at `at`.
fn token(text: &[u8], at: usize) -> (u8, usize) {
    match &text[at..] {
        [b'"' | b'\'', ..] => (LITERAL, quoted_end(text, at)),
        [b':', b':', ..] => (SCOPE, at + 2),
        [b'-', b'>', ..] => (ARROW, at + 2),
        [b'0'..=b'9', ..] => {
            let mut end = word_end(text, at);
            // `1'000` is one number.
            while matches!(text[end..], [b'\'', next, ..] if next.is_ascii_hexdigit()) {
                end = word_end(text, end + 1);
            }
            (LITERAL, end)
        }
        _ => match word_end(text, at) {
            end if end == at => (text[at], at + 1),
            end => match raw_string_end(text, at..end) {
                Some(end) => (LITERAL, end),
                None => (WORD, end),
            },
        },
    }
}

fn word_end(text: &[u8], at: usize) -> usize {
    let is_word =
        |&&byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..);
    at + text[at..].iter().take_while(is_word).count()
}

/// The end of the string or character at `start`, or of its line if it is not closed.
fn quoted_end(text: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    while let Some(&byte) = text.get(at) {
        match byte {
            b'\\' => at += if text[at..].starts_with(b"\\\r\n") { 3 } else { 2 },
            b'\n' => return at,
            _ if byte == text[start] => return at + 1,
            _ => at += 1,
        }
    }
    text.len()
}

/// The end of a raw string such as `R"tag(...)tag"`, if `prefix` starts one.
fn raw_string_end(text: &[u8], prefix: Range<usize>) -> Option<usize> {
    const MAX_TAG: usize = 16;
    let rest = text[prefix.end..].strip_prefix(b"\"")?;
    if !matches!(&text[prefix.clone()], b"R" | b"LR" | b"uR" | b"UR" | b"u8R") {
        return None;
    }
    let tag = &rest[..memchr(b'(', &rest[..rest.len().min(MAX_TAG + 1)])?];
    let closing = [b")", tag, b"\""].concat();
    let found = memmem::find(rest, &closing);
    Some(found.map_or(text.len(), |at| prefix.end + 1 + at + closing.len()))
}
