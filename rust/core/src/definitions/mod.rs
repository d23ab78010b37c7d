//! The operations on definitions: a search for them by name, a file's outline, and the definitions
//! that hold given lines.
//!
//! Nothing is indexed ahead. A search greps for the name (`name_pattern`), rules out the files that
//! only use it, and parses the few that are left. Outlines are kept by the hash of their text
//! (`cache`), so an answer is never stale. The parsing itself is in the `toolroll-syntax` crate.

mod cache;
mod enclosing;
mod name_pattern;
mod outline;
mod results;
mod search;
mod source_file;

pub use enclosing::FileLines;
pub use results::{Definition, DefinitionPage, UnparsedFile};
pub use source_file::code_languages;
