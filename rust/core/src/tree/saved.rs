//! The tree in an index snapshot: each folder, then its entries, with subfolders in their places.
//!
//! Only facts that a stamp can prove are saved. A loaded tree has no watches and no summaries, and is
//! of use only as the starting point of a full refresh.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::indexed_file::{BlockEnd, IndexedFile, ReleasedBlocks};
use super::node::{Entry, Known, MAX_DEPTH, Node};
use crate::rules::Rules;
use crate::source::Kind;
use crate::wire::{Decoder, Encoder, corrupt};
use crate::{Deadline, name};

/// Every kind of entry, in the order of their numbers.
const KINDS: [Kind; 4] = [Kind::File, Kind::Folder, Kind::Link, Kind::Special];

/// Saves `node` and all below it. Its absolute path has `path_len` bytes.
pub(crate) fn save(node: &Node, path_len: usize, output: &mut Encoder) {
    let stamp = node.stamp.filter(|_| !node.stale);
    output.flag(stamp.is_some());
    output.put(stamp.unwrap_or_default());
    node.rules.save_own(path_len, output);
    output.bytes(&node.names);
    output.count(node.entries.len());
    for entry in &node.entries {
        output.put(entry.name_start);
        output.put(entry.name_len);
        output.put(entry.kind as u8);
        output.flag(entry.ignored.is_some());
        output.flag(entry.ignored == Some(true));
        match &entry.known {
            Known::Folder(child) => {
                output.flag(true);
                save(child, path_len + 1 + node.name(entry).len(), output);
            }
            // No stamp will ever prove a file that was indexed before it had settled.
            Known::File { aliased, file, .. } if file.settled => {
                output.flag(true);
                output.flag(*aliased);
                save_file(file, output);
            }
            Known::File { .. } | Known::Nothing | Known::Unindexable => output.flag(false),
        }
    }
}

fn save_file(file: &IndexedFile, output: &mut Encoder) {
    output.put([file.blocks.start, file.blocks.end]);
    output.put(file.stamp);
    output.count(file.block_ends.len());
    for end in &file.block_ends {
        output.put([end.offset, end.lines]);
    }
}

/// Loads what [`save`] saved.
pub(crate) struct TreeLoader<'a> {
    /// The bytes that are left.
    pub input: Decoder<'a>,
    /// Where the files' block numbers go when they are dropped.
    pub released: &'a ReleasedBlocks,
    /// Stops the loading.
    pub deadline: &'a Deadline<'a>,
    /// Whether the rules from above the root are as they were. If not, what is ignored is not known.
    pub same_rules: bool,
    /// The block numbers of the files loaded so far.
    pub blocks: Vec<Range<u32>>,
}

impl TreeLoader<'_> {
    /// The next folder, which is at the absolute `path`, `depth` below the root and under `rules_above`.
    pub fn folder(
        &mut self,
        path: &[u8],
        rules_above: &Arc<Rules>,
        depth: usize,
    ) -> io::Result<Arc<Node>> {
        self.deadline.check().map_err(io::Error::other)?;
        if depth > MAX_DEPTH {
            return Err(corrupt());
        }
        let stamp = self.input.flag()?.then_some(self.input.get()?);
        let rules = rules_above.load_own(path, &mut self.input)?;
        let names = self.input.bytes()?;
        let count = self.input.count()?;
        let mut entries = Vec::with_capacity(count);
        for _ in 0..count {
            entries.push(self.entry(path, names, &rules, depth)?);
        }
        Ok(Arc::new(Node { stamp, ..Node::new(names.to_vec(), entries, rules) }))
    }

    fn entry(
        &mut self,
        path: &[u8],
        names: &[u8],
        rules: &Arc<Rules>,
        depth: usize,
    ) -> io::Result<Entry> {
        let (name_start, name_len): (u32, u16) = (self.input.get()?, self.input.get()?);
        // A name is opened relative to its folder, so it must not lead anywhere else.
        let name = names.get(name_start as usize..).and_then(|rest| rest.get(..name_len.into()));
        let name = name
            .filter(|name| !matches!(*name, b"" | b"." | b"..") && !name.contains(&b'/'))
            .ok_or_else(corrupt)?;
        let kind = *KINDS.get(usize::from(self.input.get::<u8>()?)).ok_or_else(corrupt)?;
        let ignored = self.input.flag()?.then_some(self.input.flag()?).filter(|_| self.same_rules);
        let known = match (self.input.flag()?, kind) {
            (false, _) => Known::Nothing,
            (true, Kind::Folder) => {
                Known::Folder(self.folder(&name::join(path, name), rules, depth + 1)?)
            }
            (true, _) => self.file()?,
        };
        Ok(Entry { name_start, name_len, kind, ignored, known })
    }

    fn file(&mut self) -> io::Result<Known> {
        let aliased = self.input.flag()?;
        let [first_block, end]: [u32; 2] = self.input.get()?;
        let block_count = end.checked_sub(first_block).ok_or_else(corrupt)?;
        let stamp = self.input.get()?;
        let block_ends = (0..self.input.count()?)
            .map(|_| self.input.get().map(|[offset, lines]: [u64; 2]| BlockEnd { offset, lines }))
            .collect::<io::Result<_>>()?;
        self.blocks.push(first_block..end);
        let file = Arc::new(IndexedFile {
            blocks: first_block..end,
            stamp,
            settled: true,
            block_ends,
            released: self.released.clone(),
        });
        Ok(Known::File { first_block, block_count, aliased, file })
    }
}
