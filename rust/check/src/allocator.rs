//! The last defence against a parser that allocates without end.
//!
//! A parser cannot be told to stop, and a failed allocation aborts the process. So a thread that
//! passes its allowance is put to sleep for good, with the memory that it has. The limits that are
//! checked before parsing leave this only to a text that was built to mislead them.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::thread;
use std::time::Duration;

/// Smaller blocks are not counted, so that other threads pay one comparison for each. An arena or a
/// list that grows soon asks for larger ones.
const COUNTED_BYTES: usize = 1 << 20;

thread_local! {
    /// How much more this thread may hold in large blocks, or `None` if it has no limit.
    static ALLOWANCE: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Limits what the calling thread may hold in large blocks.
pub(crate) fn limit_this_thread(bytes: usize) {
    ALLOWANCE.set(Some(bytes));
}

fn take(bytes: usize) {
    if bytes >= COUNTED_BYTES
        && let Some(allowance) = ALLOWANCE.get()
    {
        if bytes > allowance {
            loop {
                thread::sleep(Duration::from_secs(3600));
            }
        }
        ALLOWANCE.set(Some(allowance - bytes));
    }
}

fn give_back(bytes: usize) {
    if bytes >= COUNTED_BYTES {
        ALLOWANCE.set(ALLOWANCE.get().map(|allowance| allowance + bytes));
    }
}

/// The system's allocator, with the allowance. It serves this library's Rust code only.
struct Metered;

#[global_allocator]
static ALLOCATOR: Metered = Metered;

// SAFETY: each method passes its arguments on to `System`, and neither allocates nor unwinds.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        take(layout.size());
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        take(layout.size());
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        give_back(layout.size());
        take(size);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        give_back(layout.size());
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(block, layout) }
    }
}
