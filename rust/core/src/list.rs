//! The list operation.

use std::io;

use crate::source::{Kind, Stat};
use crate::walk::{Filter, Start, Visitor, WalkEntry, Walker};
use crate::{Access, Budget, Coverage, Engine, Page, Result, Scope};

/// What to list.
pub struct ListRequest {
    pub path: Vec<u8>,
    pub depth: usize,
    pub page: Page,
    pub scope: Scope,
    /// Whether to `stat` each entry.
    pub details: bool,
}

/// One name in a listing.
pub struct Listed {
    pub path: Vec<u8>,
    pub kind: Kind,
    pub depth: usize,
    pub stat: Option<Stat>,
}

/// One page of a listing.
pub struct ListPage {
    /// In path order, each folder before its content.
    pub entries: Vec<Listed>,
    /// How many entries there are on all pages.
    pub total: usize,
    /// Whether there are entries after this page.
    pub more: bool,
    /// What was not looked at.
    pub coverage: Coverage,
}

struct Lister {
    details: bool,
}

impl Visitor for Lister {
    type Item = (Kind, usize, Option<Stat>);
    type Local = ();
    const BATCH: usize = 1024;

    fn local(&self) {}

    fn visit(&self, _: &mut (), found: &WalkEntry<'_>) -> io::Result<Option<(Self::Item, usize)>> {
        let stat = self.details.then(|| found.stat()).transpose()?;
        Ok(Some(((found.kind, found.depth, stat), 1)))
    }
}

impl Engine {
    /// A page of entries, each folder before its content, and how many there are on all pages.
    pub fn list(&self, request: &ListRequest, budget: &Budget<'_>) -> Result<ListPage> {
        let folder = self.locate(&request.path, Access::READ)?;
        folder.require(Kind::Folder)?;
        let filter = Filter { listing_depth: Some(request.depth), ..Filter::new(request.scope) };
        // The index would save little: a listing opens only the folders that it shows.
        let walker = Walker { index: None, ..self.walker(filter, budget) };
        let lister = Lister { details: request.details };
        let (all, coverage) = walker.run(&[Start::whole(folder)], &lister, usize::MAX)?;
        let total = all.len();
        let page =
            all.into_iter().skip(request.page.offset).take(request.page.limit).map(|entry| {
                let (kind, depth, stat) = entry.item;
                Listed { path: entry.path, kind, depth, stat }
            });
        let entries: Vec<Listed> = page.collect();
        let more = request.page.offset + entries.len() < total;
        Ok(ListPage { entries, total, more, coverage })
    }
}
