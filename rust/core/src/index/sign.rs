//! Reading files and making a signature for each of their blocks.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use super::grams::{Signature, Signer};
use crate::Result;
use crate::codec;
use crate::parallel::{Outcome, Work};
use crate::source::{Folder, Kind, Stat, Stream};
use crate::tree::{Cut, IndexedFile, Known, Released};

/// A block ends at the first line end after this many bytes.
const BLOCK_BYTES: usize = 32 * 1024;
const BUFFER_BYTES: usize = 256 * 1024;
/// A file with a longer line is not signed: its signature would be too full to rule anything out.
const MAX_LINE_BYTES: usize = 16 << 20;

/// A file's signatures before they are stored. A binary file has none, and so never matches.
pub(super) struct Draft {
    pub signatures: Vec<Signature>,
    stat: Stat,
    settled: bool,
    cuts: Vec<Cut>,
}

impl Draft {
    pub fn into_known(self, blocks: Range<u32>, released: &Released) -> Known {
        let (first_block, count) = (blocks.start, blocks.len() as u32);
        let (stamp, settled, cuts) = (self.stat.stamp(), self.settled, self.cuts.into());
        let signed =
            Arc::new(IndexedFile { blocks, stamp, settled, cuts, released: released.clone() });
        Known::File { first_block, blocks: count, aliased: self.stat.aliased, signed }
    }
}

/// What came of trying to sign a file.
pub(super) enum Attempt {
    Signed(Draft),
    /// Written a moment ago, and so likely to be written again.
    TooFresh,
    TooLarge,
    Failed,
}

/// Signs files, given by their paths from `root`.
pub(super) struct Signing<'a> {
    pub root: &'a dyn Folder,
    /// Whether to sign files that have not settled.
    pub eager: bool,
    /// A larger file's signatures could not be stored.
    pub max_file_bytes: u64,
    pub clock: fn() -> SystemTime,
}

impl<'a> Work for Signing<'a> {
    type Task = &'a [Vec<u8>];
    type Item = (&'a [u8], Attempt);
    type Local = (Signer, Vec<u8>);

    fn local(&self) -> Self::Local {
        (Signer::new(), vec![0; BUFFER_BYTES])
    }

    fn perform(
        &self,
        (signer, buffer): &mut Self::Local,
        paths: Self::Task,
        check: &dyn Fn() -> Result<()>,
    ) -> Result<Outcome<Self::Task, Self::Item>> {
        let mut attempts = Vec::with_capacity(paths.len());
        for path in paths {
            let attempt =
                self.sign(path, signer, buffer, check).unwrap_or_else(|error| match error.kind() {
                    io::ErrorKind::FileTooLarge => Attempt::TooLarge,
                    _ => Attempt::Failed,
                });
            attempts.push((&path[..], attempt));
            check()?;
        }
        Ok(Outcome::Done(attempts, 0))
    }
}

impl Signing<'_> {
    fn sign(
        &self,
        path: &[u8],
        signer: &mut Signer,
        buffer: &mut Vec<u8>,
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
        } else if !settled && !self.eager {
            return Ok(Attempt::TooFresh);
        }
        let mut draft = Draft { signatures: Vec::new(), stat, settled, cuts: Vec::new() };
        let stream = |offset| Stream { content: &*content, offset, check };
        let mut rest = stream(0);
        let filled = rest.fill(&mut buffer[..BUFFER_BYTES])?;
        match codec::sniff(&buffer[..filled]) {
            None => {}
            Some((_, 0)) if filled < BUFFER_BYTES => {
                draft.cut(signer, buffer, filled, io::empty())?
            }
            Some((_, 0)) => draft.cut(signer, buffer, filled, rest)?,
            Some((encoding, bom)) => {
                draft.cut(signer, buffer, 0, codec::searchable(stream(bom as u64), encoding))?;
                draft.cuts.clear();
            }
        }
        if draft.signatures.len() == 1 {
            draft.cuts.clear();
        }
        Ok(Attempt::Signed(draft))
    }
}

impl Draft {
    /// Signs, block by block, the `filled` bytes in `buffer` and then `rest`.
    fn cut(
        &mut self,
        signer: &mut Signer,
        buffer: &mut Vec<u8>,
        mut filled: usize,
        mut rest: impl Read,
    ) -> io::Result<()> {
        let (mut start, mut ended, mut cut) = (0, false, Cut::default());
        while start < filled || !ended {
            let held = &buffer[start..filled];
            let line_end = held.get(BLOCK_BYTES..).and_then(|tail| memchr::memchr(b'\n', tail));
            if let Some(len) =
                line_end.map(|at| BLOCK_BYTES + at + 1).or(ended.then_some(held.len()))
            {
                self.signatures.push(signer.sign(&held[..len]));
                cut.offset += len as u64;
                cut.lines +=
                    line_end.map_or(0, |_| memchr::memchr_iter(b'\n', &held[..len]).count() as u64);
                self.cuts.push(cut);
                start += len;
                continue;
            }
            buffer.copy_within(start..filled, 0);
            (start, filled) = (0, filled - start);
            if filled >= MAX_LINE_BYTES {
                return Err(io::ErrorKind::FileTooLarge.into());
            } else if filled == buffer.len() {
                buffer.resize(2 * filled, 0);
            }
            let read = rest.read(&mut buffer[filled..])?;
            (filled, ended) = (filled + read, read == 0);
        }
        Ok(())
    }
}
