//! The two traits that a file system implements: an open folder and an open file.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use super::stat::{Kind, Stat};

/// Why a folder is opened. Passing through one needs fewer rights than listing it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// To open what is below it by name.
    Pass,
    /// To read its entries.
    List,
}

/// An open folder. Only [`Folder::config_file`] follows links.
///
/// The top of a file system is a `Folder` that takes absolute paths.
pub trait Folder: Send + Sync {
    /// Calls `each` for every entry, in any order. Called once per handle.
    fn entries(&self, each: &mut dyn FnMut(&[u8], Kind) -> io::Result<()>) -> io::Result<()>;
    /// Describes one entry; `.` is the folder itself.
    fn stat(&self, name: &[u8]) -> io::Result<Stat>;
    /// The target of a link.
    fn link(&self, name: &[u8]) -> io::Result<Vec<u8>>;
    /// Opens the folder at `path`, which has no `..`; the empty path is the folder itself.
    fn folder(&self, path: &[u8], purpose: Purpose) -> io::Result<Arc<dyn Folder>>;
    /// Opens the file at `path`, which has no `..`, without blocking.
    fn file(&self, path: &[u8]) -> io::Result<Box<dyn Content>>;
    /// Opens an ignore file or one of git's own files. As in git, `path` may have links and `..`.
    fn config_file(&self, path: &[u8]) -> io::Result<Box<dyn Content>> {
        self.file(path)
    }
    /// Whether opening a path fails if any part of it is a link.
    fn refuses_links(&self) -> bool {
        false
    }
    /// Whether the file system has links at all. A store of keys has none.
    fn may_have_links(&self) -> bool {
        true
    }
    /// Whether it is on a plain local file system, where inotify reports every change and only
    /// the last read of a file is short.
    fn is_local(&self) -> bool {
        false
    }
    /// Its file descriptor, if it is on the local disk.
    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}

/// An open file.
pub trait Content {
    /// Reads from `offset`; 0 bytes only at the end.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
    /// Whether a read that does not fill its buffer has reached the end.
    fn ends_when_short(&self) -> bool {
        false
    }
    /// Describes the open file.
    fn stat(&self) -> io::Result<Stat>;
    /// Whether the file is itself a mount, as a container's single-file volume is.
    fn is_mounted(&self) -> bool {
        false
    }
}
