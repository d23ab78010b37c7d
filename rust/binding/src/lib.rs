//! `toolroll._native`, the Python module over the core. It has no logic of its own.
//!
//! A call reads its request (`requests`), runs the core without the GIL (`call`), and builds the
//! result (`results`) or the exception (`error`). python/toolroll/_native.pyi documents the API.

mod call;
mod codec;
mod config;
mod diff;
mod engine;
mod error;
mod location;
mod panic;
mod py_file_system;
mod requests;
mod results;
#[cfg(target_os = "linux")]
mod sandbox;
mod stack;
mod syntax_check;
mod values;

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyCFunction};

#[pymodule(gil_used = true)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::call::{Cancel, provoke_panic};
    #[pymodule_export]
    use crate::codec::{
        PyStated, PyTextForm, decode, detect, digest, encode, irregulars, show_name, text_form,
    };
    #[pymodule_export]
    use crate::diff::{DiffOp, diff_lines};
    #[pymodule_export]
    use crate::engine::PyEngine;
    #[pymodule_export]
    use crate::location::PyLocation;
    #[pymodule_export]
    use crate::results::Reading;
    #[pymodule_export]
    use crate::syntax_check::{SyntaxCheck, check_syntax, has_syntax_check};

    #[pymodule_export]
    const SYNTAX_CHECK_BYTES: usize = toolroll_check::MAX_BYTES;

    /// The names of the languages whose definitions are searched.
    #[pyfunction]
    fn code_languages() -> Vec<&'static str> {
        toolroll_core::code_languages()
    }

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::panic::keep_for_the_log();
        crate::error::import_tool_error(module.py());
        super::watch_for_forks(module.py())
    }
}

/// Has each forked child close the descriptors that it inherits from the index.
fn watch_for_forks(py: Python<'_>) -> PyResult<()> {
    // SAFETY: Python runs this hook only in a child, straight after the fork.
    let hook = PyCFunction::new_closure(py, None, None, |_, _| unsafe {
        toolroll_core::close_inherited()
    })?;
    let options = [("after_in_child", hook)].into_py_dict(py)?;
    py.import("os")?.call_method("register_at_fork", (), Some(&options)).map(drop)
}
