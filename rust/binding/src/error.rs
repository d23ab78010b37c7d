//! The one place where a failure of the core, or a bad argument, becomes a `ToolError`.

use pyo3::prelude::*;
use toolroll_core::memory::{self, Reservation};
use toolroll_core::{Code, Error};

pyo3::import_exception!(toolroll.errors, ToolError);
pyo3::import_exception!(toolroll.errors, BadRegexError);

/// Imports the errors now. PyO3 would do it at the first error while holding a lock, which a fork
/// on another thread could leave held in the child.
pub fn import_tool_error(py: Python<'_>) {
    py.get_type::<ToolError>();
    py.get_type::<BadRegexError>();
}

/// The core's error as the exception with the same code and message.
pub fn from_core(error: Error) -> PyErr {
    let arguments = (error.code.as_str(), error.message);
    match error.code {
        Code::BadRegex => BadRegexError::new_err(arguments),
        _ => ToolError::new_err(arguments),
    }
}

/// An argument has a value that cannot be used.
pub fn invalid_input(message: &'static str) -> PyErr {
    ToolError::new_err((Code::InvalidInput.as_str(), message))
}

/// An argument is a `str` that has no UTF-8 form.
pub fn lone_surrogate() -> PyErr {
    invalid_input("An argument holds a lone surrogate. Send valid Unicode.")
}

/// Makes sure of `bytes` of memory, or gives `too_large`. Without them Rust would abort, and PyO3
/// would print Python's `MemoryError` and panic.
pub fn require_memory(bytes: usize) -> PyResult<Reservation> {
    memory::reserve(bytes).map_err(|_| from_core(Error::out_of_memory()))
}

/// toolroll itself is at fault.
pub fn internal(message: impl Into<String>) -> PyErr {
    ToolError::new_err(("internal", message.into()))
}
