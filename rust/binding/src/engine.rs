//! The `Engine` class: the core's engine, as Python calls it.
//!
//! Each method reads its request, runs the core without the GIL, and builds the result.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use toolroll_core::codec::Stated;
use toolroll_core::source::Disk;
use toolroll_core::{Access, Code, Engine, Error, EscapedPath, FileLines};

use crate::call::{Cancel, run, run_to_end};
use crate::codec::{PyStated, PyTextForm};
use crate::config::{Config, Limits};
use crate::error;
use crate::location::PyLocation;
use crate::py_file_system::PyFileSystem;
use crate::requests;
use crate::results::{Reading, ResultClasses};
use crate::stack;
use crate::values::FsBytes;

/// One workspace's native operations.
#[pyclass(frozen, name = "Engine", module = "toolroll._native")]
pub struct PyEngine {
    /// Each call works on its own reference, so `allow_reading` never waits for one. The lock is
    /// taken only under the GIL, so it is never held at a fork.
    engine: Mutex<Arc<Engine>>,
    /// The workspace's limits on time and size.
    limits: Limits,
    /// What results are made of.
    results: ResultClasses,
}

impl PyEngine {
    fn lock(&self) -> MutexGuard<'_, Arc<Engine>> {
        self.engine.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn engine(&self) -> Arc<Engine> {
        self.lock().clone()
    }
}

#[pymethods]
impl PyEngine {
    #[new]
    #[pyo3(signature = (config, source=None))]
    fn new(py: Python<'_>, config: Config, source: Option<Py<PyAny>>) -> PyResult<Self> {
        let limits = config.limits;
        let settings = config.into_settings(source.is_none());
        let top = source.map_or_else(Disk::top, PyFileSystem::top);
        let engine = run_to_end(py, || Engine::new(top, settings))?;
        let results = ResultClasses::import(py)?;
        Ok(PyEngine { engine: Mutex::new(Arc::new(engine)), limits, results })
    }

    #[pyo3(signature = (path, *, write=false, follow=true))]
    fn locate(
        &self,
        py: Python<'_>,
        path: FsBytes,
        write: bool,
        follow: bool,
    ) -> PyResult<PyLocation> {
        let engine = self.engine();
        let path = EscapedPath::new(path.0);
        let location = run_to_end(py, || engine.locate(&path, Access { write, follow }))?;
        Ok(PyLocation { resolved: engine.show(&location.real), location })
    }

    fn as_stored(&self, py: Python<'_>, location: &PyLocation) -> PyResult<PyLocation> {
        let location = run_to_end(py, || location.location.as_stored())?;
        Ok(PyLocation { resolved: self.engine().show(&location.real), location })
    }

    fn allow_reading(&self, folder: FsBytes) {
        Arc::make_mut(&mut self.lock()).allow_reading(&folder.0);
    }

    fn stated_encoding(&self, real: &[u8]) -> Option<PyStated> {
        self.lock().stated_encoding(real).map(|stated| PyStated { stated, implies_bom: false })
    }

    fn keep_encoding(&self, real: &[u8], form: Option<&PyTextForm>) {
        let stated = form.map(|PyTextForm(form)| Stated {
            encoding: form.encoding,
            overrules_utf8: form.overrules_utf8,
        });
        Arc::make_mut(&mut self.lock()).keep_encoding(real, stated);
    }

    fn read(&self, request: &Bound<'_, PyAny>, cancel: Option<&Cancel>) -> PyResult<Reading> {
        let py = request.py();
        let request = requests::read(request)?;
        let engine = self.engine();
        let limits = self.limits;
        let read = run(py, limits.timeout(), cancel, |deadline| {
            engine.read(&request, limits.for_reading(), deadline)
        })?;
        let resolved = engine.show(&read.location.real);
        self.results.read(py, read, resolved)
    }

    fn read_bytes<'py>(
        &self,
        py: Python<'py>,
        location: &PyLocation,
        max_bytes: u64,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let data = run_to_end(py, || location.location.read_whole(max_bytes))?;
        let _room = error::require_memory(data.len())?;
        Ok(PyBytes::new(py, &data))
    }

    fn list<'py>(
        &self,
        request: &Bound<'py, PyAny>,
        cancel: Option<&Cancel>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = request.py();
        let request = requests::list(request)?;
        let engine = self.engine();
        let page =
            run(py, self.limits.timeout(), cancel, |deadline| engine.list(&request, deadline))?;
        self.results.list(py, page)
    }

    fn glob<'py>(
        &self,
        request: &Bound<'py, PyAny>,
        cancel: Option<&Cancel>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = request.py();
        let (request, timeout) = requests::glob(request)?;
        let timeout = timeout.unwrap_or(self.limits.timeout());
        let engine = self.engine();
        let page = run(py, timeout, cancel, |deadline| engine.glob(&request, deadline))?;
        self.results.glob(py, page)
    }

    fn grep<'py>(
        &self,
        request: &Bound<'py, PyAny>,
        cancel: Option<&Cancel>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = request.py();
        let request = requests::grep(request)?;
        let engine = self.engine();
        let deep = stack::may_nest_deeply(&request.pattern);
        let page = run(py, self.limits.timeout(), cancel, |deadline| {
            stack::with_enough(deep, deadline, || engine.grep(&request, deadline))
        })?;
        self.results.grep(py, page)
    }

    fn definitions<'py>(
        &self,
        request: &Bound<'py, PyAny>,
        cancel: Option<&Cancel>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = request.py();
        let request = requests::grep(request)?;
        let engine = self.engine();
        let deep = stack::may_nest_deeply(&request.pattern);
        let page = run(py, self.limits.timeout(), cancel, |deadline| {
            stack::with_enough(deep, deadline, || engine.definitions(request, deadline))
        })?;
        self.results.definitions(py, page)
    }

    fn outline<'py>(
        &self,
        py: Python<'py>,
        path: FsBytes,
        cancel: Option<&Cancel>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let path = EscapedPath::new(path.0);
        let engine = self.engine();
        let page =
            run(py, self.limits.timeout(), cancel, |deadline| engine.outline(&path, deadline))?;
        self.results.definitions(py, page)
    }

    fn enclosing<'py>(
        &self,
        py: Python<'py>,
        files: Vec<(FsBytes, Vec<u32>)>,
        cancel: Option<&Cancel>,
    ) -> PyResult<Vec<Option<Bound<'py, PyAny>>>> {
        let files = files
            .into_iter()
            .map(|(path, lines)| FileLines { path: EscapedPath::new(path.0), lines });
        let files: Vec<_> = files.collect();
        let engine = self.engine();
        let holders =
            run(py, self.limits.timeout(), cancel, |deadline| engine.enclosing(&files, deadline))?;
        let holders = holders.into_iter().flatten();
        holders
            .map(|holder| holder.map(|holder| self.results.definition(py, holder)).transpose())
            .collect()
    }

    fn warm(
        &self,
        py: Python<'_>,
        progress: Option<Py<PyAny>>,
        cancel: Option<&Cancel>,
    ) -> PyResult<()> {
        // An exception from `progress` stops the core as a cancellation, and is then raised.
        let from_progress = OnceLock::new();
        let report = |done, total| {
            let Some(progress) = &progress else { return Ok(()) };
            Python::attach(|py| progress.call1(py, (done, total)).map(drop)).map_err(|exception| {
                _ = from_progress.set(exception);
                Error { code: Code::Cancelled, message: String::new() }
            })
        };
        let engine = self.engine();
        let warmed = run(py, Duration::MAX, cancel, |deadline| engine.warm(deadline, &report));
        match from_progress.into_inner() {
            Some(exception) => Err(exception),
            None => warmed,
        }
    }

    fn status<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let engine = self.engine();
        self.results.status(py, run_to_end(py, || Ok(engine.status()))?)
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let engine = self.engine();
        run_to_end(py, || {
            engine.close();
            Ok(())
        })
    }
}
