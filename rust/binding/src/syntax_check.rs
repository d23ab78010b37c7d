//! The check for syntax errors that a change has made.

use std::time::Duration;

use pyo3::prelude::*;
use toolroll_check::Unchecked;

use crate::call::{Cancel, run};

/// The new errors of a text, or why it was not checked.
#[pyclass(frozen, get_all, module = "toolroll._native")]
pub struct SyntaxCheck {
    errors: Vec<(usize, String)>,
    unchecked: Option<String>,
}

#[pyfunction]
pub fn has_syntax_check(path: &str, head: &[u8]) -> bool {
    toolroll_check::is_checked(path, head)
}

#[pyfunction]
pub fn check_syntax(
    py: Python<'_>,
    path: &str,
    old: &str,
    new: &str,
    cancel: Option<&Cancel>,
) -> PyResult<SyntaxCheck> {
    let checked = run(py, Duration::MAX, cancel, |deadline| {
        Ok(toolroll_check::new_errors(path, old, new, &|| deadline.check().is_err()))
    })?;
    let unchecked = checked.as_ref().err().map(Unchecked::to_string);
    let errors = checked.into_iter().flatten().map(|error| (error.line, error.message)).collect();
    Ok(SyntaxCheck { errors, unchecked })
}
