//! What a watcher reports, and what each report does to the tree.
//!
//! An event only ever removes facts from the tree, so applying one twice, or where it was not
//! needed, is harmless.

use std::sync::Arc;

use super::key::IndexKey;
use crate::error::is_vanishing;
use crate::name;
use crate::rules::RULE_NAMES;
use crate::source::{Disk, Purpose};
use crate::tree::{Known, Node, Watch, flag};

/// Why a folder has no watch.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(super) enum WatchRefusal {
    /// Its file system does not report every change.
    FileSystem,
    /// The index, the process or the user has no watches left.
    Limit,
}

/// What happened to a name.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(super) enum EventKind {
    /// Its content or attributes changed.
    Changed,
    /// It was made.
    Created,
    /// It was removed.
    Deleted,
    /// It was renamed away. The number, inotify's cookie, pairs the two halves of a move.
    MovedFrom(u32),
    /// Something was renamed to it.
    MovedTo(u32),
}

/// One change in a watched folder.
pub(super) struct Event {
    /// The folder whose watch reported it.
    pub folder: Arc<Watch>,
    /// The entry that it is about; empty if it is about the folder itself.
    pub name: Vec<u8>,
    /// What happened.
    pub kind: EventKind,
    /// Whether it happened to a folder.
    pub is_folder: bool,
}

/// Applies `events` to the tree at `root`. Says whether the builder now has work.
pub(super) fn apply_all(events: &[Event], root: &mut Arc<Node>) -> bool {
    let mut has_work = false;
    for event in events {
        has_work |= event.apply(root);
    }
    has_work
}

impl Event {
    /// The node of the folder that reported this, if the tree still has it.
    pub fn node<'a>(&self, root: &'a Arc<Node>) -> Option<&'a Arc<Node>> {
        name::components(&self.folder.path).try_fold(root, |node, name| node.child(name))
    }

    /// The path from the root of the entry that it is about.
    pub fn path(&self) -> Vec<u8> {
        match &self.folder.path[..] {
            [] => self.name.clone(),
            folder => name::join(folder, &self.name),
        }
    }

    /// Whether it is one of the two changes that the tree at `root` cannot express: the root has
    /// moved or gone, or a folder can no longer be listed.
    pub fn needs_full_check(&self, root: &Arc<Node>, key: &IndexKey) -> bool {
        let is_about_root = self.name.is_empty() && self.folder.path.is_empty();
        if self.kind != EventKind::Changed || !self.is_folder {
            return is_about_root;
        }
        if !is_about_root && self.node(root).and_then(|node| node.child(&self.name)).is_none() {
            return false;
        }
        let folder = Disk::top().folder(&name::join(&key.root, &self.path()), Purpose::List);
        // A folder that has gone has an event of its own.
        folder.and_then(|folder| folder.stat(b".")).is_err_and(|error| !is_vanishing(&error))
    }

    /// Removes the facts that this event may have made false. Says whether the builder now has work.
    fn apply(&self, root: &mut Arc<Node>) -> bool {
        // The parent's watch reports the same under the folder's name. For the root, see above.
        if self.name.is_empty() {
            return false;
        }
        let Some(node) = self.node(root) else { return false };
        let changed_in_place = self.kind == EventKind::Changed;
        let must_relist = !changed_in_place || RULE_NAMES.contains(&&self.name[..]);
        // A subfolder's attributes say nothing about what is in it.
        let affected =
            if changed_in_place && self.is_folder { None } else { node.position(&self.name) };
        let to_forget = affected.filter(|&at| !matches!(node.entries[at].known, Known::Nothing));
        if to_forget.is_none() && (node.stale || !must_relist) {
            // The tree already says all this, so none of it need be copied.
            return must_relist
                || affected.is_some_and(|at| node.entries[at].ignored != Some(true));
        }

        let flags = if must_relist { flag::STALE } else { flag::UNINDEXED };
        let mut node = Arc::make_mut(root);
        for name in name::components(&self.folder.path) {
            node.flags |= flags;
            match node.position(name).map(|at| &mut node.entries[at].known) {
                Some(Known::Folder(child)) => node = Arc::make_mut(child),
                _ => return true,
            }
        }
        node.flags |= flags;
        node.stale |= must_relist;
        if let Some(at) = to_forget {
            node.entries[at].known = Known::Nothing;
        }
        true
    }
}
