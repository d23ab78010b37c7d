//! The lexer for sh and bash. It pairs `if`, `case`, `do` and `[[` with their closers too.

use crate::brackets::scanner::{Halt, Scan, Scanner};
use crate::problem::Problem;

/// What the next word is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    /// A command's name, and so perhaps a keyword.
    Command,
    Argument,
    /// The name after `function` or `for`, which a keyword may follow.
    Name,
    /// The word after `case`, and the `in` after that.
    Subject,
    In,
    /// The start of a pattern of `case`, or `esac`.
    Pattern,
    /// More of a pattern, up to its `)`.
    PatternEnd,
}

/// A here-document whose body starts on the next line.
struct Heredoc {
    at: usize,
    terminator: Vec<u8>,
}

struct Shell<'s, 'a> {
    scanner: &'s mut Scanner<'a>,
    heredocs: Vec<Heredoc>,
}

pub(super) fn scan(scanner: &mut Scanner<'_>) -> Scan {
    Shell { scanner, heredocs: Vec::new() }.commands(0, Next::Command)
}

impl Shell<'_, '_> {
    /// Scans until fewer than `depth` brackets are open, or else to the end. `first` is what each
    /// line starts with: a command, or in an array an argument.
    fn commands(&mut self, depth: usize, first: Next) -> Scan {
        let mut next = first;
        while self.scanner.depth() >= depth {
            self.scanner.take_while(|byte| byte == b' ' || byte == b'\t');
            let start = self.scanner.at;
            let Some(byte) = self.scanner.take() else { return self.scanner.finish() };
            next = match (byte, next) {
                (b'\\', _) if self.scanner.eat(b"\n") => next,
                (b'#', _) => {
                    self.scanner.rest_of_line();
                    next
                }
                (b'\n' | b';', Next::PatternEnd) => {
                    return Err(found(start, "a pattern has no `)`"));
                }
                (b'\n', _) => {
                    self.heredoc_bodies()?;
                    if matches!(next, Next::In | Next::Pattern) { next } else { first }
                }
                (b'(' | b'|', Next::Pattern | Next::PatternEnd) => Next::PatternEnd,
                (b')', Next::PatternEnd) => Next::Command,
                (b';', _) if first == Next::Argument => return self.scanner.finish(),
                (b';', _) if self.scanner.eat(b";") || self.scanner.eat(b"&") => {
                    self.scanner.eat(b"&");
                    if self.scanner.awaited() == Some("esac") { Next::Pattern } else { first }
                }
                (b';' | b'&' | b'|', _) => first,
                (b'(', _) if self.scanner.peek() == b'(' => {
                    self.group(start, b'(').map(|()| first)?
                }
                (b'(' | b')', _) => self.scanner.bracket(byte).map(|()| first)?,
                (b'<' | b'>', _) if self.scanner.eat(b"(") => {
                    self.nested(start, Next::Command).map(|()| Next::Argument)?
                }
                (b'<', _) if self.scanner.eat(b"<<") => Next::Argument,
                (b'<', _) if self.scanner.eat(b"<") => {
                    self.heredoc(start).map(|()| Next::Argument)?
                }
                (b'<' | b'>', _) => {
                    _ = self.scanner.eat(b"&") || self.scanner.eat(b"|");
                    Next::Argument
                }
                _ => {
                    self.scanner.at = start;
                    self.word()?;
                    self.keyword(start, next)?
                }
            };
        }
        Ok(())
    }

    /// Acts on the word from `start` to here, and returns what comes after it.
    fn keyword(&mut self, start: usize, place: Next) -> Scan<Next> {
        let scanner = &mut *self.scanner;
        let word = &scanner.text[start..scanner.at];
        let is_unconditional = scanner.depth() == 0 && scanner.text[..start].ends_with(b"\n");
        Ok(match (place, word) {
            (Next::Pattern, b"esac") => scanner.close(start).map(|()| Next::Command)?,
            (Next::Pattern | Next::PatternEnd, _) => Next::PatternEnd,
            (Next::Subject, _) => Next::In,
            (Next::In, _) => Next::Pattern,
            (Next::Name, _) => Next::Command,
            (Next::Argument, _) => Next::Argument,
            (_, b"if") => scanner.open(start, "fi").map(|()| Next::Command)?,
            (_, b"do") => scanner.open(start, "done").map(|()| Next::Command)?,
            (_, b"{") => scanner.open(start, "}").map(|()| Next::Command)?,
            (_, b"case") => scanner.open(start, "esac").map(|()| Next::Subject)?,
            (_, b"fi" | b"done" | b"}" | b"esac") => {
                scanner.close(start).map(|()| Next::Command)?
            }
            (_, b"[[") => self.condition(start).map(|()| Next::Command)?,
            (_, b"function" | b"for" | b"select" | b"coproc" | b"@test") => {
                let is_name = !matches!(scanner.rest().trim_ascii_start(), [b'{' | b'(', ..]);
                if is_name { Next::Name } else { Next::Command }
            }
            (_, b"then" | b"else" | b"elif" | b"while" | b"until" | b"time" | b"!") => {
                Next::Command
            }
            // The shell reads no further, and what follows may be data or another language.
            (_, b"exit") if is_unconditional => return Err(Halt::Unsure),
            (_, b"exec") if is_unconditional && is_program(scanner.rest()) => {
                let line = scanner.rest_of_line();
                let is_whole = line.iter().filter(|&&byte| byte == b'"').count() % 2 == 0;
                if is_whole && !line.ends_with(b"\\") {
                    return Err(Halt::Unsure);
                }
                scanner.at = start + word.len();
                Next::Argument
            }
            _ => Next::Argument,
        })
    }

    /// Passes a word, with its quotes and expansions.
    fn word(&mut self) -> Scan {
        while !matches!(self.scanner.rest(), [] | [b' ' | b'\t' | b'\n', ..])
            && !b";&|<>()".contains(&self.scanner.peek())
        {
            let start = self.scanner.at;
            match self.scanner.take() {
                Some(b'=') if self.scanner.eat(b"(") => self.nested(start + 1, Next::Argument)?,
                Some(b'@' | b'?' | b'*' | b'+' | b'!') if self.scanner.eat(b"(") => {
                    self.group(start + 1, b'(')?;
                }
                Some(byte) => self.quoting(byte)?,
                None => {}
            }
        }
        self.scanner.at = self.scanner.at.min(self.scanner.text.len());
        Ok(())
    }

    /// Passes the escape, quote or expansion that `byte`, just taken outside quotes, may start.
    fn quoting(&mut self, byte: u8) -> Scan {
        let start = self.scanner.at - 1;
        match byte {
            b'\'' => {
                self.scanner.pass(b"'", start, "a quote").map(|()| self.scanner.note_quote(start))
            }
            b'$' if self.scanner.eat(b"'") => self.escaped(start, b'\''),
            b'"' => {
                while !self.scanner.eat(b"\"") {
                    let Some(byte) = self.scanner.take() else {
                        return Err(self.scanner.unclosed(start, "a quote"));
                    };
                    self.expansion(byte)?;
                }
                self.scanner.note_quote(start);
                Ok(())
            }
            _ => self.expansion(byte),
        }
    }

    /// Passes the escape or expansion that `byte`, just taken, may start.
    fn expansion(&mut self, byte: u8) -> Scan {
        let start = self.scanner.at - 1;
        match byte {
            b'\\' => _ = self.scanner.take(),
            b'`' => self.escaped(start, b'`')?,
            b'$' if self.scanner.eat(b"$") => {}
            b'$' if self.scanner.eat(b"{") => self.group(start, b'{')?,
            b'$' if self.scanner.eat(b"(") => {
                if self.scanner.peek() == b'(' {
                    self.group(start, b'(')?;
                } else {
                    self.nested(start, Next::Command)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Passes the rest of a literal in which only backslashes count.
    fn escaped(&mut self, start: usize, quote: u8) -> Scan {
        while !self.scanner.eat(&[quote]) {
            match self.scanner.take() {
                Some(b'\\') => _ = self.scanner.take(),
                Some(_) => {}
                None => return Err(self.scanner.unclosed(start, "a quote")),
            }
        }
        self.scanner.note_quote(start);
        Ok(())
    }

    /// Scans the commands or words after the `(` just taken, and their `)`.
    fn nested(&mut self, start: usize, first: Next) -> Scan {
        self.scanner.open(start, ")")?;
        self.commands(self.scanner.depth(), first)
    }

    /// Passes the rest of `${...}`, arithmetic or a glob's group, which `opener` has just opened.
    fn group(&mut self, start: usize, opener: u8) -> Scan {
        let closer = if opener == b'(' { ")" } else { "}" };
        self.scanner.open(start, closer)?;
        let depth = self.scanner.depth();
        while self.scanner.depth() >= depth {
            match self.scanner.take() {
                None => return self.scanner.finish(),
                Some(byte @ (b'(' | b')')) if opener == b'(' => self.scanner.bracket(byte)?,
                Some(b'}') if opener == b'{' => self.scanner.bracket(b'}')?,
                // Within double quotes, whether this is a quote depends on the shell.
                Some(b'\'') if opener == b'{' && !self.closes_on_line() => {}
                Some(byte) => self.quoting(byte)?,
            }
        }
        Ok(())
    }

    /// Whether the `'` just taken has a partner close by, on its line.
    fn closes_on_line(&self) -> bool {
        const NEARBY_BYTES: usize = 200;
        let nearby = self.scanner.rest().iter().take(NEARBY_BYTES);
        nearby.take_while(|&&byte| byte != b'\n').any(|&byte| byte == b'\'')
    }

    /// Passes the rest of `[[ ... ]]`, in which a regex may have any brackets.
    fn condition(&mut self, start: usize) -> Scan {
        self.scanner.open(start, "]]")?;
        loop {
            let follows_word = self.scanner.take_while(|byte| b" \t\n)".contains(&byte)).is_empty();
            let word_start = self.scanner.at;
            if !follows_word && self.scanner.eat(b"]]") {
                return self.scanner.close(word_start);
            }
            match self.scanner.take() {
                None => return self.scanner.finish(),
                Some(b'[') if !follows_word && self.scanner.eat(b"[ ") => {
                    return self.scanner.finish();
                }
                Some(b'#') if !follows_word => _ = self.scanner.rest_of_line(),
                Some(byte) => self.quoting(byte)?,
            }
        }
    }

    /// Passes the terminator after the `<<` just taken.
    fn heredoc(&mut self, start: usize) -> Scan {
        self.scanner.eat(b"-");
        self.scanner.take_while(|byte| byte == b' ' || byte == b'\t');
        let word_start = self.scanner.at;
        self.word()?;
        let word = self.scanner.text[word_start..self.scanner.at].iter().copied();
        let terminator = word.filter(|byte| !b"\"'\\".contains(byte)).collect();
        self.heredocs.push(Heredoc { at: start, terminator });
        Ok(())
    }

    /// Passes the bodies of the here-documents that the line just ended has started.
    fn heredoc_bodies(&mut self) -> Scan {
        for heredoc in std::mem::take(&mut self.heredocs) {
            loop {
                let line_start = self.scanner.at;
                let line = self.scanner.rest_of_line();
                let tabs = line.iter().take_while(|&&byte| byte == b'\t').count();
                let after = line[tabs..].strip_prefix(&heredoc.terminator[..]);
                // bash lets the `)` of a substitution follow the terminator.
                if matches!(after, Some([b')', ..])) && self.scanner.awaited() == Some(")") {
                    self.scanner.at = line_start + tabs + heredoc.terminator.len();
                    break;
                }
                let is_last = self.scanner.take().is_none();
                if after == Some(b"") {
                    break;
                }
                if is_last {
                    return Err(self.scanner.unclosed(heredoc.at, "a here-document"));
                }
            }
        }
        Ok(())
    }
}

/// Whether what follows `exec` names a program, and is not only a redirection.
fn is_program(rest: &[u8]) -> bool {
    !matches!(rest.trim_ascii_start(), [b'0'..=b'9' | b'<' | b'>' | b'&' | b'{', ..])
}

fn found(at: usize, message: &str) -> Halt {
    Halt::Found(Problem::new(at, message))
}
