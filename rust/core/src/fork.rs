//! Descriptors that a forked child closes at once.
//!
//! The child never uses its parent's index. Left open, the inotify descriptor would keep the
//! parent's watches alive for as long as the child lives.

use std::marker::PhantomData;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicI32, AtomicPtr, Ordering, Ordering::SeqCst};

/// A value of which each process has its own.
///
/// After a fork, the parent's locks may be held for good and its threads are gone. So the child
/// starts from the default, and neither touches nor drops what it inherited.
pub(crate) struct PerProcess<T> {
    current: AtomicPtr<(u32, T)>,
    owns: PhantomData<T>,
}

impl<T: Default + Sync> PerProcess<T> {
    pub const fn new() -> Self {
        PerProcess { current: AtomicPtr::new(std::ptr::null_mut()), owns: PhantomData }
    }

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

const NONE: i32 = -1;

/// Descriptors beyond these stay open in a child, until it exits or runs another program.
static OPEN: [AtomicI32; 256] = [const { AtomicI32::new(NONE) }; 256];

/// A descriptor of an index.
pub(crate) struct Owned(OwnedFd);

impl Owned {
    pub fn new(descriptor: OwnedFd) -> Owned {
        _ = OPEN.iter().any(|slot| {
            slot.compare_exchange(NONE, descriptor.as_raw_fd(), SeqCst, SeqCst).is_ok()
        });
        Owned(descriptor)
    }
}

impl AsFd for Owned {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        _ = OPEN
            .iter()
            .any(|slot| slot.compare_exchange(self.0.as_raw_fd(), NONE, SeqCst, SeqCst).is_ok());
    }
}

/// Closes the descriptors of the parent's indexes.
///
/// # Safety
///
/// Call it only in a child, straight after `fork`.
pub unsafe fn close_inherited() {
    for descriptor in OPEN.iter().map(|slot| slot.swap(NONE, SeqCst)).filter(|&fd| fd != NONE) {
        // SAFETY: it was open at the fork, and its owner is state that a child never uses or drops.
        drop(unsafe { OwnedFd::from_raw_fd(descriptor) });
    }
}
