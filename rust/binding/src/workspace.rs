//! The `Core` class: one workspace's operations.
#![allow(clippy::too_many_arguments, reason = "these are flat Python signatures")]

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString, PyTuple};
use toolroll_core::source::Disk;
use toolroll_core::{
    Access, Code, Coverage, Engine, Error, GlobOrder, GlobRequest, GrepMode, GrepRequest,
    ListRequest, PatternOptions, ReadRequest, Scope, name,
};

use crate::call::{Cancel, run};
use crate::config::{Config, Limits};
use crate::error::{self, ToolError};
use crate::location::PyLocation as Location;
use crate::py_file_system::PyFileSystem as Foreign;
use crate::values::{ClampedInt as Number, FsBytes as Bytes, cap, duration as seconds, kind_name};

type Gaps = Option<(bool, bool, usize, Option<String>, bool)>;

fn gaps(c: Coverage) -> Gaps {
    (c != Coverage::default()).then_some((
        c.timed_out,
        c.ignored,
        c.skipped,
        c.skip_reason,
        c.no_files,
    ))
}

fn page_of((offset, limit): Page) -> toolroll_core::Page {
    toolroll_core::Page { offset: offset.count(), limit: cap(limit) }
}

type Page = (Number, Option<Number>);
type Entry = (String, &'static str, usize, Option<u64>, Option<f64>);

#[pyclass(frozen, module = "toolroll._native")]
pub struct Core {
    /// Locked only under the GIL, so never at a fork.
    engine: Mutex<Arc<Engine>>,
    limits: Limits,
}

impl Core {
    fn engine(&self) -> Arc<Engine> {
        self.engine.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn deadline(&self) -> Duration {
        self.limits.timeout()
    }
}

#[pymethods]
impl Core {
    #[new]
    #[pyo3(signature = (config, source=None))]
    fn new(py: Python<'_>, config: Config, source: Option<Py<PyAny>>) -> PyResult<Core> {
        let (limits, settings) = (config.limits, config.into_settings(source.is_none()));
        let top = source.map_or_else(Disk::top, Foreign::top);
        let engine = run(py, Duration::MAX, None, |_| Engine::new(top, settings))?;
        Ok(Core { engine: Mutex::new(Arc::new(engine)), limits })
    }

    #[pyo3(signature = (path, *, write=false, follow=true))]
    fn locate(&self, py: Python<'_>, path: Bytes, write: bool, follow: bool) -> PyResult<Location> {
        let engine = self.engine();
        let inner = run(py, Duration::MAX, None, |_| {
            engine.locate(&toolroll_core::EscapedPath::new(path.0), Access { write, follow })
        })?;
        Ok(Location { resolved: engine.show(&inner.real), location: inner })
    }

    fn allow_reading(&self, folder: Bytes) {
        Arc::make_mut(&mut self.engine.lock().unwrap_or_else(PoisonError::into_inner))
            .allow_reading(&folder.0);
    }

    fn read<'py>(
        &self,
        py: Python<'py>,
        path: Bytes,
        offset: Number,
        limit: Option<Number>,
        column: Number,
        widths: Option<(Number, Number)>,
        max_bytes: Option<Number>,
        cancel: Option<&Cancel>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let width = cap(widths.unzip().1);
        let (limit, max_bytes) = (cap(limit), cap(max_bytes));
        let request = ReadRequest {
            path: toolroll_core::EscapedPath::new(path.0),
            offset: offset.0,
            limit,
            column: column.count(),
            width,
            max_bytes,
        };
        let (engine, limits) = (self.engine(), self.limits.for_reading());
        let read =
            run(py, self.deadline(), cancel, |deadline| engine.read(&request, limits, deadline))?;
        let (page, fields, cut) = (read.page, PyDict::new(py), PyDict::new(py));
        page.cut.iter().try_for_each(|l| cut.set_item(l.number, (l.next_column, l.length)))?;
        fields.set_item("path", read.location.path())?;
        fields.set_item("real", PyBytes::new(py, &read.location.real))?;
        fields.set_item("digest", read.digest.map(|digest| PyBytes::new(py, &digest)))?;
        fields.set_item("size", read.size)?;
        fields.set_item("offset", page.offset)?;
        fields
            .set_item("next_offset", page.more.then_some(page.offset + page.lines.len() as u64))?;
        fields.set_item("lines", PyTuple::new(py, page.lines)?)?;
        fields.set_item("total_lines", page.total_lines)?;
        fields.set_item("cut", cut)?;
        fields.set_item("final_newline", page.final_newline)?;
        fields.set_item("encoding", read.encoding.map(|encoding| encoding.name()))?;
        fields.set_item(
            "image",
            read.image.map(|i| (i.media_type, PyBytes::new(py, &i.data), i.width, i.height)),
        )?;
        Ok(fields)
    }

    fn read_bytes<'py>(
        &self,
        py: Python<'py>,
        location: &Location,
        max_bytes: u64,
    ) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(
            py,
            &run(py, Duration::MAX, None, |_| location.location.read_whole(max_bytes))?,
        ))
    }

    fn list(
        &self,
        py: Python<'_>,
        path: Bytes,
        depth: Number,
        page: Page,
        include_hidden: bool,
        include_ignored: bool,
        details: bool,
        cancel: Option<&Cancel>,
    ) -> PyResult<(Vec<Entry>, usize, Gaps)> {
        let (page, scope) = (page_of(page), Scope { include_hidden, include_ignored });
        let (engine, request) = (
            self.engine(),
            ListRequest {
                path: toolroll_core::EscapedPath::new(path.0),
                depth: depth.count(),
                page,
                scope,
                details,
            },
        );
        let toolroll_core::ListPage { entries, total, coverage, .. } =
            run(py, self.deadline(), cancel, |deadline| engine.list(&request, deadline))?;
        let rows = entries.into_iter().map(|entry| {
            let (size, modified) =
                entry.stat.map(|stat| (stat.size, stat.modified_ns as f64 / 1e9)).unzip();
            (name::show(&entry.path), kind_name(entry.kind), entry.depth, size, modified)
        });
        Ok((rows.collect(), total, gaps(coverage)))
    }

    fn glob(
        &self,
        py: Python<'_>,
        pattern: Bytes,
        path: Bytes,
        by_mtime: bool,
        page: Page,
        include_hidden: bool,
        include_ignored: bool,
        timeout: Option<f64>,
        cancel: Option<&Cancel>,
    ) -> PyResult<(Vec<String>, bool, Gaps)> {
        let (page, scope) = (page_of(page), Scope { include_hidden, include_ignored });
        let request = GlobRequest {
            pattern: pattern.0,
            path: toolroll_core::EscapedPath::new(path.0),
            order: if by_mtime { GlobOrder::NewestFirst } else { GlobOrder::Path },
            page,
            scope,
        };
        let (engine, allowed) = (self.engine(), timeout.map_or(self.deadline(), seconds));
        let toolroll_core::GlobPage { paths, more, coverage } =
            run(py, allowed, cancel, |deadline| engine.glob(&request, deadline))?;
        Ok((paths.iter().map(|path| name::show(path)).collect(), more, gaps(coverage)))
    }

    fn grep<'py>(
        &self,
        py: Python<'py>,
        pattern: (Bound<'py, PyString>, bool, bool, bool, bool),
        path: Bytes,
        globs: Vec<Bytes>,
        types: Vec<String>,
        mode: &str,
        invert: bool,
        context: (Number, Number),
        page: Page,
        caps: (Option<Number>, Option<Number>, Option<Number>),
        include_hidden: bool,
        include_ignored: bool,
        cancel: Option<&Cancel>,
    ) -> PyResult<(Bound<'py, PyList>, Bound<'py, PyDict>, bool, Gaps)> {
        let (text, ignore_case, literal, word, multiline) = pattern;
        let request = GrepRequest {
            pattern: text.to_str().map_err(|_| error::lone_surrogate())?.to_owned(),
            options: PatternOptions { ignore_case, literal, word, multiline },
            path: toolroll_core::EscapedPath::new(path.0),
            globs: globs.into_iter().map(|glob| glob.0).collect::<Vec<_>>(),
            types,
            scope: Scope { include_hidden, include_ignored },
            mode: match mode {
                "content" => GrepMode::Content,
                "files" => GrepMode::Files,
                "count" => GrepMode::Count,
                _ => {
                    return Err(ToolError::new_err((
                        "invalid_input",
                        "mode must be content, files or count.",
                    )));
                }
            },
            invert,
            before: context.0.count(),
            after: context.1.count(),
            page: page_of(page),
            max_per_file: cap(caps.0),
            width: cap(caps.1),
            max_bytes: cap(caps.2),
        };
        let engine = self.engine();
        let toolroll_core::GrepPage { files, more, coverage } =
            run(py, self.deadline(), cancel, |deadline| engine.grep(&request, deadline))?;
        let (rows, counts) = (PyList::empty(py), PyDict::new(py));
        for file in files {
            let path = PyString::new(py, &name::show(&file.path));
            counts.set_item(&path, file.count)?;
            for line in file.lines {
                rows.append((&path, line.number, line.text, line.is_match, line.window))?;
            }
        }
        Ok((rows, counts, more, gaps(coverage)))
    }

    fn warm(
        &self,
        py: Python<'_>,
        progress: Option<Py<PyAny>>,
        cancel: Option<&Cancel>,
    ) -> PyResult<()> {
        let (engine, raised) = (self.engine(), OnceLock::new());
        let report = |done, total| {
            let Some(progress) = &progress else { return Ok(()) };
            Python::attach(|py| progress.call1(py, (done, total)).map(drop)).map_err(|error| {
                _ = raised.set(error);
                Error { code: Code::Cancelled, message: String::new() }
            })
        };
        let warmed = run(py, Duration::MAX, cancel, |deadline| engine.warm(deadline, &report));
        raised.into_inner().map_or(warmed, Err)
    }

    fn status(&self, py: Python<'_>) -> (&'static str, String, bool, usize, usize, usize, usize) {
        let engine = self.engine();
        let status = py.detach(|| engine.status());
        (
            status.mode,
            status.reason,
            status.ready,
            status.files,
            status.pending,
            status.bytes,
            status.watches,
        )
    }

    fn close(&self, py: Python<'_>) {
        let engine = self.engine();
        py.detach(|| engine.close());
    }
}
