//! One folder of the tree: its sorted entries, and what the index knows about each.

use std::io;
use std::sync::Arc;

use super::indexed_file::IndexedFile;
use super::summary::{BlockSpans, NameFilter};
use crate::rules::Rules;
use crate::source::{Folder, Kind};

/// Deeper folders are left to the scan, which keeps the recursion over the tree shallow.
pub(crate) const MAX_DEPTH: usize = 200;

/// A watched folder. The kernel's watch is kept for as long as a node holds this.
pub(crate) struct Watch {
    /// The folder's path from the root.
    pub path: Vec<u8>,
}

/// What the index knows of an entry.
#[derive(Clone, Default)]
pub(crate) enum Known {
    /// It is ignored, not yet indexed, or changed since it was.
    #[default]
    Nothing,
    /// A file too large for the index, which is not tried again until it changes.
    Unindexable,
    /// A file with signatures. Its block range is repeated here to save following the pointer.
    File {
        /// The number of its first block.
        first_block: u32,
        /// How many blocks it has.
        block_count: u32,
        /// Whether it can be written by another name, which its folder's watch would not report.
        aliased: bool,
        /// The rest of what is known of it.
        file: Arc<IndexedFile>,
    },
    /// A folder that has been listed.
    Folder(Arc<Node>),
}

/// One name in a folder.
#[derive(Clone)]
pub(crate) struct Entry {
    /// Where the name starts in [`Node::names`].
    pub(super) name_start: u32,
    /// The name's length in bytes.
    pub(super) name_len: u16,
    /// What it is, links not followed.
    pub kind: Kind,
    /// Whether the rules or `skip_dirs` leave it out; `None` if that has not been worked out.
    pub ignored: Option<bool>,
    /// What the index knows of it.
    pub known: Known,
}

/// The bits of [`Node::flags`]: reasons why a search may have to enter a subtree.
///
/// Each says that *some* folder in the subtree is as described. A bit that is set needlessly costs
/// only time.
pub(crate) mod flag {
    /// It has changed since it was listed, or has a subfolder that is not in the tree.
    pub const STALE: u8 = 1;
    /// Its names or rules can change without an event.
    pub const UNWATCHED: u8 = 2;
    /// It has a file that is waiting to be indexed.
    pub const UNINDEXED: u8 = 4;
    /// It has a file that every search must look at: one with another name, or too large to index.
    pub const ALWAYS_CHECK: u8 = 8;
    /// It has an ignored file.
    pub const IGNORED_FILE: u8 = 16;
    /// It has an ignored subfolder.
    pub const IGNORED_FOLDER: u8 = 32;
}

/// A listed folder, with summaries of the subtree below it.
#[derive(Clone)]
pub(crate) struct Node {
    /// All names, joined as `/a/b/c/`, so that one substring search tests every name.
    pub names: Vec<u8>,
    /// The entries, sorted by name.
    pub entries: Vec<Entry>,
    /// The ignore rules for the entries.
    pub rules: Arc<Rules>,
    /// The folder's stamp from before it was listed, if it had settled.
    pub stamp: Option<u64>,
    /// The folder's watch, if it has one.
    pub watch: Option<Arc<Watch>>,
    /// Whether an event has said that the names or rules changed.
    pub stale: bool,
    /// Whether some of its rules are kept where its watch cannot see them change.
    pub has_unwatched_rules: bool,
    /// The [`flag`] bits of this folder and all below it.
    pub flags: u8,
    /// Covers the number of every indexed block in or below it.
    pub blocks: BlockSpans,
    /// Covers the name of every entry in or below it.
    pub file_names: NameFilter,
}

impl Node {
    /// Lists `folder` from the disk. The node has the `rules` from above until its own are loaded.
    pub fn list(
        folder: &dyn Folder,
        rules: Arc<Rules>,
        check: &dyn Fn() -> crate::Result<()>,
    ) -> io::Result<Node> {
        let mut names = Vec::with_capacity(512);
        let mut entries = Vec::with_capacity(32);
        names.push(b'/');
        folder.entries(&mut |name, kind| {
            if entries.len() % 1024 == 1023 {
                check().map_err(io::Error::other)?;
            }
            let name_start = u32::try_from(names.len()).map_err(io::Error::other)?;
            let name_len = u16::try_from(name.len()).map_err(io::Error::other)?;
            entries.try_reserve(1)?;
            names.try_reserve(name.len() + 1)?;
            entries.push(Entry {
                name_start,
                name_len,
                kind,
                ignored: None,
                known: Known::Nothing,
            });
            names.extend_from_slice(name);
            names.push(b'/');
            Ok(())
        })?;
        entries.sort_unstable_by(|a, b| a.name(&names).cmp(b.name(&names)));
        // A name can be listed twice while the folder changes.
        entries.dedup_by(|a, b| a.name(&names) == b.name(&names));
        Ok(Node::new(names, entries, rules))
    }

    /// A node with no stamp, no watch and no summaries.
    pub(super) fn new(names: Vec<u8>, entries: Vec<Entry>, rules: Arc<Rules>) -> Node {
        Node {
            names,
            entries,
            rules,
            stamp: None,
            watch: None,
            stale: false,
            has_unwatched_rules: false,
            flags: 0,
            blocks: BlockSpans::default(),
            file_names: NameFilter::default(),
        }
    }

    /// The name of `entry`, which is one of this node's.
    pub fn name(&self, entry: &Entry) -> &[u8] {
        entry.name(&self.names)
    }

    /// Where `name` is in `entries`.
    pub fn position(&self, name: &[u8]) -> Option<usize> {
        self.entries.binary_search_by(|entry| self.name(entry).cmp(name)).ok()
    }

    /// The node of the subfolder `name`, if it is in the tree.
    pub fn child(&self, name: &[u8]) -> Option<&Arc<Node>> {
        self.entries[self.position(name)?].folder()
    }

    /// The nodes of the subfolders that are in the tree.
    pub fn children(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.entries.iter().filter_map(Entry::folder)
    }

    /// About how much memory this takes, without its subfolders and its indexed files.
    pub fn own_bytes(&self) -> usize {
        // A guess at its allocations' headers and its watch.
        const OVERHEAD: usize = 128;
        size_of::<Node>() + self.names.len() + self.entries.len() * size_of::<Entry>() + OVERHEAD
    }

    /// Whether any of the [`flag`] bits in `flags` is set.
    pub fn has_any(&self, flags: u8) -> bool {
        self.flags & flags != 0
    }

    /// Takes over what `old` knew of the entries that still have the same name and kind.
    pub fn inherit(&mut self, old: &Node, same_rules: bool) {
        // Both lists are sorted, so one pass pairs them.
        let mut olds = old.entries.iter().peekable();
        for entry in &mut self.entries {
            let name = entry.name(&self.names);
            while olds.next_if(|other| old.name(other) < name).is_some() {}
            let same = olds.next_if(|other| old.name(other) == name && other.kind == entry.kind);
            entry.known = same.map_or(Known::Nothing, |same| same.known.clone());
            entry.ignored = match same {
                Some(same) if same_rules => same.ignored,
                _ => None,
            };
        }
    }

    /// Works out `flags`, `blocks` and `file_names` from the entries.
    pub fn summarise(&mut self) {
        // Only a node that the index keeps comes here, and it should keep no room to grow.
        self.names.shrink_to_fit();
        self.entries.shrink_to_fit();
        self.flags = 0;
        self.blocks = BlockSpans::default();
        self.file_names = NameFilter::default();
        if self.watch.is_none() || self.has_unwatched_rules {
            self.flags |= flag::UNWATCHED;
        }
        if self.stale {
            self.flags |= flag::STALE;
        }
        for entry in &self.entries {
            self.file_names.add(entry.name(&self.names));
            let ignored = entry.ignored == Some(true);
            match (&entry.known, entry.kind) {
                (_, Kind::Folder) if ignored => self.flags |= flag::IGNORED_FOLDER,
                (_, Kind::File) if ignored => self.flags |= flag::IGNORED_FILE,
                (Known::Nothing, Kind::Folder) => self.flags |= flag::STALE,
                (Known::Nothing, Kind::File) => self.flags |= flag::UNINDEXED,
                (Known::Nothing, Kind::Link | Kind::Special) => {}
                (Known::Unindexable, _) => self.flags |= flag::ALWAYS_CHECK,
                (&Known::File { first_block, block_count, aliased, .. }, _) => {
                    if aliased {
                        self.flags |= flag::ALWAYS_CHECK;
                    }
                    self.blocks.cover(first_block..first_block + block_count);
                }
                (Known::Folder(child), _) => {
                    self.flags |= child.flags;
                    self.file_names.merge(&child.file_names);
                    for span in child.blocks.iter() {
                        self.blocks.cover(span);
                    }
                }
            }
        }
    }
}

impl Entry {
    fn name<'a>(&self, names: &'a [u8]) -> &'a [u8] {
        &names[self.name_start as usize..][..self.name_len.into()]
    }

    /// Whether it is, or is a folder that holds, a file with signatures.
    pub fn has_indexed_text(&self) -> bool {
        match &self.known {
            Known::File { block_count, .. } => *block_count > 0,
            Known::Folder(node) => node.blocks.iter().next().is_some(),
            _ => false,
        }
    }

    /// Its node, if it is a folder that is in the tree.
    pub fn folder(&self) -> Option<&Arc<Node>> {
        match &self.known {
            Known::Folder(node) => Some(node),
            _ => None,
        }
    }
}
