//! Runs a check on a thread of its own, so that its stack has a known size and the caller can leave.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use memmap2::MmapMut;

use crate::allocator;
use crate::limits::{MAX_TIME, Needs, Unchecked};

/// How often the caller is asked whether to stop.
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// While this many threads are still at work after their callers left, no other is started.
const MAX_ABANDONED: usize = 4;

static ABANDONED: AtomicUsize = AtomicUsize::new(0);

/// The result of `work`, unless it panics, takes too long or cannot have what it `needs`.
pub(crate) fn run<T: Send + 'static>(
    needs: Needs,
    stop: &dyn Fn() -> bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Unchecked> {
    if ABANDONED.load(Relaxed) >= MAX_ABANDONED {
        return Err(Unchecked::TooSlow);
    }
    // A parser aborts when an allocation fails, so the memory is asked for here first.
    MmapMut::map_anon(needs.stack + needs.heap).map_err(|_| Unchecked::NoMemory)?;

    let (sender, receiver) = mpsc::channel();
    let attendance = Arc::new(Attendance::default());
    let builder = thread::Builder::new().name("toolroll-check".into()).stack_size(needs.stack);
    let spawned = builder.spawn({
        let attendance = Arc::clone(&attendance);
        move || {
            let _attendance = attendance;
            allocator::limit_this_thread(needs.heap);
            _ = sender.send(work());
        }
    });
    let worker = spawned.map_err(|_| Unchecked::NoMemory)?;

    let started = Instant::now();
    let reason = loop {
        match receiver.recv_timeout(POLL_INTERVAL) {
            Err(RecvTimeoutError::Timeout) if stop() => break Unchecked::Stopped,
            Err(RecvTimeoutError::Timeout) if started.elapsed() > MAX_TIME => {
                break Unchecked::TooSlow;
            }
            Err(RecvTimeoutError::Timeout) => {}
            ended => {
                _ = worker.join();
                return ended.map_err(|_| Unchecked::Failed);
            }
        }
    };
    attendance.abandon();
    Err(reason)
}

/// Shared by a caller and its worker. It counts in [`ABANDONED`] from when the caller leaves until
/// the worker ends.
#[derive(Default)]
struct Attendance(AtomicBool);

impl Attendance {
    fn abandon(&self) {
        ABANDONED.fetch_add(1, Relaxed);
        self.0.store(true, Relaxed);
    }
}

impl Drop for Attendance {
    fn drop(&mut self) {
        if *self.0.get_mut() {
            ABANDONED.fetch_sub(1, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_a_reason_for_not_checking() {
        let result = run::<()>(Needs::flat(""), &|| false, || panic!("a parser's bug"));
        assert_eq!(result, Err(Unchecked::Failed));
    }

    #[test]
    fn a_worker_that_allocates_without_end_is_halted_and_left() {
        static BLOCKS: AtomicUsize = AtomicUsize::new(0);
        let hoard = || {
            let mut blocks = Vec::new();
            while BLOCKS.fetch_add(1, Relaxed) < 100 {
                blocks.push(std::hint::black_box(vec![0_u8; 1 << 20]));
            }
        };
        let result = run(Needs::flat(""), &|| BLOCKS.load(Relaxed) > 16, hoard);
        assert_eq!((result, BLOCKS.load(Relaxed)), (Err(Unchecked::Stopped), 17));
    }

    #[test]
    fn memory_that_cannot_be_had_is_a_reason_for_not_checking() {
        let needs = Needs { stack: 1 << 20, heap: usize::MAX / 4 };
        assert_eq!(run(needs, &|| false, || ()), Err(Unchecked::NoMemory));
    }
}
