//! The folder tree in memory, which scans and the index share.

mod indexed_file;
mod listing;
mod node;
mod summary;

pub(crate) use indexed_file::{Cut, IndexedFile, Released};
pub(crate) use listing::{Place, SkipDirs, View, below};
pub(crate) use node::{Entry, Known, Node, Watch, flag};
pub(crate) use summary::Needle;
