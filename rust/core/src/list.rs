//! The list operation: the entries of a folder, to a given depth, one page at a time.

use std::io;

use crate::source::{Kind, Stat};
use crate::walk::{Filter, Start, Visitor, WalkEntry, Walker};
use crate::{Access, Coverage, Deadline, Engine, Error, EscapedPath, Page, Result, Scope};

/// What to list.
pub struct ListRequest {
    /// The folder.
    pub path: EscapedPath,
    /// How many levels to list; 1 for the folder's own entries.
    pub depth: usize,
    /// Which of the entries to give.
    pub page: Page,
    /// Whether hidden and ignored entries count.
    pub scope: Scope,
    /// Whether to `stat` each entry.
    pub details: bool,
}

/// One name in a listing.
pub struct ListEntry {
    /// As results show it, before escaping.
    pub path: Vec<u8>,
    /// What it is. A link is not followed.
    pub kind: Kind,
    /// How far below the listed folder it is, from 1.
    pub depth: usize,
    /// Its size and times, if details were asked for.
    pub stat: Option<Stat>,
}

/// One page of a listing.
pub struct ListPage {
    /// In path order, each folder before its content.
    pub entries: Vec<ListEntry>,
    /// How many entries there are on all pages.
    pub total: usize,
    /// Whether there are entries after this page.
    pub more: bool,
    /// What was not looked at.
    pub coverage: Coverage,
}

/// The visitor that takes every entry of a walk.
struct Lister {
    /// Whether to `stat` each.
    details: bool,
}

impl Visitor for Lister {
    /// The `kind`, `depth` and `stat` of a [`ListEntry`]. The walk adds the path.
    type Item = (Kind, usize, Option<Stat>);
    type Local = ();
    const BATCH: usize = 1024;

    fn local(&self) {}

    fn visit(&self, _: &mut (), entry: &WalkEntry<'_>) -> io::Result<Option<(Self::Item, usize)>> {
        let stat = if self.details { Some(entry.stat()?) } else { None };
        Ok(Some(((entry.kind, entry.depth, stat), 1)))
    }
}

impl Engine {
    /// A page of a folder's entries. The whole listing is walked, to count them.
    pub fn list(&self, request: &ListRequest, deadline: &Deadline<'_>) -> Result<ListPage> {
        let folder = self.locate(&request.path, Access::READ)?;
        folder.require(Kind::Folder)?;
        let filter = Filter { listing_depth: Some(request.depth), ..Filter::new(request.scope) };
        // The index would save little: a listing opens only the folders that it shows.
        let walker = Walker { index: None, ..self.walker(filter, deadline) };
        let lister = Lister { details: request.details };
        let (all, coverage) = walker.run(&[Start::whole(folder)], &lister, usize::MAX)?;
        let total = all.len();
        let mut entries = Vec::new();
        entries.try_reserve(total.min(request.page.limit)).map_err(|_| Error::out_of_memory())?;
        for visited in all.into_iter().skip(request.page.offset).take(request.page.limit) {
            let (kind, depth, stat) = visited.item;
            entries.push(ListEntry { path: visited.path, kind, depth, stat });
        }
        let more = request.page.offset + entries.len() < total;
        Ok(ListPage { entries, total, more, coverage })
    }
}
