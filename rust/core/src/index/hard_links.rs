//! Looking for new hard links, through which an indexed file can change without an event of its own.
//!
//! inotify reports a write only under the name that it went through. So every name that arrives in a
//! watched folder is noted, and examined before the next search trusts the watches. That costs a
//! `stat` for each new file. A new folder reports nothing until the builder has watched it, so until
//! then each search examines all that is in it.
//!
//! A name that is gone by then cannot be examined. Nearly always it was a temporary file, so searches
//! go on trusting the watches, and the stamps are checked in the background.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::event::{Event, EventKind};
use super::key::IndexKey;
use crate::error::is_vanishing;
use crate::name;
use crate::rules::{RULE_NAMES, Rules};
use crate::source::{Disk, Folder, Kind, Purpose};
use crate::tree::{Node, OpenAncestor, PendingFolder, Trust, flag};

/// The most names that are noted, and the most that one examination looks at. It holds the index's
/// lock, so a larger change is left to a full check.
const MAX_NAMES: usize = 16_384;

/// What the new names say about the indexed files, from the best case to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LinkRisk {
    /// None of them is a link.
    None,
    /// One is gone or out of sight, and may have been a link.
    Passed,
    /// One is a link, or may still be one.
    Present,
}

/// Why a name is to be examined.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reason {
    /// A file was made or moved there.
    NewFile,
    /// A file that the tree does not list was written. A descriptor outlives the name that it was
    /// opened by, so the file may now have only another.
    Written,
    /// A folder was made or moved there, and nothing has looked into it.
    NewFolder,
    /// A new folder has been examined, and is not yet watched.
    UnwatchedFolder,
}

/// The names that have arrived in watched folders, and are not yet known to be harmless.
#[derive(Default)]
pub(super) struct Arrivals {
    /// By path from the root: why each is here, and how many refreshes had begun when it came.
    names: BTreeMap<Vec<u8>, (Reason, u64)>,
    /// How many refreshes have begun.
    refreshes: u64,
    /// The hashed paths of recent new files that were not found to be links. A write under such a
    /// name after it has gone is that of a temporary file.
    plain_paths: HashSet<u64>,
    /// The inodes of those files, by which a write to an `O_TMPFILE` that was given a name is known.
    plain_inodes: HashSet<u64>,
}

impl Arrivals {
    /// Notes the names that `events` bring, before those are applied to the tree at `root`.
    pub fn note(&mut self, events: &[Event], root: Option<&Arc<Node>>, key: &IndexKey) -> LinkRisk {
        // The unexamined names that were renamed away and have not arrived, by the move's cookie.
        let mut moving = HashMap::new();
        let mut risk = LinkRisk::None;
        for event in events.iter().filter(|event| !event.name.is_empty()) {
            // New rules may admit a folder that has no watch, and so reports no link.
            if RULE_NAMES.contains(&&event.name[..])
                && let Some(node) = root.and_then(|root| event.node(root))
                && node.has_any(flag::IGNORED_FOLDER)
            {
                risk = LinkRisk::Passed;
            }
            match event.kind {
                EventKind::Created | EventKind::MovedTo(_) => {
                    if let EventKind::MovedTo(cookie) = event.kind {
                        moving.remove(&cookie);
                    }
                    let reason = if event.is_folder { Reason::NewFolder } else { Reason::NewFile };
                    let path = event.path();
                    // What had this name before can no longer be examined, nor be seen to have gone.
                    if let (Some(root), Some((earlier, _))) = (root, self.names.get(&path))
                        && rules_for(root, key, &path, earlier.is_folder()).is_some()
                    {
                        risk = LinkRisk::Passed;
                    }
                    self.names.insert(path, (reason, self.refreshes));
                }
                EventKind::MovedFrom(cookie) => {
                    let path = event.path();
                    if let Some((Reason::NewFile | Reason::NewFolder, _)) = self.names.get(&path) {
                        moving.insert(cookie, (path, event.is_folder));
                    }
                }
                EventKind::Changed if !event.is_folder => {
                    let node = root.and_then(|root| event.node(root));
                    if node.is_some_and(|node| node.position(&event.name).is_none()) {
                        self.names.entry(event.path()).or_insert((Reason::Written, self.refreshes));
                    }
                }
                EventKind::Changed | EventKind::Deleted => {}
            }
        }
        // What was moved out of sight still exists. If there is a new folder, it is looked for there.
        let moved: HashMap<Vec<u8>, bool> = moving.into_values().collect();
        let mut folders = self.names.iter().filter(|(_, (reason, _))| reason.is_folder());
        let left_unseen = root.is_some_and(|root| {
            moved.iter().any(|(path, &is_folder)| rules_for(root, key, path, is_folder).is_some())
        }) && folders.all(|(path, _)| moved.contains_key(path));
        if left_unseen || self.names.len() > MAX_NAMES { LinkRisk::Present } else { risk }
    }

    /// Examines the noted names, and forgets those of files.
    pub fn examine(&mut self, root: &Arc<Node>, key: &IndexKey) -> LinkRisk {
        if self.names.is_empty() {
            return LinkRisk::None;
        }
        if self.plain_paths.len().max(self.plain_inodes.len()) > MAX_NAMES {
            self.plain_paths.clear();
            self.plain_inodes.clear();
        }
        let Ok(folder) = Disk::top().folder(&key.root, Purpose::Pass) else {
            return LinkRisk::Present;
        };
        let mut examination = Examination { key, folder, names_left: MAX_NAMES, parent: None };
        let mut risk = LinkRisk::None;
        let mut inodes = Vec::new();
        for (path, (reason, _)) in &mut self.names {
            let found = if reason.is_folder() {
                *reason = Reason::UnwatchedFolder;
                let rules = rules_for(root, key, path, true);
                rules.map_or(LinkRisk::None, |rules| examination.folder(path, rules))
            } else {
                if *reason == Reason::NewFile {
                    self.plain_paths.insert(xxh3_64(path));
                }
                match examination.file(path) {
                    Some((_, true)) => LinkRisk::Present,
                    Some((inode, false)) => {
                        inodes.push(inode);
                        LinkRisk::None
                    }
                    None if rules_for(root, key, path, false).is_none() => LinkRisk::None,
                    None => {
                        let was_temporary = match unnamed_inode(path) {
                            Some(inode) => !self.plain_inodes.contains(&inode),
                            None => self.plain_paths.contains(&xxh3_64(path)),
                        };
                        if was_temporary { LinkRisk::Passed } else { LinkRisk::Present }
                    }
                }
            };
            risk = risk.max(found);
            if risk == LinkRisk::Present {
                return risk;
            }
        }
        self.plain_inodes.extend(inodes);
        self.names.retain(|_, (reason, _)| reason.is_folder());
        risk
    }

    /// Notes that a refresh begins, which will watch the folders that have arrived so far.
    pub fn begin_refresh(&mut self) {
        self.refreshes += 1;
    }

    /// Forgets the folders that the refresh has watched. They must have been examined since.
    pub fn end_refresh(&mut self) {
        self.names.retain(|_, (_, refreshes)| *refreshes == self.refreshes);
    }

    /// Forgets everything, because a full check is yet to begin.
    pub fn clear(&mut self) {
        *self = Arrivals { refreshes: self.refreshes, ..Arrivals::default() };
    }
}

impl Reason {
    fn is_folder(self) -> bool {
        matches!(self, Reason::NewFolder | Reason::UnwatchedFolder)
    }
}

/// The ignore rules in force at `path`. `None` if they leave it out, or if its folder is not in the
/// tree: that folder is then ignored, gone, or inside one that has itself just arrived.
///
/// Ignored paths count as outside the tree, or a running build would keep the index checking stamps.
fn rules_for(root: &Arc<Node>, key: &IndexKey, path: &[u8], is_folder: bool) -> Option<Arc<Rules>> {
    let mut folders = name::components(name::split_last(path).0);
    let node = folders.try_fold(root, |node, name| node.child(name))?;
    let is_ignored = key.skip_dirs.ignores(&node.rules, &name::join(&key.root, path), is_folder);
    (!is_ignored).then(|| node.rules.clone())
}

/// The inode of a file that was opened with `O_TMPFILE`, which inotify calls `#` and that number.
fn unnamed_inode(path: &[u8]) -> Option<u64> {
    str::from_utf8(name::split_last(path).1.strip_prefix(b"#")?).ok()?.parse().ok()
}

/// One look at the disk for links.
struct Examination<'a> {
    /// Where the root is, and which folders it leaves out.
    key: &'a IndexKey,
    /// The open root.
    folder: Arc<dyn Folder>,
    /// How many more names in new folders may be looked at.
    names_left: usize,
    /// The path and handle of the last file's folder, which the next file is likely to share.
    parent: Option<(Vec<u8>, Arc<dyn Folder>)>,
}

impl Examination<'_> {
    /// The inode of the file at `path`, and whether it has another name. `None` if it is gone.
    fn file(&mut self, path: &[u8]) -> Option<(u64, bool)> {
        let (parent, name) = name::split_last(path);
        if self.parent.as_ref().is_none_or(|(open, _)| open != parent) {
            self.parent = Some((parent.to_vec(), self.folder.folder(parent, Purpose::Pass).ok()?));
        }
        let stat = self.parent.as_ref()?.1.stat(name).ok()?;
        Some((stat.identity.1, stat.aliased))
    }

    /// Looks at every file in and below the folder at `path`, which is under `rules`.
    fn folder(&mut self, path: &[u8], rules: Arc<Rules>) -> LinkRisk {
        let mut waiting = vec![PendingFolder {
            path: name::join(&self.key.root, path),
            ancestor: OpenAncestor { folder: self.folder.clone(), path_len: self.key.root.len() },
            rules,
            known: None,
            trust: Trust::NONE,
        }];
        while let Some(pending) = waiting.pop() {
            let listing = match pending.list(&|| Ok(())) {
                Ok(listing) => listing,
                Err(error) if is_vanishing(&error) => continue,
                Err(_) => return LinkRisk::Present,
            };
            let Some(names_left) = self.names_left.checked_sub(listing.node.entries.len()) else {
                return LinkRisk::Present;
            };
            self.names_left = names_left;
            for entry in &listing.node.entries {
                let name = listing.node.name(entry);
                if entry.kind == Kind::Folder {
                    let path = name::join(&listing.path, name);
                    if !listing.ignores(entry, &path, &self.key.skip_dirs) {
                        waiting.push(listing.enter(entry, path));
                    }
                } else if listing.ancestor.folder.stat(name).is_ok_and(|stat| stat.aliased) {
                    return LinkRisk::Present;
                }
            }
        }
        // A link may have come and gone in it while it had no watch.
        LinkRisk::Passed
    }
}
