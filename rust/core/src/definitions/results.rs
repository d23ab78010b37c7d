//! What the operations on definitions give.

use std::io;

use crate::{Coverage, memory, name};

/// One definition. `toolroll_syntax::Definition` describes the fields.
#[derive(Clone)]
pub struct Definition {
    /// As results show it.
    pub path: String,
    pub name: String,
    pub qualified_name: String,
    pub kind: &'static str,
    pub signature: String,
    pub start_line: u32,
    pub line: u32,
    pub end_line: u32,
    pub depth: u32,
    pub is_prototype: bool,
}

impl Definition {
    /// Adds `found` to a list whose length input decides, unless memory is short.
    pub(super) fn push(list: &mut Vec<Definition>, found: Definition) -> io::Result<()> {
        let bytes = found.path.len() + 2 * found.qualified_name.len() + found.signature.len();
        // Each string is held here, and then again as a Python object.
        memory::push(list, found, 2 * bytes + 4 * memory::ITEM_BYTES)
    }

    pub(super) fn new(path: &[u8], found: &toolroll_syntax::Definition<'_>) -> Definition {
        Definition {
            path: name::show(path),
            name: found.name.to_owned(),
            qualified_name: found.qualified_name(),
            kind: found.kind.name(),
            signature: found.signature.to_owned(),
            start_line: found.start_line,
            line: found.line,
            end_line: found.end_line,
            depth: found.depth,
            is_prototype: found.is_prototype,
        }
    }
}

/// A page of a search for definitions, or an outline.
#[derive(Default)]
pub struct DefinitionPage {
    pub definitions: Vec<Definition>,
    /// Whether there are results after this page.
    pub more: bool,
    /// What was not looked at.
    pub coverage: Coverage,
    /// The files that hold the name and were not parsed. Those past a limit come first.
    pub unparsed: Vec<UnparsedFile>,
    /// How many other files hold the name and do not define it.
    pub mentions: usize,
    /// For an outline: whether part of the file has syntax errors.
    pub has_errors: bool,
}

/// A file that was not parsed.
pub struct UnparsedFile {
    /// As results show it.
    pub path: String,
    /// The limit that it is past, or `None` if it is in no known language.
    pub reason: Option<String>,
}
