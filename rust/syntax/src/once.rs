//! Values that are made on first use, in a process that may fork.

use std::sync::OnceLock;

/// The value of `cell`, made by `make` if there is none yet.
///
/// `make` runs outside the cell's lock, which a fork would leave held in the child. So two threads
/// may both make the value, and one is dropped.
pub(crate) fn get_or_make<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = make();
        cell.get_or_init(|| value)
    })
}
