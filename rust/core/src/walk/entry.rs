//! An entry as a visitor gets it: the means to open it, and what the index says about its content.

use std::cell::OnceCell;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use crate::index::IndexView;
use crate::source::{Content, Folder, Kind, Purpose, Stat};
use crate::tree::{Entry, IndexedFile, Known, Listing};
use crate::{Location, Result, name};

/// Opening a folder pays once this many of its files are opened.
const WORTH_OPENING: usize = 3;

/// The folder of a batch of entries, opened only when needed. A walk that had the folder's names
/// from the index has not opened it.
pub(super) struct LazyFolder<'a> {
    /// The folder's entries and path.
    listing: &'a Listing,
    /// How many entries the batch has.
    batch_len: usize,
    /// The folder's handle, once it has been opened here.
    opened: OnceCell<Arc<dyn Folder>>,
}

impl<'a> LazyFolder<'a> {
    pub fn new(listing: &'a Listing, batch_len: usize) -> Self {
        LazyFolder { listing, batch_len, opened: OnceCell::new() }
    }

    /// The folder's path from the nearest open one; empty if it is itself open.
    fn relative_path(&self) -> &[u8] {
        self.listing.ancestor.relative(&self.listing.path)
    }

    /// The folder's handle, opened on first use.
    fn get(&self) -> io::Result<&dyn Folder> {
        let ancestor = &*self.listing.ancestor.folder;
        if self.relative_path().is_empty() {
            return Ok(ancestor);
        }
        if let Some(opened) = self.opened.get() {
            return Ok(&**opened);
        }
        let opened = ancestor.folder(self.relative_path(), Purpose::Pass)?;
        Ok(&**self.opened.get_or_init(|| opened))
    }

    /// Opens the file `name`. In a small batch that is done from the ancestor, in one call.
    fn file(&self, name: &[u8]) -> io::Result<Box<dyn Content>> {
        if self.batch_len < WORTH_OPENING && !self.relative_path().is_empty() {
            return self.listing.ancestor.folder.file(&name::join(self.relative_path(), name));
        }
        self.get()?.file(name)
    }
}

/// Where a [`WalkEntry`] came from.
enum Origin<'a> {
    /// A walk selected it from a folder.
    Listed { folder: &'a LazyFolder<'a>, entry: &'a Entry, view: Option<&'a IndexView> },
    /// The caller named it.
    Named(&'a Location),
}

/// An entry that a walk selected, or a file that was named.
pub(crate) struct WalkEntry<'a> {
    /// How it is reached.
    origin: Origin<'a>,
    /// Its name in its folder.
    pub name: &'a [u8],
    /// What it is, links not followed.
    pub kind: Kind,
    /// 1 for an entry of the folder where the walk started.
    pub depth: usize,
    /// Fails once the visit should stop.
    pub check: &'a dyn Fn() -> Result<()>,
}

/// What the index says about a file's content.
pub(crate) enum Verdict<'a> {
    /// The whole file must be searched.
    Unknown,
    /// The file need not be opened.
    CannotMatch,
    /// Only these runs of its blocks can match, provided that the file is still as it was indexed.
    Blocks(&'a IndexedFile, Vec<Range<usize>>),
}

impl<'a> WalkEntry<'a> {
    /// An entry that a walk selected from `folder`.
    pub(super) fn listed(
        folder: &'a LazyFolder<'a>,
        entry: &'a Entry,
        depth: usize,
        view: Option<&'a IndexView>,
        check: &'a dyn Fn() -> Result<()>,
    ) -> Self {
        let name = folder.listing.node.name(entry);
        WalkEntry {
            origin: Origin::Listed { folder, entry, view },
            name,
            kind: entry.kind,
            depth,
            check,
        }
    }

    /// A file that the caller named.
    pub fn named(file: &'a Location, check: &'a dyn Fn() -> Result<()>) -> Self {
        let name = name::split_last(&file.real).1;
        WalkEntry { origin: Origin::Named(file), name, kind: Kind::File, depth: 0, check }
    }

    /// Opens it for reading.
    pub fn open(&self) -> io::Result<Box<dyn Content>> {
        match self.origin {
            Origin::Listed { folder, .. } => folder.file(self.name),
            Origin::Named(file) => Ok(file.open().map_err(io::Error::other)?.0),
        }
    }

    /// Describes it, links not followed.
    pub fn stat(&self) -> io::Result<Stat> {
        match self.origin {
            Origin::Listed { folder, .. } => folder.get()?.stat(self.name),
            Origin::Named(file) => file.stat.ok_or_else(|| io::ErrorKind::NotFound.into()),
        }
    }

    /// Its absolute path, without links.
    pub fn real(&self) -> Vec<u8> {
        match self.origin {
            Origin::Listed { folder, .. } => name::join(&folder.listing.path, self.name),
            Origin::Named(file) => file.real.to_vec(),
        }
    }

    /// False if the index has signatures for it, which a binary file does not get.
    pub fn may_be_binary(&self) -> bool {
        !matches!(self.origin, Origin::Listed { entry, .. } if entry.has_indexed_text())
    }

    /// Asks the index which of the file's blocks can match, if its signatures are current.
    pub fn verdict(&self) -> Verdict<'a> {
        let Origin::Listed { folder, entry, view: Some(view) } = self.origin else {
            return Verdict::Unknown;
        };
        let (&Known::File { first_block, block_count, aliased, ref file }, Some(candidates)) =
            (&entry.known, &view.candidates)
        else {
            return Verdict::Unknown;
        };
        if !folder.listing.trust.file_is_current(file, aliased, || self.stat()) {
            view.report_drift();
            return Verdict::Unknown;
        }
        if !candidates.any(first_block..first_block + block_count) {
            Verdict::CannotMatch
        } else if block_count == 1 {
            Verdict::Unknown
        } else {
            Verdict::Blocks(file, candidates.runs(first_block, block_count))
        }
    }
}
