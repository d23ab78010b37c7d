//! What toolroll knows about source code. It is given text, and does no I/O.
//!
//! [`Language`] is the table of languages, and [`Outline`] the definitions in one text.
//!
//! This code runs inside someone else's process, and a stock parser hangs or aborts on deep nesting
//! and on short memory. `parser` is the only module that runs tree-sitter, and keeps it in bounds.

mod arena;
mod c_family;
mod definitions;
mod language;
mod once;
mod parser;
mod python_lines;
mod scanners;
mod unparsed;

pub use definitions::{Definition, Kind, Outline};
pub use language::Language;
pub use unparsed::{MAX_SOURCE_BYTES, Unparsed};
