//! The native half of toolroll: reading, listing, globbing and searching inside a workspace.
//!
//! [`Engine`] is the entry point. The modules form layers, each of which uses only those before it:
//!
//! 1. The ground: `source` (file systems), `confine` (which paths may be used), `rules` (ignore
//!    files), `glob_matcher`, `codec`, `name`, `deadline`, `memory` and `parallel`.
//! 2. `tree`, the folder tree in memory, and `index`, which keeps one up to date.
//! 3. `walk`, the one walker, and `engine`, which holds what a workspace's walks share.
//! 4. The operations, each a method of `Engine`: `read`, `list`, `glob`, `grep` and `definitions`.
//!    `glob` and `grep` share `near_miss`.
//!
//! This code runs inside someone else's process. So it has no print statement, never aborts, maps
//! no workspace file and keeps no global thread pool, and its long loops poll a [`Deadline`].

pub mod codec;
mod confine;
mod deadline;
mod definitions;
mod diff;
mod engine;
mod error;
mod fork;
mod glob;
mod glob_matcher;
mod grep;
mod index;
mod list;
pub mod memory;
pub mod name;
mod near_miss;
mod parallel;
mod read;
mod rules;
pub mod source;
mod sync;
mod tree;
mod walk;
mod wire;

pub use confine::{Access, ConfinementSettings, EscapedPath, Location, RealPath};
pub use deadline::Deadline;
pub use definitions::{Definition, DefinitionPage, FileLines, UnparsedFile, code_languages};
pub use diff::{ChangedRange, changed_ranges};
pub use engine::{Engine, Settings};
pub use error::{Code, Error, Result};
pub use fork::close_inherited;
pub use glob::{GlobOrder, GlobPage, GlobRequest};
pub use grep::{GrepMode, GrepPage, GrepRequest, PatternOptions};
pub use index::{Cache, IndexMode, IndexSettings, Status};
pub use list::{ListPage, ListRequest};
pub use near_miss::NearMiss;
pub use read::{FileRead, Image, ImageRead, ReadLimits, ReadRequest, digest};
pub use rules::GitEnvironment;
pub use walk::{Coverage, Page, Scope};

/// How long a property test runs: `quick` rounds, times `TOOLROLL_FUZZ` if that is set.
#[cfg(test)]
fn fuzz_rounds(quick: usize) -> usize {
    quick * std::env::var("TOOLROLL_FUZZ").map_or(1, |factor| factor.parse().unwrap())
}
