//! Python, by Ruff's parser. The syntax of every Python 3 is accepted, whichever the host runs.

use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};
use ruff_python_ast::token::{Token, TokenKind};
use ruff_python_ast::{PySourceType, Stmt};
use ruff_python_parser::{LexicalErrorType, ParseErrorType, parse_unchecked_source};

use crate::problem::{Lines, Problem, is_word};

/// The commands that IPython runs without their `%`, with spaces between.
const AUTOMAGICS: &str = "pip conda cd ls pwd cat cp mv rm mkdir rmdir run time timeit env \
    load load_ext reload_ext autoreload matplotlib pylab history who whos store alias less more man";

pub(crate) fn module_problems(text: &str) -> Vec<Problem> {
    problems(text, PySourceType::Python)
}

/// The first problem of a notebook's cell. A cell that is for a magic command has none.
pub(crate) fn cell_problem(code: &str) -> Option<Problem> {
    let is_command = |line: &str| {
        let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
        AUTOMAGICS.split(' ').any(|magic| magic == word) && !rest.starts_with(['=', '('])
    };
    let first_line = code.lines().find(|line| !line.trim().is_empty())?;
    // IPython takes the first line's indent off the whole cell.
    let is_indented = first_line.starts_with([' ', '\t']);
    if is_indented || is_command(first_line) || code.lines().any(|line| line.starts_with("%%")) {
        return None;
    }
    let first = problems(code, PySourceType::Ipynb).into_iter().next()?;
    let lines = Lines::new(code);
    let line = lines.line(lines.index_of(first.at)).trim();
    // Ruff does not know all of IPython's escapes, nor the prompts that it strips.
    let is_escape = line.starts_with(['%', '!', '?']) || line.ends_with('?');
    let is_prompt = line.starts_with(">>>") || line.starts_with("In [");
    (!is_escape && !is_prompt).then_some(first)
}

fn problems(text: &str, source_type: PySourceType) -> Vec<Problem> {
    let parsed = parse_unchecked_source(text, source_type);
    if parsed.errors().is_empty() {
        let mut jumps = StrayJumps::default();
        jumps.visit_body(parsed.suite());
        return jumps.problems;
    }
    let lines = Lines::new(text);
    let mut errors: Vec<_> = parsed.errors().iter().collect();
    errors.sort_by_key(|error| error.location.start());
    let mut unclosed = unclosed_brackets(parsed.tokens()).into_iter().peekable();
    let mut problems = Vec::new();
    let mut last_line = None;
    for (position, error) in errors.iter().enumerate() {
        let mut at = usize::from(error.location.start()).min(text.len());
        if error.error == ParseErrorType::Lexical(LexicalErrorType::IndentationError) {
            at = usize::from(error.location.end());
        }
        let index = lines.index_of(at);
        if last_line.replace(index) == Some(index) {
            continue;
        }
        // An open string swallows the brackets after it, and is the better thing to report.
        let on_line = errors[position..].iter();
        let open_string = on_line
            .take_while(|later| lines.index_of(later.location.start().into()) == index)
            .find(|later| {
                later.error == ParseErrorType::Lexical(LexicalErrorType::UnclosedStringError)
            });
        let mut bracket = None;
        while let Some(earlier) = unclosed.next_if(|&opened| opened <= at) {
            bracket = Some(earlier);
        }
        let problem = match (open_string, bracket) {
            (None, Some(opened)) => {
                Problem::new(opened, format!("`{}` is never closed", &text[opened..=opened]))
            }
            _ => Problem::new(at, open_string.unwrap_or(error).error.to_string()),
        };
        problems.push(problem.dialect(is_python_2(lines.line(index))));
    }
    problems.sort_by_key(|problem| problem.at);
    problems
}

/// The offsets of the brackets that are never closed, in order. The parser notices one only at the
/// next token that cannot be inside it, which may be many lines later.
fn unclosed_brackets(tokens: &[Token]) -> Vec<usize> {
    let mut open: Vec<(TokenKind, usize)> = Vec::new();
    let mut unclosed = Vec::new();
    for token in tokens {
        let (kind, range) = token.as_tuple();
        match kind {
            TokenKind::Lpar => open.push((TokenKind::Rpar, range.start().into())),
            TokenKind::Lsqb => open.push((TokenKind::Rsqb, range.start().into())),
            TokenKind::Lbrace => open.push((TokenKind::Rbrace, range.start().into())),
            TokenKind::Rpar | TokenKind::Rsqb | TokenKind::Rbrace => match open[..] {
                [.., (closer, _)] if closer == kind => _ = open.pop(),
                [.., (closer, _), (_, inner)] if closer == kind => {
                    unclosed.push(inner);
                    open.truncate(open.len() - 2);
                }
                // This bracket is itself the error, and the parser reports it where it is.
                _ => return Vec::new(),
            },
            _ => {}
        }
    }
    unclosed.extend(open.iter().map(|&(_, at)| at));
    unclosed.sort_unstable();
    unclosed
}

/// Whether a line that does not parse has a statement or a literal of Python 2.
fn is_python_2(line: &str) -> bool {
    let line = line.trim();
    let statement = line.rsplit_once(": print ").map_or(line, |(head, _)| &line[head.len() + 2..]);
    let is_statement = statement.split_once(' ').is_some_and(|(word, rest)| match word {
        "print" | "exec" => !rest.starts_with(['(', '=']),
        "raise" => rest.split_once(',').is_some_and(|(class, _)| !class.contains('(')),
        _ => false,
    });
    let is_literal = |word: &[u8]| match word {
        [b'0', rest @ ..] if !rest.is_empty() && rest.iter().all(u8::is_ascii_digit) => true,
        [b'0'..=b'9', .., b'L'] => true,
        _ => false,
    };
    let is_quoted = line.contains(['"', '\'']);
    is_statement
        || (!is_quoted
            && line.as_bytes().split(|&byte| !is_word(byte) && byte != b'.').any(is_literal))
}

/// Finds each `return` outside a function, and each `break` or `continue` outside a loop. The grammar
/// allows them and the compiler does not, and a lost indent is what makes one.
#[derive(Default)]
struct StrayJumps {
    in_function: bool,
    in_loop: bool,
    problems: Vec<Problem>,
}

impl StrayJumps {
    fn visit_within(&mut self, body: &[Stmt], in_function: bool, in_loop: bool) {
        let outside = (self.in_function, self.in_loop);
        (self.in_function, self.in_loop) = (in_function, in_loop);
        self.visit_body(body);
        (self.in_function, self.in_loop) = outside;
    }
}

impl StatementVisitor<'_> for StrayJumps {
    fn visit_stmt(&mut self, statement: &Stmt) {
        let (range, message) = match statement {
            Stmt::Return(jump) if !self.in_function => (jump.range, "`return` outside a function"),
            Stmt::Break(jump) if !self.in_loop => (jump.range, "`break` outside a loop"),
            Stmt::Continue(jump) if !self.in_loop => (jump.range, "`continue` outside a loop"),
            Stmt::FunctionDef(function) => return self.visit_within(&function.body, true, false),
            Stmt::ClassDef(class) => return self.visit_within(&class.body, false, false),
            Stmt::For(each) => {
                self.visit_within(&each.body, self.in_function, true);
                return self.visit_body(&each.orelse);
            }
            Stmt::While(each) => {
                self.visit_within(&each.body, self.in_function, true);
                return self.visit_body(&each.orelse);
            }
            _ => return walk_stmt(self, statement),
        };
        // Some programs run a script as the body of a function.
        self.problems.push(Problem::new(range.start().into(), message).dialect(true));
    }
}
