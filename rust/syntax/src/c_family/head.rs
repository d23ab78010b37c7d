//! The head of one declaration, which is all before its body or initializer, and the names in it.
//!
//! Without the headers, a macro can be told from a name only by convention: it is in capitals or
//! starts with two underscores. Real names do both too, so that only ever decides between two words.

use std::ops::Range;

use super::lexer::{ARROW, LITERAL, SCOPE, Token, WORD};

/// The most tokens between a pair of angle brackets.
const MAX_TEMPLATE_TOKENS: usize = 400;

/// A file's tokens. Past the last there are only tokens of kind 0.
#[derive(Clone, Copy)]
pub(super) struct Tokens<'a> {
    pub text: &'a [u8],
    pub all: &'a [Token],
}

impl<'a> Tokens<'a> {
    pub fn kind(&self, at: usize) -> u8 {
        self.all.get(at).map_or(0, |token| token.kind)
    }

    /// The token's text if it is a word, and else nothing.
    pub fn word(&self, at: usize) -> &'a [u8] {
        if self.kind(at) == WORD { &self.text[self.bytes(at, at)] } else { b"" }
    }

    /// The index after the token, or after the closing bracket if it opens one.
    pub fn after(&self, at: usize) -> usize {
        self.all.get(at).map_or(at, |token| token.last as usize) + 1
    }

    pub fn starts_line(&self, at: usize) -> bool {
        self.all.get(at).is_some_and(|token| token.starts_line)
    }

    /// The place in the text of the tokens from `first` to `last`.
    pub fn bytes(&self, first: usize, last: usize) -> Range<usize> {
        let token = |at: usize| self.all[at.min(self.all.len() - 1)];
        token(first).start as usize..token(last).end as usize
    }

    /// The index after the `>` that closes the `<` at `at`, if one does.
    fn after_angles(&self, start: usize) -> Option<usize> {
        let (mut at, mut depth) = (start, 0);
        for _ in 0..MAX_TEMPLATE_TOKENS {
            match self.kind(at) {
                b'<' => depth += 1,
                b'>' if depth == 1 => return Some(at + 1),
                b'>' => depth -= 1,
                b';' | b'}' | 0 => break,
                _ => {}
            }
            at = self.after(at);
        }
        None
    }

    /// Whether the list that opens at `open` declares parameters, rather than passing values.
    fn has_parameters(&self, open: usize) -> bool {
        let inside = open + 1..self.after(open) - 1;
        inside.is_empty()
            || inside.into_iter().any(|at| {
                is_builtin_type(self.word(at))
                    || (self.kind(at) == WORD && matches!(self.kind(at + 1), WORD | b'*' | b'&'))
            })
    }
}

/// A word, a whole name such as `a::b<c>::~d`, a pair of brackets, or one other token.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    /// The kind of its first token, but `WORD` for any name.
    pub kind: u8,
    /// Its text, if it is a single word.
    pub word: &'a [u8],
    pub first: usize,
    /// Its last token, which for a name is before any final template arguments.
    pub last: usize,
}

/// What a head with parameters declares.
pub(super) enum Callable {
    /// A function, by the first and last token of its name.
    Function { first: usize, last: usize, has_type: bool },
    /// A pointer to a function or to an array, by the token of its name.
    Pointer(usize),
}

/// The parts of a declaration up to its `{`, `=`, `,` or `;`.
pub(super) struct Head<'a> {
    tokens: Tokens<'a>,
    pub parts: Vec<Part<'a>>,
    /// The index of the token that ends it.
    pub end: usize,
}

impl<'a> Head<'a> {
    /// The head that starts at `at`. It ends by the token `limit`.
    pub fn read(tokens: Tokens<'a>, mut at: usize, limit: usize) -> Head<'a> {
        let mut parts: Vec<Part<'a>> = Vec::new();
        let mut has_list = false;
        let mut in_initializers = false;
        while at < limit {
            let kind = tokens.kind(at);
            let follows_name = parts.last().is_some_and(|part| part.kind == WORD);
            match kind {
                // In `Cart() : items{} {}`, only the last brace opens the body.
                b'{' if in_initializers && follows_name => {}
                b'{' | b'}' | b';' | b'=' => break,
                b',' if !in_initializers
                    && !parts.iter().rev().take(64).any(|p| p.kind == b':') =>
                {
                    break;
                }
                b':' => in_initializers |= has_list,
                b'(' => has_list = true,
                _ => {}
            }
            let is_name = matches!(kind, WORD | SCOPE | b'~');
            let (last, next) = if is_name {
                name_end(tokens, at)
            } else {
                (tokens.after(at) - 1, tokens.after(at))
            };
            let word = if last == at { tokens.word(at) } else { b"" };
            if word == b"template" {
                has_list = false;
            } else if !(kind == b'[' && tokens.kind(at + 1) == b'[') {
                if is_type_keyword(word) {
                    has_list = false;
                }
                parts.push(Part { kind: if is_name { WORD } else { kind }, word, first: at, last });
            }
            at = next;
        }
        Head { tokens, parts, end: at.min(limit) }
    }

    pub fn has(&self, word: &[u8]) -> bool {
        self.parts.iter().any(|part| part.word == word)
    }

    fn kind(&self, index: usize) -> u8 {
        self.parts.get(index).map_or(0, |part| part.kind)
    }

    /// For the head of a struct, union, class or enum with a body: its keyword, and its name if any.
    pub fn type_with_body(&self) -> Option<(Part<'a>, Option<Part<'a>>)> {
        let keyword = self.parts.iter().position(|part| is_type_keyword(part.word))?;
        let mut rest = &self.parts[keyword + 1..];
        rest = &rest[..rest.iter().position(|part| part.kind == b':').unwrap_or(rest.len())];
        let mut names: Vec<Part<'a>> = Vec::new();
        for (index, part) in rest.iter().enumerate() {
            match part.kind {
                WORD if part.word == b"final"
                    || (index + 1 < rest.len() && is_type_keyword(part.word)) => {}
                WORD => names.push(*part),
                b'(' => {
                    // An attribute's arguments, unless a type and a name come before them.
                    let called = names.pop()?;
                    let is_attribute = is_attribute(called.word)
                        || (is_macro_like(called.word)
                            && (names.is_empty() || !self.tokens.has_parameters(part.first)));
                    if !is_attribute {
                        return None;
                    }
                }
                _ => return None,
            }
        }
        if self.parts[..keyword].iter().any(|part| part.kind == ARROW) {
            return None;
        }
        let name = names.iter().rfind(|name| !is_macro_like(name.word));
        let name = name.or(names.iter().rfind(|name| !is_annotation(name.word)));
        Some((self.parts[keyword], name.copied()))
    }

    /// The function or function pointer that it declares, if any.
    pub fn callable(&self, has_body: bool) -> Option<Callable> {
        let mut best = None;
        let mut has_type = false;
        for (index, part) in self.parts.iter().enumerate() {
            match part.kind {
                b':' | ARROW => break,
                b'(' if best.is_none() => {
                    if let Some(found) = self.name_in_parentheses(index) {
                        return Some(found);
                    }
                }
                WORD if self.kind(index + 1) == b'(' && !is_reserved(part.word) => {
                    if self.name_in_parentheses(index + 1).is_some() {
                        continue;
                    }
                    let list = self.parts[index + 1].first;
                    if !has_body && self.tokens.kind(list + 1) == LITERAL {
                        continue;
                    }
                    let found = Callable::Function { first: part.first, last: part.last, has_type };
                    let has_parameters = self.tokens.has_parameters(list);
                    if !is_macro_like(part.word) || (has_type && has_parameters) {
                        // `PRINTF_LIKE(int) void log()` is rarer than `void __log(int) __acquires(x)`.
                        let rest = self.parts[index + 2..].windows(2);
                        let mut rest = rest.take_while(|pair| pair[0].kind != b':');
                        let is_before_name = is_macro_like(part.word)
                            && rest.any(|pair| {
                                (pair[0].kind, pair[1].kind) == (WORD, b'(')
                                    && !is_macro_like(pair[0].word)
                                    && !is_reserved(pair[0].word)
                            });
                        if !is_before_name {
                            return Some(found);
                        }
                    } else if has_body || has_parameters {
                        best = Some(found);
                    }
                    has_type = true;
                }
                WORD => has_type |= !is_specifier(part.word),
                _ => {}
            }
        }
        best
    }

    /// The name inside the parentheses at `index`, as in `(*name)(int)` or `(name)(int)`.
    fn name_in_parentheses(&self, index: usize) -> Option<Callable> {
        let (tokens, group) = (self.tokens, self.parts[index]);
        let inside = group.first + 1..group.last;
        let is_pointer = matches!(tokens.kind(inside.start), b'*' | b'^' | b'&');
        if !(self.kind(index + 1) == b'(' || (is_pointer && self.kind(index + 1) == b'[')) {
            return None;
        }
        let end = inside.clone().find(|&at| matches!(tokens.kind(at), b'(' | b'[' | b','));
        let name =
            (inside.start..end.unwrap_or(inside.end)).rfind(|&at| tokens.kind(at) == WORD)?;
        let has_star = (inside.start..name).any(|at| matches!(tokens.kind(at), b'*' | b'^' | b'&'));
        let is_function = !has_star || tokens.kind(name + 1) == b'(';
        // A macro that makes the name, as in `PREFIX(open)(int flags)`, is part of it.
        let maker = index.checked_sub(1).map(|before| self.parts[before]).filter(|before| {
            let touches = tokens.bytes(before.first, before.last).end
                == tokens.bytes(group.first, group.last).start;
            touches && !has_star && before.kind == WORD && !is_reserved(before.word)
        });
        let (first, last) = maker.map_or((name, name), |maker| (maker.first, group.last));
        let function = Callable::Function { first, last, has_type: true };
        Some(if is_function { function } else { Callable::Pointer(name) })
    }

    /// The variable or type alias that it declares. Its type is elsewhere unless it `has_type`.
    pub fn variable(&self, has_type: bool) -> Option<Part<'a>> {
        let mut words: Vec<Part<'a>> = Vec::new();
        let mut needs_type = has_type;
        for (index, part) in self.parts.iter().enumerate() {
            match part.kind {
                b'[' | b':' => break,
                b'*' | b'&' => (words, needs_type) = (Vec::new(), false),
                WORD if is_builtin_type(part.word) => (words, needs_type) = (Vec::new(), false),
                WORD if is_type_keyword(part.word) => (words, needs_type) = (Vec::new(), true),
                WORD if self.kind(index + 1) == b'('
                    && (is_macro_like(part.word) || is_reserved(part.word)) =>
                {
                    // A macro with arguments is an attribute, or else the type.
                    needs_type &= !words.is_empty() || self.parts.len() > index + 3;
                }
                WORD if !is_specifier(part.word) => words.push(*part),
                WORD | b'(' | LITERAL => {}
                _ => return None,
            }
        }
        let mut words = &words[..];
        if needs_type {
            while words.len() > 2
                && is_macro_like(words[0].word)
                && !words[2].word.starts_with(b"__")
            {
                words = &words[1..];
            }
            words = words.get(1..)?;
        }
        let plain = words.iter().rfind(|part| !is_macro_like(part.word));
        let capitals = || words.iter().rfind(|part| !part.word.starts_with(b"__"));
        plain.or_else(capitals).or(words.iter().find(|part| !is_annotation(part.word))).copied()
    }
}

/// The last token of the name that starts at `at`, and the index after its template arguments.
fn name_end(tokens: Tokens<'_>, mut at: usize) -> (usize, usize) {
    loop {
        while matches!(tokens.kind(at), SCOPE | b'~') {
            at += 1;
        }
        if tokens.kind(at) != WORD {
            return (at - 1, at);
        }
        if tokens.word(at) == b"operator" {
            // The parameters are the first list after the symbol, which may itself be `()`.
            let list =
                (at + 2..at + 16).take_while(|&at| !matches!(tokens.kind(at - 1), b';' | b'{'));
            if let Some(list) = list.into_iter().find(|&at| tokens.kind(at) == b'(') {
                return (list - 1, list);
            }
        }
        let arguments = (tokens.kind(at + 1) == b'<').then(|| tokens.after_angles(at + 1));
        let next = arguments.flatten().unwrap_or(at + 1);
        let word = tokens.word(at);
        // In `void ::f()` and `API ::a::B f()`, the colons begin another name.
        let is_apart = tokens.bytes(next - 1, next - 1).end < tokens.bytes(next, next).start
            && !tokens.starts_line(next)
            && (is_reserved(word) || is_macro_like(word));
        if tokens.kind(next) != SCOPE || is_apart || word == b"template" {
            return (at, next);
        }
        at = next;
    }
}

/// Whether `word` is written as macros are.
pub(super) fn is_macro_like(word: &[u8]) -> bool {
    word.starts_with(b"__")
        || (word.len() > 1
            && word.iter().any(u8::is_ascii_uppercase)
            && !word.iter().any(u8::is_ascii_lowercase))
}

pub(super) fn is_type_keyword(word: &[u8]) -> bool {
    matches!(word, b"struct" | b"union" | b"enum" | b"class")
}

fn is_builtin_type(word: &[u8]) -> bool {
    matches!(word, b"void" | b"char" | b"short" | b"int" | b"long" | b"float" | b"double")
        || matches!(word, b"signed" | b"unsigned" | b"auto")
}

/// Whether `word` is a keyword that may come before a declaration's type or name.
pub(super) fn is_specifier(word: &[u8]) -> bool {
    matches!(word, b"static" | b"extern" | b"inline" | b"const" | b"volatile" | b"typedef")
        || matches!(word, b"constexpr" | b"constinit" | b"consteval" | b"virtual" | b"explicit")
        || matches!(word, b"friend" | b"mutable" | b"thread_local" | b"typename" | b"register")
}

/// Whether `word` takes arguments that say something about a declaration.
fn is_attribute(word: &[u8]) -> bool {
    matches!(word, b"__attribute__" | b"__attribute" | b"__declspec" | b"alignas" | b"_Alignas")
}

/// Whether `word` is one of the common attributes that have no arguments. It is asked only where
/// the name itself may start with two underscores.
fn is_annotation(word: &[u8]) -> bool {
    matches!(word, b"__packed" | b"__bitwise" | b"__maybe_unused" | b"__randomize_layout")
        || matches!(word, b"__user" | b"__iomem" | b"__rcu" | b"__percpu" | b"__initdata")
        || word.starts_with(b"____cacheline")
}

/// Whether `word` cannot name a function, though a list may follow it.
pub(super) fn is_reserved(word: &[u8]) -> bool {
    is_attribute(word)
        || is_builtin_type(word)
        || is_specifier(word)
        || is_statement_keyword(word)
        || matches!(word, b"decltype" | b"typeof" | b"__typeof__" | b"__typeof" | b"sizeof")
        || matches!(word, b"noexcept" | b"throw" | b"requires" | b"asm" | b"__asm__" | b"_Atomic")
}

/// Whether `word` starts something that declares no name.
pub(super) fn is_statement_keyword(word: &[u8]) -> bool {
    matches!(word, b"if" | b"else" | b"for" | b"while" | b"do" | b"switch" | b"case" | b"return")
        || matches!(word, b"goto" | b"catch" | b"static_assert" | b"_Static_assert")
}
