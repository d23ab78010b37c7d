//! The line diff, for the editing code.

use std::borrow::Cow;

use pyo3::prelude::*;
use pyo3::types::PyString;
use toolroll_core::memory::ITEM_BYTES;

use crate::call::run_to_end;
use crate::error;
use crate::values::duration;

/// `old[old_start:old_end]` became `new[new_start:new_end]`.
#[pyclass(frozen, get_all, module = "toolroll._native")]
pub struct DiffOp {
    old_start: usize,
    old_end: usize,
    new_start: usize,
    new_end: usize,
}

/// The ranges in which two lists of lines differ.
#[pyfunction]
pub fn diff_lines(
    py: Python<'_>,
    old: &Bound<'_, PyAny>,
    new: &Bound<'_, PyAny>,
    seconds: f64,
) -> PyResult<Vec<DiffOp>> {
    let _room = error::require_memory((old.len()? + new.len()?) * ITEM_BYTES)?;
    let old: Vec<Bound<'_, PyString>> = old.extract()?;
    let new: Vec<Bound<'_, PyString>> = new.extract()?;
    let old = old.iter().map(comparable_bytes).collect::<PyResult<Vec<_>>>()?;
    let new = new.iter().map(comparable_bytes).collect::<PyResult<Vec<_>>>()?;
    let timeout = duration(seconds.max(0.0));
    let ranges = run_to_end(py, || Ok(toolroll_core::changed_ranges(&old, &new, timeout)))?;
    let ops = ranges.into_iter().map(|changed| DiffOp {
        old_start: changed.old.start,
        old_end: changed.old.end,
        new_start: changed.new.start,
        new_end: changed.new.end,
    });
    Ok(ops.collect())
}

/// Bytes that are equal exactly when the lines are. A line may hold lone surrogates, which stand
/// for a file's stray bytes and have no UTF-8 form.
fn comparable_bytes<'a>(line: &'a Bound<'_, PyString>) -> PyResult<Cow<'a, [u8]>> {
    match line.to_str() {
        Ok(text) => Ok(Cow::Borrowed(text.as_bytes())),
        Err(_) => {
            let encoded = line.call_method1("encode", ("utf-8", "surrogatepass"))?;
            Ok(Cow::Owned(encoded.extract::<&[u8]>()?.to_vec()))
        }
    }
}
