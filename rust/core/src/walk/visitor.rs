//! What an operation plugs into the walker.

use std::io;

use super::entry::WalkEntry;

/// What a walk does with the entries that it selects. It is called from several threads at once.
pub(crate) trait Visitor: Sync {
    /// What it makes of one entry.
    type Item: Send;
    /// What one thread keeps between entries, such as buffers.
    type Local;
    /// How many entries make one task: the cheaper a visit, the more.
    const BATCH: usize;

    /// Makes one thread's state.
    fn local(&self) -> Self::Local;

    /// The entry's item and how many results that counts as, if it gives any. An error that holds
    /// a [`crate::Error`] ends the walk; any other only skips the entry.
    fn visit(
        &self,
        local: &mut Self::Local,
        entry: &WalkEntry<'_>,
    ) -> io::Result<Option<(Self::Item, usize)>>;
}

/// The result of visiting one entry.
pub(crate) struct Visited<T> {
    /// Its path, as results show it.
    pub path: Vec<u8>,
    /// What the visitor made of it.
    pub item: T,
    /// How many results it counts as.
    pub weight: usize,
}

/// The visitor that takes every file that a walk selects.
pub(crate) struct FileFinder {
    /// Whether to `stat` each file for the time of its last change.
    pub with_times: bool,
}

impl Visitor for FileFinder {
    /// That time in nanoseconds, or 0 if it is not wanted.
    type Item = i64;
    type Local = ();
    const BATCH: usize = 512;

    fn local(&self) {}

    fn visit(&self, _: &mut (), entry: &WalkEntry<'_>) -> io::Result<Option<(i64, usize)>> {
        let modified_ns = if self.with_times { entry.stat()?.modified_ns } else { 0 };
        Ok(Some((modified_ns, 1)))
    }
}
