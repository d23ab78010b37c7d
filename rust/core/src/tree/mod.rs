//! The folder tree in memory: each folder's sorted entries, and what the index knows about them.
//!
//! A scan makes one short-lived [`Node`] per folder. The index keeps a whole tree of them, which is
//! copied on write, so that a search walks its own view without a lock. Both get a folder's
//! present entries from [`PendingFolder::list`], which is why their answers agree.
//!
//! [`freshness`] holds the one rule for when the tree may stand in for the disk. Read it first.

pub(crate) mod freshness;
mod indexed_file;
mod listing;
mod node;
pub(crate) mod saved;
mod skip_dirs;
mod summary;

pub(crate) use freshness::{RootCheck, Trust};
pub(crate) use indexed_file::{BlockEnd, IndexedFile, ReleasedBlocks};
pub(crate) use listing::{Listing, OpenAncestor, PendingFolder, below};
pub(crate) use node::{Entry, Known, MAX_DEPTH, Node, Watch, flag};
pub(crate) use skip_dirs::SkipDirs;
pub(crate) use summary::Needle;
