//! The `Location` class: a path that passed confinement, for the code that changes files.

use std::os::fd::IntoRawFd;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use toolroll_core::Location;

use crate::call::run_to_end;
use crate::error;
use crate::values::kind_name;

/// A path that passed confinement and `deny`.
#[pyclass(frozen, name = "Location", module = "toolroll._native")]
pub struct PyLocation {
    /// The core's own.
    pub location: Location,
    /// The path with its links resolved, as results show it.
    #[pyo3(get)]
    pub resolved: String,
}

#[pymethods]
impl PyLocation {
    #[getter]
    fn path(&self) -> String {
        self.location.path()
    }

    #[getter]
    fn real(&self) -> &[u8] {
        if self.location.real.is_empty() { b"/" } else { &self.location.real }
    }

    #[getter]
    fn kind(&self) -> Option<&'static str> {
        self.location.kind().map(kind_name)
    }

    #[getter]
    fn folded(&self) -> Vec<u8> {
        self.location.folded()
    }

    fn is_also(&self, py: Python<'_>, real: &[u8]) -> PyResult<bool> {
        run_to_end(py, || self.location.is_also(real))
    }

    fn open_parent<'py>(&self, py: Python<'py>) -> PyResult<(i32, Vec<Bound<'py, PyBytes>>)> {
        let (folder, names) = self.location.open_parent().map_err(error::from_core)?;
        let Some(descriptor) = folder.descriptor() else {
            return Err(error::internal("This backend has no handles."));
        };
        let names = names.iter().map(|name| PyBytes::new(py, name)).collect();
        Ok((descriptor.try_clone_to_owned()?.into_raw_fd(), names))
    }
}
