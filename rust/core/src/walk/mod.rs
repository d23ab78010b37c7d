//! The one walker: handle-relative, parallel, in path order, and as brief as the index allows.

mod entry;
mod select;
mod start;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(crate) use entry::{Verdict, WalkEntry};
pub(crate) use select::{Filter, Sieve};
pub(crate) use start::{Start, Walker};

use crate::confine::Sandbox;
use crate::error::{is_exhaustion, is_vanishing, reason};
use crate::glob::{Globs, Progress};
use crate::index::Snapshot;
use crate::parallel::{Outcome, Work};
use crate::tree::{Place, SkipDirs, View};
use crate::{Error, Result, name};

/// Folders nested deeper than this below the start are reported as not searched.
const MAX_DEPTH: usize = 4096;

/// Which files a walk sees, besides what its patterns say.
#[derive(Clone, Copy)]
pub struct Scope {
    pub include_hidden: bool,
    pub include_ignored: bool,
}

/// Which results to give: `limit` of them, after skipping `offset`.
#[derive(Clone, Copy)]
pub struct Page {
    pub offset: usize,
    pub limit: usize,
}

impl Page {
    /// How many results show whether there are more than the page holds.
    pub(crate) fn need(self) -> usize {
        self.offset.saturating_add(self.limit).saturating_add(1)
    }
}

/// What a walk did not look at.
#[derive(Default, PartialEq, Debug)]
pub struct Coverage {
    pub timed_out: bool,
    /// Nothing was found, and ignore rules left something out.
    pub ignored: bool,
    /// How many files and folders could not be searched, and the first of them with the reason.
    pub skipped: usize,
    pub skip_reason: Option<String>,
    /// A search's globs or types left no file to search.
    pub no_files: bool,
}

/// What a walk does with the entries that it selects.
pub(crate) trait Visitor: Sync {
    type Item: Send;
    type Local;
    /// How many entries make one task.
    const BATCH: usize;

    fn local(&self) -> Self::Local;

    /// An item and how many results it counts as, if the entry gives any. An error that holds an
    /// [`Error`] ends the walk; any other only skips the entry.
    fn visit(
        &self,
        local: &mut Self::Local,
        found: &WalkEntry<'_>,
    ) -> io::Result<Option<(Self::Item, usize)>>;
}

/// What came of one entry.
pub(crate) struct Visited<T> {
    /// As results show it.
    pub path: Vec<u8>,
    pub item: T,
    pub weight: usize,
}

/// An item, or why the entry was skipped.
type Report<T> = Visited<std::result::Result<T, String>>;

/// Where the patterns stand in a folder.
struct Position {
    depth: usize,
    pattern: Progress,
    filter: Progress,
}

enum Task {
    Folder(Place, Position),
    Entries { view: Arc<View>, depth: usize, chosen: Vec<u32> },
}

/// A walk below one start.
struct Walk<'a, V> {
    visitor: &'a V,
    sandbox: &'a Sandbox,
    skip_dirs: &'a SkipDirs,
    start: &'a Start,
    pattern: &'a Globs,
    filter: &'a Filter,
    snapshot: Option<&'a Snapshot>,
    sieve: Sieve<'a>,
    need: usize,
    left_out: &'a AtomicBool,
    found_any: AtomicBool,
}

impl<V: Visitor> Work for Walk<'_, V> {
    type Task = Task;
    type Item = Report<V::Item>;
    type Local = V::Local;

    fn local(&self) -> V::Local {
        self.visitor.local()
    }

    fn perform(
        &self,
        local: &mut V::Local,
        task: Task,
        check: &dyn Fn() -> Result<()>,
    ) -> Result<Outcome<Task, Self::Item>> {
        let (place, position) = match task {
            Task::Folder(place, position) => (place, position),
            Task::Entries { view, depth, chosen } => {
                return self.visit(local, &view, depth, &chosen, check);
            }
        };
        let path = place.path.clone();
        let too_deep = || io::Error::other(format!("nested more than {MAX_DEPTH} folders deep"));
        match if position.depth > MAX_DEPTH { Err(too_deep()) } else { place.look(false, check) } {
            Ok(view) => Ok(Outcome::Split(self.select(Arc::new(view), &position, check)?)),
            Err(error) if position.depth == 1 => Err(self.start.location.error(&error)),
            Err(error) => Ok(Outcome::Done(self.skip(&path, &error)?.into_iter().collect(), 0)),
        }
    }
}

impl<V: Visitor> Walk<'_, V> {
    fn visit(
        &self,
        local: &mut V::Local,
        view: &View,
        depth: usize,
        chosen: &[u32],
        check: &dyn Fn() -> Result<()>,
    ) -> Result<Outcome<Task, Report<V::Item>>> {
        let (mut reports, mut total) = (Vec::new(), 0);
        let folder = entry::LazyFolder::new(view, chosen.len());
        for &at in chosen {
            if total >= self.need || (V::BATCH < 100 && check().is_err()) {
                break;
            }
            let entry = &view.node.entries[at as usize];
            let found = WalkEntry::listed(&folder, entry, depth, self.snapshot, check);
            let path = || name::join(&view.path, found.name);
            match self.visitor.visit(local, &found) {
                Ok(None) => {}
                Ok(Some((item, weight))) => {
                    total += weight;
                    reports.push(Visited {
                        path: self.start.shown(&path()),
                        item: Ok(item),
                        weight,
                    });
                }
                Err(_) if check().is_err() => break,
                Err(error) => reports.extend(self.skip(&path(), &error)?),
            }
        }
        if total > 0 {
            self.found_any.store(true, Relaxed);
        }
        Ok(Outcome::Done(reports, total))
    }

    fn skip<T>(&self, path: &[u8], error: &io::Error) -> Result<Option<Report<T>>> {
        let path = self.start.shown(path);
        if is_exhaustion(error) || error.get_ref().is_some_and(|inner| inner.is::<Error>()) {
            return Err(Error::io(&path, error));
        }
        Ok((!is_vanishing(error)).then(|| Visited { path, item: Err(reason(error)), weight: 0 }))
    }
}
