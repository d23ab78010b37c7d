//! Searching one file: whole, or only the blocks that the index cannot rule out.

use std::cell::Cell;
use std::io::{self, Read};
use std::ops::Range;

use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkMatch};

use super::collect::{Collector, Hits, Quota, SearchError};
use super::growth::GrowthGuard;
use super::pattern::Pattern;
use super::request::GrepRequest;
use crate::codec::{self, Decoder, Encoding, Stated, StatedEncodings, Utf8Stream};
use crate::source::{Content, Stream};
use crate::tree::IndexedFile;
use crate::walk::{Verdict, WalkEntry};

/// The size of a thread's read buffer. A smaller file is read in one call and searched in place.
const BUFFER_BYTES: usize = 128 * 1024;
/// The longest line, or with a pattern that spans lines the largest file, that is searched.
const MAX_HELD_BYTES: usize = 256 << 20;

thread_local! {
    /// The read buffer, kept between calls. Zeroing a new one takes as long as searching a few files.
    static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// What one thread needs to search files.
pub(super) struct FileSearcher<'a> {
    /// The thread's own copy of the pattern.
    pattern: Pattern<'a>,
    /// What drives that pattern over a file.
    searchers: Searchers<'a>,
    /// The thread's [`BUFFER`], which is put back on drop.
    buffer: Vec<u8>,
    /// The files whose encoding was stated.
    encodings: &'a StatedEncodings,
}

/// One searcher for each way of searching, made on first use.
struct Searchers<'a> {
    /// What was asked for.
    request: &'a GrepRequest,
    /// Whether the pattern spans lines.
    spans_lines: bool,
    /// Indexed by the two arguments of [`Searchers::get`].
    made: [[Option<Searcher>; 2]; 2],
}

impl<'a> FileSearcher<'a> {
    pub fn new(
        request: &'a GrepRequest,
        pattern: &Pattern<'a>,
        encodings: &'a StatedEncodings,
    ) -> Self {
        let searchers =
            Searchers { request, spans_lines: pattern.spans_lines(), made: Default::default() };
        FileSearcher { pattern: pattern.clone(), searchers, buffer: BUFFER.take(), encodings }
    }

    /// Finds the file's `quota` of matches. If the call must stop, it gives those found so far.
    pub fn search(&mut self, entry: &WalkEntry<'_>, quota: Quota) -> io::Result<Hits> {
        let stated =
            if self.encodings.is_empty() { None } else { self.encodings.get(&entry.real()) };
        // The index holds a file's text as guessed, not as stated.
        let verdict = if stated.is_some() { Verdict::Unknown } else { entry.verdict() };
        if matches!(verdict, Verdict::CannotMatch) {
            return Ok(Hits::default());
        }
        let FileSearcher { pattern, searchers, buffer, .. } = self;
        let (request, content) = (searchers.request, entry.open()?);
        buffer.resize(BUFFER_BYTES, 0);
        let new_collector = || Collector::new(request, pattern, entry.check, quota);
        let mut collector = new_collector();
        // A match that spans lines could reach into a block that was ruled out.
        let by_line = !pattern.spans_lines();
        let with_lines = quota.with_lines;
        let mut search =
            FileSearch { searchers, with_lines, pattern, buffer, content: &*content, entry };
        let searched = match verdict {
            Verdict::Blocks(indexed, runs)
                if by_line && indexed.can_read_blocks(&content.stat()?) =>
            {
                search.blocks(indexed, &runs, &mut collector)
            }
            _ => search.whole(stated, &mut collector, new_collector),
        };
        match searched {
            Err(SearchError(error)) if (entry.check)().is_ok() => Err(explain(error, pattern)),
            _ => Ok(collector.hits),
        }
    }
}

impl Drop for FileSearcher<'_> {
    fn drop(&mut self) {
        BUFFER.set(std::mem::take(&mut self.buffer));
    }
}

impl Searchers<'_> {
    /// The searcher that gives line numbers and context or not, and reads a stream or a slice.
    fn get(&mut self, with_lines: bool, streaming: bool) -> &mut Searcher {
        self.made[usize::from(with_lines)][usize::from(streaming)].get_or_insert_with(|| {
            let mut builder = SearcherBuilder::new();
            // A searcher of slices never uses its own buffer, so that is kept to one byte.
            let heap_limit = if streaming { MAX_HELD_BYTES } else { 1 };
            builder.bom_sniffing(false).heap_limit(Some(heap_limit));
            builder.multi_line(self.spans_lines).invert_match(self.request.invert);
            if with_lines {
                builder.before_context(self.request.before).after_context(self.request.after);
            }
            builder.line_number(with_lines).build()
        })
    }
}

/// `text` as a stream for a searcher, which fails if the searcher would run out of memory.
fn guarded<R>(text: R) -> GrowthGuard<R> {
    GrowthGuard::new(text, MAX_HELD_BYTES)
}

/// Rewords the error for the searcher's heap limit, which `grep-searcher` marks only by its text.
fn explain(error: io::Error, pattern: &Pattern<'_>) -> io::Error {
    if !error.to_string().starts_with("configured allocation limit") {
        return error;
    }
    let what = if pattern.spans_lines() { "too large for multiline" } else { "a line is too long" };
    io::Error::other(format!("{what} (over {} MiB)", MAX_HELD_BYTES >> 20))
}

/// One search of one file.
struct FileSearch<'a, 'r> {
    /// The thread's searchers.
    searchers: &'a mut Searchers<'r>,
    /// Whether lines are kept, or only counted.
    with_lines: bool,
    /// What to find.
    pattern: &'a Pattern<'a>,
    /// The thread's read buffer.
    buffer: &'a mut [u8],
    /// The open file.
    content: &'a dyn Content,
    /// The file as the walk gave it.
    entry: &'a WalkEntry<'a>,
}

impl FileSearch<'_, '_> {
    /// Searches all of the file's text, unless it is binary.
    ///
    /// Nearly every file is plain UTF-8, so it is searched as that, and checked in the same pass.
    /// If it turns out not to be, the search starts again with a new collector, on the decoded text.
    fn whole<'c>(
        &mut self,
        stated: Option<Stated>,
        collector: &mut Collector<'c>,
        new_collector: impl Fn() -> Collector<'c>,
    ) -> Result<(), SearchError> {
        let stream = |offset| Stream { content: self.content, offset, check: self.entry.check };
        let mut rest = stream(0);
        let len = rest.fill(self.buffer).map_err(SearchError)?;
        let head = &self.buffer[..len];
        let mut was_valid_so_far = false;
        if stated.is_none()
            && let Some(bom) = codec::utf8_start(head)
        {
            let head = &head[bom..];
            if len == BUFFER_BYTES {
                let mut text = Utf8Stream::new(head, rest);
                let searcher = self.searchers.get(self.with_lines, true);
                searcher.search_reader(self.pattern, guarded(&mut text), &mut *collector)?;
                was_valid_so_far = !text.met_invalid;
                if was_valid_so_far && (text.is_complete || text.is_ascii) {
                    return Ok(());
                }
            } else if codec::is_utf8(head) {
                let searcher = self.searchers.get(self.with_lines, false);
                return searcher.search_slice(self.pattern, head, collector);
            }
        }
        let form = codec::detect_file(head, &stream(0), stated).map_err(SearchError)?;
        // A search that stopped early stands if the rest of the file does not change the verdict.
        if was_valid_so_far && form.is_some_and(|form| form.encoding == Encoding::Utf8) {
            return Ok(());
        }
        *collector = new_collector();
        collector.hits.is_binary = form.is_none();
        let Some(form) = form else { return Ok(()) };
        let text = Decoder::new(stream(form.bom as u64), form);
        self.searchers.get(self.with_lines, true).search_reader(
            self.pattern,
            guarded(text),
            collector,
        )
    }

    /// Searches only `runs`, each a range of consecutive blocks of the file, and the blocks around
    /// them that context may reach into.
    fn blocks(
        &mut self,
        indexed: &IndexedFile,
        mut runs: &[Range<usize>],
        collector: &mut Collector<'_>,
    ) -> Result<(), SearchError> {
        let GrepRequest { before, after, .. } = *self.searchers.request;
        let runs = if self.with_lines && before + after > 0 {
            // Most runs have no match, and so need no context.
            while let [first, rest @ ..] = runs {
                let mut any = AnyMatch(false);
                self.search_bytes(indexed.extent(first).0, false, &mut any)?;
                if any.0 {
                    break;
                }
                runs = rest;
            }
            indexed.with_context(runs, before as u64, after as u64)
        } else {
            runs.to_vec()
        };
        for run in &runs {
            let (bytes, lines_before) = indexed.extent(run);
            collector.lines_before = lines_before;
            self.search_bytes(bytes, self.with_lines, &mut *collector)?;
            if collector.is_full() {
                break;
            }
        }
        Ok(())
    }

    /// Searches `bytes` of the file, which are whole lines.
    fn search_bytes(
        &mut self,
        bytes: Range<u64>,
        with_lines: bool,
        sink: impl Sink<Error = SearchError>,
    ) -> Result<(), SearchError> {
        (self.entry.check)().map_err(|error| SearchError(io::Error::other(error)))?;
        let mut stream =
            Stream { content: self.content, offset: bytes.start, check: self.entry.check };
        let len = bytes.end - bytes.start;
        let streaming = len > BUFFER_BYTES as u64;
        let searcher = self.searchers.get(with_lines, streaming);
        if streaming {
            searcher.search_reader(self.pattern, guarded(stream.take(len)), sink)
        } else {
            let len = stream.fill(&mut self.buffer[..len as usize]).map_err(SearchError)?;
            searcher.search_slice(self.pattern, &self.buffer[..len], sink)
        }
    }
}

/// A sink that notes whether anything matches, and stops there.
struct AnyMatch(bool);

impl Sink for AnyMatch {
    type Error = SearchError;

    fn matched(&mut self, _: &Searcher, _: &SinkMatch<'_>) -> Result<bool, SearchError> {
        self.0 = true;
        Ok(false)
    }
}
