//! The lexer for Go, Rust, Java, C and C++.

use crate::brackets::scanner::{Halt, Scan, Scanner};
use crate::problem::is_word;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Curly {
    Go,
    Rust,
    Java,
    /// C and C++.
    C,
}

pub(super) fn scan(scanner: &mut Scanner<'_>, language: Curly) -> Scan {
    if scanner.rest().starts_with(b"#!/") {
        scanner.rest_of_line();
    }
    while let Some(byte) = scanner.take() {
        let start = scanner.at - 1;
        match (byte, language) {
            (b'/', Curly::C) if scanner.eat(b"/") => logical_line(scanner),
            (b'/', _) if scanner.eat(b"/") => _ = scanner.rest_of_line(),
            (b'/', Curly::Rust) if scanner.eat(b"*") => nested_comment(scanner, start)?,
            (b'/', _) if scanner.eat(b"*") => scanner.pass(b"*/", start, "a comment")?,
            (b'#', Curly::C) => directive(scanner)?,
            (b'`', Curly::Go) => {
                scanner.pass(b"`", start, "a raw string")?;
                scanner.note_quote(start);
            }
            (b'"', Curly::Java) if scanner.eat(b"\"\"") => quoted(scanner, start, b"\"\"\"", true)?,
            (b'"', _) => quoted(scanner, start, b"\"", language == Curly::Rust)?,
            (b'\'', Curly::Rust) => character_or_lifetime(scanner, start)?,
            (b'\'', _) => quoted(scanner, start, b"'", false)?,
            (b'0'..=b'9', Curly::C) => number(scanner),
            _ if is_word(byte) => match (scanner.word_from(start), language) {
                (b"r" | b"br" | b"cr", Curly::Rust) => rust_raw_string(scanner, start)?,
                (b"R" | b"LR" | b"uR" | b"UR" | b"u8R", Curly::C) if scanner.eat(b"\"") => {
                    let delimiter = scanner.take_while(|byte| !b"(\"\n".contains(&byte));
                    if scanner.peek() != b'(' {
                        return Err(Halt::Unsure);
                    }
                    scanner.pass(&[b")", delimiter, b"\""].concat(), start, "a raw string")?;
                }
                _ => {}
            },
            _ => scanner.bracket(byte)?,
        }
    }
    Ok(())
}

/// Passes the rest of a literal with backslash escapes.
fn quoted(scanner: &mut Scanner<'_>, start: usize, quote: &[u8], is_multiline: bool) -> Scan {
    while !scanner.eat(quote) {
        match scanner.take() {
            Some(b'\\') => scanner.at += 1,
            Some(byte) if byte != b'\n' || is_multiline => {}
            _ => return Err(scanner.unclosed(start, "a quote")),
        }
    }
    if is_multiline {
        scanner.note_quote(start);
    }
    Ok(())
}

/// Passes a number, which may have `'` between its digits.
fn number(scanner: &mut Scanner<'_>) {
    scanner.take_while(is_word);
    while matches!(scanner.rest(), [b'\'', digit, ..] if digit.is_ascii_hexdigit()) {
        scanner.at += 1;
        scanner.take_while(is_word);
    }
}

fn nested_comment(scanner: &mut Scanner<'_>, start: usize) -> Scan {
    let mut depth = 1_usize;
    while depth > 0 {
        if scanner.eat(b"*/") {
            depth -= 1;
        } else if scanner.eat(b"/*") {
            depth += 1;
        } else if scanner.take().is_none() {
            return Err(scanner.unclosed(start, "a comment"));
        }
    }
    Ok(())
}

fn character_or_lifetime(scanner: &mut Scanner<'_>, start: usize) -> Scan {
    if !scanner.take_while(is_word).is_empty() {
        scanner.eat(b"'");
        return Ok(());
    }
    match scanner.rest() {
        [b'\\', ..] => quoted(scanner, start, b"'", false),
        [_, b'\'', ..] => {
            scanner.at += 2;
            Ok(())
        }
        _ => Err(scanner.unclosed(start, "a quote")),
    }
}

/// Passes a raw string if one follows the `r` just taken. A raw identifier may follow instead.
fn rust_raw_string(scanner: &mut Scanner<'_>, start: usize) -> Scan {
    let hashes = scanner.take_while(|byte| byte == b'#');
    if scanner.eat(b"\"") {
        scanner.pass(&[b"\"", hashes].concat(), start, "a raw string")?;
        scanner.note_quote(start);
    }
    Ok(())
}

/// Passes the rest of a line, and the lines that a backslash joins to it.
fn logical_line(scanner: &mut Scanner<'_>) {
    while scanner.rest_of_line().trim_ascii_end().ends_with(b"\\") && scanner.take().is_some() {}
}

/// Passes a preprocessor line, whose brackets need not balance. Only one branch of a conditional is
/// scanned, since each may open the same block.
fn directive(scanner: &mut Scanner<'_>) -> Scan {
    let name = directive_name(scanner);
    let is_disabled = name == b"if" && matches!(scanner.rest().trim_ascii_start(), [b'0', ..]);
    directive_body(scanner)?;
    if !is_disabled && !name.starts_with(b"el") {
        return Ok(());
    }
    let mut depth = 0_usize;
    while scanner.take().is_some() {
        scanner.take_while(|byte| byte == b' ' || byte == b'\t');
        let name = if scanner.eat(b"#") { directive_name(scanner) } else { b"" };
        directive_body(scanner)?;
        match name {
            b"if" | b"ifdef" | b"ifndef" => depth += 1,
            b"endif" if depth > 0 => depth -= 1,
            b"endif" => return Ok(()),
            [b'e', b'l', ..] if depth == 0 && is_disabled => return Ok(()),
            _ => {}
        }
    }
    Err(Halt::Unsure)
}

fn directive_name<'a>(scanner: &mut Scanner<'a>) -> &'a [u8] {
    scanner.take_while(|byte| byte == b' ' || byte == b'\t');
    scanner.take_while(is_word)
}

/// Moves to the end of a line whose quotes need not close, and past any comment that starts on it.
fn directive_body(scanner: &mut Scanner<'_>) -> Scan {
    let mut quote = None;
    while !matches!(scanner.rest(), [] | [b'\n', ..]) {
        let start = scanner.at;
        match scanner.take() {
            Some(b'\\') => {
                scanner.take_while(|byte| byte == b' ');
                scanner.take();
            }
            byte if byte == quote => quote = None,
            _ if quote.is_some() => {}
            byte @ Some(b'"' | b'\'') => quote = byte,
            Some(b'/') if scanner.eat(b"*") => scanner.pass(b"*/", start, "a comment")?,
            Some(b'/') if scanner.eat(b"/") => logical_line(scanner),
            _ => {}
        }
    }
    Ok(())
}
