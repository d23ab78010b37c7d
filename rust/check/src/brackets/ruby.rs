//! The lexer for Ruby. It pairs `end` with its keywords too.
//!
//! `/`, `%`, `?`, `<<` and `if` mean one thing where a value may start and another after a value, so
//! the lexer tracks which of those places it is in.

use std::collections::HashSet;

use crate::brackets::scanner::{Halt, Scan, Scanner};
use crate::problem::is_word;

/// What the last token was.
#[derive(Clone, Copy, PartialEq, Eq)]
enum After {
    /// An operator, an opener or the end of a statement: a value may start.
    Operator,
    /// `return` or its kin: a value may start, but `if` is a modifier.
    Jump,
    /// A name that may be a method's, which takes an argument after a space.
    Method,
    Value,
    /// `.` or `::`, after which a keyword is a name.
    Dot,
}

/// A here-document whose body starts on the next line.
struct Heredoc<'a> {
    at: usize,
    terminator: &'a [u8],
    interpolates: bool,
}

struct Ruby<'s, 'a> {
    scanner: &'s mut Scanner<'a>,
    heredocs: Vec<Heredoc<'a>>,
    /// The names that have been assigned to, and so are variables.
    variables: HashSet<&'a [u8]>,
}

pub(super) fn scan(scanner: &mut Scanner<'_>) -> Scan {
    Ruby { scanner, heredocs: Vec::new(), variables: HashSet::new() }.code(0)
}

impl Ruby<'_, '_> {
    /// Scans until fewer than `depth` brackets are open, or else to the end.
    fn code(&mut self, depth: usize) -> Scan {
        let mut after = After::Operator;
        // The depth of the `while`, `until` or `for` on this line, which a `do` there belongs to.
        let mut loop_depth = None;
        while self.scanner.depth() >= depth {
            let is_spaced =
                !self.scanner.take_while(|byte| b" \t\r\x0c".contains(&byte)).is_empty();
            let start = self.scanner.at;
            let Some(byte) = self.scanner.take() else { return self.scanner.finish() };
            let next = self.scanner.peek();
            let is_argument = is_spaced && !next.is_ascii_whitespace() && next != b'=';
            let starts_value = matches!(after, After::Operator | After::Jump)
                || (after == After::Method && is_argument);
            let starts_line = start == 0 || self.scanner.text[start - 1] == b'\n';
            after = match byte {
                b'\n' | b';' => {
                    if byte == b'\n' {
                        self.heredoc_bodies()?;
                    }
                    if after != After::Operator {
                        loop_depth = None;
                    }
                    if after == After::Dot { after } else { After::Operator }
                }
                b'\\' if self.scanner.eat(b"\n") => {
                    self.heredoc_bodies()?;
                    after
                }
                b'#' => {
                    self.scanner.rest_of_line();
                    after
                }
                b'=' if starts_line && self.scanner.eat(b"begin") => {
                    self.scanner.pass(b"\n=end", start, "`=begin`")?;
                    self.scanner.rest_of_line();
                    after
                }
                b'_' if starts_line && self.scanner.eat(b"_END__") => return Ok(()),
                b'(' | b'[' | b'{' => self.scanner.bracket(byte).map(|()| After::Operator)?,
                b')' | b']' | b'}' => self.scanner.bracket(byte).map(|()| After::Value)?,
                _ if after == After::Dot && !is_word(byte) => {
                    self.scanner.take_while(is_operator);
                    After::Method
                }
                b'"' | b'`' | b'\'' => self.literal(start, byte, byte != b'\'')?,
                b'/' if starts_value => self.literal(start, byte, true)?,
                b'%' if starts_value => self.percent_literal(start)?,
                b'?' if starts_value && self.character() => After::Value,
                b'<' if after != After::Value
                    && (is_spaced || starts_value)
                    && self.heredoc(start) =>
                {
                    After::Value
                }
                b'<' if self.scanner.eat(b"<") => After::Operator,
                b'$' | b'@' => {
                    self.scanner.take_while(|next| byte == b'@' && next == b'@');
                    if self.scanner.take_while(is_word).is_empty() && byte == b'$' {
                        self.scanner.take();
                    }
                    After::Value
                }
                b':' if self.scanner.eat(b":") => After::Dot,
                b':' => self.symbol(after == After::Value && !is_spaced),
                b'.' if self.scanner.take_while(|byte| byte == b'.').is_empty() => After::Dot,
                // An endless range may be followed by a modifier.
                b'.' => After::Jump,
                b'0'..=b'9' => {
                    self.scanner.take_while(is_word);
                    After::Value
                }
                _ if is_word(byte) => self.word(start, after, &mut loop_depth)?,
                _ => After::Operator,
            };
        }
        Ok(())
    }

    fn word(&mut self, start: usize, after: After, loop_depth: &mut Option<usize>) -> Scan<After> {
        let scanner = &mut *self.scanner;
        scanner.take_while(is_word);
        if matches!(scanner.rest(), [b'?' | b'!', next, ..] if *next != b'=') {
            scanner.at += 1;
        }
        let word = &scanner.text[start..scanner.at];
        if after == After::Dot {
            return Ok(After::Method);
        }
        if !scanner.rest().starts_with(b"::") && scanner.eat(b":") {
            return Ok(After::Operator);
        }
        Ok(match word {
            b"end" => scanner.close(start).map(|()| After::Value)?,
            b"if" | b"unless" | b"while" | b"until" if after != After::Operator => After::Operator,
            b"while" | b"until" | b"for" => {
                *loop_depth = Some(scanner.depth() + 1);
                scanner.open(start, "end").map(|()| After::Operator)?
            }
            b"do" if loop_depth.take_if(|depth| *depth == scanner.depth()).is_some() => {
                After::Operator
            }
            b"if" | b"unless" | b"case" | b"begin" | b"do" | b"module" => {
                scanner.open(start, "end").map(|()| After::Operator)?
            }
            // As after a value, `<<` is not a here-document.
            b"class" => scanner.open(start, "end").map(|()| After::Value)?,
            b"def" => self.definition(start)?,
            b"alias" | b"undef" => {
                scanner.take_while(|byte| !b"\n;#}".contains(&byte));
                let names = &scanner.text[start..scanner.at];
                // The line may go on with a modifier, or with the `end` of a block.
                if names.ends_with(b" end") || scanner.rest().starts_with(b"#{") {
                    return Err(Halt::Unsure);
                }
                After::Value
            }
            b"return" | b"break" | b"next" | b"rescue" => After::Jump,
            b"and" | b"or" | b"not" | b"then" | b"else" | b"elsif" | b"when" | b"in"
            | b"ensure" => After::Operator,
            b"self" | b"nil" | b"true" | b"false" => After::Value,
            _ if self.variables.contains(word) => After::Value,
            _ => {
                if scanner.rest().starts_with(b" = ") {
                    self.variables.insert(word);
                }
                After::Method
            }
        })
    }

    /// Passes a method's name and parameters. It awaits `end` unless `=` follows them.
    fn definition(&mut self, start: usize) -> Scan<After> {
        let keyword_end = self.scanner.at;
        self.scanner.take_while(|byte| byte == b' ');
        if self.scanner.eat(b"(") {
            self.parenthesized()?;
        }
        loop {
            if self.scanner.take_while(|byte| is_word(byte) || b"@$".contains(&byte)).is_empty() {
                self.scanner.take_while(|byte| is_operator(byte) || b"[]".contains(&byte));
            } else {
                self.scanner.take_while(|byte| b"?!=".contains(&byte));
            }
            if !self.scanner.eat(b".") && !self.scanner.eat(b"::") {
                break;
            }
        }
        self.scanner.take_while(|byte| byte == b' ');
        if self.scanner.eat(b"(") {
            self.parenthesized()?;
            self.scanner.take_while(|byte| byte == b' ');
        }
        if !self.scanner.eat(b"=") {
            let resume = std::mem::replace(&mut self.scanner.at, keyword_end);
            self.scanner.open(start, "end")?;
            self.scanner.at = resume;
        }
        Ok(After::Operator)
    }

    /// Scans past the `)` of the `(` just taken.
    fn parenthesized(&mut self) -> Scan {
        self.scanner.bracket(b'(')?;
        self.code(self.scanner.depth())
    }

    /// Passes a symbol if the `:` just taken starts one. A quoted one is left to be read as a string.
    fn symbol(&mut self, ends_label: bool) -> After {
        let scanner = &mut *self.scanner;
        if !scanner.take_while(is_word).is_empty() {
            if matches!(scanner.rest(), [b'?' | b'!' | b'=', next, ..] if *next != b'>') {
                scanner.at += 1;
            }
        } else if scanner.eat(b"[]") {
            scanner.eat(b"=");
        } else if ends_label || scanner.peek() == b'@' || scanner.take_while(is_operator).is_empty()
        {
            return After::Operator;
        }
        After::Value
    }

    /// Passes a character such as `?(`, if the `?` just taken starts one.
    fn character(&mut self) -> bool {
        let length = match self.scanner.rest() {
            [b'\\', _, ..] => 2,
            [byte, ..] if byte.is_ascii_punctuation() && *byte != b'_' => 1,
            [byte, next, ..] if is_word(*byte) && !is_word(*next) => 1,
            _ => 0,
        };
        self.scanner.at += length;
        length > 0
    }

    fn percent_literal(&mut self, start: usize) -> Scan<After> {
        let (length, quote, interpolates) = match *self.scanner.rest() {
            [b'q' | b'w' | b'i' | b's', quote, ..] => (2, quote, false),
            [b'Q' | b'W' | b'I' | b'r' | b'x', quote, ..] => (2, quote, true),
            [quote, ..] => (1, quote, true),
            [] => return Ok(After::Operator),
        };
        if !quote.is_ascii_punctuation() {
            return Ok(After::Operator);
        }
        self.scanner.at += length;
        self.literal(start, quote, interpolates)
    }

    /// Passes the rest of a literal that `quote` opened.
    fn literal(&mut self, start: usize, quote: u8, interpolates: bool) -> Scan<After> {
        let closer = b"([{<".iter().position(|&open| open == quote).map_or(quote, |at| b")]}>"[at]);
        let mut depth = 1_usize;
        while depth > 0 {
            match self.scanner.take() {
                None => return Err(self.scanner.unclosed(start, "a quote")),
                Some(byte) if byte == closer => depth -= 1,
                Some(byte) if byte == quote => depth += 1,
                Some(b'\n') => self.heredoc_bodies()?,
                Some(byte) => self.escape(byte, interpolates)?,
            }
        }
        self.scanner.note_quote(start);
        if b"\"'".contains(&quote) && self.runs_into_name(start) {
            return Err(self.scanner.unclosed(start, "a quote"));
        }
        let is_label =
            matches!(self.scanner.rest(), [b':', b' ' | b'\n', ..]) && self.scanner.eat(b":");
        if quote == b'/' {
            self.scanner.take_while(|byte| b"imxounes".contains(&byte));
        }
        Ok(if is_label { After::Operator } else { After::Value })
    }

    /// Whether the string from `start` to here spans lines and has a name straight after it. Ruby
    /// allows only a keyword there, so its closing quote was meant to open another string.
    fn runs_into_name(&self, start: usize) -> bool {
        const KEYWORDS: &str = "if unless while until and or do then else end rescue in when";
        let rest = self.scanner.rest();
        let name = &rest[..rest.iter().take_while(|&&byte| is_word(byte)).count()];
        !name.is_empty()
            && self.scanner.text[start] != b'%'
            && self.scanner.text[start..self.scanner.at].contains(&b'\n')
            && !KEYWORDS.split(' ').any(|keyword| keyword.as_bytes() == name)
    }

    /// Passes the escape or the interpolation that `byte`, just taken in a literal, may start.
    fn escape(&mut self, byte: u8, interpolates: bool) -> Scan {
        if byte == b'\\' {
            self.scanner.take();
        } else if byte == b'#' && interpolates && self.scanner.eat(b"{") {
            self.scanner.open(self.scanner.at - 2, "}")?;
            self.code(self.scanner.depth())?;
        }
        Ok(())
    }

    /// Passes the start of a here-document, if the `<` just taken is one.
    fn heredoc(&mut self, start: usize) -> bool {
        let scanner = &mut *self.scanner;
        if scanner.eat(b"<") {
            let is_marked = scanner.eat(b"~") || scanner.eat(b"-");
            let quote = scanner.peek();
            let terminator = if b"\"'`".contains(&quote) {
                scanner.at += 1;
                let name = scanner.take_while(|byte| byte != quote && byte != b'\n');
                scanner.eat(&[quote]).then_some(name)
            } else {
                let is_name = quote.is_ascii_alphabetic() || quote == b'_' || is_marked;
                Some(scanner.take_while(is_word)).filter(|name| is_name && !name.is_empty())
            };
            if let Some(terminator) = terminator {
                self.heredocs.push(Heredoc { at: start, terminator, interpolates: quote != b'\'' });
                return true;
            }
        }
        scanner.at = start + 1;
        false
    }

    /// Passes the bodies of the here-documents that the line just ended has started.
    fn heredoc_bodies(&mut self) -> Scan {
        for heredoc in std::mem::take(&mut self.heredocs) {
            loop {
                let line_start = self.scanner.at;
                if self.scanner.rest().is_empty() {
                    return Err(self.scanner.unclosed(heredoc.at, "a here-document"));
                }
                if self.scanner.rest_of_line().trim_ascii() == heredoc.terminator.trim_ascii() {
                    self.scanner.take();
                    break;
                }
                self.scanner.at = line_start;
                while let Some(byte) = self.scanner.take().filter(|&byte| byte != b'\n') {
                    if heredoc.interpolates && self.scanner.peek() != b'\n' {
                        self.escape(byte, true)?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// Whether a byte can be part of the name of an operator method.
fn is_operator(byte: u8) -> bool {
    b"+-*/%&|^<>=!~`@".contains(&byte)
}
