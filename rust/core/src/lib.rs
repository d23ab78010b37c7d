//! Confinement, walking, globbing, searching and reading for toolroll.
//!
//! This code runs inside someone else's process: it never prints, aborts, maps a workspace file or
//! keeps a global thread pool, and every loop polls a [`Budget`].

mod budget;
pub mod codec;
mod confine;
mod diff;
mod engine;
mod error;
mod find;
mod fork;
mod glob;
mod grep;
mod index;
mod list;
pub mod name;
mod parallel;
mod read;
mod rules;
pub mod source;
mod sync;
mod tree;
mod walk;

pub use budget::Budget;
pub use confine::{Access, Location};
pub use diff::{ChangedRange, changed_ranges};
pub use engine::{Engine, Settings};
pub use error::{Code, Error, Result};
pub use find::{GlobOrder, GlobPage, GlobRequest};
pub use fork::close_inherited;
pub use grep::{GrepMode, GrepPage, GrepRequest, PatternOptions};
pub use index::{IndexMode, IndexSettings, Status};
pub use list::{ListPage, ListRequest};
pub use read::{FileRead, Image, ReadLimits, ReadRequest, digest};
pub use rules::GitEnvironment;
pub use walk::{Coverage, Page, Scope};

/// How long a property test runs: `quick` rounds, times `TOOLROLL_FUZZ` if that is set.
#[cfg(test)]
fn fuzz_rounds(quick: usize) -> usize {
    quick * std::env::var("TOOLROLL_FUZZ").map_or(1, |factor| factor.parse().unwrap())
}
