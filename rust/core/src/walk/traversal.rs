//! The walk below one start, as tasks for the scheduler.
//!
//! A folder's task lists it, selects among its entries, and splits into a task for each subfolder and
//! for each batch of files. A batch's task hands its entries to the visitor.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use super::entry::{LazyFolder, WalkEntry};
use super::filter::Filter;
use super::prefilter::Prefilter;
use super::seen::MAX_NOTED;
use super::start::Start;
use super::visitor::{Visited, Visitor};
use crate::codec::StatedEncodings;
use crate::confine::Confinement;
use crate::error::{is_exhaustion, is_vanishing, reason};
use crate::glob_matcher::Progress;
use crate::index::IndexView;
use crate::parallel::{TaskResult, Work};
use crate::rules::LongRule;
use crate::source::Kind;
use crate::sync::lock;
use crate::tree::{Entry, Listing, PendingFolder, SkipDirs};
use crate::{Code, Error, Result, memory, name};

/// Folders nested deeper than this below the start are reported as not searched.
const MAX_DEPTH: usize = 4096;
/// A visitor with batches this large is cheap, and the deadline is not checked between its visits.
const CHEAP_BATCH: usize = 100;

/// An entry's item, or why the entry was skipped.
pub(super) type Report<T> = Visited<std::result::Result<T, String>>;

/// How deep a folder is, and how far the globs have matched on the way to it.
pub(super) struct Position {
    /// The depth of its entries: 1 in the start folder.
    depth: usize,
    /// How far the start's pattern has matched.
    pattern: Progress,
    /// How far the filter's globs have matched.
    filter: Progress,
}

/// One piece of a walk.
pub(super) enum Task {
    /// List this folder.
    Folder(PendingFolder, Position),
    /// Visit the entries of `listing` at the indexes `chosen`, which are at `depth`.
    Entries { listing: Arc<Listing>, depth: usize, chosen: Vec<u32> },
}

/// A walk below one start.
pub(super) struct Traversal<'a, V> {
    /// What is done with each selected entry.
    pub visitor: &'a V,
    /// Says which paths are denied.
    pub confinement: &'a Confinement,
    /// The folders that are left out by name.
    pub skip_dirs: &'a SkipDirs,
    /// The files that the prefilter cannot rule out, since their encoding was stated.
    pub encodings: &'a StatedEncodings,
    /// Where the walk begins, and the pattern for what is below.
    pub start: &'a Start,
    /// The call's other conditions on entries.
    pub filter: &'a Filter,
    /// What the index knows; `None` for a scan.
    pub view: Option<&'a IndexView>,
    /// What lets the walk skip indexed files and subtrees.
    pub prefilter: Prefilter<'a>,
    /// How many results are enough.
    pub need: usize,
    /// What it has noticed so far.
    pub notes: Notes,
}

/// What the threads of a traversal notice on the way. It becomes a [`Seen`](super::Seen).
#[derive(Default)]
pub(super) struct Notes {
    /// Set once there is a result.
    pub found_any: AtomicBool,
    /// Set once an entry was left out only because it is ignored.
    pub ignored: AtomicBool,
    /// Set once one was left out because it is hidden.
    pub hidden: AtomicBool,
    /// Set once an entry was handed to the visitor.
    pub visited: AtomicBool,
    /// Set once the index has ruled out a file, which therefore is not ignored.
    pub ruled_out_a_file: AtomicBool,
    /// How many entries were in the folders that no watch covers.
    pub entries_read: AtomicUsize,
    /// The absolute paths of links that were not followed.
    pub links: Mutex<Vec<Vec<u8>>>,
    /// The entries that match the filter's look-alike globs.
    pub look_alikes: Mutex<Vec<(Vec<u8>, Kind)>>,
    /// An ignore rule that was passed over.
    pub long_rule: OnceLock<Arc<LongRule>>,
}

/// Sets a flag. The plain load keeps threads from contending for one that is already set.
fn raise(flag: &AtomicBool) {
    if !flag.load(Relaxed) {
        flag.store(true, Relaxed);
    }
}

impl<V: Visitor> Work for Traversal<'_, V> {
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
    ) -> Result<TaskResult<Task, Self::Item>> {
        match task {
            Task::Folder(pending, position) => self.expand(pending, &position, check),
            Task::Entries { listing, depth, chosen } => {
                self.visit(local, &listing, depth, &chosen, check)
            }
        }
    }
}

impl<V: Visitor> Traversal<'_, V> {
    /// The task for the start folder, from which all others come.
    pub fn first_task(&self, start_folder: PendingFolder) -> Task {
        let position = Position {
            depth: 1,
            pattern: self.start.pattern.start(),
            filter: self.filter.globs.start(),
        };
        Task::Folder(start_folder, position)
    }

    /// Lists a folder and splits it into tasks. Only the start folder's failure fails the walk.
    fn expand(
        &self,
        pending: PendingFolder,
        position: &Position,
        check: &dyn Fn() -> Result<()>,
    ) -> Result<TaskResult<Task, Report<V::Item>>> {
        let path = pending.path.clone();
        let listed = if position.depth > MAX_DEPTH {
            Err(io::Error::other(format!("nested more than {MAX_DEPTH} folders deep")))
        } else {
            pending.list(check)
        };
        match listed {
            Ok(listing) => {
                Ok(TaskResult::Split(self.select(Arc::new(listing), position, check)?))
            }
            Err(error) if position.depth == 1 => Err(self.start.location.error(&error)),
            Err(error) => Ok(TaskResult::Done(self.skip(&path, &error)?.into_iter().collect(), 0)),
        }
    }

    /// The tasks for a folder's wanted entries, in path order.
    fn select(
        &self,
        listing: Arc<Listing>,
        position: &Position,
        check: &dyn Fn() -> Result<()>,
    ) -> Result<Vec<Task>> {
        if listing.drifted
            && let Some(view) = self.view
        {
            view.report_drift();
        }
        self.note_folder(&listing)?;
        let end_batch = |tasks: &mut Vec<Task>, chosen: &mut Vec<u32>| {
            if !chosen.is_empty() {
                let chosen = std::mem::take(chosen);
                tasks.push(Task::Entries {
                    listing: listing.clone(),
                    depth: position.depth,
                    chosen,
                });
            }
        };
        let visits_all_kinds = self.filter.listing_depth.is_some();
        let may_descend = self.filter.listing_depth.is_none_or(|depth| position.depth < depth);
        let mut tasks = Vec::new();
        let mut chosen = Vec::new();
        let mut path = Vec::new();
        let mut ruled_out_a_file = self.notes.ruled_out_a_file.load(Relaxed);
        for (at, entry) in listing.node.entries.iter().enumerate() {
            if at % 256 == 255 {
                check()?;
            }
            if self.prefilter.rules_out(entry, listing.trust, || self.ignored_matter())
                && !self.encodings.has_any_at(&listing.path, listing.node.name(entry))
            {
                ruled_out_a_file = ruled_out_a_file || entry.has_indexed_text();
                // A folder is ruled out by the names in it, and its own may be a look-alike.
                if matches!(self.prefilter, Prefilter::Names(_)) {
                    self.note_entry(&listing, position, entry);
                }
                continue;
            }
            let name = listing.node.name(entry);
            let is_folder = entry.kind == Kind::Folder;
            let inside = if is_folder { self.position_inside(position, name) } else { None };
            let wanted = match entry.kind {
                Kind::Folder => inside.is_some(),
                Kind::File => self.wants_file(position, name),
                Kind::Link | Kind::Special => visits_all_kinds,
            };
            if !visits_all_kinds {
                self.note_entry(&listing, position, entry);
            }
            if !wanted || !self.may_see(&listing, entry, &mut path) {
                continue;
            }
            if !is_folder || visits_all_kinds {
                chosen.push(at as u32);
            }
            if may_descend && let Some(inside) = inside {
                // The entries so far come before the subfolder's.
                end_batch(&mut tasks, &mut chosen);
                tasks.push(Task::Folder(listing.enter(entry, path.clone()), inside));
            } else if chosen.len() == V::BATCH {
                end_batch(&mut tasks, &mut chosen);
            }
        }
        end_batch(&mut tasks, &mut chosen);
        if ruled_out_a_file {
            raise(&self.notes.ruled_out_a_file);
        }
        Ok(tasks)
    }

    /// Notes what a folder cost and what is wrong with its rules. Fails once the budget is spent.
    fn note_folder(&self, listing: &Listing) -> Result<()> {
        if let Some(rule) = &listing.node.rules.long_rule
            && !self.filter.scope.include_ignored
        {
            self.notes.long_rule.get_or_init(|| rule.clone());
        }
        if listing.relisted || !listing.trust.covers_file(false) {
            let before = self.notes.entries_read.fetch_add(listing.node.entries.len(), Relaxed);
            if self.filter.entry_budget.is_some_and(|budget| before > budget) {
                return Err(Code::Timeout.because("The budget is spent."));
            }
        }
        Ok(())
    }

    /// Notes `entry` if it could explain an empty result: it is a link, or has a look-alike name.
    fn note_entry(&self, listing: &Listing, position: &Position, entry: &Entry) {
        let name = listing.node.name(entry);
        let look_alikes = self.filter.look_alikes.as_ref().filter(|globs| {
            entry.kind != Kind::Special
                && (self.filter.entry_budget.is_some() || !self.notes.visited.load(Relaxed))
                && globs.admits_name(name)
        });
        let is_link = entry.kind == Kind::Link
            && !self.notes.found_any.load(Relaxed)
            && (self.wants_file(position, name) || self.position_inside(position, name).is_some());
        if look_alikes.is_none() && !is_link {
            return;
        }
        let path = name::join(&listing.path, name);
        let shown = self.start.shown(&path);
        let looks_alike = look_alikes.is_some_and(|globs| globs.admits(&shown));
        if !(looks_alike || is_link)
            || self.confinement.deny.hides(&self.start.location, &path, entry.kind == Kind::Folder)
            || (entry.kind == Kind::Folder && self.skip_dirs.always_skips(name))
            || (!self.filter.scope.include_hidden && name.starts_with(b"."))
            || (!self.filter.scope.include_ignored && listing.ignores(entry, &path, self.skip_dirs))
        {
            return;
        }
        let mut noted = lock(&self.notes.look_alikes);
        if looks_alike && noted.len() < MAX_NOTED {
            noted.push((shown, entry.kind));
        }
        let mut links = lock(&self.notes.links);
        if is_link && links.len() < MAX_NOTED {
            links.push(path);
        }
    }

    /// Whether the walk must come upon ignored paths: because they are wanted, or because an empty
    /// result might still have to say that some were left out.
    fn ignored_matter(&self) -> bool {
        self.filter.scope.include_ignored
            || !(self.notes.ignored.load(Relaxed) || self.notes.found_any.load(Relaxed))
    }

    /// The position in the subfolder `name`; `None` if nothing in it can be wanted.
    fn position_inside(&self, position: &Position, name: &[u8]) -> Option<Position> {
        if self.skip_dirs.always_skips(name) {
            return None;
        }
        Some(Position {
            depth: position.depth + 1,
            pattern: self.start.pattern.enter(&position.pattern, name)?,
            filter: self.filter.globs.enter(&position.filter, name)?,
        })
    }

    /// Whether the file `name` passes the start's pattern and the filter's globs and types.
    fn wants_file(&self, position: &Position, name: &[u8]) -> bool {
        self.start.pattern.admits(&position.pattern, name)
            && self.filter.globs.admits(&position.filter, name)
            && self.filter.admits_type(name)
    }

    /// Whether `entry` is neither hidden, denied nor ignored. If so, `path` is left holding its
    /// absolute path; the one buffer serves a whole folder.
    fn may_see(&self, listing: &Listing, entry: &Entry, path: &mut Vec<u8>) -> bool {
        let name = listing.node.name(entry);
        let scope = self.filter.scope;
        if !scope.include_hidden && name.starts_with(b".") {
            raise(&self.notes.hidden);
            return false;
        }
        path.clear();
        path.extend_from_slice(&listing.path);
        path.push(b'/');
        path.extend_from_slice(name);
        let deny = &self.confinement.deny;
        if !deny.is_empty() && deny.hides(&self.start.location, path, entry.kind == Kind::Folder) {
            return false;
        }
        let ignored = !scope.include_ignored && listing.ignores(entry, path, self.skip_dirs);
        if ignored {
            raise(&self.notes.ignored);
        }
        !ignored
    }

    /// Hands a batch of entries to the visitor. If the work stops, gives what it has so far.
    fn visit(
        &self,
        local: &mut V::Local,
        listing: &Listing,
        depth: usize,
        chosen: &[u32],
        check: &dyn Fn() -> Result<()>,
    ) -> Result<TaskResult<Task, Report<V::Item>>> {
        raise(&self.notes.visited);
        let mut reports = Vec::new();
        let mut total = 0;
        let folder = LazyFolder::new(listing, chosen.len());
        for &at in chosen {
            if total >= self.need || (V::BATCH < CHEAP_BATCH && check().is_err()) {
                break;
            }
            let entry = &listing.node.entries[at as usize];
            let entry = WalkEntry::listed(&folder, entry, depth, self.view, check);
            let path = || name::join(&listing.path, entry.name);
            match self.visitor.visit(local, &entry) {
                Ok(None) => {}
                Ok(Some((item, weight))) => {
                    total += weight;
                    let path = self.start.shown(&path());
                    let len = path.len();
                    memory::push(&mut reports, Visited { path, item: Ok(item), weight }, len)
                        .map_err(|_| Error::out_of_memory())?;
                }
                Err(_) if check().is_err() => break,
                Err(error) => reports.extend(self.skip(&path(), &error)?),
            }
        }
        if total > 0 {
            raise(&self.notes.found_any);
        }
        Ok(TaskResult::Done(reports, total))
    }

    /// Decides what an `error` at `path` means. Running out of resources, or one of our own errors,
    /// ends the walk. An entry that has vanished is not mentioned, and any other is reported.
    fn skip<T>(&self, path: &[u8], error: &io::Error) -> Result<Option<Report<T>>> {
        let path = self.start.shown(path);
        if is_exhaustion(error) || error.get_ref().is_some_and(|inner| inner.is::<Error>()) {
            return Err(Error::io(&path, error));
        }
        if is_vanishing(error) {
            return Ok(None);
        }
        Ok(Some(Visited { path, item: Err(reason(error)), weight: 0 }))
    }
}
