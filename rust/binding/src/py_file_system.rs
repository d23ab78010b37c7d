//! A file system written in Python (the `Source` protocol), as the core's folders and files.
//!
//! It has no handles: a folder or a file is just a path, and each use of one takes the GIL.

use std::io;
use std::sync::Arc;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use toolroll_core::source::{Content, Folder, Kind, Purpose, Stat};
use toolroll_core::{Code, Error};

use crate::call::raise_after_call;
use crate::values::kind_named;

/// A folder or a file of the source, by its absolute path.
#[derive(Clone)]
pub struct PyFileSystem {
    /// The Python object.
    source: Arc<Py<PyAny>>,
    /// The absolute path, which is empty for `/`.
    path: Vec<u8>,
}

impl PyFileSystem {
    /// The top folder of `source`.
    pub fn top(source: Py<PyAny>) -> Arc<dyn Folder> {
        Arc::new(PyFileSystem { source: Arc::new(source), path: Vec::new() })
    }

    /// The entry at `path`, which is absolute or starts here.
    fn at(&self, path: &[u8]) -> PyFileSystem {
        let path = match path {
            b"" | b"." => self.path.clone(),
            [b'/', ..] => path.to_vec(),
            _ => [&self.path[..], b"/", path].concat(),
        };
        PyFileSystem { source: self.source.clone(), path }
    }

    /// Takes the GIL, and calls `method` with the source and this path.
    fn call<T>(
        &self,
        method: impl for<'py> FnOnce(&Bound<'py, PyAny>, Bound<'py, PyBytes>) -> PyResult<T>,
    ) -> io::Result<T> {
        Python::attach(|py| {
            let path = PyBytes::new(py, if self.path.is_empty() { b"/" } else { &self.path });
            method(self.source.bind(py), path).map_err(|error| to_io_error(py, error))
        })
    }
}

/// An exception of the source as an I/O error, with its `errno` if it has one. One that is not an
/// `Exception`, such as `KeyboardInterrupt`, cancels the call and is raised again after it.
fn to_io_error(py: Python<'_>, error: PyErr) -> io::Error {
    if !error.is_instance_of::<PyException>(py) {
        raise_after_call(error);
        return io::Error::other(Error {
            code: Code::Cancelled,
            message: "Interrupted.".to_owned(),
        });
    }
    match error.value(py).getattr("errno").and_then(|errno| errno.extract()) {
        Ok(errno) => io::Error::from_raw_os_error(errno),
        Err(_) => {
            let text = error.to_string();
            io::Error::new(io::Error::from(error).kind(), text)
        }
    }
}

impl Folder for PyFileSystem {
    fn entries(&self, each: &mut dyn FnMut(&[u8], Kind) -> io::Result<()>) -> io::Result<()> {
        let entries: Vec<(Vec<u8>, String)> =
            self.call(|source, path| source.call_method1("entries", (path,))?.extract())?;
        entries.iter().try_for_each(|(name, of_kind)| each(name, kind_named(of_kind)))
    }

    fn stat(&self, name: &[u8]) -> io::Result<Stat> {
        Content::stat(&self.at(name))
    }

    fn link(&self, name: &[u8]) -> io::Result<Vec<u8>> {
        self.at(name).call(|source, path| source.call_method1("link", (path,))?.extract())
    }

    fn folder(&self, path: &[u8], purpose: Purpose) -> io::Result<Arc<dyn Folder>> {
        let folder = self.at(path);
        // A folder that is to be listed needs no check, since listing anything else fails.
        if purpose == Purpose::Pass && Content::stat(&folder)?.kind != Kind::Folder {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        Ok(Arc::new(folder))
    }

    fn file(&self, path: &[u8]) -> io::Result<Box<dyn Content>> {
        Ok(Box::new(self.at(path)))
    }

    fn may_have_links(&self) -> bool {
        self.call(|source, _| source.call_method0("has_links")?.extract()).unwrap_or(true)
    }
}

impl Content for PyFileSystem {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.call(|source, path| {
            let data: PyBackedBytes =
                source.call_method1("read", (path, offset, buffer.len()))?.extract()?;
            let len = data.len().min(buffer.len());
            buffer[..len].copy_from_slice(&data[..len]);
            Ok(len)
        })
    }

    fn stat(&self) -> io::Result<Stat> {
        let (of_kind, size, modified): (String, u64, f64) =
            self.call(|source, path| source.call_method1("stat", (path,))?.extract())?;
        let modified_ns = (modified * 1e9) as i64;
        Ok(Stat {
            kind: kind_named(&of_kind),
            size,
            modified_ns,
            changed_ns: modified_ns,
            identity: (0, 0),
            aliased: false,
        })
    }
}
