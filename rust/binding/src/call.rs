//! Running the core without the GIL, while cancellation and Ctrl-C can still stop it.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use pyo3::prelude::*;
use toolroll_core::{Deadline, Result};

use crate::{error, panic};

thread_local! {
    /// The exception that [`raise_after_call`] was given on this thread.
    static PENDING_EXCEPTION: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// A flag that one thread sets to stop another's call.
#[pyclass(frozen, module = "toolroll._native")]
#[derive(Default)]
pub struct Cancel(AtomicBool);

#[pymethods]
impl Cancel {
    #[new]
    fn new() -> Self {
        Cancel::default()
    }

    fn set(&self) {
        self.0.store(true, Relaxed);
    }

    fn is_set(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// Makes the [`run`] in progress on this thread raise `exception` in place of its result. This
/// carries a `KeyboardInterrupt` from a Python callback past the core, which knows no Python.
pub fn raise_after_call(exception: PyErr) {
    PENDING_EXCEPTION.set(Some(exception));
}

/// Runs `work` with the GIL released, for at most `timeout`.
///
/// An exception from a signal handler stops the work and is raised. A panic becomes an `internal`
/// error, so that it never unwinds into the host.
pub fn run<T: Send>(
    py: Python<'_>,
    timeout: Duration,
    cancel: Option<&Cancel>,
    work: impl FnOnce(&Deadline<'_>) -> Result<T> + Send,
) -> PyResult<T> {
    let from_signal = OnceLock::new();
    let is_interrupted = || match Python::try_attach(|py| py.check_signals()) {
        Some(Ok(())) => false,
        Some(Err(exception)) => {
            _ = from_signal.set(exception);
            true
        }
        // The interpreter is shutting down.
        None => true,
    };
    let outcome = panic::contain(py, || {
        let result = py.detach(|| {
            let flag = cancel.map(|cancel| &cancel.0);
            work(&Deadline::new(timeout, flag).interrupted_by(&is_interrupted))
        });
        result.map_err(error::from_core)
    });
    match from_signal.into_inner().or_else(|| PENDING_EXCEPTION.take()) {
        Some(exception) => Err(exception),
        None => outcome,
    }
}

/// [`run`] for a short operation, which has no deadline and no cancel flag.
pub fn run_to_end<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    run(py, Duration::MAX, None, |_| work())
}

/// Panics inside a call. No input is known to do that, so tests have no other way.
#[pyfunction]
pub fn provoke_panic(py: Python<'_>, message: String) -> PyResult<()> {
    run_to_end(py, || panic!("{message}"))
}
