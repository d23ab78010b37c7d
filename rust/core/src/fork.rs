//! What keeps a forked child apart from its parent's state.
//!
//! A child has the parent's memory and descriptors but none of its other threads. So any value that
//! holds a lock, a thread or a watch lives in a [`PerProcess`], and the descriptors inside such
//! values are [`ParentOnlyFd`]s.

use std::marker::PhantomData;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicI32, AtomicPtr, Ordering, Ordering::SeqCst};

/// A value of which each process has its own.
///
/// After a fork, the parent's locks may be held for good and its threads are gone. So the child
/// starts from the default, and neither touches nor drops what it inherited.
pub(crate) struct PerProcess<T> {
    /// The value and the id of the process that made it; null until first use.
    current: AtomicPtr<(u32, T)>,
    /// Makes this `Send` and `Sync` only if `T` is, which the pointer alone would not.
    owns: PhantomData<T>,
}

impl<T: Default + Sync> PerProcess<T> {
    pub const fn new() -> Self {
        PerProcess { current: AtomicPtr::new(std::ptr::null_mut()), owns: PhantomData }
    }

    /// This process's value, made on first use.
    pub fn get(&self) -> &T {
        let pid = std::process::id();
        loop {
            let seen = self.current.load(Ordering::Acquire);
            // SAFETY: a published pointer comes from a box that is freed only when `self` drops.
            if let Some((owner, value)) = unsafe { seen.as_ref() }
                && *owner == pid
            {
                return value;
            }
            let fresh = Box::into_raw(Box::new((pid, T::default())));
            let swap =
                self.current.compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Acquire);
            if swap.is_err() {
                // SAFETY: `fresh` was never published, so this is its only owner.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        let current = *self.current.get_mut();
        // SAFETY: the pointer is null or from a live box, and `&mut self` rules out borrowers.
        unsafe {
            if current.as_ref().is_some_and(|(owner, _)| *owner == std::process::id()) {
                drop(Box::from_raw(current));
            }
        }
    }
}

/// Marks a free slot of [`TO_CLOSE`].
const FREE: i32 = -1;

/// The descriptors that a child closes. Atomics rather than a lock, which a fork could leave held.
/// Descriptors that find no slot stay open in a child until it exits or runs another program.
static TO_CLOSE: [AtomicI32; 256] = [const { AtomicI32::new(FREE) }; 256];

/// Replaces the first slot of [`TO_CLOSE`] that holds `old`, if there is one.
fn replace_slot(old: i32, new: i32) {
    for slot in &TO_CLOSE {
        if slot.compare_exchange(old, new, SeqCst, SeqCst).is_ok() {
            return;
        }
    }
}

/// A descriptor that a forked child closes at once.
///
/// The child never uses its parent's index. Left open, the inotify descriptor would keep the
/// parent's watches alive for as long as the child lives.
pub(crate) struct ParentOnlyFd(OwnedFd);

impl ParentOnlyFd {
    /// Registers `descriptor`. The result must be reachable only through a [`PerProcess`].
    pub fn new(descriptor: OwnedFd) -> ParentOnlyFd {
        replace_slot(FREE, descriptor.as_raw_fd());
        ParentOnlyFd(descriptor)
    }
}

impl AsFd for ParentOnlyFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Drop for ParentOnlyFd {
    fn drop(&mut self) {
        replace_slot(self.0.as_raw_fd(), FREE);
    }
}

/// Closes the descriptors of the parent's indexes.
///
/// # Safety
///
/// Call it only in a child, straight after `fork`.
pub unsafe fn close_inherited() {
    for descriptor in TO_CLOSE.iter().map(|slot| slot.swap(FREE, SeqCst)).filter(|&fd| fd != FREE) {
        // SAFETY: it was open at the fork, and its owner is state that a child never uses or drops.
        drop(unsafe { OwnedFd::from_raw_fd(descriptor) });
    }
}
