//! `_restrict`, a second Python module in the same library, over the sandbox crate.
//!
//! Only the sandbox's helper process loads it. Unlike `_native`, it imports nothing of toolroll.
//! `Restrict`, in python/toolroll/shell/sandbox/helper/restrictions.py, documents the API.

use pyo3::prelude::*;

#[pymodule(gil_used = true)]
mod _restrict {
    use std::path::PathBuf;

    use pyo3::exceptions::PyOSError;
    use pyo3::prelude::*;
    use toolroll_sandbox::{CallRules, Error, PathRules};

    #[pyfunction]
    fn landlock_abi() -> i32 {
        toolroll_sandbox::landlock_abi()
    }

    #[pyfunction]
    #[pyo3(signature = (*, abi, writable, readable))]
    fn restrict_paths(
        abi: i32,
        writable: Vec<PathBuf>,
        readable: Option<Vec<PathBuf>>,
    ) -> PyResult<()> {
        PathRules { abi, writable, readable }.enforce().map_err(os_error)
    }

    #[pyfunction]
    #[pyo3(signature = (*, internet, unix_sockets, truncate, limit_others))]
    fn restrict_calls(
        internet: bool,
        unix_sockets: bool,
        truncate: bool,
        limit_others: bool,
    ) -> PyResult<()> {
        CallRules { internet, unix_sockets, truncate, limit_others }.enforce().map_err(os_error)
    }

    fn os_error(error: Error) -> PyErr {
        PyOSError::new_err(error.to_string())
    }
}
