//! An entry as a visitor gets it.

use std::cell::OnceCell;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use crate::index::Snapshot;
use crate::source::{Content, Folder, Kind, Purpose, Stat};
use crate::tree::{Entry, IndexedFile, Known, View, below};
use crate::{Location, Result, name};

/// Opening a folder pays once this many of its files are opened.
const WORTH_OPENING: usize = 3;

/// The folder of a batch of entries, which the index may have spared the walk from opening.
pub(super) struct LazyFolder<'a> {
    view: &'a View,
    batch: usize,
    opened: OnceCell<Arc<dyn Folder>>,
}

impl<'a> LazyFolder<'a> {
    pub fn new(view: &'a View, batch: usize) -> Self {
        LazyFolder { view, batch, opened: OnceCell::new() }
    }

    fn rest(&self) -> &[u8] {
        below(&self.view.path, self.view.via.1)
    }

    fn get(&self) -> io::Result<&dyn Folder> {
        let via = &*self.view.via.0;
        match self.opened.get() {
            _ if self.rest().is_empty() => Ok(via),
            Some(opened) => Ok(&**opened),
            None => {
                via.folder(self.rest(), Purpose::Pass).map(|f| &**self.opened.get_or_init(|| f))
            }
        }
    }

    fn file(&self, name: &[u8]) -> io::Result<Box<dyn Content>> {
        if self.batch < WORTH_OPENING && !self.rest().is_empty() {
            return self.view.via.0.file(&name::join(self.rest(), name));
        }
        self.get()?.file(name)
    }
}

enum Origin<'a> {
    Listed { folder: &'a LazyFolder<'a>, entry: &'a Entry, snapshot: Option<&'a Snapshot> },
    Named(&'a Location),
}

/// An entry that a walk selected, or a file that was named.
pub(crate) struct WalkEntry<'a> {
    origin: Origin<'a>,
    pub name: &'a [u8],
    pub kind: Kind,
    /// 1 for an entry of the folder where the walk started.
    pub depth: usize,
    /// Fails once the visit should stop.
    pub check: &'a dyn Fn() -> Result<()>,
}

/// The index's verdict on a file's content.
pub(crate) enum Verdict<'a> {
    Unknown,
    CannotMatch,
    /// Only these of its blocks can match, if it still is as it was signed.
    Blocks(&'a IndexedFile, Vec<Range<usize>>),
}

impl<'a> WalkEntry<'a> {
    pub(super) fn listed(
        folder: &'a LazyFolder<'a>,
        entry: &'a Entry,
        depth: usize,
        snapshot: Option<&'a Snapshot>,
        check: &'a dyn Fn() -> Result<()>,
    ) -> Self {
        let (name, kind) = (folder.view.node.name(entry), entry.kind);
        WalkEntry { origin: Origin::Listed { folder, entry, snapshot }, name, kind, depth, check }
    }

    pub fn named(file: &'a Location, check: &'a dyn Fn() -> Result<()>) -> Self {
        let name = name::split_last(&file.real).1;
        WalkEntry { origin: Origin::Named(file), name, kind: Kind::File, depth: 0, check }
    }

    pub fn open(&self) -> io::Result<Box<dyn Content>> {
        match self.origin {
            Origin::Listed { folder, .. } => folder.file(self.name),
            Origin::Named(file) => Ok(file.open().map_err(io::Error::other)?.0),
        }
    }

    pub fn stat(&self) -> io::Result<Stat> {
        match self.origin {
            Origin::Listed { folder, .. } => folder.get()?.stat(self.name),
            Origin::Named(file) => file.stat.ok_or_else(|| io::ErrorKind::NotFound.into()),
        }
    }

    /// Absolute, without links.
    pub fn real(&self) -> Vec<u8> {
        match self.origin {
            Origin::Listed { folder, .. } => name::join(&folder.view.path, self.name),
            Origin::Named(file) => file.real.clone(),
        }
    }

    /// A block is passed over only if its signature is current and rules it out. Where no watch
    /// vouches for a signature, the file's stamp must.
    pub fn verdict(&self) -> Verdict<'a> {
        let Origin::Listed { folder, entry, snapshot: Some(snapshot) } = self.origin else {
            return Verdict::Unknown;
        };
        let (Known::File { first_block, blocks, aliased, signed }, Some(candidates)) =
            (&entry.known, &snapshot.candidates)
        else {
            return Verdict::Unknown;
        };
        if (!folder.view.vouched || *aliased) && !self.stat().is_ok_and(|stat| signed.proves(&stat))
        {
            snapshot.report_drift();
            return Verdict::Unknown;
        }
        match candidates.any(*first_block..first_block + blocks) {
            false => Verdict::CannotMatch,
            true if *blocks == 1 => Verdict::Unknown,
            true => Verdict::Blocks(signed, candidates.runs(*first_block, *blocks)),
        }
    }
}
