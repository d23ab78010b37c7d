//! Encodings, the content hash and the escaping of names, so that Python does them as the core does.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};
use toolroll_core::codec::{self, Encoding, Stated, TextForm};
use toolroll_core::memory::ITEM_BYTES;

use crate::call::run_to_end;
use crate::{error, panic};

/// The most that decoding or encoding allocates for one byte: four, in a buffer that doubles.
const CODEC_BYTES_PER_BYTE: usize = 8;

/// A whole file's encoding and the length of its BOM, or `None` if it is binary.
#[pyfunction]
pub fn detect(py: Python<'_>, data: &[u8]) -> PyResult<Option<(String, usize)>> {
    Ok(text_form(py, data, None)?.map(|form| (form.encoding(), form.bom())))
}

/// How a file's bytes become its text.
#[pyclass(frozen, name = "TextForm", module = "toolroll._native")]
pub struct PyTextForm(pub TextForm);

#[pymethods]
impl PyTextForm {
    #[getter]
    fn encoding(&self) -> String {
        self.0.encoding.name()
    }

    #[getter]
    fn bom(&self) -> usize {
        self.0.bom
    }

    #[getter]
    fn guessed(&self) -> bool {
        self.0.guessed
    }

    #[getter]
    fn stated(&self) -> bool {
        self.0.stated
    }

    #[getter]
    fn cr_endings(&self) -> bool {
        self.0.cr_endings
    }
}

/// An encoding that a caller gave for a file.
#[pyclass(frozen, name = "StatedEncoding", module = "toolroll._native")]
pub struct PyStated {
    pub stated: Stated,
    /// Whether the name that it was given by asks for a BOM.
    #[pyo3(get)]
    pub implies_bom: bool,
}

#[pymethods]
impl PyStated {
    #[new]
    fn new(name: &Bound<'_, PyString>) -> PyResult<Self> {
        let name = &name.to_string_lossy();
        let stated = Stated { encoding: named(name)?, overrules_utf8: true };
        Ok(PyStated { stated, implies_bom: Encoding::name_implies_bom(name) })
    }

    #[getter]
    fn encoding(&self) -> String {
        self.stated.encoding.name()
    }
}

/// A whole file's form, or `None` if it is binary.
#[pyfunction]
#[pyo3(signature = (data, stated=None))]
pub fn text_form(
    py: Python<'_>,
    data: &[u8],
    stated: Option<&PyStated>,
) -> PyResult<Option<PyTextForm>> {
    run_to_end(py, || Ok(codec::detect(data, stated.map(|given| given.stated)).map(PyTextForm)))
}

/// `data` as the text that read shows.
#[pyfunction]
pub fn decode<'py>(py: Python<'py>, data: &[u8], encoding: &str) -> PyResult<Bound<'py, PyString>> {
    let encoding = named(encoding)?;
    let is_utf8 = encoding == Encoding::Utf8 && str::from_utf8(data).is_ok();
    let _room = error::require_memory(if is_utf8 { 0 } else { data.len() * CODEC_BYTES_PER_BYTE })?;
    panic::contain(py, || PyString::from_bytes(py, codec::decode(data, encoding).as_bytes()))
}

/// `text` in an encoding, without a BOM.
#[pyfunction]
pub fn encode<'py>(py: Python<'py>, text: &str, encoding: &str) -> PyResult<Bound<'py, PyBytes>> {
    let encoding = named(encoding)?;
    let per_byte = if encoding == Encoding::Utf8 { 0 } else { CODEC_BYTES_PER_BYTE };
    let room = error::require_memory(text.len() * per_byte)?;
    let encoded = panic::contain(py, || codec::encode(text, encoding).map_err(error::from_core))?;
    drop(room);
    let _room = error::require_memory(encoded.len())?;
    Ok(PyBytes::new(py, &encoded))
}

/// The offset, text and bytes of a piece that `encode` would not give back.
type Irregular<'py> = (usize, Option<String>, Bound<'py, PyBytes>);

/// The pieces of `data` that `encode` would not give back.
#[pyfunction]
pub fn irregulars<'py>(
    py: Python<'py>,
    data: &[u8],
    encoding: &str,
) -> PyResult<Vec<Irregular<'py>>> {
    let encoding = named(encoding)?;
    let found = run_to_end(py, || codec::irregulars(data, encoding))?;
    let _room = error::require_memory(found.len() * 2 * ITEM_BYTES)?;
    Ok(found
        .into_iter()
        .map(|each| (each.offset, each.text, PyBytes::new(py, each.bytes)))
        .collect())
}

/// The encoding called `name`.
pub fn named(name: &str) -> PyResult<Encoding> {
    Encoding::named(name).map_err(error::from_core)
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
