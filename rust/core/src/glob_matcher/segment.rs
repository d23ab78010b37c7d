//! Matching one component of a glob against one name.
//!
//! The `globset` crate is not used, except as the oracle in the tests. It matches whole paths, by
//! bytes, through a compiled regex. A walk needs an answer per component to know which folders to
//! open, `?` must match a character, and compiling would cost more than an indexed search.

use crate::{Code, Result, name};

/// The character code of the stray byte 0. It is the first number past Unicode's range.
const STRAY_BYTE_BASE: u32 = 0x11_0000;

/// One element of a pattern.
#[derive(Clone)]
enum Token {
    /// Bytes that match themselves.
    Text(Vec<u8>),
    /// `?`: any one character.
    One,
    /// `*`: any number of characters.
    Many,
    /// `[...]`: one character that is in one of the inclusive ranges, or if negated in none.
    Class { negated: bool, ranges: Vec<(u32, u32)> },
}

/// A pattern for one name.
#[derive(Clone)]
pub(super) struct Segment {
    /// The parsed pattern.
    tokens: Vec<Token>,
    /// The same with brackets as plain text, so that `[id]` also matches a folder named so.
    unbracketed: Option<Vec<Token>>,
}

impl Segment {
    pub fn new(pattern: &[u8]) -> Result<Segment> {
        let tokens = tokenise(pattern, true)?;
        let bracketed = tokens.iter().any(|token| matches!(token, Token::Class { .. }));
        let unbracketed = if bracketed { Some(tokenise(pattern, false)?) } else { None };
        Ok(Segment { tokens, unbracketed })
    }

    /// The one name that it matches, if it has no wildcard.
    pub fn literal(&self) -> Option<&[u8]> {
        match &self.tokens[..] {
            [Token::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// The longest substring that `/name/` holds for every name that it matches. The slashes let it
    /// say that a name starts or ends with the text.
    pub fn needle(&self) -> Option<Vec<u8>> {
        let slash = |wanted: bool| if wanted { &b"/"[..] } else { b"" };
        let texts = self.tokens.iter().enumerate().filter_map(|(at, token)| match token {
            Token::Text(text) => {
                Some([slash(at == 0), text, slash(at + 1 == self.tokens.len())].concat())
            }
            _ => None,
        });
        texts.max_by_key(Vec::len)
    }

    /// Whether it matches all of `name`.
    pub fn matches(&self, name: &[u8]) -> bool {
        match &self.tokens[..] {
            [Token::Text(text)] => name == text,
            [Token::Many, Token::Text(text)] => name.ends_with(text),
            tokens => {
                matches(tokens, name) || self.unbracketed.as_ref().is_some_and(|t| matches(t, name))
            }
        }
    }
}

/// Whether `tokens` match all of `name`.
///
/// On a mismatch only the last `*` takes one more character, so the time is at most quadratic.
fn matches(tokens: &[Token], name: &[u8]) -> bool {
    let (mut token, mut at) = (0, 0);
    // The token after the last `*`, and where in the name that `*` ends for now.
    let mut last_star = None;
    loop {
        let next = first_character(&name[at..]);
        let taken = match tokens.get(token) {
            None if next.is_none() => return true,
            None => None,
            Some(Token::Many) => {
                last_star = Some((token + 1, at));
                Some(0)
            }
            Some(Token::Text(text)) => name[at..].starts_with(text).then_some(text.len()),
            Some(Token::One) => next.map(|(_, width)| width),
            Some(Token::Class { negated, ranges }) => next.and_then(|(character, width)| {
                let is_listed = ranges.iter().any(|&(low, high)| (low..=high).contains(&character));
                (is_listed != *negated).then_some(width)
            }),
        };
        if let Some(width) = taken {
            (token, at) = (token + 1, at + width);
            continue;
        }
        let Some((after, from)) = last_star else { return false };
        let Some((_, width)) = first_character(&name[from..]) else { return false };
        (token, at) = (after, from + width);
        last_star = Some((token, at));
    }
}

/// The first character and its length in bytes. A stray byte counts as one, outside Unicode's range.
fn first_character(bytes: &[u8]) -> Option<(u32, usize)> {
    let &first = bytes.first()?;
    if first.is_ascii() {
        return Some((first.into(), 1));
    }
    let character = bytes[..bytes.len().min(4)].utf8_chunks().next()?.valid().chars().next();
    Some(character.map_or((STRAY_BYTE_BASE + u32::from(first), 1), |c| (c.into(), c.len_utf8())))
}

/// The length of the `[...]` that `pattern` starts with, if it closes within its component.
pub(super) fn class_len(pattern: &[u8]) -> Option<usize> {
    let first = if matches!(pattern.get(1), Some(b'!' | b'^')) { 2 } else { 1 };
    let close = first + 1 + memchr::memchr(b']', pattern.get(first + 1..)?)?;
    (!pattern[..close].contains(&b'/')).then_some(close + 1)
}

/// Parses one component. Without `classes`, brackets are plain text.
fn tokenise(mut pattern: &[u8], classes: bool) -> Result<Vec<Token>> {
    let mut tokens = Vec::new();
    while let Some(&first) = pattern.first() {
        let class = if classes && first == b'[' { class_len(pattern) } else { None };
        let (token, width) = match (first, class, name::escaped_byte(pattern)) {
            (_, Some(len), _) => (parse_class(&pattern[1..len - 1]), len),
            (_, _, Some(byte)) => (Token::Text(vec![byte]), 4),
            (b'*', ..) => (Token::Many, 1),
            (b'?', ..) => (Token::One, 1),
            (b'\\', ..) => match pattern.get(1) {
                Some(&byte) if byte.is_ascii_punctuation() || byte == b' ' => {
                    (Token::Text(vec![byte]), 2)
                }
                Some(_) => (Token::Text(vec![first]), 1),
                None => {
                    let message = "The glob has a stray backslash. Separate folders with /.";
                    return Err(Code::InvalidInput.because(message));
                }
            },
            _ => (Token::Text(vec![first]), 1),
        };
        match (tokens.last_mut(), token) {
            (Some(Token::Text(text)), Token::Text(more)) => text.extend(more),
            (Some(Token::Many), Token::Many) => {}
            (_, token) => tokens.push(token),
        }
        pattern = &pattern[width..];
    }
    Ok(tokens)
}

/// Parses what is between the brackets of a class.
fn parse_class(body: &[u8]) -> Token {
    let negated = matches!(body.first(), Some(b'!' | b'^'));
    let mut rest = if negated { &body[1..] } else { body };
    let mut ranges = Vec::new();
    while let Some((low, width)) = first_character(rest) {
        rest = &rest[width..];
        match rest.strip_prefix(b"-").and_then(first_character) {
            Some((high, width)) => {
                ranges.push((low, high));
                rest = &rest[1 + width..];
            }
            None => ranges.push((low, low)),
        }
    }
    Token::Class { negated, ranges }
}
