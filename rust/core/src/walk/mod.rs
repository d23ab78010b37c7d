//! The one walker, which grep, glob and list all use.
//!
//! An operation gives a [`Walker`] its [`Start`]s, a [`Filter`] and a [`Visitor`], and gets what the
//! visitor made of each entry, in path order. The walk runs in parallel and stops once it has enough.
//! It opens everything relative to a folder's handle, so a path that is swapped for a link cannot
//! lead it out of the root, and it skips whatever the index rules out.

mod entry;
mod file_types;
mod filter;
mod page;
mod prefilter;
mod seen;
mod start;
mod traversal;
mod visitor;
mod walker;

pub(crate) use entry::{Verdict, WalkEntry};
pub(crate) use filter::Filter;
pub use filter::Scope;
pub use page::{Coverage, Page};
pub(crate) use seen::{SMALL_TREE, Seen};
pub(crate) use start::{Start, Starts};
pub(crate) use visitor::{FileFinder, Visited, Visitor};
pub(crate) use walker::{Walked, Walker};
