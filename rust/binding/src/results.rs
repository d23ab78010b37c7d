//! The core's results, built by field name into the dataclasses of `toolroll.results.search`.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes, PyDict, PyString, PyTuple, PyType};
use pyo3::{IntoPyObjectExt, ffi};
use toolroll_core::memory::{ITEM_BYTES, Reservation};
use toolroll_core::{
    Coverage, Definition, DefinitionPage, FileRead, GlobPage, GrepPage, Image, ListPage, NearMiss,
    Status, name,
};

use crate::codec::PyTextForm;
use crate::error;
use crate::location::PyLocation;
use crate::values::{interned, kind_name};

type Object<'py> = Bound<'py, PyAny>;

/// `construct!(py, class, { name: value, .. })` is Python's `class(name=value, ..)`.
macro_rules! construct {
    ($py:expr, $class:expr, { $($name:ident: $value:expr),* $(,)? }) => {{
        let fields = PyDict::new($py);
        $(fields.set_item(interned!($py, $name), $value)?;)*
        $class.bind($py).call((), Some(&fields))
    }};
}

/// Like `construct!`, for the rows of a page. It must be given every field: see [`new_row`].
macro_rules! row {
    ($py:expr, $class:expr, { $($name:ident: $value:expr),* $(,)? }) => {
        new_row($class.bind($py), [$((interned!($py, $name), $value.into_bound_py_any($py)?)),*])
    };
}

/// An instance of a frozen dataclass, with its fields set directly.
///
/// This is all that the generated `__init__` does, but that takes a Python call for each field,
/// and a page has hundreds of rows.
fn new_row<'py, const N: usize>(
    class: &Bound<'py, PyType>,
    fields: [(&Bound<'py, PyString>, Object<'py>); N],
) -> PyResult<Object<'py>> {
    let py = class.py();
    // SAFETY: the GIL is held, and `class` is a live class written in Python with no base but
    // `object`, for which this is what `object.__new__` does. It gives a new reference or null.
    let row = unsafe {
        Bound::from_owned_ptr_or_err(py, ffi::PyType_GenericAlloc(class.as_type_ptr(), 0))?
    };
    for (name, value) in fields {
        // SAFETY: the GIL is held and all three objects are live. No reference is stolen.
        if unsafe { ffi::PyObject_GenericSetAttr(row.as_ptr(), name.as_ptr(), value.as_ptr()) } < 0
        {
            return Err(PyErr::fetch(py));
        }
    }
    Ok(row)
}

/// Makes sure of the memory for a row for each of `texts`. Python stores all of a string at the
/// width of its widest character.
fn require_memory_for<'a>(texts: impl Iterator<Item = &'a [u8]>) -> PyResult<Reservation> {
    let bytes = |text: &[u8]| if text.is_ascii() { text.len() } else { 5 * text.len() };
    error::require_memory(texts.map(|text| bytes(text) + 2 * ITEM_BYTES).sum())
}

/// What `Engine.read` gives: the page, and what is needed to notice a later change to the file.
#[pyclass(frozen, get_all, module = "toolroll._native")]
pub struct Reading {
    /// A `ReadResult`.
    page: Py<PyAny>,
    /// Where the file is.
    location: Py<PyLocation>,
    /// The hash of its content, unless it is too large to edit.
    digest: Option<Py<PyBytes>>,
    /// How its text was decoded, unless it is an image.
    form: Option<Py<PyTextForm>>,
}

/// The Python classes of the results. Each engine looks them up once, so no lock guards them.
pub struct ResultClasses {
    coverage: Py<PyType>,
    definition: Py<PyType>,
    definition_result: Py<PyType>,
    entry: Py<PyType>,
    glob_result: Py<PyType>,
    grep_line: Py<PyType>,
    grep_result: Py<PyType>,
    image: Py<PyType>,
    index_status: Py<PyType>,
    list_result: Py<PyType>,
    near_miss: Py<PyType>,
    read_result: Py<PyType>,
    /// `Coverage()`, which most results share.
    full_coverage: Py<PyAny>,
}

impl ResultClasses {
    /// Imports them.
    pub fn import(py: Python<'_>) -> PyResult<Self> {
        let search = py.import("toolroll.results.search")?;
        let class = |name| PyResult::Ok(search.getattr(name)?.cast_into::<PyType>()?.unbind());
        let coverage = class("Coverage")?;
        Ok(ResultClasses {
            full_coverage: coverage.call0(py)?,
            coverage,
            definition: class("Definition")?,
            definition_result: class("DefinitionResult")?,
            entry: class("Entry")?,
            glob_result: class("GlobResult")?,
            grep_line: class("GrepLine")?,
            grep_result: class("GrepResult")?,
            image: py.import("toolroll.results")?.getattr("Image")?.cast_into()?.unbind(),
            index_status: class("IndexStatus")?,
            list_result: class("ListResult")?,
            near_miss: class("NearMiss")?,
            read_result: class("ReadResult")?,
        })
    }

    /// A `Reading`, which holds a `ReadResult`.
    pub fn read(&self, py: Python<'_>, read: FileRead, resolved: String) -> PyResult<Reading> {
        let _room = require_memory_for(read.page.lines.iter().map(String::as_bytes))?;
        let cut = PyDict::new(py);
        for line in &read.page.cut {
            cut.set_item(line.number, (line.next_column, line.length))?;
        }
        let (image, original) = match read.image {
            Some(read) => (Some(read.image), read.original),
            None => (None, None),
        };
        let page = construct!(py, self.read_result, {
            path: read.location.path(),
            size: read.size,
            lines: PyTuple::new(py, &read.page.lines)?,
            offset: read.page.offset,
            next_offset: read.page.next_offset(),
            total_lines: read.page.total_lines,
            cut: cut,
            final_newline: read.page.final_newline,
            encoding: read.form.map(|form| form.encoding.name()),
            image: image.map(|image| self.image(py, image)).transpose()?,
            encoding_guessed: read.form.is_some_and(|form| form.guessed),
            cr_endings: read.form.is_some_and(|form| form.cr_endings),
            shrunk_from: original.map(|image| self.image(py, image)).transpose()?,
        })?;
        Ok(Reading {
            page: page.unbind(),
            location: Py::new(py, PyLocation { location: read.location, resolved })?,
            digest: read.digest.map(|digest| PyBytes::new(py, &digest).unbind()),
            form: read.form.map(|form| Py::new(py, PyTextForm(form))).transpose()?,
        })
    }

    /// A `ListResult`.
    pub fn list<'py>(&self, py: Python<'py>, page: ListPage) -> PyResult<Object<'py>> {
        let _room = require_memory_for(page.entries.iter().map(|entry| &entry.path[..]))?;
        let mut entries = Vec::with_capacity(page.entries.len());
        for entry in page.entries {
            entries.push(row!(py, self.entry, {
                path: name::show(&entry.path),
                kind: kind_name(entry.kind),
                depth: entry.depth,
                size: entry.stat.map(|stat| stat.size),
                mtime: entry.stat.map(|stat| stat.modified_ns as f64 / 1e9),
            })?);
        }
        construct!(py, self.list_result, {
            entries: PyTuple::new(py, entries)?,
            total: page.total,
            truncated: page.more || page.coverage.timed_out,
            coverage: self.coverage(py, page.coverage)?,
        })
    }

    /// A `GlobResult`.
    pub fn glob<'py>(&self, py: Python<'py>, page: GlobPage) -> PyResult<Object<'py>> {
        let _room = require_memory_for(page.paths.iter().map(Vec::as_slice))?;
        construct!(py, self.glob_result, {
            paths: PyTuple::new(py, page.paths.iter().map(|path| name::show(path)))?,
            truncated: page.more || page.coverage.timed_out,
            coverage: self.coverage(py, page.coverage)?,
            near_miss: page.near_miss.map(|near| self.near_miss(py, near)).transpose()?,
        })
    }

    /// A `GrepResult`.
    pub fn grep<'py>(&self, py: Python<'py>, page: GrepPage) -> PyResult<Object<'py>> {
        let all_lines = page.files.iter().flat_map(|file| &file.lines);
        let paths = page.files.iter().map(|file| &file.path[..]);
        let _room = require_memory_for(all_lines.map(|line| line.text.as_bytes()).chain(paths))?;
        let counts = PyDict::new(py);
        let mut lines = Vec::new();
        let mut matches = Vec::new();
        for file in page.files {
            let path = &PyString::new(py, &name::show(&file.path));
            counts.set_item(path, file.count)?;
            for line in file.lines {
                let row = row!(py, self.grep_line, {
                    path: path,
                    line: line.number,
                    text: line.text,
                    is_match: line.is_match,
                    window: line.window,
                })?;
                if line.is_match {
                    matches.push(row.clone());
                }
                lines.push(row);
            }
        }
        let has_context = matches.len() < lines.len();
        let lines = PyTuple::new(py, lines)?;
        let matches = if has_context { PyTuple::new(py, matches)? } else { lines.clone() };
        construct!(py, self.grep_result, {
            matches: matches,
            lines: lines,
            counts: counts,
            truncated: page.more || page.coverage.timed_out,
            coverage: self.coverage(py, page.coverage)?,
            near_miss: page.near_miss.map(|near| self.near_miss(py, near)).transpose()?,
        })
    }

    /// A `DefinitionResult`.
    pub fn definitions<'py>(&self, py: Python<'py>, page: DefinitionPage) -> PyResult<Object<'py>> {
        let definitions = page.definitions.into_iter().map(|found| self.definition(py, found));
        let unparsed = page.unparsed.into_iter().map(|file| (file.path, file.reason));
        construct!(py, self.definition_result, {
            definitions: PyTuple::new(py, definitions.collect::<PyResult<Vec<_>>>()?)?,
            truncated: page.more || page.coverage.timed_out,
            coverage: self.coverage(py, page.coverage)?,
            unparsed: unparsed.into_py_dict(py)?,
            mentions: page.mentions,
            has_errors: page.has_errors,
        })
    }

    /// A `Definition`.
    pub fn definition<'py>(&self, py: Python<'py>, found: Definition) -> PyResult<Object<'py>> {
        row!(py, self.definition, {
            path: found.path,
            name: found.name,
            qualified_name: found.qualified_name,
            kind: found.kind,
            signature: found.signature,
            line: found.line,
            end_line: found.end_line,
            start_line: found.start_line,
            depth: found.depth,
            is_prototype: found.is_prototype,
        })
    }

    /// An `IndexStatus`.
    pub fn status<'py>(&self, py: Python<'py>, status: Status) -> PyResult<Object<'py>> {
        construct!(py, self.index_status, {
            mode: status.mode,
            reason: status.reason,
            ready: status.ready,
            files: status.files,
            pending: status.pending,
            index_bytes: status.bytes,
            watches: status.watches,
            recent: status.recent,
            snapshot: status.snapshot.map(PathBuf::into_os_string),
            snapshot_error: status.snapshot_error,
        })
    }

    fn image<'py>(&self, py: Python<'py>, image: Image) -> PyResult<Object<'py>> {
        let _room = error::require_memory(image.data.len())?;
        construct!(py, self.image, {
            media_type: image.media_type,
            data: PyBytes::new(py, &image.data),
            width: image.width,
            height: image.height,
        })
    }

    fn near_miss<'py>(&self, py: Python<'py>, near: NearMiss) -> PyResult<Object<'py>> {
        construct!(py, self.near_miss, {
            reason: near.reason.as_str(),
            path: near.path.map(|path| name::show(&path)),
            line: near.line,
            retry: near.retry,
        })
    }

    fn coverage<'py>(&self, py: Python<'py>, coverage: Coverage) -> PyResult<Object<'py>> {
        if coverage == Coverage::default() {
            return Ok(self.full_coverage.bind(py).clone());
        }
        construct!(py, self.coverage, {
            timed_out: coverage.timed_out,
            ignored: coverage.ignored,
            skipped: coverage.skipped,
            skip_reason: coverage.skip_reason,
            no_files: coverage.no_files,
            rules_dropped: coverage.rules_dropped,
            bad_rule: coverage.bad_rule,
        })
    }
}
