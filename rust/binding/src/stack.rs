//! Giving a deeply nested regex the stack that it needs.
//!
//! The regex engines compile by recursion, with up to 3 KiB of stack for each level, and do so at any
//! point of a search. The host's thread may have too little: musl gives a thread 128 KiB.

use std::panic::resume_unwind;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use toolroll_core::{Deadline, Error, Result};

/// The most levels that the caller's own stack is trusted with.
const SHALLOW_LEVELS: usize = 20;
/// Several times what the deepest pattern that is allowed takes.
const STACK_BYTES: usize = 2 << 20;
/// How often the waiting caller checks the deadline.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Whether `pattern` has so many groups and repetitions that it could be deeply nested.
pub fn may_nest_deeply(pattern: &str) -> bool {
    pattern.bytes().filter(|byte| b"(*+?{".contains(byte)).count() > SHALLOW_LEVELS
}

/// Runs `search`: on a new thread with a large stack if `deep`, and else on this one.
pub fn with_enough<T: Send>(
    deep: bool,
    deadline: &Deadline<'_>,
    search: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    if !deep {
        return search();
    }
    let (running, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("toolroll-regex".into()).stack_size(STACK_BYTES);
        let worker = builder.spawn_scoped(scope, move || {
            let _running = running;
            search()
        });
        let worker = worker.map_err(|_| Error::out_of_memory())?;
        while ended.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            // Only this thread can see Ctrl-C. The deadline passes it on to the worker.
            _ = deadline.check();
        }
        worker.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}
