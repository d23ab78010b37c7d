//! The glob operation.

use std::cmp::Reverse;
use std::io;

use crate::source::Kind;
use crate::walk::{Filter, Start, Visitor, WalkEntry};
use crate::{Access, Budget, Coverage, Engine, Page, Result, Scope};

/// Which files to find.
pub struct GlobRequest {
    /// The glob that their paths match, starting at `path`.
    pub pattern: Vec<u8>,
    /// The folder to search.
    pub path: Vec<u8>,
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
    /// As results show them, but not yet escaped.
    pub paths: Vec<Vec<u8>>,
    /// Whether there are files after this page.
    pub more: bool,
    /// What was not looked at.
    pub coverage: Coverage,
}

/// Takes every file that the walk selects.
pub(crate) struct Finder {
    pub with_times: bool,
}

impl Visitor for Finder {
    type Item = i64;
    type Local = ();
    const BATCH: usize = 512;

    fn local(&self) {}

    fn visit(&self, _: &mut (), found: &WalkEntry<'_>) -> io::Result<Option<(i64, usize)>> {
        Ok(Some((if self.with_times { found.stat()?.modified_ns } else { 0 }, 1)))
    }
}

impl Engine {
    /// A page of the matching files.
    pub fn glob(&self, request: &GlobRequest, budget: &Budget<'_>) -> Result<GlobPage> {
        let base = self.locate(&request.path, Access::READ)?;
        base.require(Kind::Folder)?;
        let starts = Start::of_glob(&self.sandbox, &base, &request.pattern, false)?;
        let page = request.page;
        let newest_first = request.order == GlobOrder::NewestFirst;
        let need = if newest_first { usize::MAX } else { page.need() };
        let walker = self.walker(Filter::new(request.scope), budget);
        let (mut files, coverage) =
            walker.run(&starts, &Finder { with_times: newest_first }, need)?;
        if newest_first {
            files.sort_by_key(|file| Reverse(file.item));
        }
        let more = files.len() >= page.need();
        let paths = files.into_iter().skip(page.offset).take(page.limit).map(|file| file.path);
        Ok(GlobPage { paths: paths.collect(), more, coverage })
    }
}
