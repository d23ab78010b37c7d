//! Bringing a copy of the tree up to date with the disk: watch, then list, folder by folder.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Shared;
use crate::rules::RULE_NAMES;
use crate::source::{Folder, Kind, Purpose};
use crate::sync::lock;
use crate::tree::{Entry, Known, Node, Place, View, Watch, below, flag};
use crate::{Budget, Result, name};

/// Deeper folders are left to the scan, which keeps the recursion over the tree shallow.
const MAX_DEPTH: usize = 200;

pub(super) struct Survey<'a> {
    pub shared: &'a Shared,
    pub budget: &'a Budget<'a>,
    /// Whether to look at every folder, not only those that events named.
    pub full: bool,
    /// How many more bytes the tree, and how many more watches a full survey, may take.
    pub room: AtomicUsize,
    pub watches: AtomicUsize,
}

impl Survey<'_> {
    /// The node for `place`, or `None` if searches must scan it.
    pub fn folder(
        &self,
        mut place: Place,
        depth: usize,
        parent_watched: bool,
    ) -> Result<Option<Arc<Node>>> {
        self.budget.check()?;
        let old = place.known.clone();
        if !self.full
            && place.same_rules
            && old.as_ref().is_some_and(|old| old.flags & flag::STALE == 0)
        {
            return Ok(old);
        }
        if depth > MAX_DEPTH
            || (old.is_none() && self.room.load(Relaxed) == 0)
            || place.open(Purpose::List).is_err()
        {
            return Ok(None);
        }
        let folder = place.via.0.clone();
        let watch = match &old {
            // A watch vouches for a folder only as long as one vouches for its parent.
            _ if !parent_watched => None,
            Some(old) if !self.full => old.watch.clone(),
            _ => self.watch(&*folder, &place.path),
        };
        let now = (self.shared.clock)();
        let stamp =
            folder.stat(b".").ok().filter(|stat| stat.is_settled(now)).map(|stat| stat.stamp());
        let Ok(view) = place.look(true, &|| self.budget.check()) else {
            return self.budget.check().map(|()| None);
        };
        let mut node = Node::clone(&view.node);
        // The stamp goes with the listing: an old listing keeps the stamp that it had.
        if view.relisted {
            node.stamp = stamp;
        }
        (node.polled, node.watch) = (has_unwatchable_rules(&node, &*folder), watch);
        if old.is_none() {
            _ = self
                .room
                .fetch_update(Relaxed, Relaxed, |room| Some(room.saturating_sub(own_bytes(&node))));
        }
        for at in 0..node.entries.len() {
            (node.entries[at].ignored, node.entries[at].known) =
                self.entry(&view, at, depth, node.watch.is_some())?;
        }
        node.summarise();
        Ok(Some(Arc::new(node)))
    }

    fn entry(
        &self,
        view: &View,
        at: usize,
        depth: usize,
        watched: bool,
    ) -> Result<(Option<bool>, Known)> {
        if at % 256 == 255 {
            self.budget.check()?;
        }
        let entry = &view.node.entries[at];
        let path = name::join(&view.path, view.node.name(entry));
        let ignored = view.ignores(entry, &path, &self.shared.key.skip_dirs);
        let known = match entry.kind {
            _ if ignored => Known::Nothing,
            Kind::Folder => self
                .folder(view.enter(entry, path), depth + 1, watched)?
                .map_or(Known::Nothing, Known::Folder),
            _ => entry.known.clone(),
        };
        Ok((Some(ignored), known))
    }

    fn watch(&self, folder: &dyn Folder, path: &[u8]) -> Option<Arc<Watch>> {
        let state = &mut *lock(&self.shared.state);
        let watcher = state.watcher.as_mut()?;
        let added = match self.watches.load(Relaxed) < watcher.limit() {
            true => watcher.add(folder, below(path, self.shared.key.root.len())),
            false => Err(super::event::Refusal::Limit),
        };
        self.watches.fetch_add(added.is_ok().into(), Relaxed);
        added.inspect_err(|&refusal| state.refusal = Some(refusal)).ok()
    }

    /// Forgets the signatures that their files' stamps do not prove. This comes after all folders
    /// are watched, or a link made meanwhile in a new one could go unnoticed.
    pub fn recheck(&self, node: &mut Arc<Node>, folder: Option<&dyn Folder>) -> Result<()> {
        let node = Arc::make_mut(node);
        for at in 0..node.entries.len() {
            if at % 256 == 0 {
                self.budget.check()?;
            }
            let mut known = std::mem::take(&mut node.entries[at].known);
            let name = node.name(&node.entries[at]);
            match &mut known {
                Known::File { signed, .. } => {
                    if !folder.is_some_and(|folder| {
                        folder.stat(name).is_ok_and(|stat| signed.proves(&stat))
                    }) {
                        continue;
                    }
                }
                Known::Folder(child) => {
                    let inside = folder.and_then(|folder| folder.folder(name, Purpose::Pass).ok());
                    self.recheck(child, inside.as_deref())?;
                }
                Known::Nothing | Known::Unsignable => {}
            }
            node.entries[at].known = known;
        }
        node.summarise();
        Ok(())
    }
}

/// A repository's exclude file is in a folder that is not watched, and a linked ignore file can
/// change by another name.
fn has_unwatchable_rules(node: &Node, folder: &dyn Folder) -> bool {
    let linked = |name| folder.stat(name).is_ok_and(|stat| stat.aliased || stat.kind == Kind::Link);
    let mut present = RULE_NAMES.into_iter().filter(|name| node.position(name).is_some());
    present.any(|name| name == b".git" || linked(name))
}

fn own_bytes(node: &Node) -> usize {
    size_of::<Node>() + node.names.len() + node.entries.len() * size_of::<Entry>() + 128
}

/// How much a tree holds.
#[derive(Default)]
pub(super) struct Census {
    pub files: usize,
    pub unsigned: usize,
    pub unwatched_folders: usize,
    pub bytes: usize,
}

impl Census {
    pub fn add(&mut self, node: &Node) {
        self.bytes += own_bytes(node);
        self.unwatched_folders += usize::from(node.watch.is_none());
        for entry in node.entries.iter().filter(|entry| entry.ignored == Some(false)) {
            self.files += usize::from(entry.kind == Kind::File);
            match &entry.known {
                Known::Nothing | Known::Unsignable => {
                    self.unsigned += usize::from(entry.kind == Kind::File)
                }
                Known::File { signed, .. } => self.bytes += signed.bytes(),
                Known::Folder(child) => self.add(child),
            }
        }
    }
}

/// Adds the paths of the files without a signature in and below `node`, which is at `prefix`.
pub(super) fn unsigned_files(node: &Node, prefix: &[u8], paths: &mut Vec<Vec<u8>>) {
    for entry in node.entries.iter().filter(|entry| entry.ignored == Some(false)) {
        match &entry.known {
            Known::Nothing if entry.kind == Kind::File => {
                paths.push([prefix, node.name(entry)].concat())
            }
            Known::Folder(child) if child.flags & flag::UNSIGNED != 0 => {
                unsigned_files(child, &[prefix, node.name(entry), b"/"].concat(), paths);
            }
            _ => {}
        }
    }
}

/// Records what is known of `files`, whose paths from `node` are in order.
pub(super) fn record(node: &mut Arc<Node>, files: &mut [(&[u8], Known)]) {
    let node = Arc::make_mut(node);
    let first = |path: &[u8]| memchr::memchr(b'/', path).unwrap_or(path.len());
    for group in files.chunk_by_mut(|(a, _), (b, _)| a[..first(a)] == b[..first(b)]) {
        let (path, len) = (group[0].0, first(group[0].0));
        let Some(at) = node.position(&path[..len]) else { continue };
        let entry = &mut node.entries[at];
        match &mut entry.known {
            Known::Folder(child) if len < path.len() => {
                group.iter_mut().for_each(|(path, _)| *path = &path[len + 1..]);
                record(child, group);
            }
            known if len == path.len() && entry.kind == Kind::File => {
                *known = std::mem::take(&mut group[0].1)
            }
            _ => {}
        }
    }
    node.summarise();
}
