//! Telling from a batch of events whether a change may have raised no event of its own.
//!
//! inotify reports a write only under the name that it went through. So an indexed file may have
//! changed unseen if a hard link to it may have been made. The signs are a new file that has several
//! links, a new file that went before it could be examined, and a new folder, in which nothing was
//! watched at first. The same check catches the two other changes that the tree cannot express: one
//! to the root itself, and a folder that can no longer be listed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::event::{Event, EventKind};
use super::key::IndexKey;
use crate::name;
use crate::source::{Folder, Purpose};
use crate::tree::{Node, Watch};

/// A folder's path from the root, and a name in it.
type EntryPath<'e> = (&'e [u8], &'e [u8]);

/// Follows the files that are new in a batch of events through their moves and deletions.
#[derive(Default)]
struct NewFiles<'e> {
    /// The new files that should still be there, each with the event that brought it.
    present: HashMap<EntryPath<'e>, &'e Event>,
    /// The new files that were renamed away and have not arrived, by the move's cookie.
    moving: HashMap<u32, &'e Event>,
    /// The cookies of moves of files that are not new.
    old_file_moves: HashSet<u32>,
}

impl<'e> NewFiles<'e> {
    /// Takes in an event about the file at `path`. If that removes or replaces a new file, which
    /// can then never be examined, gives the event that brought that file.
    fn track(&mut self, path: EntryPath<'e>, event: &'e Event) -> Option<&'e Event> {
        match event.kind {
            EventKind::Changed => None,
            EventKind::Created => self.present.insert(path, event),
            EventKind::Deleted => self.present.remove(&path),
            EventKind::MovedFrom(cookie) => {
                if let Some(arrival) = self.present.remove(&path) {
                    self.moving.insert(cookie, arrival);
                } else {
                    self.old_file_moves.insert(cookie);
                }
                None
            }
            EventKind::MovedTo(cookie) => {
                if self.old_file_moves.remove(&cookie) {
                    self.present.remove(&path)
                } else {
                    self.moving.remove(&cookie);
                    self.present.insert(path, event)
                }
            }
        }
    }
}

/// Judges a batch of events, before they are applied to the tree.
pub(super) struct HardLinkCheck<'a> {
    /// The tree.
    pub root: &'a Arc<Node>,
    /// Where its root is, and which folders it leaves out.
    pub key: &'a IndexKey,
    /// The top of the file system, for examining new files.
    pub top: &'a dyn Folder,
}

impl HardLinkCheck<'_> {
    /// Whether watches can no longer be trusted after `events`.
    pub fn may_hide_change(&self, events: &[Event]) -> bool {
        let mut new_files = NewFiles::default();
        // Files that were written but are not in the tree. They may be gone: a descriptor outlives
        // the name that it was opened by.
        let mut unlisted = HashMap::new();
        for event in events {
            let path = (&event.folder.path[..], &event.name[..]);
            if event.kind != EventKind::Changed {
                unlisted.remove(&path);
            }
            let suspect = if event.is_folder || event.name.is_empty() {
                self.is_suspect_folder_event(event).then_some(event)
            } else {
                if event.kind == EventKind::Changed && self.is_unlisted(event) {
                    unlisted.insert(path, event);
                }
                new_files.track(path, event)
            };
            if suspect.is_some_and(|event| self.is_in_scope(event)) {
                return true;
            }
        }
        let NewFiles { present: mut to_examine, moving: moved_out, .. } = new_files;
        to_examine.extend(unlisted);
        moved_out.values().any(|event| self.is_in_scope(event))
            || self.any_may_be_linked(to_examine.into_values().collect())
    }

    /// Whether an event about a folder calls for a full check.
    fn is_suspect_folder_event(&self, event: &Event) -> bool {
        let is_about_itself = event.name.is_empty();
        let is_from_root = event.folder.path.is_empty();
        match event.kind {
            // The parent's watch reports the same under the folder's name.
            _ if is_about_itself && !is_from_root => false,
            EventKind::Changed if event.is_folder => !self.can_list(event),
            // The root was moved or deleted.
            _ if is_about_itself => true,
            EventKind::Deleted | EventKind::MovedFrom(_) => false,
            _ => true,
        }
    }

    /// Whether the tree has the event's folder, but not its name.
    fn is_unlisted(&self, event: &Event) -> bool {
        event.node(self.root).is_some_and(|node| node.position(&event.name).is_none())
    }

    /// Whether the event is about a path that is not ignored. Ignored paths count as outside the
    /// tree, or a running build would keep every search checking stamps.
    fn is_in_scope(&self, event: &Event) -> bool {
        let is_ignored = |node: &Arc<Node>| {
            let path = name::join(&self.absolute(&event.folder), &event.name);
            self.key.skip_dirs.ignores(&node.rules, &path, event.is_folder)
        };
        event.name.is_empty() || !event.node(self.root).is_some_and(is_ignored)
    }

    /// Whether a folder whose attributes changed can still be listed and entered.
    fn can_list(&self, event: &Event) -> bool {
        let path = name::join(&self.absolute(&event.folder), &event.name);
        self.top.folder(&path, Purpose::List).is_ok_and(|folder| folder.stat(b".").is_ok())
    }

    /// Whether any of these files has another name, or is gone and may have had one.
    fn any_may_be_linked(&self, mut files: Vec<&Event>) -> bool {
        // Grouped so that each folder is opened once.
        files.sort_unstable_by_key(|event| &event.folder.path);
        files.chunk_by(|a, b| a.folder.path == b.folder.path).any(|events| {
            let folder = self.top.folder(&self.absolute(&events[0].folder), Purpose::Pass).ok();
            events.iter().any(|event| {
                match folder.as_ref().and_then(|folder| folder.stat(&event.name).ok()) {
                    Some(stat) => stat.aliased,
                    None => self.is_in_scope(event),
                }
            })
        })
    }

    /// The absolute path of a watched folder.
    fn absolute(&self, folder: &Watch) -> Vec<u8> {
        if folder.path.is_empty() {
            self.key.root.clone()
        } else {
            name::join(&self.key.root, &folder.path)
        }
    }
}
