//! Searching one file: whole, or only the blocks that the index leaves.

use std::cell::Cell;
use std::io::{self, Read};
use std::ops::Range;

use grep_searcher::{Searcher, SearcherBuilder};

use super::GrepRequest;
use super::collect::{Collector, Halt, Hits, Share};
use super::pattern::Pattern;
use crate::codec::{self, Encoding};
use crate::source::{Content, Stream};
use crate::tree::IndexedFile;
use crate::walk::{Verdict, WalkEntry};

/// A smaller file is read in one call and searched in place.
const BUFFER_BYTES: usize = 128 * 1024;
/// The longest line, or with a pattern that spans lines the largest file, that is searched.
const MAX_HELD_BYTES: usize = 256 << 20;

thread_local! {
    /// Kept between calls: clearing a new one takes as long as searching a few files.
    static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// What one thread needs to search files.
pub(super) struct FileSearcher<'a> {
    pattern: Pattern<'a>,
    searchers: Searchers<'a>,
    buffer: Vec<u8>,
}

/// One searcher for each way of searching, made on first use.
struct Searchers<'a> {
    request: &'a GrepRequest,
    spans_lines: bool,
    made: [[Option<Searcher>; 2]; 2],
}

impl<'a> FileSearcher<'a> {
    pub fn new(request: &'a GrepRequest, pattern: &Pattern<'a>) -> Self {
        let searchers =
            Searchers { request, spans_lines: pattern.spans_lines, made: Default::default() };
        FileSearcher { pattern: pattern.clone(), searchers, buffer: BUFFER.take() }
    }

    /// The file's `share` of matches. If the call must stop, those found so far.
    pub fn search(&mut self, found: &WalkEntry<'_>, share: Share) -> io::Result<Hits> {
        let verdict = found.verdict();
        if matches!(verdict, Verdict::CannotMatch) {
            return Ok(Hits::default());
        }
        let FileSearcher { pattern, searchers, buffer } = self;
        let (request, content) = (searchers.request, found.open()?);
        buffer.resize(BUFFER_BYTES, 0);
        let mut collector = Collector::new(request, pattern, &*content, found.check, share);
        let with_context = share.lines && request.before + request.after > 0;
        let by_line = !pattern.spans_lines && !with_context;
        let with_lines = share.lines;
        let mut pass = Pass { searchers, with_lines, pattern, buffer, content: &*content, found };
        let searched = match verdict {
            Verdict::Blocks(signed, runs)
                if by_line && signed.can_read_blocks(&content.stat()?) =>
            {
                pass.blocks(signed, &runs, &mut collector)
            }
            _ => pass.whole(&mut collector),
        };
        match searched {
            Err(Halt(error)) if (found.check)().is_ok() => Err(explain(error, pattern)),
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
    /// Only one that is `streaming` needs a buffer of its own.
    fn get(&mut self, with_lines: bool, streaming: bool) -> &mut Searcher {
        self.made[usize::from(with_lines)][usize::from(streaming)].get_or_insert_with(|| {
            let mut builder = SearcherBuilder::new();
            builder.bom_sniffing(false).heap_limit(Some(if streaming {
                MAX_HELD_BYTES
            } else {
                1
            }));
            builder.multi_line(self.spans_lines).invert_match(self.request.invert);
            if with_lines {
                builder.before_context(self.request.before).after_context(self.request.after);
            }
            builder.line_number(with_lines).build()
        })
    }
}

/// The searcher tells that its heap limit was reached only in words.
fn explain(error: io::Error, pattern: &Pattern<'_>) -> io::Error {
    if !error.to_string().starts_with("configured allocation limit") {
        return error;
    }
    let what = if pattern.spans_lines { "too large for multiline" } else { "a line is too long" };
    io::Error::other(format!("{what} (over {} MiB)", MAX_HELD_BYTES >> 20))
}

/// One search of one file.
struct Pass<'a, 'r> {
    searchers: &'a mut Searchers<'r>,
    with_lines: bool,
    pattern: &'a Pattern<'a>,
    buffer: &'a mut [u8],
    content: &'a dyn Content,
    found: &'a WalkEntry<'a>,
}

impl Pass<'_, '_> {
    fn whole(&mut self, collector: &mut Collector<'_>) -> Result<(), Halt> {
        let mut rest = Stream { content: self.content, offset: 0, check: self.found.check };
        let len = rest.fill(self.buffer).map_err(Halt)?;
        let Some((encoding, bom)) = codec::sniff(&self.buffer[..len]) else { return Ok(()) };
        if bom > 0 {
            collector.encoding = Encoding::Utf8.into();
        }
        let head = &self.buffer[bom..len];
        let streaming = len == BUFFER_BYTES || encoding != Encoding::Utf8;
        let searcher = self.searchers.get(self.with_lines, streaming);
        match streaming {
            true => searcher.search_reader(
                self.pattern,
                codec::searchable(head.chain(rest), encoding),
                collector,
            ),
            false => searcher.search_slice(self.pattern, head, collector),
        }
    }

    fn blocks(
        &mut self,
        signed: &IndexedFile,
        runs: &[Range<usize>],
        collector: &mut Collector<'_>,
    ) -> Result<(), Halt> {
        for run in runs {
            (self.found.check)().map_err(|error| Halt(io::Error::other(error)))?;
            let bytes;
            (bytes, collector.lines_before) = signed.extent(run);
            let mut stream =
                Stream { content: self.content, offset: bytes.start, check: self.found.check };
            let len = bytes.end - bytes.start;
            let streaming = len > BUFFER_BYTES as u64;
            let searcher = self.searchers.get(self.with_lines, streaming);
            if streaming {
                searcher.search_reader(self.pattern, stream.take(len), &mut *collector)?;
            } else {
                let len = stream.fill(&mut self.buffer[..len as usize]).map_err(Halt)?;
                searcher.search_slice(self.pattern, &self.buffer[..len], &mut *collector)?;
            }
            if collector.is_full() {
                break;
            }
        }
        Ok(())
    }
}
