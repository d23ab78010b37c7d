//! The memory that tree-sitter allocates from while it works on one text.
//!
//! tree-sitter aborts the process when an allocation fails. So the memory for a parse is mapped
//! before the parse starts, where failure is an ordinary error, and the parse is stopped while a
//! quarter of it is still free. Pages that are never touched cost nothing, and all of them go back
//! to the system afterwards, which memory from `malloc` would not.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{self, null_mut};
use std::sync::Once;

use memmap2::MmapMut;

use crate::unparsed::Unparsed;

/// Each block follows a header of this size, which holds its class and keeps it aligned.
const HEADER: usize = 16;
/// Up to this size, blocks come in steps of [`HEADER`] bytes. Larger ones are powers of two.
const SMALL: usize = 512;
const CLASSES: usize = SMALL / HEADER + usize::BITS as usize;

thread_local! {
    /// The arena that this thread has entered, or null.
    static CURRENT: Cell<*const Arena> = const { Cell::new(ptr::null()) };
}

/// A region from which blocks are cut, with a list of the freed blocks of each size.
pub(crate) struct Arena {
    /// The region. It is used only through `base`.
    region: MmapMut,
    /// Its first byte.
    base: *mut u8,
    /// How many bytes have been cut from it.
    used: Cell<usize>,
    /// The latest freed block of each class, whose first word points to the one before.
    freed: [Cell<*mut u8>; CLASSES],
}

// SAFETY: the pointers lead only into `region`, which the arena owns.
unsafe impl Send for Arena {}

/// Fails unless the process could take `bytes` more memory now.
pub(crate) fn require_memory(bytes: usize) -> Result<(), Unparsed> {
    MmapMut::map_anon(bytes).map(drop).map_err(|_| Unparsed::NoMemory)
}

/// Whether this thread's small allocations take a page each, so that no estimate of memory holds.
/// glibc does that on a new thread when there is no address space for the thread's own heap.
pub(crate) fn thread_lacks_heap() -> bool {
    #[cfg(target_env = "gnu")]
    // SAFETY: the block is null or live when it is measured, and is freed once.
    unsafe {
        let block = libc::malloc(1);
        let lacks_heap = block.is_null() || libc::malloc_usable_size(block) > 1024;
        libc::free(block);
        lacks_heap
    }
    #[cfg(not(target_env = "gnu"))]
    false
}

impl Arena {
    /// An arena that is full once `bytes` are in use.
    pub fn new(bytes: usize) -> Result<Arena, Unparsed> {
        static INSTALL: Once = Once::new();
        // SAFETY: outside an arena these are the C library's functions, which tree-sitter used so far.
        INSTALL.call_once(|| unsafe {
            tree_sitter::set_allocator(Some(malloc), Some(calloc), Some(realloc), Some(free));
        });
        let mut region = MmapMut::map_anon(bytes + bytes / 3).map_err(|_| Unparsed::NoMemory)?;
        let freed = [const { Cell::new(null_mut()) }; CLASSES];
        Ok(Arena { base: region.as_mut_ptr(), region, used: Cell::new(0), freed })
    }

    /// Whether the work must stop. What is left is for stopping.
    pub fn is_full(&self) -> bool {
        self.used.get() > self.region.len() / 4 * 3
    }

    /// Runs `work`, during which tree-sitter allocates here on this thread.
    ///
    /// # Safety
    ///
    /// A tree-sitter object that is made in `work` may be used and dropped only inside calls of
    /// `enter` on this arena.
    pub unsafe fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(*const Arena);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _restore = Restore(CURRENT.replace(self));
        work()
    }

    /// A block of at least `size` bytes, if there is room.
    fn allocate(&self, size: usize) -> Option<*mut u8> {
        let class = class_of(size);
        let reused = self.freed[class].get();
        if !reused.is_null() {
            // SAFETY: `release` wrote the link into this block, which nobody has used since.
            self.freed[class].set(unsafe { reused.cast::<*mut u8>().read() });
            return Some(reused);
        }
        let start = self.used.get();
        let end = start.saturating_add(HEADER + capacity(class));
        self.used.set(end.min(self.region.len()));
        // SAFETY: `start..end` is an unused part of the region, and `start` is a multiple of 16.
        (end <= self.region.len()).then(|| unsafe {
            self.base.add(start).cast::<usize>().write(class);
            self.base.add(start + HEADER)
        })
    }

    /// The class of `block`, if it is from this arena.
    fn class_at(&self, block: *mut u8) -> Option<usize> {
        let is_ours = block.addr().wrapping_sub(self.base.addr()) < self.region.len();
        // SAFETY: tree-sitter passes only the starts of blocks, and `allocate` wrote the header.
        is_ours.then(|| unsafe { block.sub(HEADER).cast::<usize>().read() })
    }

    /// Frees `block`, and says whether it was from this arena.
    fn release(&self, block: *mut u8) -> bool {
        let Some(class) = self.class_at(block) else { return false };
        // SAFETY: the block is no longer in use, and is aligned and large enough for a pointer.
        unsafe { block.cast::<*mut u8>().write(self.freed[class].replace(block)) };
        true
    }
}

fn class_of(size: usize) -> usize {
    if size <= SMALL {
        size.saturating_sub(1) / HEADER
    } else {
        SMALL / HEADER + (size - 1).ilog2() as usize
    }
}

fn capacity(class: usize) -> usize {
    if class < SMALL / HEADER { (class + 1) * HEADER } else { 2 << (class - SMALL / HEADER) }
}

/// The arena that this thread has entered. The reference is not kept past one allocation.
fn current<'a>() -> Option<&'a Arena> {
    // SAFETY: the pointer is set only while `enter` borrows the arena on this thread.
    unsafe { CURRENT.get().as_ref() }
}

// The C functions of the same names. Outside an arena, or once it is spent, they are the C library's.

unsafe extern "C" fn malloc(size: usize) -> *mut c_void {
    match current().and_then(|arena| arena.allocate(size)) {
        Some(block) => block.cast(),
        // SAFETY: any size may be asked for.
        None => unsafe { libc::malloc(size) },
    }
}

unsafe extern "C" fn calloc(count: usize, size: usize) -> *mut c_void {
    let bytes = count.saturating_mul(size);
    // SAFETY: a block that is not null has room for `bytes`.
    unsafe {
        let block = malloc(bytes);
        if !block.is_null() {
            block.write_bytes(0, bytes);
        }
        block
    }
}

unsafe extern "C" fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: `block` is null, or a live block of the arena or else of the C library. The copy
    // reads all of the old block, and the new one is larger.
    unsafe {
        match current().and_then(|arena| arena.class_at(block.cast())).map(capacity) {
            None if block.is_null() => malloc(size),
            None => libc::realloc(block, size),
            Some(room) if size <= room => block,
            Some(room) => {
                let larger = malloc(size);
                if !larger.is_null() {
                    larger.copy_from_nonoverlapping(block, room);
                    free(block);
                }
                larger
            }
        }
    }
}

unsafe extern "C" fn free(block: *mut c_void) {
    if !current().is_some_and(|arena| arena.release(block.cast())) {
        // SAFETY: a block that is not the arena's is null or the C library's.
        unsafe { libc::free(block) }
    }
}
