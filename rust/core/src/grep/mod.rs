//! The grep operation: the lines or files that match a pattern, one page at a time.
//!
//! The pattern is parsed (`syntax`, `cost`) and compiled (`pattern`, which is `regular` or
//! `backtrack`). A walk then visits the files that the index cannot rule out. Each is searched
//! (`file`), its matches become lines (`collect`), and this module cuts the page from them.
//! If there are none, `probe` tries the pattern's `variants`.

mod backtrack;
mod collect;
mod cost;
mod file;
mod growth;
mod inspect;
mod mend;
mod pattern;
mod probe;
mod regular;
mod request;
mod required;
mod results;
mod syntax;
mod variants;

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use collect::{Hits, Quota};
use file::FileSearcher;
pub(crate) use pattern::Pattern;
use probe::Miss;
pub use request::{GrepMode, GrepRequest, PatternOptions};
use results::FileMatches;
pub use results::GrepPage;

use crate::codec::StatedEncodings;
use crate::glob::{GlobOrder, GlobRequest};
use crate::glob_matcher::{Globs, LooseGlobs, has_wildcards};
use crate::index::Query;
use crate::near_miss::{self, NearMiss};
use crate::source::Kind;
use crate::walk::{
    FileFinder, Filter, Seen, Start, Starts, Visited, Visitor, WalkEntry, Walked, Walker,
};
use crate::{Access, Code, Coverage, Deadline, Engine, EscapedPath, Page, Result, read};

/// The visitor that searches each file of a walk.
struct Grep<'a> {
    /// What was asked for.
    request: &'a GrepRequest,
    /// Its pattern, compiled.
    pattern: Pattern<'a>,
    /// Which matches the walk takes from each file.
    quota: Quota,
    /// The files whose encoding was stated.
    encodings: &'a StatedEncodings,
    /// Set once a file has turned out to be binary.
    met_binary: AtomicBool,
}

/// A file in which the walk found a match.
struct MatchingFile {
    /// What it found.
    hits: Hits,
    /// The file's absolute path, if its matches were only counted, so it may be searched again.
    real: Option<Vec<u8>>,
}

impl<'a> Grep<'a> {
    fn new(
        request: &'a GrepRequest,
        encodings: &'a StatedEncodings,
        deadline: &'a Deadline<'a>,
    ) -> Result<Self> {
        let take = match request.mode {
            GrepMode::Content => request.max_per_file.min(request.page.need()),
            GrepMode::Files => 1,
            GrepMode::Count => request.max_per_file,
        };
        let with_lines = request.mode == GrepMode::Content && !request.must_count_first();
        let pattern = Pattern::new(&request.pattern, request.options, deadline)?;
        Ok(Grep {
            request,
            pattern,
            quota: Quota { skip: 0, take, with_lines },
            encodings,
            met_binary: AtomicBool::new(false),
        })
    }

    /// How many results a file with `matches` counts as.
    fn weight(&self, matches: usize) -> usize {
        match self.request.mode {
            GrepMode::Content => matches,
            GrepMode::Files | GrepMode::Count => matches.min(1),
        }
    }
}

impl<'a> Visitor for Grep<'a> {
    type Item = MatchingFile;
    type Local = FileSearcher<'a>;
    const BATCH: usize = 24;

    fn local(&self) -> FileSearcher<'a> {
        FileSearcher::new(self.request, &self.pattern, self.encodings)
    }

    fn visit(
        &self,
        searcher: &mut FileSearcher<'a>,
        entry: &WalkEntry<'_>,
    ) -> io::Result<Option<(MatchingFile, usize)>> {
        let hits = searcher.search(entry, self.quota)?;
        if hits.is_binary {
            self.met_binary.store(true, Relaxed);
        }
        if hits.count == 0 {
            return Ok(None);
        }
        let weight = self.weight(hits.count);
        let real = if self.quota.with_lines { None } else { Some(entry.real()) };
        Ok(Some((MatchingFile { hits, real }, weight)))
    }
}

impl Engine {
    /// A page of matches, by file.
    pub fn grep(&self, request: &GrepRequest, deadline: &Deadline<'_>) -> Result<GrepPage> {
        let grep = Grep::new(request, &self.encodings, deadline)?;
        let starts = Starts::gather(&request.paths, |path| self.grep_starts(path))?;
        let globs = starts.relative_globs(&request.globs);
        let filter = Filter {
            globs: Globs::new(&globs)?,
            look_alikes: LooseGlobs::new(&globs),
            ..Filter::new(request.scope)
        };
        let filter = filter.with_types(&request.types)?;
        let query = || if request.invert { Query::All } else { grep.pattern.query() };
        let walker = Walker { query: Some(&query), ..self.walker(filter, deadline) };
        let Walked { items: files, mut coverage, seen } =
            walker.run_noting(&starts.found, &grep, request.page.need())?;
        starts.report_missing(&mut coverage);

        let mut near_miss = None;
        if files.is_empty() {
            // A walk passes over binary files in silence, but one that was named is an error.
            if let [start] = &starts.found[..]
                && start.location.kind() == Some(Kind::File)
                && self.stated_encoding(&start.location.real).is_none()
            {
                read::require_text(&start.location)?;
            }
            if !coverage.timed_out {
                near_miss = self.explain_miss(&grep, walker, &starts.found, seen, &mut coverage)?;
            }
        }

        let found: usize = files.iter().map(|file| file.weight).sum();
        let files = self.cut_page(files, &grep, deadline)?;
        // The deadline may have cut short the second search of the files on the page.
        if !grep.quota.with_lines
            && deadline.check().is_err_and(|error| error.code == Code::Timeout)
        {
            coverage.timed_out = true;
        }
        let shown: usize = files.iter().map(|file| grep.weight(file.count)).sum();
        let more = found.saturating_sub(request.page.offset) > shown;
        Ok(GrepPage { files, more, coverage, near_miss })
    }

    /// What comes nearest to a search that found nothing. It also sets `coverage.no_files`.
    fn explain_miss(
        &self,
        grep: &Grep<'_>,
        walker: Walker<'_>,
        starts: &[Start],
        mut seen: Seen,
        coverage: &mut Coverage,
    ) -> Result<Option<NearMiss>> {
        let request = grep.request;
        let walker = Walker { query: None, ..walker };
        let is_filtered = !request.globs.is_empty()
            || !request.types.is_empty()
            || starts.iter().any(Start::has_pattern);
        if is_filtered && !seen.visited {
            coverage.no_files = true;
            // The index may have ruled out the files by their content, before their names were seen.
            if seen.index.is_some() {
                let first = walker.run_noting(starts, &FileFinder { with_times: false }, 1)?;
                coverage.no_files = first.items.is_empty() && !first.coverage.timed_out;
                if coverage.no_files {
                    seen = first.seen;
                }
            }
        }
        let only_paths_select = request.globs.is_empty() && request.types.is_empty();
        near_miss::unless_failed(if coverage.no_files && only_paths_select {
            self.near_path(request, &seen, walker.deadline)
        } else if coverage.no_files {
            let bases: Vec<_> = starts.iter().map(|start| start.location.clone()).collect();
            self.near_name(&walker, &bases, starts, seen)
        } else if request.invert {
            Ok(None)
        } else {
            let met_binary = grep.met_binary.load(Relaxed);
            let (pattern, filter) = (&grep.pattern, &walker.filter);
            self.near_match(
                Miss { request, pattern, starts, filter, seen, met_binary },
                walker.deadline,
            )
        })
    }

    /// What comes nearest to the globs among the paths of `request`, which selected no file.
    fn near_path(
        &self,
        request: &GrepRequest,
        seen: &Seen,
        deadline: &Deadline<'_>,
    ) -> Result<Option<NearMiss>> {
        if !seen.can_walk_again() {
            return Ok(None);
        }
        let request = GlobRequest {
            patterns: request.paths.iter().map(|path| path.as_escaped().to_vec()).collect(),
            paths: vec![EscapedPath::new(".")],
            order: GlobOrder::Path,
            page: Page { offset: 0, limit: 1 },
            scope: request.scope,
        };
        Ok(self.glob(&request, &deadline.within(near_miss::BUDGET))?.near_miss)
    }

    /// Where a search of `path` starts. It is read as a glob only if nothing has that very name.
    fn grep_starts(&self, path: &EscapedPath) -> Result<Vec<Start>> {
        let located = self.locate(path, Access::READ);
        let exists = located.as_ref().is_ok_and(|location| location.stat.is_some());
        let glob = path.as_escaped();
        if !exists && has_wildcards(glob) {
            // `{src,lib}` is two paths, not two names to find at any depth.
            let only_braces =
                glob.starts_with(b"{") && !glob.iter().any(|byte| b"*?[/".contains(byte));
            let glob = if only_braces { [b"./", glob].concat() } else { glob.to_vec() };
            let root = self.locate(&EscapedPath::new("."), Access::READ)?;
            let starts = Start::of_glob(&self.confinement, &root, &[glob], true)?;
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

    /// The part of `files` that is on the requested page, by its offset, limit and byte cap.
    fn cut_page(
        &self,
        files: Vec<Visited<MatchingFile>>,
        grep: &Grep<'_>,
        deadline: &Deadline<'_>,
    ) -> Result<Vec<FileMatches>> {
        let request = grep.request;
        let mut skip = request.page.offset;
        let mut room = request.page.limit;
        let mut bytes = 0;
        let mut searcher = None;
        let mut page = Vec::new();
        for Visited { path, item: MatchingFile { mut hits, real }, weight } in files {
            if skip >= weight {
                skip -= weight;
                continue;
            }
            if room == 0 || bytes >= request.max_bytes {
                break;
            }
            let take = room.min(weight - skip);
            room -= take;
            if request.mode == GrepMode::Content {
                if let Some(real) = real {
                    let searcher = searcher.get_or_insert_with(|| grep.local());
                    let quota = Quota { skip, take, with_lines: true };
                    hits = self.search_again(&real, searcher, quota, deadline)?;
                }
                hits.keep_first(take, request.after);
                bytes += hits.lines.iter().map(|line| line.text.len()).sum::<usize>();
                // What this file's byte cap left out starts the next page, so this page ends here.
                if hits.count < take {
                    room = 0;
                }
            }
            skip = 0;
            if hits.count > 0 {
                page.push(FileMatches { path, count: hits.count, lines: hits.lines });
            }
        }
        Ok(page)
    }

    /// Searches the file at the absolute path `real` for its lines. It has none if it has gone.
    fn search_again(
        &self,
        real: &[u8],
        searcher: &mut FileSearcher<'_>,
        quota: Quota,
        deadline: &Deadline<'_>,
    ) -> Result<Hits> {
        let file = self.confinement.locate_from(self.confinement.root(), real, Access::READ)?;
        let searched = searcher.search(&WalkEntry::named(&file, &|| deadline.check()), quota);
        match searched.map_err(|error| file.error(&error)) {
            Err(error) if error.code == Code::NotFound => Ok(Hits::default()),
            searched => searched,
        }
    }
}
