//! The glob operation: the files whose paths match a pattern, one page at a time.

use std::cmp::Reverse;
use std::io;

use crate::source::Kind;
use crate::walk::{Filter, Start, Starts, Visitor, WalkEntry};
use crate::{Access, Coverage, Deadline, Engine, EscapedPath, Page, Result, Scope};

/// Which files to find.
pub struct GlobRequest {
    /// The globs that select them, starting at each of `paths`.
    pub patterns: Vec<Vec<u8>>,
    /// The folders to search.
    pub paths: Vec<EscapedPath>,
    /// How the files are sorted before they are cut into pages.
    pub order: GlobOrder,
    /// Which of them to give.
    pub page: Page,
    /// Whether hidden and ignored files count.
    pub scope: Scope,
}

/// The order of the files that a glob finds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GlobOrder {
    Path,
    NewestFirst,
}

/// One page of the files that a glob finds.
pub struct GlobPage {
    /// As results show them, before escaping.
    pub paths: Vec<Vec<u8>>,
    /// Whether there are files after this page.
    pub more: bool,
    /// What was not looked at.
    pub coverage: Coverage,
}

/// The visitor that takes every file that a walk selects.
pub(crate) struct FileFinder {
    /// Whether to `stat` each file for the time of its last change.
    pub with_times: bool,
}

impl Visitor for FileFinder {
    /// That time in nanoseconds, or 0 if it is not wanted.
    type Item = i64;
    type Local = ();
    const BATCH: usize = 512;

    fn local(&self) {}

    fn visit(&self, _: &mut (), entry: &WalkEntry<'_>) -> io::Result<Option<(i64, usize)>> {
        let modified_ns = if self.with_times { entry.stat()?.modified_ns } else { 0 };
        Ok(Some((modified_ns, 1)))
    }
}

impl Engine {
    /// A page of the matching files.
    pub fn glob(&self, request: &GlobRequest, deadline: &Deadline<'_>) -> Result<GlobPage> {
        let starts = Starts::gather(&request.paths, |path| {
            let base = self.locate(path, Access::READ)?;
            base.require(Kind::Folder)?;
            Start::of_glob(&self.confinement, &base, &request.patterns, false)
        })?;
        let page = request.page;
        let newest_first = request.order == GlobOrder::NewestFirst;
        // A walk goes in path order, so only in that order can it stop early.
        let need = if newest_first { usize::MAX } else { page.need() };
        let walker = self.walker(Filter::new(request.scope), deadline);
        let (mut files, mut coverage) =
            walker.run(&starts.found, &FileFinder { with_times: newest_first }, need)?;
        starts.report_missing(&mut coverage);
        if newest_first {
            files.sort_by_key(|file| Reverse(file.item));
        }
        let more = files.len() >= page.need();
        let paths = files.into_iter().skip(page.offset).take(page.limit).map(|file| file.path);
        Ok(GlobPage { paths: paths.collect(), more, coverage })
    }
}
