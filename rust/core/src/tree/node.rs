//! A folder's sorted entries, and what the index knows about each.
//!
//! A scan makes one short-lived [`Node`] per folder. The index keeps a tree of them, which is
//! copied on write, so a search walks its own snapshot without a lock.

use std::io;
use std::sync::Arc;

use super::indexed_file::IndexedFile;
use super::summary::{Names, Spans};
use crate::rules::Rules;
use crate::source::{Folder, Kind};

/// A watched folder. The watch lasts while a node holds this.
pub(crate) struct Watch {
    /// From the root.
    pub path: Vec<u8>,
}

/// What the index knows of an entry.
#[derive(Clone, Default)]
pub(crate) enum Known {
    #[default]
    Nothing,
    /// A file that is not worth another try at signing until it changes.
    Unsignable,
    /// The first three repeat what `signed` holds, to save following the pointer.
    File {
        first_block: u32,
        blocks: u32,
        aliased: bool,
        signed: Arc<IndexedFile>,
    },
    Folder(Arc<Node>),
}

#[derive(Clone)]
pub(crate) struct Entry {
    start: u32,
    len: u16,
    pub kind: Kind,
    /// `None` until someone needs to know.
    pub ignored: Option<bool>,
    pub known: Known,
}

/// Reasons to visit a folder or one below it. More may be set than hold.
pub(crate) mod flag {
    /// Changed since it was listed, or has a folder that is not indexed.
    pub const STALE: u8 = 1;
    /// Its names or rules can change without an event.
    pub const UNWATCHED: u8 = 2;
    /// Has a file without a signature.
    pub const UNSIGNED: u8 = 4;
    /// Has a file that can be written by another name, or that cannot be signed.
    pub const UNVOUCHED: u8 = 8;
    pub const IGNORED_FILE: u8 = 16;
    pub const IGNORED_FOLDER: u8 = 32;
}

#[derive(Clone)]
pub(crate) struct Node {
    /// `/a/b/c/`, so that one substring search tests every name.
    pub names: Vec<u8>,
    pub entries: Vec<Entry>,
    /// The rules for the entries.
    pub rules: Arc<Rules>,
    /// The folder's stamp from before it was listed, if it had settled.
    pub stamp: Option<u64>,
    pub watch: Option<Arc<Watch>>,
    /// An event said that the names or rules have changed.
    pub stale: bool,
    /// Some of its rules live where its watch cannot see them change.
    pub polled: bool,
    pub flags: u8,
    /// Covers the number of every signed block in or below it.
    pub blocks: Spans,
    /// Covers the name of every file in or below it.
    pub file_names: Names,
}

impl Node {
    /// Lists `folder`. The node has the `rules` from above until its own are loaded.
    pub fn list(
        folder: &dyn Folder,
        rules: Arc<Rules>,
        check: &dyn Fn() -> crate::Result<()>,
    ) -> io::Result<Node> {
        let (mut names, mut entries) = (Vec::with_capacity(512), Vec::with_capacity(32));
        names.push(b'/');
        folder.entries(&mut |name, kind| {
            if entries.len() % 1024 == 1023 {
                check().map_err(io::Error::other)?;
            }
            let start = u32::try_from(names.len()).map_err(io::Error::other)?;
            let len = u16::try_from(name.len()).map_err(io::Error::other)?;
            entries.push(Entry { start, len, kind, ignored: None, known: Known::Nothing });
            names.extend_from_slice(name);
            names.push(b'/');
            Ok(())
        })?;
        entries.sort_unstable_by(|a, b| a.name(&names).cmp(b.name(&names)));
        // A name can be listed twice while the folder changes.
        entries.dedup_by(|a, b| a.name(&names) == b.name(&names));
        let (stamp, watch, blocks, file_names) = Default::default();
        Ok(Node {
            names,
            entries,
            rules,
            stamp,
            watch,
            stale: false,
            polled: false,
            flags: 0,
            blocks,
            file_names,
        })
    }

    pub fn name(&self, entry: &Entry) -> &[u8] {
        entry.name(&self.names)
    }

    pub fn position(&self, name: &[u8]) -> Option<usize> {
        self.entries.binary_search_by(|entry| self.name(entry).cmp(name)).ok()
    }

    pub fn child(&self, name: &[u8]) -> Option<&Arc<Node>> {
        self.entries[self.position(name)?].folder()
    }

    pub fn children(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.entries.iter().filter_map(Entry::folder)
    }

    /// Takes over what `old` knew of the names that are still here.
    pub fn inherit(&mut self, old: &Node, same_rules: bool) {
        let mut olds = old.entries.iter().peekable();
        for entry in &mut self.entries {
            let name = entry.name(&self.names);
            while olds.next_if(|other| old.name(other) < name).is_some() {}
            let same = olds.next_if(|other| old.name(other) == name && other.kind == entry.kind);
            entry.known = same.map(|same| same.known.clone()).unwrap_or_default();
            entry.ignored = same.filter(|_| same_rules).and_then(|same| same.ignored);
        }
    }

    /// Works out `flags`, `blocks` and `file_names` from the entries.
    pub fn summarise(&mut self) {
        let unwatched = self.watch.is_none() || self.polled;
        self.flags = if unwatched { flag::UNWATCHED } else { 0 };
        self.flags |= if self.stale { flag::STALE } else { 0 };
        (self.blocks, self.file_names) = Default::default();
        for entry in &self.entries {
            if entry.kind == Kind::File {
                self.file_names.add(entry.name(&self.names));
            }
            match (&entry.known, entry.kind, entry.ignored == Some(true)) {
                (_, Kind::Folder, true) => self.flags |= flag::IGNORED_FOLDER,
                (_, Kind::File, true) => self.flags |= flag::IGNORED_FILE,
                (Known::Nothing, Kind::Folder, _) => self.flags |= flag::STALE,
                (Known::Nothing, Kind::File, _) => self.flags |= flag::UNSIGNED,
                (Known::Nothing, ..) => {}
                (Known::Unsignable, ..) => self.flags |= flag::UNVOUCHED,
                (&Known::File { first_block, blocks, aliased, .. }, ..) => {
                    self.flags |= if aliased { flag::UNVOUCHED } else { 0 };
                    self.blocks.cover(first_block..first_block + blocks);
                }
                (Known::Folder(child), ..) => {
                    self.flags |= child.flags;
                    self.file_names.merge(&child.file_names);
                    child.blocks.iter().for_each(|span| self.blocks.cover(span));
                }
            }
        }
    }
}

impl Entry {
    fn name<'a>(&self, names: &'a [u8]) -> &'a [u8] {
        &names[self.start as usize..][..self.len.into()]
    }

    pub fn folder(&self) -> Option<&Arc<Node>> {
        match &self.known {
            Known::Folder(node) => Some(node),
            _ => None,
        }
    }
}
