//! What a watcher reports, and what each report does to the tree. An event only ever takes
//! knowledge away, so applying one twice, or where it was not needed, is harmless.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::name;
use crate::rules::RULE_NAMES;
use crate::source::{Folder, Purpose};
use crate::tree::{Known, Node, SkipDirs, Watch, flag};

/// Why a folder has no watch.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(super) enum Refusal {
    FileSystem,
    Limit,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(super) enum What {
    /// Content or attributes.
    Changed,
    Created,
    Deleted,
    /// With the number that pairs the two halves of a move.
    MovedFrom(u32),
    MovedTo(u32),
}

pub(super) struct Event {
    pub folder: Arc<Watch>,
    /// Empty if it is about the folder itself.
    pub name: Vec<u8>,
    pub what: What,
    pub is_folder: bool,
}

impl Event {
    fn node<'a>(&self, root: &'a Arc<Node>) -> Option<&'a Arc<Node>> {
        name::components(&self.folder.path).try_fold(root, |node, name| node.child(name))
    }

    /// Forgets what the event calls into question. Says whether there is anything to learn anew.
    pub fn apply(&self, root: &mut Arc<Node>) -> bool {
        let Some(node) = self.node(root).filter(|_| !self.name.is_empty()) else { return false };
        let relist = self.what != What::Changed || RULE_NAMES.contains(&&self.name[..]);
        let at =
            node.position(&self.name).filter(|_| !self.is_folder || self.what != What::Changed);
        let forget = at.filter(|&at| !matches!(node.entries[at].known, Known::Nothing));
        if forget.is_none() && (node.stale || !relist) {
            return relist || at.is_some_and(|at| node.entries[at].ignored != Some(true));
        }
        let flags = if relist { flag::STALE } else { flag::UNSIGNED };
        let mut node = Arc::make_mut(root);
        for name in name::components(&self.folder.path) {
            node.flags |= flags;
            match node.position(name).map(|at| &mut node.entries[at].known) {
                Some(Known::Folder(child)) => node = Arc::make_mut(child),
                _ => return true,
            }
        }
        node.flags |= flags;
        node.stale |= relist;
        forget.inspect(|&at| node.entries[at].known = Known::Nothing);
        true
    }
}

/// Judges whether events could hide a change that no event reports.
///
/// A write is reported only under the name that it went through. So a file that is known may have
/// changed if another name for it may have been made: a new file with several links, one that went
/// before it could be examined, or a new folder, in which nothing was watched at first.
pub(super) struct Suspicion<'a> {
    pub root: &'a Arc<Node>,
    pub root_path: &'a [u8],
    pub skip_dirs: &'a SkipDirs,
    pub top: &'a dyn Folder,
}

impl Suspicion<'_> {
    pub fn is_raised_by(&self, events: &[Event]) -> bool {
        let mut new: HashMap<(&[u8], &[u8]), &Event> = HashMap::new();
        // Written to, yet perhaps not there: a descriptor outlives the name that it was opened by.
        let mut unlisted = HashMap::new();
        let (mut moving_new, mut moving_old) = (HashMap::new(), HashSet::new());
        for event in events {
            let key = (&event.folder.path[..], &event.name[..]);
            if event.what != What::Changed {
                unlisted.remove(&key);
            }
            let lost = match event.what {
                // Its parent's watch speaks for any other folder.
                _ if event.name.is_empty() && !event.folder.path.is_empty() => None,
                What::Changed if event.is_folder => (!self.can_list(event)).then_some(event),
                _ if event.name.is_empty() => Some(event),
                What::Deleted | What::MovedFrom(_) if event.is_folder => None,
                _ if event.is_folder => Some(event),
                What::Changed => {
                    if event
                        .node(self.root)
                        .is_some_and(|node| node.position(&event.name).is_none())
                    {
                        unlisted.insert(key, event);
                    }
                    None
                }
                What::Created => new.insert(key, event),
                What::Deleted => new.remove(&key),
                What::MovedFrom(pair) => {
                    match new.remove(&key) {
                        Some(first) => _ = moving_new.insert(pair, first),
                        None => _ = moving_old.insert(pair),
                    }
                    None
                }
                What::MovedTo(pair) if moving_old.remove(&pair) => new.remove(&key),
                What::MovedTo(pair) => {
                    moving_new.remove(&pair);
                    new.insert(key, event)
                }
            };
            if lost.is_some_and(|event| self.counts(event)) {
                return true;
            }
        }
        new.extend(unlisted);
        moving_new.values().any(|event| self.counts(event))
            || self.any_aliased(new.into_values().collect())
    }

    /// What is ignored counts as outside the tree, or a build would keep the index in doubt.
    fn counts(&self, event: &Event) -> bool {
        let ignored = |node: &Arc<Node>| {
            let path = name::join(&self.absolute(&event.folder), &event.name);
            self.skip_dirs.ignore(node, &path, event.is_folder)
        };
        event.name.is_empty() || !event.node(self.root).is_some_and(ignored)
    }

    /// Whether a folder whose attributes changed can still be listed and entered.
    fn can_list(&self, event: &Event) -> bool {
        let path = name::join(&self.absolute(&event.folder), &event.name);
        self.top.folder(&path, Purpose::List).is_ok_and(|folder| folder.stat(b".").is_ok())
    }

    fn any_aliased(&self, mut new: Vec<&Event>) -> bool {
        new.sort_unstable_by_key(|event| &event.folder.path);
        new.chunk_by(|a, b| a.folder.path == b.folder.path).any(|events| {
            let folder = self.top.folder(&self.absolute(&events[0].folder), Purpose::Pass).ok();
            events.iter().any(|event| {
                match folder.as_ref().and_then(|f| f.stat(&event.name).ok()) {
                    Some(stat) => stat.aliased,
                    None => self.counts(event),
                }
            })
        })
    }

    fn absolute(&self, folder: &Watch) -> Vec<u8> {
        if folder.path.is_empty() {
            self.root_path.to_vec()
        } else {
            name::join(self.root_path, &folder.path)
        }
    }
}
