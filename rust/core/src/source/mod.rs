//! Where files come from: the local disk, or a file system that the host supplies.
//!
//! The rest of the crate reaches files only through [`Folder`] and [`Content`]. Both are handles,
//! so a path is always opened relative to a folder that has already been checked.

mod disk;
mod handles;
mod stat;
mod stream;

pub use disk::Disk;
pub use handles::{Content, Folder, Purpose};
pub(crate) use stat::SETTLE;
pub use stat::{Kind, Stat};
pub(crate) use stream::Stream;
