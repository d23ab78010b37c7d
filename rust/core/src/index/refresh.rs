//! Bringing a copy of the tree up to date with the disk: watch, then list, folder by folder.
//!
//! An ordinary refresh visits only the folders that events have marked. A *full* refresh trusts no
//! watch: it visits every folder and checks every file's stamp. Neither reads a file's content.

use std::cell::Cell;
use std::sync::Arc;

use super::event::WatchRefusal;
use super::shared::Shared;
use crate::source::{Folder, Kind, Purpose};
use crate::sync::lock;
use crate::tree::{Entry, Known, Listing, Node, PendingFolder, Watch, below, freshness};
use crate::{Deadline, Result, name};

/// Deeper folders are left to the scan, which keeps the recursion over the tree shallow.
const MAX_DEPTH: usize = 200;

/// One pass over the tree.
pub(super) struct Refresh<'a> {
    /// The index whose tree it is.
    pub shared: &'a Shared,
    /// Stops the pass.
    pub deadline: &'a Deadline<'a>,
    /// Whether to look at every folder, not only those that events have marked.
    pub full: bool,
    /// How much more memory new folders may take.
    pub bytes_left: Cell<usize>,
    /// How many folders this pass has watched.
    pub watches_taken: Cell<usize>,
}

impl Refresh<'_> {
    /// The up-to-date subtree for `pending`, or `None` if searches must scan it.
    pub fn folder(
        &self,
        mut pending: PendingFolder,
        depth: usize,
        parent_watched: bool,
    ) -> Result<Option<Arc<Node>>> {
        self.deadline.check()?;
        let old = pending.known.clone();
        if !self.full && old.as_ref().is_some_and(|old| pending.trust.needs_no_refresh(old)) {
            return Ok(old);
        }
        let out_of_memory = old.is_none() && self.bytes_left.get() == 0;
        if depth > MAX_DEPTH || out_of_memory || pending.open(Purpose::List).is_err() {
            return Ok(None);
        }

        // The watch and the stamp come before the listing, so that they show any change during it.
        let folder = pending.ancestor.folder.clone();
        let watch = match &old {
            // A watch is of use only at the end of an unbroken chain from the root.
            _ if !parent_watched => None,
            Some(old) if !self.full => old.watch.clone(),
            _ => self.watch(&*folder, &pending.path),
        };
        let stamp = freshness::settled_stamp(&*folder, (self.shared.clock)());
        let Ok(listing) = pending.list_opened(&|| self.deadline.check()) else {
            self.deadline.check()?;
            return Ok(None);
        };

        let mut node = Node::clone(&listing.node);
        // The stamp goes with the listing: an old listing keeps the stamp that it had.
        if listing.relisted {
            node.stamp = stamp;
        }
        node.has_unwatched_rules = freshness::has_unwatched_rules(&node, &*folder);
        node.watch = watch;
        if old.is_none() {
            self.bytes_left.set(self.bytes_left.get().saturating_sub(node.own_bytes()));
        }
        for (at, entry) in node.entries.iter_mut().enumerate() {
            if at % 256 == 255 {
                self.deadline.check()?;
            }
            self.entry(&listing, entry, depth, node.watch.is_some())?;
        }
        node.summarise();
        Ok(Some(Arc::new(node)))
    }

    /// Works out whether `entry` is ignored, and refreshes it if it is a folder.
    fn entry(
        &self,
        listing: &Listing,
        entry: &mut Entry,
        depth: usize,
        watched: bool,
    ) -> Result<()> {
        let path = name::join(&listing.path, listing.node.name(entry));
        let ignored = listing.ignores(entry, &path, &self.shared.key.skip_dirs);
        entry.ignored = Some(ignored);
        if ignored {
            entry.known = Known::Nothing;
        } else if entry.kind == Kind::Folder {
            let child = self.folder(listing.enter(entry, path), depth + 1, watched)?;
            entry.known = child.map_or(Known::Nothing, Known::Folder);
        }
        Ok(())
    }

    /// Watches `folder`, which is at the absolute `path`, or records why it cannot be watched.
    fn watch(&self, folder: &dyn Folder, path: &[u8]) -> Option<Arc<Watch>> {
        let state = &mut *lock(&self.shared.state);
        let watcher = state.watcher.as_mut()?;
        let added = if self.watches_taken.get() < watcher.limit() {
            watcher.add(folder, below(path, self.shared.key.root.len()))
        } else {
            Err(WatchRefusal::Limit)
        };
        match added {
            Ok(watch) => {
                self.watches_taken.set(self.watches_taken.get() + 1);
                Some(watch)
            }
            Err(refusal) => {
                state.last_refusal = Some(refusal);
                None
            }
        }
    }

    /// Forgets the indexed files in and below `node` whose stamps do not prove them unchanged.
    /// `folder` is `None` if it could not be opened, and then none is proved.
    ///
    /// This comes after all folders are watched, or a hard link made meanwhile in a new one could
    /// go unnoticed.
    pub fn check_stamps(&self, node: &mut Arc<Node>, folder: Option<&dyn Folder>) -> Result<()> {
        let node = Arc::make_mut(node);
        for at in 0..node.entries.len() {
            if at % 256 == 0 {
                self.deadline.check()?;
            }
            // Taken out, so that it can be changed while the name is borrowed from the node.
            let mut known = std::mem::take(&mut node.entries[at].known);
            let name = node.name(&node.entries[at]);
            match &mut known {
                Known::File { file, .. } => {
                    let stat = folder.and_then(|folder| folder.stat(name).ok());
                    if !stat.is_some_and(|stat| freshness::stamp_proves(file, &stat)) {
                        known = Known::Nothing;
                    }
                }
                Known::Folder(child) => {
                    let inside = folder.and_then(|folder| folder.folder(name, Purpose::Pass).ok());
                    self.check_stamps(child, inside.as_deref())?;
                }
                Known::Nothing | Known::Unindexable => {}
            }
            node.entries[at].known = known;
        }
        node.summarise();
        Ok(())
    }
}
