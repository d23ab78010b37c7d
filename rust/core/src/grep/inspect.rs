//! A search that hands each matching file to another operation, in place of collecting its lines.

use std::io;

use super::collect::Quota;
use super::file::FileSearcher;
use super::pattern::Pattern;
use super::request::GrepRequest;
use crate::codec::StatedEncodings;
use crate::glob_matcher::Globs;
use crate::walk::{Filter, Starts, Visited, Visitor, WalkEntry, Walker};
use crate::{Coverage, Deadline, Engine, Result};

/// What an operation makes of a matching file, and how many results that counts as. It is given the
/// thread's own copy of the pattern.
pub(crate) type Inspect<'a, T> =
    &'a (dyn Fn(&WalkEntry<'_>, &Pattern<'_>) -> io::Result<Option<(T, usize)>> + Sync);

/// The visitor that searches each file for one match, and then inspects it.
struct Inspector<'a, T> {
    request: &'a GrepRequest,
    pattern: Pattern<'a>,
    encodings: &'a StatedEncodings,
    inspect: Inspect<'a, T>,
}

impl<'a, T: Send> Visitor for Inspector<'a, T> {
    type Item = T;
    type Local = (FileSearcher<'a>, Pattern<'a>);
    const BATCH: usize = 8;

    fn local(&self) -> Self::Local {
        (FileSearcher::new(self.request, &self.pattern, self.encodings), self.pattern.clone())
    }

    fn visit(
        &self,
        (searcher, pattern): &mut Self::Local,
        entry: &WalkEntry<'_>,
    ) -> io::Result<Option<(T, usize)>> {
        let hits = searcher.search(entry, Quota { skip: 0, take: 1, with_lines: false })?;
        if hits.count == 0 { Ok(None) } else { (self.inspect)(entry, pattern) }
    }
}

impl Engine {
    /// Inspects the files in which `request` has a match, until the results fill its page.
    pub(crate) fn inspect_matching_files<T: Send>(
        &self,
        request: &GrepRequest,
        inspect: Inspect<'_, T>,
        deadline: &Deadline<'_>,
    ) -> Result<(Vec<Visited<T>>, Coverage)> {
        let pattern = Pattern::new(&request.pattern, request.options, deadline)?;
        let inspector = Inspector { request, pattern, encodings: &self.encodings, inspect };
        let starts = Starts::gather(&request.paths, |path| self.grep_starts(path))?;
        let globs = Globs::new(&starts.relative_globs(&request.globs))?;
        let filter = Filter { globs, ..Filter::new(request.scope) }.with_types(&request.types)?;
        let query = || inspector.pattern.query();
        let walker = Walker { query: Some(&query), ..self.walker(filter, deadline) };
        let (files, mut coverage) = walker.run(&starts.found, &inspector, request.page.need())?;
        starts.report_missing(&mut coverage);
        Ok((files, coverage))
    }
}
