//! Making sure of memory before it is allocated.
//!
//! Rust aborts the process when an allocation fails, and here that is the host's. So whatever is
//! sized by input is either grown with `try_reserve`, or, where a library or many small allocations
//! do the growing, announced to [`reserve`] first.

use std::cell::Cell;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use memmap2::MmapMut;

/// How much a thread may announce between two checks.
const STEP_BYTES: usize = 256 << 10;
/// What must be free besides: for the steps of all threads, and for all that is never announced.
const SPARE_BYTES: usize = 4 << 20;
/// About what a string or a row costs besides its text, here and as a Python object.
pub const ITEM_BYTES: usize = 128;

/// The sum of all live [`Reservation`]s.
static RESERVED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// What this thread has announced since its last check.
    static UNCHECKED: Cell<usize> = const { Cell::new(0) };
}

/// Memory that other threads must leave free. Keep it until the allocation has been made.
pub struct Reservation(usize);

impl Drop for Reservation {
    fn drop(&mut self) {
        if self.0 > 0 {
            RESERVED.fetch_sub(self.0, SeqCst);
        }
    }
}

/// Announces an allocation of `bytes`, and fails with `OutOfMemory` if there is no room for it.
/// Small amounts are added up, so it is cheap enough to call for every line.
pub fn reserve(bytes: usize) -> io::Result<Reservation> {
    let bytes = bytes.min(usize::MAX >> 8);
    if UNCHECKED.get() + bytes < STEP_BYTES {
        UNCHECKED.set(UNCHECKED.get() + bytes);
        return Ok(Reservation(0));
    }
    UNCHECKED.set(0);
    let reservation = Reservation(bytes);
    let total = RESERVED.fetch_add(bytes, SeqCst) + bytes + SPARE_BYTES;
    // A mapping that is never touched costs no memory, but counts against every limit on it.
    MmapMut::map_anon(total).map_err(|_| io::ErrorKind::OutOfMemory)?;
    Ok(reservation)
}

/// Adds `item`, which holds `bytes` of text, to a list whose length input decides.
pub(crate) fn push<T>(list: &mut Vec<T>, item: T, bytes: usize) -> io::Result<()> {
    reserve(bytes + ITEM_BYTES)?;
    list.try_reserve(1)?;
    list.push(item);
    Ok(())
}
