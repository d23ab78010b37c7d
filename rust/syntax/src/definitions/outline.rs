//! The definitions of one text.

use std::ops::Range;

/// What a definition defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Function,
    Method,
    Class,
    /// A struct or a union.
    Struct,
    /// An interface or a trait.
    Interface,
    Enum,
    /// An alias, or any other named type.
    Type,
    Constant,
    Variable,
    Macro,
    /// A module or a namespace.
    Module,
    /// A Rust `impl` block. It is named after its type, which it does not define.
    Impl,
    Heading,
}

/// Each kind with its name, in the order of the enum.
const KINDS: [(Kind, &str); 13] = [
    (Kind::Function, "function"),
    (Kind::Method, "method"),
    (Kind::Class, "class"),
    (Kind::Struct, "struct"),
    (Kind::Interface, "interface"),
    (Kind::Enum, "enum"),
    (Kind::Type, "type"),
    (Kind::Constant, "constant"),
    (Kind::Variable, "variable"),
    (Kind::Macro, "macro"),
    (Kind::Module, "module"),
    (Kind::Impl, "impl"),
    (Kind::Heading, "heading"),
];

impl Kind {
    /// Its name in queries and in results.
    pub fn name(self) -> &'static str {
        KINDS[self as usize].1
    }

    pub(super) fn named(name: &str) -> Option<Kind> {
        KINDS.iter().find(|kind| kind.1 == name).map(|kind| kind.0)
    }
}

/// A text's definitions, each before those that it encloses.
///
/// All their strings are in one, so that an outline takes two allocations however long it is.
#[derive(Default)]
pub struct Outline {
    pub(super) entries: Vec<Entry>,
    pub(super) strings: String,
    /// What joins the parts of a qualified name.
    pub(super) separator: &'static str,
    /// Whether the grammar rejected part of the text, so that definitions there may be missing.
    pub has_errors: bool,
}

/// A [`Definition`] as it is stored. The ranges are in `Outline::strings`.
pub(super) struct Entry {
    pub kind: Kind,
    pub name: Range<usize>,
    pub container: Range<usize>,
    pub signature: Range<usize>,
    pub start_line: u32,
    pub line: u32,
    pub end_line: u32,
    pub depth: u32,
    pub is_prototype: bool,
    /// The index of the definition that encloses it.
    pub parent: Option<u32>,
}

/// One definition. Lines count from 1, and only `\n` ends one.
#[derive(Clone, Copy)]
pub struct Definition<'a> {
    pub kind: Kind,
    pub name: &'a str,
    /// Its text up to its body, on one line.
    pub signature: &'a str,
    /// Its first line, with its decorators and the comment above it.
    pub start_line: u32,
    /// The line of its name.
    pub line: u32,
    pub end_line: u32,
    /// How many definitions enclose it.
    pub depth: u32,
    /// Whether it only declares what has its body elsewhere.
    pub is_prototype: bool,
    outline: &'a Outline,
    entry: &'a Entry,
}

impl Outline {
    pub fn iter(&self) -> impl Iterator<Item = Definition<'_>> {
        self.entries.iter().map(|entry| self.definition(entry))
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        size_of::<Outline>()
            + self.entries.capacity() * size_of::<Entry>()
            + self.strings.capacity()
    }

    fn definition<'a>(&'a self, entry: &'a Entry) -> Definition<'a> {
        let &Entry { kind, start_line, line, end_line, depth, is_prototype, .. } = entry;
        Definition {
            kind,
            name: &self.strings[entry.name.clone()],
            signature: &self.strings[entry.signature.clone()],
            start_line,
            line,
            end_line,
            depth,
            is_prototype,
            outline: self,
            entry,
        }
    }
}

impl<'a> Definition<'a> {
    /// The definition that encloses it.
    pub fn parent(&self) -> Option<Definition<'a>> {
        Some(self.outline.definition(&self.outline.entries[self.entry.parent? as usize]))
    }

    /// The names of what it belongs to, innermost first.
    pub fn containers(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let outline = self.outline;
        std::iter::successors(Some(*self), Definition::parent).flat_map(move |definition| {
            let written = &outline.strings[definition.entry.container.clone()];
            let written = written.rsplit(['.', ':']).filter(|name| !name.is_empty());
            written.chain(definition.parent().map(|parent| parent.name))
        })
    }

    /// Its name after those of its containers, such as `Cart.total`.
    pub fn qualified_name(&self) -> String {
        let mut names: Vec<&str> = std::iter::once(self.name).chain(self.containers()).collect();
        names.reverse();
        names.join(self.outline.separator)
    }
}
