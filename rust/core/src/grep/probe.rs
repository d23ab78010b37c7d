//! Finding the nearest match of a search that found none, by trying variants of it.
//!
//! | what was searched | what is tried |
//! |---|---|
//! | a small tree | every variant, then the links and the binary files |
//! | a large one that the index covers | the likeliest variants, each on a few files at most |
//! | any other | nothing: at most a guess is made from the pattern |

use std::io::{self, Read};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use grep_matcher::Matcher;

use super::collect::Quota;
use super::file::FileSearcher;
use super::pattern::Pattern;
use super::request::{GrepMode, GrepRequest};
use super::variants::{self, Variant};
use crate::codec::StatedEncodings;
use crate::index::Query;
use crate::near_miss::{BUDGET, MissReason, NearMiss};
use crate::source::Stream;
use crate::walk::{Filter, SMALL_TREE, Scope, Seen, Start, Verdict, Visitor, WalkEntry, Walker};
use crate::{Deadline, Engine, Result, codec};

/// The most files that a variant is tried on in a large tree.
const MAX_CANDIDATES: usize = 8;
/// How much of a binary file is looked at.
const BINARY_BYTES: u64 = 1 << 20;

/// A search that found nothing.
pub(super) struct Miss<'a> {
    /// What was asked for.
    pub request: &'a GrepRequest,
    /// Its pattern, compiled.
    pub pattern: &'a Pattern<'a>,
    /// Where it looked.
    pub starts: &'a [Start],
    /// Which files it took.
    pub filter: &'a Filter,
    /// What its walk noticed.
    pub seen: Seen,
    /// Whether it opened a binary file.
    pub met_binary: bool,
}

impl Engine {
    /// The first match of the nearest search that has one.
    pub(super) fn near_match(
        &self,
        miss: Miss<'_>,
        deadline: &Deadline<'_>,
    ) -> Result<Option<NearMiss>> {
        let Miss { request, starts, seen, .. } = &miss;
        if !seen.can_walk_again() || deadline.elapsed() > BUDGET {
            return Ok(variants::guess(request));
        }
        let deadline = &deadline.within(BUDGET);
        let is_small = seen.is_small();
        let max_files = if is_small { SMALL_TREE } else { MAX_CANDIDATES };
        let filter =
            Filter { look_alikes: None, entry_budget: Some(SMALL_TREE), ..miss.filter.clone() };
        let first_match = |variant: Variant, starts: &[Start], filter: &Filter| {
            self.first_match(request, variant, starts, filter.clone(), max_files, deadline)
        };
        let same = |reason| Variant::unchanged(reason, request);

        if seen.hidden {
            let scope = Scope { include_hidden: true, ..filter.scope };
            let filter = Filter { scope, ..filter.clone() };
            if let Some(near) = first_match(same(MissReason::Hidden), starts, &filter)? {
                return Ok(Some(near));
            }
        }
        for variant in variants::of(request, is_small) {
            // Asking the index alone takes a fraction of a walk, and mostly settles it.
            if !is_small
                && let Some(index) = &seen.index
                && Pattern::query_for(&variant.pattern, variant.options)
                    .is_none_or(|query| !index.has_candidates_for(&query))
            {
                continue;
            }
            if let Some(near) = first_match(variant, starts, &filter)? {
                return Ok(Some(near));
            }
        }
        if !is_small {
            return Ok(None);
        }

        // The index never shows a search the binary files, nor the links in folders that it skips.
        let mut links = seen.links.clone();
        if miss.met_binary || seen.index.is_some() {
            let walker = self.walker(filter.clone(), deadline);
            let mut walked = walker.run_noting(starts, &BinarySearch(miss.pattern), 1)?;
            if let Some(file) = walked.items.pop() {
                let retry = Some(file.item.to_owned());
                return Ok(Some(NearMiss { retry, ..NearMiss::at(MissReason::Binary, file.path) }));
            }
            links = walked.seen.links;
        }
        if !filter.globs.is_empty() || filter.types.is_some() {
            let filter = Filter { globs: Default::default(), types: None, ..filter.clone() };
            if let Some(near) = first_match(same(MissReason::Filtered), starts, &filter)? {
                return Ok(Some(near));
            }
        }
        links.sort();
        let targets: Vec<_> =
            links.iter().filter_map(|link| self.follow(link)).map(Start::whole).collect();
        first_match(same(MissReason::Link), &targets, &filter)
    }

    /// Where `variant` first matches, if that is within `max_files` files.
    fn first_match(
        &self,
        asked: &GrepRequest,
        variant: Variant,
        starts: &[Start],
        filter: Filter,
        max_files: usize,
        deadline: &Deadline<'_>,
    ) -> Result<Option<NearMiss>> {
        let Variant { reason, pattern, options, retry } = variant;
        let request = GrepRequest {
            pattern,
            options,
            mode: GrepMode::Content,
            before: 0,
            after: 0,
            width: 1,
            ..asked.clone()
        };
        let probe = Probe {
            request: &request,
            pattern: OnceLock::new(),
            encodings: &self.encodings,
            deadline,
            opened: AtomicUsize::new(0),
            max_files,
        };
        let query = || Pattern::query_for(&request.pattern, options).unwrap_or(Query::All);
        let walker = Walker { query: Some(&query), ..self.walker(filter, deadline) };
        let Some(file) = walker.run(starts, &probe, 1)?.0.pop() else { return Ok(None) };
        Ok(file.item.map(|line| NearMiss {
            reason,
            path: Some(file.path),
            line: Some(line),
            retry,
        }))
    }
}

/// The visitor that looks for a variant's first match.
struct Probe<'a> {
    /// The variant.
    request: &'a GrepRequest,
    /// Its pattern. Most often the index leaves no file, so it is compiled only for the first.
    pattern: OnceLock<Option<Pattern<'a>>>,
    /// The files whose encoding was stated.
    encodings: &'a StatedEncodings,
    /// When to give up.
    deadline: &'a Deadline<'a>,
    /// How many files have been opened.
    opened: AtomicUsize,
    /// How many may be.
    max_files: usize,
}

impl<'a> Visitor for Probe<'a> {
    /// The line of the match. `None` ends the walk without one.
    type Item = Option<u64>;
    type Local = Option<FileSearcher<'a>>;
    const BATCH: usize = 24;

    fn local(&self) -> Self::Local {
        None
    }

    fn visit(
        &self,
        searcher: &mut Self::Local,
        entry: &WalkEntry<'_>,
    ) -> io::Result<Option<(Option<u64>, usize)>> {
        const GIVE_UP: Option<(Option<u64>, usize)> = Some((None, 1));
        if matches!(entry.verdict(), Verdict::CannotMatch) {
            return Ok(None);
        }
        if self.opened.fetch_add(1, Relaxed) >= self.max_files {
            return Ok(GIVE_UP);
        }
        let request = self.request;
        let compile = || Pattern::new(&request.pattern, request.options, self.deadline).ok();
        let Some(pattern) = self.pattern.get_or_init(compile) else { return Ok(GIVE_UP) };
        let searcher =
            searcher.get_or_insert_with(|| FileSearcher::new(request, pattern, self.encodings));
        let hits = searcher.search(entry, Quota { skip: 0, take: 1, with_lines: true })?;
        Ok(hits.lines.first().map(|line| (Some(line.number), 1)))
    }
}

/// The visitor that looks for a pattern at the start of each binary file.
struct BinarySearch<'a>(&'a Pattern<'a>);

impl Visitor for BinarySearch<'_> {
    /// The encoding in which the file has a match.
    type Item = &'static str;
    type Local = Vec<u8>;
    const BATCH: usize = 24;

    fn local(&self) -> Vec<u8> {
        Vec::new()
    }

    fn visit(
        &self,
        bytes: &mut Vec<u8>,
        entry: &WalkEntry<'_>,
    ) -> io::Result<Option<(&'static str, usize)>> {
        if !entry.may_be_binary() {
            return Ok(None);
        }
        let content = entry.open()?;
        let mut stream = Stream { content: &*content, offset: 0, check: entry.check };
        bytes.clear();
        stream.by_ref().take(8192).read_to_end(bytes)?;
        if codec::sniff(bytes).is_some() {
            return Ok(None);
        }
        stream.take(BINARY_BYTES).read_to_end(bytes)?;
        let holds = |text: &[u8]| {
            let is_match = |text: &[u8]| self.0.is_match(text).unwrap_or(false);
            if self.0.spans_lines() {
                is_match(text)
            } else {
                text.split(|&byte| byte == b'\n').any(is_match)
            }
        };
        if holds(bytes) {
            return Ok(Some(("utf-8", 1)));
        }
        // Most of UTF-16's NULs are the high bytes of ASCII characters.
        let nuls_from = |first| bytes.iter().skip(first).step_by(2).filter(|&&b| b == 0).count();
        let (name, encoding) = if nuls_from(1) >= nuls_from(0) {
            ("utf-16-le", encoding_rs::UTF_16LE)
        } else {
            ("utf-16-be", encoding_rs::UTF_16BE)
        };
        let (text, _) = encoding.decode_without_bom_handling(bytes);
        Ok(holds(text.as_bytes()).then_some((name, 1)))
    }
}
