//! Turning a native panic into an `internal` error and a log record.
//!
//! Rust's own hook would write it to the host's standard error. The hook that is set here belongs to
//! this library's private copy of `std`, so the panics of other Rust code in the process, the
//! host's included, are reported as before.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, set_hook};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pyo3::prelude::*;

use crate::error;

/// The most panics that wait to be logged.
const MAX_UNLOGGED: usize = 16;
/// How much of a panic's message an error quotes.
const SHOWN_CHARS: usize = 300;

/// The panics that are not logged yet. A panicking thread cannot log: it may hold a lock that a
/// thread with the GIL waits for. This lock is only ever tried, so that a fork cannot leave it held.
static UNLOGGED: Mutex<Vec<String>> = Mutex::new(Vec::new());
/// Whether there may be any.
static HAS_UNLOGGED: AtomicBool = AtomicBool::new(false);

/// Has panics kept for the log, and no longer printed.
pub fn keep_for_the_log() {
    set_hook(Box::new(|panic| {
        if let Ok(mut unlogged) = UNLOGGED.try_lock()
            && unlogged.len() < MAX_UNLOGGED
        {
            let place = panic.location().map(ToString::to_string).unwrap_or_default();
            unlogged.push(format!("{}, at {place}", message(panic.payload())));
            HAS_UNLOGGED.store(true, Relaxed);
        }
    }));
}

/// Runs `work`, and gives a panic as an `internal` error. Any panic since the last call is logged,
/// which includes those of background threads.
pub fn contain<T>(py: Python<'_>, work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    let outcome = catch_unwind(AssertUnwindSafe(work));
    if HAS_UNLOGGED.load(Relaxed) {
        log(py)?;
    }
    outcome.unwrap_or_else(|payload| {
        let message: String = message(&*payload).chars().take(SHOWN_CHARS).collect();
        Err(error::internal(format!("toolroll's native core failed: {message}")))
    })
}

/// Writes the panics that were kept to the `toolroll` logger.
fn log(py: Python<'_>) -> PyResult<()> {
    let unlogged = UNLOGGED.try_lock().map(|mut unlogged| {
        HAS_UNLOGGED.store(false, Relaxed);
        std::mem::take(&mut *unlogged)
    });
    let logger = py.import("logging")?.call_method1("getLogger", ("toolroll",))?;
    for panic in unlogged.unwrap_or_default() {
        logger.call_method1("error", ("the native core panicked: %s", panic))?;
    }
    Ok(())
}

/// The text that a panic was given.
fn message(payload: &(dyn Any + Send)) -> &str {
    let owned = || payload.downcast_ref::<String>().map(String::as_str);
    payload.downcast_ref::<&str>().copied().or_else(owned).unwrap_or("no message")
}
