//! Checking that the host process has memory to spare, and handing freed memory back.

use memmap2::MmapMut;

/// A bound on what building takes from the heap, where running out would abort the host.
const HEADROOM_BYTES: usize = 256 << 20;

/// Whether the process may still grow by enough to build an index. Under `ulimit -v` it may not.
pub(super) fn has_headroom() -> bool {
    MmapMut::map_anon(HEADROOM_BYTES).is_ok()
}

/// Hands freed heap memory back to the system, which glibc does only when it is asked.
pub(super) fn trim_heap() {
    #[cfg(target_env = "gnu")]
    {
        unsafe extern "C" {
            safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}
