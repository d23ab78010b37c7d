//! The grep operation.

mod backtrack;
mod collect;
mod cost;
mod file;
mod pattern;
mod syntax;

use std::io;

use collect::{Hits, Share};
use file::FileSearcher;
use pattern::Pattern;

use crate::find::Finder;
use crate::glob::{self, Globs};
use crate::index::Query;
use crate::source::Kind;
use crate::walk::{Filter, Start, Visited, Visitor, WalkEntry, Walker};
use crate::{Access, Budget, Code, Coverage, Engine, Page, Result, Scope, read};

const MAX_SPARE_CHARS: usize = 4 << 20;

/// How a pattern is read.
#[derive(Clone, Copy, Default)]
pub struct PatternOptions {
    pub ignore_case: bool,
    pub literal: bool,
    pub word: bool,
    pub multiline: bool,
}

/// What counts as one result: a matching line, or a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GrepMode {
    Content,
    Files,
    Count,
}

/// What to search for, and where. A cap that is not wanted is `usize::MAX`.
pub struct GrepRequest {
    pub pattern: String,
    pub options: PatternOptions,
    /// A file, a folder or a glob.
    pub path: Vec<u8>,
    pub globs: Vec<Vec<u8>>,
    pub types: Vec<String>,
    pub scope: Scope,
    pub mode: GrepMode,
    pub invert: bool,
    pub before: usize,
    pub after: usize,
    pub page: Page,
    pub max_per_file: usize,
    /// Longer lines are cut to this many characters around their match.
    pub width: usize,
    /// One file adds no more matches to a page once it has given this much text.
    pub max_bytes: usize,
}

impl GrepRequest {
    /// Which lines an offset skips, or a byte cap leaves out, is known only once the files before
    /// are searched. If keeping them all meanwhile could take much memory, matches are counted
    /// first, and the files on the page are then searched again.
    fn must_count_first(&self) -> bool {
        let lines = self.page.limit.saturating_mul(1 + self.before + self.after);
        let capped = self.max_bytes != usize::MAX;
        self.page.offset > 0 || (capped && lines.saturating_mul(self.width) > MAX_SPARE_CHARS)
    }
}

/// A matching line, or a line of context.
pub struct Line {
    pub number: u64,
    pub text: String,
    pub is_match: bool,
    /// For a cut line: the column where `text` starts, and the line's length.
    pub window: Option<(usize, usize)>,
}

/// A file's part of a page.
pub struct FileMatches {
    pub path: Vec<u8>,
    pub count: usize,
    pub lines: Vec<Line>,
}

/// One page of a search.
pub struct GrepPage {
    /// The files with a match on the page, in path order.
    pub files: Vec<FileMatches>,
    /// Whether there are results after this page.
    pub more: bool,
    /// What was not looked at.
    pub coverage: Coverage,
}

struct Grep<'a> {
    request: &'a GrepRequest,
    pattern: Pattern<'a>,
    share: Share,
}

impl<'a> Visitor for Grep<'a> {
    /// The hits, and where the file is if they were only counted.
    type Item = (Hits, Vec<u8>);
    type Local = FileSearcher<'a>;
    const BATCH: usize = 24;

    fn local(&self) -> FileSearcher<'a> {
        FileSearcher::new(self.request, &self.pattern)
    }

    fn visit(
        &self,
        searcher: &mut FileSearcher<'a>,
        found: &WalkEntry<'_>,
    ) -> io::Result<Option<(Self::Item, usize)>> {
        let hits = searcher.search(found, self.share)?;
        let weight =
            if self.request.mode == GrepMode::Content { hits.count } else { hits.count.min(1) };
        let real = || if self.share.lines { Vec::new() } else { found.real() };
        Ok((weight > 0).then(|| ((hits, real()), weight)))
    }
}

impl Engine {
    /// A page of matches by file, and whether there are more.
    pub fn grep(&self, request: &GrepRequest, budget: &Budget<'_>) -> Result<GrepPage> {
        let pattern = Pattern::new(&request.pattern, request.options, budget)?;
        let filter = Filter { globs: Globs::new(&request.globs)?, ..Filter::new(request.scope) };
        let filter = filter.with_types(&request.types)?;
        let starts = self.grep_starts(&request.path)?;
        let GrepRequest { page, mode, max_per_file, .. } = *request;
        let take = match mode {
            GrepMode::Content => max_per_file.min(page.need()),
            GrepMode::Files => 1,
            GrepMode::Count => max_per_file,
        };
        let lines = mode == GrepMode::Content && !request.must_count_first();
        let grep = Grep { request, pattern, share: Share { skip: 0, take, lines } };
        let query = || match request.invert {
            true => Query::All,
            false => Query::plan(&grep.pattern.outline, grep.pattern.spans_lines),
        };
        let walker = Walker { query: Some(&query), ..self.walker(filter, budget) };
        let (files, mut coverage) = walker.run(&starts, &grep, page.need())?;
        if let ([], [start]) = (&files[..], &starts[..])
            && start.location.kind() == Some(Kind::File)
        {
            read::require_text(&start.location)?;
        }
        let filtered = !request.globs.is_empty()
            || !request.types.is_empty()
            || starts.iter().any(Start::has_pattern);
        if files.is_empty() && filtered && !coverage.timed_out {
            let walker = Walker { query: None, ..walker };
            let (first, rest) = walker.run(&starts, &Finder { with_times: false }, 1)?;
            coverage.no_files = first.is_empty() && !rest.timed_out;
        }
        let total: usize = files.iter().map(|file| file.weight).sum();
        let shown = self.page_of(files, &grep, budget)?;
        coverage.timed_out |=
            !lines && budget.check().is_err_and(|error| error.code == Code::Timeout);
        let count = |file: &FileMatches| if mode == GrepMode::Content { file.count } else { 1 };
        let more = total.saturating_sub(page.offset) > shown.iter().map(count).sum();
        Ok(GrepPage { files: shown, more, coverage })
    }

    /// A path that exists is taken as it is, whatever characters it has.
    fn grep_starts(&self, path: &[u8]) -> Result<Vec<Start>> {
        let located = self.locate(path, Access::READ);
        if glob::has_wildcards(path) && !located.as_ref().is_ok_and(|found| found.stat.is_some()) {
            // `{src,lib}` is two paths, not two names to find at any depth.
            let only_braces =
                path.starts_with(b"{") && !path.iter().any(|byte| b"*?[/".contains(byte));
            let path = [if only_braces { &b"./"[..] } else { b"" }, path].concat();
            let root = self.locate(b".", Access::READ)?;
            let starts = Start::of_glob(&self.sandbox, &root, &path, true)?;
            if !starts.is_empty() {
                return Ok(starts);
            }
        }
        let location = located?;
        if location.kind() != Some(Kind::Folder) {
            location.require(Kind::File)?;
        }
        Ok(vec![Start::whole(location)])
    }

    fn page_of(
        &self,
        files: Vec<Visited<(Hits, Vec<u8>)>>,
        grep: &Grep<'_>,
        budget: &Budget<'_>,
    ) -> Result<Vec<FileMatches>> {
        let Page { offset: mut skip, limit: mut room } = grep.request.page;
        let (mut shown, mut bytes) = (Vec::new(), 0);
        let mut searcher = None;
        for Visited { path, item: (mut hits, real), weight } in files {
            if skip >= weight {
                skip -= weight;
                continue;
            }
            if room == 0 || bytes >= grep.request.max_bytes {
                break;
            }
            let take = room.min(weight - skip);
            if grep.request.mode == GrepMode::Content {
                if !grep.share.lines {
                    let searcher = searcher.get_or_insert_with(|| grep.local());
                    hits = self.search_again(
                        &real,
                        searcher,
                        Share { skip, take, lines: true },
                        budget,
                    )?;
                }
                hits.keep_first(take, grep.request.after);
                bytes += hits.lines.iter().map(|line| line.text.len()).sum::<usize>();
                // What a file's byte cap left out must come next, so nothing may follow it.
                room = if hits.count < take { take } else { room };
            }
            (skip, room) = (0, room - take);
            shown.extend((hits.count > 0).then_some(FileMatches {
                path,
                count: hits.count,
                lines: hits.lines,
            }));
        }
        Ok(shown)
    }

    fn search_again(
        &self,
        real: &[u8],
        searcher: &mut FileSearcher<'_>,
        share: Share,
        budget: &Budget<'_>,
    ) -> Result<Hits> {
        let file = self.sandbox.locate_from(b"", real, Access::READ)?;
        match searcher
            .search(&WalkEntry::named(&file, &|| budget.check()), share)
            .map_err(|error| file.error(&error))
        {
            Err(error) if error.code == Code::NotFound => Ok(Hits::default()),
            searched => searched,
        }
    }
}
