//! Single values that cross the boundary: paths, numbers, kinds of entry and attribute names.

use std::time::Duration;

use pyo3::exceptions::PyUnicodeError;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyString};
use toolroll_core::source::Kind;

use crate::error;

/// The identifier as an interned Python string, made once.
///
/// PyO3's `intern!` gives up the GIL while it holds its lock, so a fork on another thread could
/// leave that lock held in the child. This keeps the GIL throughout.
macro_rules! interned {
    ($py:expr, $name:ident) => {{
        static NAME: std::sync::OnceLock<Py<pyo3::types::PyString>> = std::sync::OnceLock::new();
        NAME.get_or_init(|| pyo3::types::PyString::intern($py, stringify!($name)).unbind())
            .bind($py)
    }};
}
pub(crate) use interned;

/// The bytes of a path or a glob, from a path object or from text, as `os.fsencode` gives them.
pub struct FsBytes(pub Vec<u8>);

impl FromPyObject<'_, '_> for FsBytes {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if let Ok(text) = value.cast::<PyString>()
            && let Ok(text) = text.to_str()
        {
            return Ok(FsBytes(text.into()));
        }
        let py = value.py();
        match py.import("os")?.call_method1("fsencode", (value,)) {
            Ok(encoded) => Ok(FsBytes(encoded.extract::<&[u8]>()?.to_vec())),
            Err(failure) if failure.is_instance_of::<PyUnicodeError>(py) => {
                Err(error::lone_surrogate())
            }
            Err(failure) => Err(failure),
        }
    }
}

impl FsBytes {
    /// The bytes of each.
    pub fn unwrap_all(all: Vec<FsBytes>) -> Vec<Vec<u8>> {
        all.into_iter().map(|bytes| bytes.0).collect()
    }
}

/// A Python integer of any size, clamped to a range in which sums cannot overflow. No file is
/// large enough for the clamping to change a result.
#[derive(Clone, Copy)]
pub struct ClampedInt(pub i64);

impl FromPyObject<'_, '_> for ClampedInt {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        const LARGEST: i64 = 1 << 48;
        match value.extract::<i64>() {
            Ok(number) => Ok(ClampedInt(number.clamp(-LARGEST, LARGEST))),
            Err(_) if value.is_instance_of::<PyInt>() => {
                Ok(ClampedInt(if value.gt(0)? { LARGEST } else { -LARGEST }))
            }
            Err(error) => Err(error),
        }
    }
}

impl ClampedInt {
    /// As a count, which is 0 if it is negative.
    pub fn count(self) -> usize {
        usize::try_from(self.0.max(0)).unwrap_or(usize::MAX)
    }
}

/// An optional limit as the core takes it: `usize::MAX` for none.
pub fn cap(limit: Option<ClampedInt>) -> usize {
    limit.map_or(usize::MAX, ClampedInt::count)
}

/// A number of seconds as a duration. One that has none, such as infinity, means no limit.
pub fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
}

/// `kind` as Python's `EntryKind`.
pub fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::File => "file",
        Kind::Folder => "dir",
        Kind::Link => "symlink",
        Kind::Special => "special",
    }
}

/// The inverse of [`kind_name`]. An unknown name is a special file, which is never opened.
pub fn kind_named(name: &str) -> Kind {
    match name {
        "file" => Kind::File,
        "dir" => Kind::Folder,
        "symlink" => Kind::Link,
        _ => Kind::Special,
    }
}
