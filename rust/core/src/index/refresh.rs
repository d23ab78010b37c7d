//! Bringing a copy of the tree up to date with the disk: watch, then list, folder by folder.
//!
//! An ordinary refresh visits only the folders that events have marked. A *full* refresh trusts no
//! watch: it visits every folder, and [`super::stamps`] then checks every file. Neither reads a file's
//! content.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::event::WatchRefusal;
use super::shared::Shared;
use crate::parallel::{self, TaskResult, Work};
use crate::source::{Folder, Kind, Purpose};
use crate::sync::lock;
use crate::tree::{Entry, Known, MAX_DEPTH, Node, PendingFolder, Watch, below, freshness};
use crate::{Deadline, Result, name};

/// One pass over the tree.
pub(super) struct Refresh<'a> {
    /// The index whose tree it is.
    pub shared: &'a Shared,
    /// Whether to look at every folder, not only those that events have marked.
    pub full: bool,
    /// Whether no event was lost, so that a folder which is as it was still has its watch. Renewing
    /// one takes the lock, which a thread of low priority could keep from a search.
    pub watches_hold: bool,
    /// How much more memory new folders may take.
    pub bytes_left: AtomicUsize,
    /// How many folders this pass has watched.
    pub watches_taken: AtomicUsize,
    /// How many entries this pass has had to test against the ignore rules.
    pub entries_judged: AtomicUsize,
}

/// One piece of a refresh.
pub(super) enum Task {
    /// Refresh this folder, and then its subfolders.
    Visit { pending: PendingFolder, depth: usize, parent_watched: bool },
    /// Give this result. It is a task so that it takes its place before those of the subfolders.
    Give(Box<Node>),
}

/// What became of one folder. The outcomes of a refresh are in path order.
pub(super) enum Outcome {
    /// The whole subtree stays as this; `None` if searches must scan it.
    Whole(Option<Arc<Node>>),
    /// It has this node. An outcome follows for each of its subfolders that is not ignored.
    Listed(Box<Node>),
}

impl Work for Refresh<'_> {
    type Task = Task;
    type Item = Outcome;
    type Local = ();

    fn local(&self) {}

    fn perform(
        &self,
        (): &mut (),
        task: Task,
        check: &dyn Fn() -> Result<()>,
    ) -> Result<TaskResult<Task, Outcome>> {
        let outcome = match task {
            Task::Give(node) => Outcome::Listed(node),
            Task::Visit { pending: PendingFolder { known: Some(old), trust, .. }, .. }
                if !self.full && trust.needs_no_refresh(&old) =>
            {
                Outcome::Whole(Some(old))
            }
            Task::Visit { pending, depth, parent_watched } => {
                match self.visit(pending, depth, parent_watched, check)? {
                    None => Outcome::Whole(None),
                    Some((node, subfolders)) if subfolders.is_empty() => Outcome::Listed(node),
                    Some((node, mut tasks)) => {
                        tasks.insert(0, Task::Give(node));
                        return Ok(TaskResult::Split(tasks));
                    }
                }
            }
        };
        Ok(TaskResult::Done(vec![outcome], 0))
    }
}

impl Refresh<'_> {
    /// The up-to-date tree for the folder `root`, or `None` if searches must scan it.
    pub fn run(&self, root: PendingFolder, deadline: &Deadline<'_>) -> Result<Option<Arc<Node>>> {
        let first = Task::Visit { pending: root, depth: 0, parent_watched: true };
        let outcomes = parallel::run(self, vec![first], usize::MAX, deadline)?.items;
        deadline.check()?;
        Ok(assemble(&mut outcomes.into_iter()))
    }

    /// The folder's up-to-date node and the tasks for its subfolders, or `None` to leave it out.
    fn visit(
        &self,
        mut pending: PendingFolder,
        depth: usize,
        parent_watched: bool,
        check: &dyn Fn() -> Result<()>,
    ) -> Result<Option<(Box<Node>, Vec<Task>)>> {
        let old = pending.known.clone();
        let out_of_memory = old.is_none() && self.bytes_left.load(Relaxed) == 0;
        if depth > MAX_DEPTH || out_of_memory || pending.open(Purpose::List).is_err() {
            return Ok(None);
        }

        // The watch and the stamp come before the listing, so that they show any change during it.
        let folder = pending.ancestor.folder.clone();
        let is_as_watched = |old: &Node| {
            self.watches_hold
                && old.watch.is_some()
                && old.stamp.is_some()
                && old.stamp == folder.stat(b".").ok().map(|stat| stat.stamp())
        };
        let watch = match &old {
            // A watch is of use only at the end of an unbroken chain from the root.
            _ if !parent_watched => None,
            Some(old) if !self.full || is_as_watched(old) => old.watch.clone(),
            _ => self.watch(&*folder, &pending.path),
        };
        let stamp = freshness::settled_stamp(&*folder, (self.shared.clock)());
        let Ok(listing) = pending.list_opened(check) else {
            check()?;
            return Ok(None);
        };

        let mut node = Box::new(Node::clone(&listing.node));
        // The stamp goes with the listing: an old listing keeps the stamp that it had.
        if listing.relisted {
            node.stamp = stamp;
        }
        node.has_unwatched_rules = freshness::has_unwatched_rules(&node, &*folder);
        node.watch = watch;
        let take_bytes = |left: usize| (left > 0).then(|| left.saturating_sub(node.own_bytes()));
        if old.is_none() && self.bytes_left.fetch_update(Relaxed, Relaxed, take_bytes).is_err() {
            return Ok(None);
        }

        let mut subfolders = Vec::new();
        let mut judged = 0;
        for entry in &mut node.entries {
            let path = |entry: &Entry| name::join(&listing.path, listing.node.name(entry));
            if entry.ignored.is_none() {
                judged += 1;
                if judged % 256 == 0 {
                    check()?;
                }
                let skip_dirs = &self.shared.key.skip_dirs;
                entry.ignored = Some(listing.ignores(entry, &path(entry), skip_dirs));
            }
            if entry.ignored == Some(true) {
                entry.known = Known::Nothing;
            } else if entry.kind == Kind::Folder {
                subfolders.push(Task::Visit {
                    pending: listing.enter(entry, path(entry)),
                    depth: depth + 1,
                    parent_watched: node.watch.is_some(),
                });
            }
        }
        self.entries_judged.fetch_add(judged, Relaxed);
        Ok(Some((node, subfolders)))
    }

    /// Watches `folder`, which is at the absolute `path`, or records why it cannot be watched.
    fn watch(&self, folder: &dyn Folder, path: &[u8]) -> Option<Arc<Watch>> {
        let state = &mut *lock(&self.shared.state);
        let watcher = state.watcher.as_mut()?;
        let added = if self.watches_taken.load(Relaxed) < watcher.limit() {
            watcher.add(folder, below(path, self.shared.key.root.len()))
        } else {
            Err(WatchRefusal::Limit)
        };
        match added {
            Ok(watch) => {
                self.watches_taken.fetch_add(1, Relaxed);
                Some(watch)
            }
            Err(refusal) => {
                state.last_refusal = Some(refusal);
                None
            }
        }
    }
}

/// Puts together the subtree whose outcomes come next.
fn assemble(outcomes: &mut impl Iterator<Item = Outcome>) -> Option<Arc<Node>> {
    let mut node = match outcomes.next()? {
        Outcome::Whole(subtree) => return subtree,
        Outcome::Listed(node) => node,
    };
    for entry in &mut node.entries {
        if entry.kind == Kind::Folder && entry.ignored == Some(false) {
            entry.known = assemble(outcomes).map_or(Known::Nothing, Known::Folder);
        }
    }
    node.summarise();
    Some(node.into())
}
