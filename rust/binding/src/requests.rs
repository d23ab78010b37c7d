//! The dataclasses of `toolroll.requests`, read by attribute name into the core's.
//!
//! `#[derive(FromPyObject)]` is not used, since it turns a field's `ToolError` into a `TypeError`.

use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyString;
use toolroll_core::{
    EscapedPath, GlobOrder, GlobRequest, GrepMode, GrepRequest, ListRequest, Page, PatternOptions,
    ReadRequest, Scope,
};

use crate::values::{ClampedInt, FsBytes, cap, duration, interned};
use crate::{codec, error};

/// `field!(request.name)` is that attribute, as the type that follows `as` or else is expected.
macro_rules! field {
    ($request:ident.$name:ident $(as $type:ty)?) => {
        $request.getattr(interned!($request.py(), $name))?.extract$(::<$type>)?()?
    };
}

/// A `ReadRequest`.
pub fn read(request: &Bound<'_, PyAny>) -> PyResult<ReadRequest> {
    let encoding = field!(request.encoding as Option<Bound<'_, PyString>>);
    Ok(ReadRequest {
        path: path(request)?,
        offset: field!(request.offset as ClampedInt).0,
        limit: cap(field!(request.limit)),
        column: field!(request.column as ClampedInt).count(),
        width: cap(field!(request.width)),
        max_bytes: cap(field!(request.max_bytes)),
        encoding: encoding.map(|name| codec::named(&name.to_string_lossy())).transpose()?,
        shrink_image: field!(request.shrink_image),
    })
}

/// A `ListRequest`.
pub fn list(request: &Bound<'_, PyAny>) -> PyResult<ListRequest> {
    Ok(ListRequest {
        path: path(request)?,
        depth: field!(request.depth as ClampedInt).count(),
        page: page(request)?,
        scope: scope(request)?,
        details: field!(request.details),
    })
}

/// A `GlobRequest`, and its own timeout if it has one.
pub fn glob(request: &Bound<'_, PyAny>) -> PyResult<(GlobRequest, Option<Duration>)> {
    let order = match field!(request.sort as Bound<'_, PyString>).to_str() {
        Ok("path") => GlobOrder::Path,
        Ok("mtime") => GlobOrder::NewestFirst,
        _ => return Err(error::invalid_input("sort must be path or mtime.")),
    };
    let glob = GlobRequest {
        patterns: FsBytes::unwrap_all(field!(request.patterns)),
        paths: paths(request)?,
        order,
        page: page(request)?,
        scope: scope(request)?,
    };
    Ok((glob, field!(request.timeout as Option<f64>).map(duration)))
}

/// A `GrepRequest`.
pub fn grep(request: &Bound<'_, PyAny>) -> PyResult<GrepRequest> {
    let pattern = field!(request.pattern as Bound<'_, PyString>);
    Ok(GrepRequest {
        paths: paths(request)?,
        globs: FsBytes::unwrap_all(field!(request.globs)),
        types: field!(request.types),
        pattern: pattern.to_str().map_err(|_| error::lone_surrogate())?.to_owned(),
        options: PatternOptions {
            ignore_case: field!(request.ignore_case),
            literal: field!(request.literal),
            word: field!(request.word),
            multiline: field!(request.multiline),
        },
        scope: scope(request)?,
        mode: match field!(request.mode as Bound<'_, PyString>).to_str()? {
            "content" => GrepMode::Content,
            "files" => GrepMode::Files,
            "count" => GrepMode::Count,
            _ => return Err(error::invalid_input("mode must be content, files or count.")),
        },
        invert: field!(request.invert),
        before: field!(request.before as ClampedInt).count(),
        after: field!(request.after as ClampedInt).count(),
        page: page(request)?,
        max_per_file: cap(field!(request.max_per_file)),
        width: cap(field!(request.width)),
        max_bytes: cap(field!(request.max_bytes)),
    })
}

fn path(request: &Bound<'_, PyAny>) -> PyResult<EscapedPath> {
    Ok(EscapedPath::new(field!(request.path as FsBytes).0))
}

fn paths(request: &Bound<'_, PyAny>) -> PyResult<Vec<EscapedPath>> {
    Ok(FsBytes::unwrap_all(field!(request.paths)).into_iter().map(EscapedPath::new).collect())
}

fn page(request: &Bound<'_, PyAny>) -> PyResult<Page> {
    Ok(Page {
        offset: field!(request.offset as ClampedInt).count(),
        limit: cap(field!(request.limit)),
    })
}

fn scope(request: &Bound<'_, PyAny>) -> PyResult<Scope> {
    Ok(Scope {
        include_hidden: field!(request.include_hidden),
        include_ignored: field!(request.include_ignored),
    })
}
