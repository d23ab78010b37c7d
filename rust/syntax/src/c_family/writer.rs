//! Writing the skeleton of a file, one declaration after another.

use std::ops::Range;

use super::head::{self, Callable, Head, Tokens};
use super::lexer::{self, LITERAL, Macro, WORD};
use crate::unparsed::{MAX_NESTING, Unparsed};

/// The most tokens in one head. More are data, or something else that declares nothing.
const MAX_HEAD_TOKENS: usize = 4000;
/// The most tokens in the parameter declarations of a function in the style from before C89.
const MAX_OLD_STYLE_TOKENS: usize = 120;
/// Stands for every name.
const NAME: &str = "x";

/// The declarations of a C or C++ file, in a form that parses, and the way back to the file.
pub(crate) struct Skeleton {
    /// What the parser is given.
    pub text: Vec<u8>,
    /// Where each word of `text` starts, and what it stands for in the file.
    words: Vec<(u32, Range<u32>)>,
    pub macros: Vec<Macro>,
    pub comments: Vec<Range<usize>>,
}

impl Skeleton {
    pub fn of(text: &[u8], stop: &dyn Fn() -> bool) -> Result<Skeleton, Unparsed> {
        let lexer::Lexed { tokens, macros, comments } = lexer::lex(text);
        let skeleton = Skeleton { text: Vec::new(), words: Vec::new(), macros, comments };
        let mut writer = Writer { tokens: Tokens { text, all: &tokens }, skeleton, depth: 0, stop };
        writer.declarations(0..tokens.len(), Scope::File)?;
        Ok(writer.skeleton)
    }

    /// The place in the file that `range` of the skeleton stands for.
    pub fn original(&self, range: &Range<usize>) -> Range<usize> {
        let word_at = |at: usize| {
            let index = self.words.partition_point(|word| word.0 as usize <= at).saturating_sub(1);
            self.words.get(index).map_or(0..0, |word| word.1.clone())
        };
        word_at(range.start).start as usize..word_at(range.end.saturating_sub(1)).end as usize
    }

    /// Whether one of `places` in the file, which are in order, overlaps a declared name.
    pub fn names_any(&self, places: &[Range<usize>]) -> bool {
        let words =
            self.words.iter().filter(|word| self.text[word.0 as usize] == NAME.as_bytes()[0]);
        let names = words.map(|word| word.1.start as usize..word.1.end as usize);
        names.chain(self.macros.iter().map(|found| found.name.clone())).any(|name| {
            let next = places.partition_point(|place| place.end <= name.start);
            places.get(next).is_some_and(|place| place.start < name.end)
        })
    }
}

/// Where a declaration is.
#[derive(Clone, Copy, PartialEq)]
enum Scope<'a> {
    /// At the top of the file, or in a namespace.
    File,
    /// In a struct, union or class with this name.
    Members(&'a [u8]),
    /// In a function.
    Local,
}

struct Writer<'a> {
    tokens: Tokens<'a>,
    skeleton: Skeleton,
    /// How many bodies enclose the current declaration.
    depth: usize,
    /// Says when to give up.
    stop: &'a dyn Fn() -> bool,
}

impl<'a> Writer<'a> {
    /// Writes `word`, which stands for the tokens from `first` to `last`.
    fn write_span(&mut self, word: &str, first: usize, last: usize) {
        let Range { start, end } = self.tokens.bytes(first, last);
        self.skeleton.words.push((self.skeleton.text.len() as u32, start as u32..end as u32));
        self.skeleton.text.extend(word.bytes().chain(*b" "));
    }

    fn write(&mut self, word: &str, at: usize) {
        self.write_span(word, at, at);
    }

    /// Writes the braces that open at `open`, with what `inside` writes between them, and gives the
    /// index after them. A brace that is never closed, as in half-typed code, holds nothing.
    fn braces(
        &mut self,
        open: usize,
        inside: impl FnOnce(&mut Self, Range<usize>) -> Result<(), Unparsed>,
    ) -> Result<usize, Unparsed> {
        if self.depth >= MAX_NESTING {
            return Err(Unparsed::TooDeep);
        }
        let after = self.tokens.after(open);
        self.write("{", open);
        self.depth += 1;
        inside(self, open + 1..after - 1)?;
        self.depth -= 1;
        self.write("}", after - 1);
        Ok(after)
    }

    fn declarations(&mut self, range: Range<usize>, scope: Scope<'a>) -> Result<(), Unparsed> {
        let mut at = range.start;
        while at < range.end {
            at = match self.after_noise(at, scope) {
                Some(next) => next,
                None => self.declaration(at, range.end, scope)?.max(at + 1),
            };
        }
        Ok(())
    }

    /// The index after what starts at `at`, if that is no part of a declaration: a stray token, a
    /// label such as `public:`, or a macro that is used with no semicolon.
    fn after_noise(&self, at: usize, scope: Scope<'_>) -> Option<usize> {
        let tokens = self.tokens;
        let word = tokens.word(at);
        if !matches!(tokens.kind(at), WORD | lexer::SCOPE | b'~' | b'[') {
            return Some(tokens.after(at));
        }
        if tokens.kind(at + 1) == b':' && !head::is_type_keyword(word) {
            return Some(at + 2);
        }
        if matches!(word, b"public" | b"protected" | b"private") && tokens.kind(at + 2) == b':' {
            return Some(at + 3);
        }
        let has_list = tokens.kind(at + 1) == b'(';
        let next = if has_list { tokens.after(at + 1) } else { at + 1 };
        let following = tokens.word(next);
        let is_whole_line = tokens.starts_line(next)
            && matches!(tokens.kind(next), WORD | b'~' | b'[' | b'}')
            && !head::is_reserved(word)
            && scope != Scope::Members(word);
        // A line with one word may be the type of what the next line declares.
        let may_be_type = !has_list
            && !head::is_reserved(following)
            && matches!(tokens.kind(next + 1), b'(' | b';' | b'=' | b'[' | b'<' | lexer::SCOPE)
            && !head::is_macro_like(following)
            && following != b"template"
            && scope != Scope::Members(following);
        let is_capitals = head::is_macro_like(word) && !word.iter().any(u8::is_ascii_lowercase);
        let is_call =
            has_list && !word.is_empty() && !word.starts_with(b"__") && word != b"operator";
        let is_macro = is_capitals || is_call;
        (is_whole_line && is_macro && !may_be_type).then_some(next)
    }

    /// Writes the declaration that starts at `start`, and gives the index after it.
    fn declaration(
        &mut self,
        start: usize,
        end: usize,
        scope: Scope<'a>,
    ) -> Result<usize, Unparsed> {
        let tokens = self.tokens;
        Unparsed::if_told(self.stop)?;
        let head = Head::read(tokens, start, end.min(start + MAX_HEAD_TOKENS));
        let has_brace = tokens.kind(head.end) == b'{';
        let words: Vec<&[u8]> = head.parts.iter().take(3).map(|part| part.word).collect();
        match words[..] {
            [b"namespace", ..] | [b"inline" | b"export", b"namespace", ..] if has_brace => {
                return self.namespace(start, &head);
            }
            [b"extern", _] if has_brace && head.parts[1].kind == LITERAL => {
                // What it holds is at file level, and its closing brace is skipped as noise.
                return Ok(head.end + 1);
            }
            [b"using" | b"concept", _, ..] if tokens.kind(head.end) == b'=' => {
                let last = self.statement_end(head.end, end);
                self.write("typedef int", start);
                self.write(NAME, head.parts[1].first);
                self.write(";", last);
                return Ok(last + 1);
            }
            [b"using" | b"namespace", ..] => return Ok(self.statement_end(head.end, end) + 1),
            [first, ..] if head::is_statement_keyword(first) => return Ok(tokens.after(head.end)),
            _ => {}
        }
        if has_brace && let Some((keyword, name)) = head.type_with_body() {
            return self.type_definition(start, end, &head, keyword, name, scope);
        }
        let body = if has_brace { Some(head.end) } else { self.old_style_body(&head) };
        if let Some(Callable::Function { first, last, has_type }) = head.callable(body.is_some())
            && !head.has(b"typedef")
        {
            let is_special = first < last || scope == Scope::Members(tokens.word(first));
            let is_macro_call = !has_type && !is_special;
            return match body {
                Some(open) => {
                    // What a macro defines, as in `TEST(Cart, Empty) {`, is named by the whole call.
                    let is_generated = is_macro_call && head::is_macro_like(tokens.word(first));
                    self.write("int", start);
                    self.write_span(
                        NAME,
                        first,
                        if is_generated { tokens.after(last + 1) - 1 } else { last },
                    );
                    self.write("()", last);
                    self.braces(open, Self::local_types)
                }
                None => {
                    let terminator = self.statement_end(head.end, end);
                    if !is_macro_call && !head.has(b"friend") {
                        self.write("int", start);
                        self.write_span(NAME, first, last);
                        self.write("()", last);
                        self.write(";", terminator);
                    }
                    Ok(terminator + 1)
                }
            };
        }
        let is_alias = head.has(b"typedef");
        let prefix = match () {
            () if is_alias => "typedef int",
            () if head.has(b"extern") && tokens.kind(head.end) != b'=' => "extern int",
            () => "int",
        };
        let is_static = head.has(b"static") || head.has(b"constexpr");
        let wants_variables = is_alias || is_static || scope == Scope::File;
        let is_forward = head.has(b"friend") || tokens.word(start + 1) == b"template";
        let (names, last) = self.declarators(head, end, true, wants_variables);
        if !names.is_empty() && !is_forward {
            self.write(prefix, start);
            self.names(&names, last);
        }
        Ok(last + 1)
    }

    fn namespace(&mut self, start: usize, head: &Head<'a>) -> Result<usize, Unparsed> {
        let mut names = head.parts.iter().skip_while(|part| part.word != b"namespace").skip(1);
        let Some(name) = names.find(|part| part.kind == WORD) else { return Ok(head.end + 1) };
        self.write("namespace", start);
        self.write_span(NAME, name.first, name.last);
        self.braces(head.end, |writer, inside| writer.declarations(inside, Scope::File))
    }

    /// Writes a struct, union, class or enum with its body, and what is declared after that.
    fn type_definition(
        &mut self,
        start: usize,
        end: usize,
        head: &Head<'a>,
        keyword: head::Part<'a>,
        name: Option<head::Part<'a>>,
        scope: Scope<'a>,
    ) -> Result<usize, Unparsed> {
        let is_alias = head.has(b"typedef");
        let after = self.tokens.after(head.end);
        let trailer = Head::read(self.tokens, after, end.min(after + MAX_HEAD_TOKENS));
        // Without its semicolon, the type is followed by the next declaration.
        let is_ended = self.tokens.kind(trailer.end) != b'{' && after > head.end + 1;
        let (names, last) = match is_ended {
            true => self.declarators(trailer, end, false, is_alias || scope == Scope::File),
            false => (Vec::new(), after - 1),
        };
        let is_alias = is_alias && !names.is_empty();
        if is_alias {
            self.write("typedef", start);
        }
        let word = match keyword.word {
            b"enum" => "enum",
            b"class" => "class",
            _ => "struct",
        };
        self.write(word, if is_alias { keyword.first } else { start });
        if let Some(name) = name {
            self.write_span(NAME, name.first, name.last);
        }
        let members = Scope::Members(name.map_or(b"?", |name| self.tokens.word(name.last)));
        self.braces(head.end, |writer, inside| match word {
            "enum" => writer.enumerators(inside),
            _ => writer.declarations(inside, members),
        })?;
        self.names(&names, last);
        Ok(last + 1)
    }

    fn enumerators(&mut self, inside: Range<usize>) -> Result<(), Unparsed> {
        let tokens = self.tokens;
        let (mut at, mut expects_name) = (inside.start, true);
        while at < inside.end {
            // A macro with arguments stands for a list of its own.
            if expects_name && tokens.kind(at) == WORD && tokens.kind(at + 1) != b'(' {
                let mut last = at;
                while tokens.after(last) < inside.end && tokens.kind(tokens.after(last)) != b',' {
                    last = tokens.after(last);
                }
                let last = tokens.after(last) - 1;
                self.write(NAME, at);
                self.write("= 0", last);
                self.write(",", last);
                (at, expects_name) = (last + 1, false);
            } else {
                expects_name |= tokens.kind(at) == b',';
                at = tokens.after(at);
            }
        }
        Ok(())
    }

    /// Writes the types that are defined among the statements `inside` a function.
    fn local_types(&mut self, inside: Range<usize>) -> Result<(), Unparsed> {
        let tokens = self.tokens;
        let mut at = inside.start;
        while at < inside.end {
            let is_type = tokens.kind(at + 1) == WORD
                && (matches!(tokens.kind(at + 2), b'{' | b':') || tokens.word(at + 2) == b"final")
                && head::is_type_keyword(tokens.word(at));
            let is_type = is_type || matches!(tokens.word(at), b"typedef" | b"using");
            at = if is_type {
                self.declaration(at, inside.end, Scope::Local)?.max(at + 1)
            } else {
                at + 1
            };
        }
        Ok(())
    }

    /// The names in the list of declarators that starts with `head`, and its last token. Pointers to
    /// functions are always wanted.
    fn declarators(
        &self,
        mut head: Head<'a>,
        end: usize,
        mut has_type: bool,
        wants_variables: bool,
    ) -> (Vec<(usize, usize)>, usize) {
        let tokens = self.tokens;
        let is_alias = head.has(b"typedef");
        let mut names = Vec::new();
        loop {
            match head.callable(false) {
                Some(Callable::Pointer(name)) => names.push((name, name)),
                Some(Callable::Function { first, last, .. }) if is_alias => {
                    names.push((first, last))
                }
                _ if wants_variables => {
                    names.extend(head.variable(has_type).map(|name| (name.first, name.last)));
                }
                _ => {}
            }
            let mut at = head.end;
            if tokens.kind(at) == b'{' && !matches!(tokens.kind(tokens.after(at)), b',' | b';') {
                return (Vec::new(), tokens.after(at) - 1);
            }
            let mut has_angle = false;
            while at < end && tokens.kind(at) != b';' && (tokens.kind(at) != b',' || has_angle) {
                // A comma after `<` may be between template arguments.
                has_angle |= tokens.kind(at) == b'<';
                at = tokens.after(at);
            }
            if at >= end || tokens.kind(at) == b';' {
                return (names, at.min(end - 1));
            }
            (head, has_type) = (Head::read(tokens, at + 1, end.min(at + MAX_HEAD_TOKENS)), false);
        }
    }

    /// Writes a list of `names`, and a semicolon for the token `last`.
    fn names(&mut self, names: &[(usize, usize)], last: usize) {
        for (index, &(first, name_last)) in names.iter().enumerate() {
            if index > 0 {
                self.write(",", first);
            }
            self.write_span(NAME, first, name_last);
        }
        self.write(";", last);
    }

    /// The index of the next `;` outside brackets, or of the last token before `end`.
    fn statement_end(&self, mut at: usize, end: usize) -> usize {
        while at < end && self.tokens.kind(at) != b';' {
            at = self.tokens.after(at);
        }
        at.min(end - 1)
    }

    /// The brace that opens the body, if `head` begins `int f(a, b) int a; int b; {`.
    fn old_style_body(&self, head: &Head<'_>) -> Option<usize> {
        let tokens = self.tokens;
        let list = head.parts.iter().position(|part| part.kind == b'(')?;
        if head.parts.len() < list + 3 {
            return None;
        }
        let mut next = head.end..head.end + MAX_OLD_STYLE_TOKENS;
        let brace = next.find(|&at| matches!(tokens.kind(at), b'{' | b'}'))?;
        let first_parameter = tokens.word(head.parts[list].first + 1);
        let is_declared =
            (head.parts[list].last..brace).any(|at| tokens.word(at) == first_parameter);
        (is_declared && tokens.kind(brace) == b'{' && tokens.kind(brace - 1) == b';')
            .then_some(brace)
    }
}
