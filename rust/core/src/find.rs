//! The glob operation.

use std::cmp::Reverse;
use std::io;

use crate::source::Kind;
use crate::walk::{Filter, Start, Visitor, WalkEntry};
use crate::{Access, Budget, Coverage, Engine, Page, Result, Scope};

/// Which files to find.
pub struct FindRequest<'a> {
    pub pattern: &'a [u8],
    pub path: &'a [u8],
    pub newest_first: bool,
    pub page: Page,
    pub scope: Scope,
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
    /// A page of the matching files, and whether there are more.
    pub fn find(
        &self,
        request: &FindRequest<'_>,
        budget: &Budget<'_>,
    ) -> Result<(Vec<Vec<u8>>, bool, Coverage)> {
        let base = self.locate(request.path, Access::READ)?;
        base.require(Kind::Folder)?;
        let starts = Start::of_glob(&self.sandbox, &base, request.pattern, false)?;
        let FindRequest { newest_first, page, .. } = *request;
        let need = if newest_first { usize::MAX } else { page.need() };
        let walker = self.walker(Filter::new(request.scope), budget);
        let (mut files, coverage) =
            walker.run(&starts, &Finder { with_times: newest_first }, need)?;
        if newest_first {
            files.sort_by_key(|file| Reverse(file.item));
        }
        let more = files.len() >= page.need();
        let paths = files.into_iter().skip(page.offset).take(page.limit).map(|file| file.path);
        Ok((paths.collect(), more, coverage))
    }
}
