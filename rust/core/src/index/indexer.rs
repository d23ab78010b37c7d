//! Reading files and making a signature for each of their blocks.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use memmap2::MmapMut;

use super::signature::{Signature, SignatureMaker};
use crate::Result;
use crate::codec;
use crate::parallel::{TaskResult, Work};
use crate::source::{Folder, Kind, Stat, Stream};
use crate::tree::{BlockEnd, IndexedFile, Known, ReleasedBlocks};

/// A block ends at the first line end after this many bytes.
const BLOCK_BYTES: usize = 32 * 1024;
/// How much of a file is read at a time.
const BUFFER_BYTES: usize = 256 * 1024;
/// A file with a longer line is not indexed: its block and signature would take too much memory.
const MAX_LINE_BYTES: usize = 16 << 20;

/// A file's signatures before they are stored. A binary file has none, and so never matches.
pub(super) struct FileSignatures {
    /// One signature for each block.
    pub signatures: Vec<Signature>,
    /// The file's `stat` from just before it was read.
    stat: Stat,
    /// Whether any later write is sure to change its stamp.
    settled: bool,
    /// See [`IndexedFile::block_ends`].
    block_ends: Vec<BlockEnd>,
}

impl FileSignatures {
    /// The tree's entry for this file, once the store has given it the numbers `blocks`.
    pub fn into_known(self, blocks: Range<u32>, released: &ReleasedBlocks) -> Known {
        let first_block = blocks.start;
        let block_count = blocks.len() as u32;
        let file = Arc::new(IndexedFile {
            blocks,
            stamp: self.stat.stamp(),
            settled: self.settled,
            block_ends: self.block_ends.into(),
            released: released.clone(),
        });
        Known::File { first_block, block_count, aliased: self.stat.aliased, file }
    }
}

/// The result of trying to index a file.
pub(super) enum Attempt {
    /// It was read, and these are its signatures.
    Read(FileSignatures),
    /// It was written a moment ago, and so is likely to be written again.
    Postponed,
    /// It is too large for the memory budget, or has too long a line.
    TooLarge,
    /// It could not be read, or is no longer a file. The next round tries again.
    Failed,
}

/// The parallel work of reading files and making their signatures.
pub(super) struct Indexer<'a> {
    /// The folder from which the files' paths start.
    pub root: &'a dyn Folder,
    /// Whether to index files that were just written, instead of postponing them.
    pub include_unsettled: bool,
    /// The largest file whose signatures could fit in the memory budget.
    pub max_file_bytes: u64,
    /// The time by which stamps are judged to have settled.
    pub clock: fn() -> SystemTime,
}

impl<'a> Work for Indexer<'a> {
    type Task = &'a [Vec<u8>];
    type Item = (&'a [u8], Attempt);
    type Local = (SignatureMaker, Vec<u8>);

    fn local(&self) -> Self::Local {
        (SignatureMaker::new(), vec![0; BUFFER_BYTES])
    }

    fn perform(
        &self,
        (maker, buffer): &mut Self::Local,
        paths: Self::Task,
        check: &dyn Fn() -> Result<()>,
    ) -> Result<TaskResult<Self::Task, Self::Item>> {
        let mut attempts = Vec::with_capacity(paths.len());
        for path in paths {
            let attempt = self.index_file(path, maker, buffer, check).unwrap_or_else(|error| {
                match error.kind() {
                    io::ErrorKind::FileTooLarge => Attempt::TooLarge,
                    _ => Attempt::Failed,
                }
            });
            attempts.push((&path[..], attempt));
            check()?;
        }
        Ok(TaskResult::Done(attempts, 0))
    }
}

impl Indexer<'_> {
    /// Reads the file at `path` and makes its signatures.
    fn index_file(
        &self,
        path: &[u8],
        maker: &mut SignatureMaker,
        buffer: &mut [u8],
        check: &dyn Fn() -> Result<()>,
    ) -> io::Result<Attempt> {
        // The time and the stamp come first: a write during the reading then changes the stamp.
        let now = (self.clock)();
        let content = self.root.file(path)?;
        let mut stat = content.stat()?;
        stat.aliased |= content.is_mounted();
        let settled = stat.is_settled(now);
        if stat.kind != Kind::File {
            return Ok(Attempt::Failed);
        } else if stat.size > self.max_file_bytes {
            return Ok(Attempt::TooLarge);
        } else if !settled && !self.include_unsettled {
            return Ok(Attempt::Postponed);
        }
        let mut file =
            FileSignatures { signatures: Vec::new(), stat, settled, block_ends: Vec::new() };
        let stream = |offset| Stream { content: &*content, offset, check };
        let mut rest = stream(0);
        let filled = rest.fill(&mut buffer[..BUFFER_BYTES])?;
        let (head, is_whole) = (&buffer[..filled], filled < BUFFER_BYTES);
        if codec::is_plain_file(head, (!is_whole).then_some(&rest))? {
            if is_whole {
                file.add_blocks(maker, buffer, filled, io::empty())?;
            } else {
                file.add_blocks(maker, buffer, filled, rest)?;
            }
        } else if let Some(form) = codec::detect_file(head, &rest, None)? {
            // Other text is indexed as it is searched: decoded. Offsets in that text are not those
            // of the file, so none are kept.
            let text = codec::Decoder::new(stream(form.bom as u64), form);
            file.add_blocks(maker, buffer, 0, text)?;
            file.block_ends.clear();
        }
        if file.signatures.len() == 1 {
            file.block_ends.clear();
        }
        Ok(Attempt::Read(file))
    }
}

impl FileSignatures {
    /// Cuts into blocks the `filled` bytes in `usual_buffer` and then `rest`, and adds a signature for each.
    fn add_blocks(
        &mut self,
        maker: &mut SignatureMaker,
        usual_buffer: &mut [u8],
        mut filled: usize,
        mut rest: impl Read,
    ) -> io::Result<()> {
        // `buffer[start..filled]` is read and not yet in a block.
        let mut start = 0;
        let mut at_end = false;
        let mut block_end = BlockEnd::default();
        // For long lines. It is a mapping because a thread's heap would keep so large a buffer.
        let mut large_buffer: Option<MmapMut> = None;
        while start < filled || !at_end {
            let buffer = large_buffer.as_deref_mut().unwrap_or(&mut *usual_buffer);
            let held = &buffer[start..filled];
            let line_end = held.get(BLOCK_BYTES..).and_then(|tail| memchr::memchr(b'\n', tail));
            if line_end.is_some() || at_end {
                let block = line_end.map_or(held, |at| &held[..=BLOCK_BYTES + at]);
                self.signatures.push(maker.signature(block));
                block_end.offset += block.len() as u64;
                // Line counts are used only for the blocks that follow, so the last needs none.
                if line_end.is_some() {
                    block_end.lines += memchr::memchr_iter(b'\n', block).count() as u64;
                }
                self.block_ends.push(block_end);
                start += block.len();
                continue;
            }
            buffer.copy_within(start..filled, 0);
            filled -= start;
            start = 0;
            if filled >= MAX_LINE_BYTES {
                return Err(io::ErrorKind::FileTooLarge.into());
            } else if filled == buffer.len() {
                let mut larger = MmapMut::map_anon(MAX_LINE_BYTES)?;
                larger[..filled].copy_from_slice(buffer);
                large_buffer = Some(larger);
                continue;
            }
            let read = rest.read(&mut buffer[filled..])?;
            filled += read;
            at_end = read == 0;
        }
        Ok(())
    }
}
