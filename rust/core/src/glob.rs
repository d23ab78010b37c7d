//! The glob operation: the files whose paths match a pattern, one page at a time.

use std::cmp::Reverse;

use crate::glob_matcher::LooseGlobs;
use crate::near_miss::{self, NearMiss};
use crate::source::Kind;
use crate::walk::{FileFinder, Filter, Start, Starts, Walked};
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
    /// If there is no such file, what comes nearest.
    pub near_miss: Option<NearMiss>,
}

impl Engine {
    /// A page of the matching files.
    pub fn glob(&self, request: &GlobRequest, deadline: &Deadline<'_>) -> Result<GlobPage> {
        let mut bases = Vec::new();
        let starts = Starts::gather(&request.paths, |path| {
            let base = self.locate(path, Access::READ)?;
            base.require(Kind::Folder)?;
            bases.push(base.clone());
            Start::of_glob(&self.confinement, &base, &request.patterns, false)
        })?;
        let page = request.page;
        let newest_first = request.order == GlobOrder::NewestFirst;
        // A walk goes in path order, so only in that order can it stop early.
        let need = if newest_first { usize::MAX } else { page.need() };
        let look_alikes = LooseGlobs::new(&request.patterns);
        let walker = self.walker(Filter { look_alikes, ..Filter::new(request.scope) }, deadline);
        let finder = FileFinder { with_times: newest_first };
        let Walked { items: mut files, mut coverage, mut seen } =
            walker.run_noting(&starts.found, &finder, need)?;
        starts.report_missing(&mut coverage);
        let mut near_miss = None;
        if files.is_empty() && !coverage.timed_out {
            let named = |base| Start::named_folder(&self.confinement, base, &request.patterns);
            let folders = bases.iter().filter_map(named);
            seen.look_alikes.extend(folders.map(|folder| (folder.shown, Kind::Folder)));
            near_miss =
                near_miss::unless_failed(self.near_name(&walker, &bases, &starts.found, seen))?;
        }
        if newest_first {
            files.sort_by_key(|file| Reverse(file.item));
        }
        let more = files.len() >= page.need();
        let paths = files.into_iter().skip(page.offset).take(page.limit).map(|file| file.path);
        Ok(GlobPage { paths: paths.collect(), more, coverage, near_miss })
    }
}
