//! Running a language's query, and what its captures mean.
//!
//! | capture | marks |
//! |---|---|
//! | `@function`, `@class` and each other [`Kind`] | a whole definition |
//! | `@name` | its name. If several patterns capture one name, the first in the file wins. |
//! | `@container` | what it belongs to, where that does not enclose it, such as a Go receiver |
//! | `@body`, `@head` | its signature ends before the one, or after the other; else with its line |
//! | `@prototype` | that it has no body |
//! | `@comment`, `@decorator` | what belongs to a definition when it is directly above it |
//! | `@local` | code whose variables are not definitions, as those of a function are not |
//! | `@ignore` | a node that starts at a name which is no definition |

use std::ops::Range;

use tree_sitter::{Query, QueryMatch};

use super::outline::Kind;
use crate::language::Grammar;
use crate::once::get_or_make;
use crate::parser::{self, Parsed};
use crate::unparsed::{MAX_DEFINITIONS, Unparsed};

/// One definition, by its places in the text.
pub(super) struct Capture {
    pub kind: Kind,
    pub name: Range<usize>,
    pub whole: Range<usize>,
    pub container: Option<Range<usize>>,
    /// Where its signature ends, if the query says.
    pub head_end: Option<usize>,
    pub is_prototype: bool,
    /// The place in the query file of the pattern that captured it.
    pub pattern: usize,
}

/// Everything that a query captured in one text.
#[derive(Default)]
pub(super) struct Captures {
    pub definitions: Vec<Capture>,
    pub comments: Vec<Range<usize>>,
    pub decorators: Vec<Range<usize>>,
    pub locals: Vec<Range<usize>>,
    /// Where the nodes marked `@ignore` start.
    pub ignored: Vec<usize>,
    /// Whether the grammar rejected part of the text.
    pub has_errors: bool,
}

/// The grammar's query, compiled on first use.
fn query(grammar: &Grammar) -> &Query {
    get_or_make(&grammar.compiled_query, || {
        Query::new(&(grammar.load)(), grammar.query).expect("the tests compile every query")
    })
}

impl Capture {
    pub fn new(kind: Kind, name: Range<usize>, whole: Range<usize>) -> Capture {
        Capture {
            kind,
            name,
            whole,
            container: None,
            head_end: None,
            is_prototype: false,
            pattern: 0,
        }
    }

    /// Splits a C++ name such as `Cart::total` into its container and its own name.
    pub fn split_qualified_name(&mut self, text: &str) {
        let name = text.get(self.name.clone()).unwrap_or_default();
        // The type in `operator std::string`, or a macro's arguments, may have colons of their own.
        let own_start = name.find("operator ").or(name.find('(')).unwrap_or(name.len());
        if let Some(at) = name[..own_start].rfind("::") {
            self.container = Some(self.name.start..self.name.start + at);
            self.name.start = self.name.end - name[at + 2..].trim_start().len();
        }
    }
}

impl Captures {
    /// Parses `text` and runs the grammar's query on it.
    pub fn find(
        grammar: &Grammar,
        text: &[u8],
        stop: &dyn Fn() -> bool,
    ) -> Result<Captures, Unparsed> {
        let query = query(grammar);
        let mut captures = Captures::default();
        let parsed = parser::for_each_match(&(grammar.load)(), query, text, stop, |found| {
            captures.add(found, query.capture_names())
        })?;
        captures.has_errors = parsed == Parsed::WithErrors;
        Ok(captures)
    }

    fn add(&mut self, found: &QueryMatch<'_, '_>, labels: &[&str]) -> Result<(), Unparsed> {
        let mut definition = Capture::new(Kind::Function, 0..0, 0..0);
        definition.pattern = found.pattern_index;
        for capture in found.captures {
            let range = capture.node.byte_range();
            match labels[capture.index as usize] {
                "name" => definition.name = range,
                "container" => definition.container = Some(range),
                "body" => definition.head_end = Some(range.start),
                "head" => definition.head_end = Some(range.end),
                "prototype" => definition.is_prototype = true,
                "comment" => push(&mut self.comments, range)?,
                "decorator" => push(&mut self.decorators, range)?,
                "local" => push(&mut self.locals, range)?,
                "ignore" => push(&mut self.ignored, range.start)?,
                label => {
                    if let Some(kind) = Kind::named(label) {
                        (definition.kind, definition.whole) = (kind, range);
                    }
                }
            }
        }
        // Error recovery can make up a name, which is then empty.
        if definition.name.is_empty() {
            return Ok(());
        }
        if self.definitions.len() == MAX_DEFINITIONS {
            return Err(Unparsed::TooDense);
        }
        push(&mut self.definitions, definition)
    }
}

/// Like `Vec::push`, which would abort if the tree has taken the last of the memory.
fn push<T>(list: &mut Vec<T>, item: T) -> Result<(), Unparsed> {
    list.try_reserve(1).map_err(|_| Unparsed::NoMemory)?;
    list.push(item);
    Ok(())
}
