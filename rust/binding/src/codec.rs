//! Encodings, the content hash and the escaping of names, so that Python does them as the core does.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};
use toolroll_core::codec::{self, Encoding};

use crate::error;

/// A whole file's encoding and the length of its BOM, or `None` if it is binary.
#[pyfunction]
pub fn detect(py: Python<'_>, data: &[u8]) -> Option<(&'static str, usize)> {
    py.detach(|| codec::detect(data)).map(|(encoding, bom)| (encoding.name(), bom))
}

/// `data` as the text that read shows.
#[pyfunction]
pub fn decode<'py>(py: Python<'py>, data: &[u8], encoding: &str) -> PyResult<Bound<'py, PyString>> {
    let encoding = Encoding::named(encoding).map_err(error::from_core)?;
    Ok(PyString::new(py, &codec::decode(data, encoding)))
}

/// `text` in an encoding, without a BOM.
#[pyfunction]
pub fn encode<'py>(py: Python<'py>, text: &str, encoding: &str) -> PyResult<Bound<'py, PyBytes>> {
    let encoding = Encoding::named(encoding).map_err(error::from_core)?;
    let encoded = codec::encode(text, encoding).map_err(error::from_core)?;
    Ok(PyBytes::new(py, &encoded))
}

/// The content hash that a read reports.
#[pyfunction]
pub fn digest<'py>(py: Python<'py>, data: &[u8]) -> Bound<'py, PyBytes> {
    PyBytes::new(py, &toolroll_core::digest(data))
}

/// A name or path as the tools show it.
#[pyfunction]
pub fn show_name(name: &[u8]) -> String {
    toolroll_core::name::show(name)
}
