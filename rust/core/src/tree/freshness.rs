//! The rule for trusting the index. Every decision to use the tree instead of the disk is made here.
//!
//! # Invariant
//!
//! **A search uses a fact from the tree only if that fact still held when the search began.** The
//! facts are a folder's names, its ignore rules, and the signatures of a file's blocks. Signatures
//! only ever rule blocks out, and whatever is left is read from the disk, so any change that
//! finished before a call began is in that call's answer.
//!
//! A fact is known to hold in one of two ways:
//!
//! 1. **By a watch.** A change would have queued an event, the search has applied the queue, and an
//!    event removes the facts that it concerns. This needs an unbroken chain: no event was lost, the
//!    root is the same inode, and every folder from the root down has a watch. It covers neither a
//!    file that can be written by another name nor a rule file that is kept elsewhere.
//! 2. **By a stamp.** The size, times and inode are as they were just before the fact was read, and
//!    had *settled* by then: they were too old for a later write to share their clock tick.
//!
//! Rules have no stamp: where no watch covers them, they are read again and compared. With no
//! proof, the search reads the disk.
//!
//! # What the index must do for this to be sound
//!
//! | duty | where |
//! |---|---|
//! | apply the event queue before a search takes the tree | `index/handle.rs` |
//! | let an event only remove facts | `index/event.rs` |
//! | watch a folder, then take its stamp, then list it | `index/refresh.rs` |
//! | take a file's stamp before reading it | `index/indexer.rs` |
//! | apply the events that came during a build step to that step's result | `index/state.rs` |
//! | publish a snapshot's tree only as the result of a full refresh | `index/build.rs` |
//! | examine new names for hard links before a search trusts the watches | `index/hard_links.rs` |
//! | stop trusting watches when a change may have raised no event | `index/state.rs` |
//!
//! docs/search-index.md lists the few changes that neither a watch nor a stamp shows.

use std::io;
use std::time::SystemTime;

use super::indexed_file::IndexedFile;
use super::node::{Node, flag};
use crate::rules::RULE_NAMES;
use crate::source::{Folder, Kind, Stat};

/// How far the tree can be trusted at one point of a walk. Going down can only lower it.
#[derive(Clone, Copy)]
pub(crate) struct Trust {
    /// Whether an unbroken chain of watches, with no event lost, leads from the root to this point.
    watch_is_valid: bool,
    /// Whether the ignore rules in force here are those that the tree was built under.
    same_rules: bool,
}

/// What was found out at the root, before a walk of the tree.
pub(crate) struct RootCheck {
    /// Whether the root is the folder that the tree was built from.
    pub same_inode: bool,
    /// Whether events have reported every change in the watched folders, and have been applied.
    pub events_are_complete: bool,
    /// Whether the ignore rules from above the root are as they were.
    pub same_outer_rules: bool,
}

/// What must be read from the disk to know a folder's present names and rules.
///
/// | the tree's node | valid watch | rules above are the same, and its own are watched | check |
/// |---|---|---|---|
/// | missing or stale | any | any | `Relist` |
/// | present | yes | yes | `Nothing` |
/// | present | yes | no | `Rules` |
/// | present, with a settled stamp | no | any | `StampAndRules` |
/// | present, without one | no | any | `Relist` |
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FolderCheck {
    /// The node is current, and the folder need not even be opened.
    Nothing,
    /// The names are current. The rule files must be read again.
    Rules,
    /// The names are current if the folder still has this stamp. The rule files must be read again.
    StampAndRules(u64),
    /// The folder must be listed, and its rule files read.
    Relist,
}

impl FolderCheck {
    /// Whether the tree's names are those of the open `folder`.
    pub fn names_are_current(self, folder: &dyn Folder) -> bool {
        match self {
            FolderCheck::Nothing | FolderCheck::Rules => true,
            FolderCheck::StampAndRules(stamp) => {
                folder.stat(b".").is_ok_and(|stat| stat.stamp() == stamp)
            }
            FolderCheck::Relist => false,
        }
    }
}

impl Trust {
    /// The trust of a scan, which has no tree.
    pub const NONE: Trust = Trust { watch_is_valid: false, same_rules: false };

    /// The trust at the root of a tree. No watch covers the root's own path or the rules above it,
    /// so the caller has just compared both with those that the tree was built from.
    pub fn at_root(check: RootCheck) -> Trust {
        Trust {
            watch_is_valid: check.same_inode && check.events_are_complete,
            same_rules: check.same_outer_rules,
        }
    }

    /// Whether the ignore rules in force here are those that the tree was built under.
    pub fn same_rules(self) -> bool {
        self.same_rules
    }

    /// The trust once a folder's rule files have been read again, and are or are not as they were.
    pub(super) fn after_reading_rules(self, unchanged: bool) -> Trust {
        Trust { same_rules: self.same_rules && unchanged, ..self }
    }

    /// The trust inside the folder whose node is `known`: the chain of watches must include its own.
    pub(super) fn inside(self, known: Option<&Node>) -> Trust {
        let is_watched = known.is_some_and(|node| node.watch.is_some());
        Trust { watch_is_valid: self.watch_is_valid && is_watched, ..self }
    }

    /// Picks the check for the folder whose node is `known`, by the table at [`FolderCheck`].
    pub(super) fn check_for(self, known: Option<&Node>) -> FolderCheck {
        let Some(node) = known.filter(|node| !node.stale) else { return FolderCheck::Relist };
        if !self.inside(known).watch_is_valid {
            node.stamp.map_or(FolderCheck::Relist, FolderCheck::StampAndRules)
        } else if self.same_rules && !node.has_unwatched_rules {
            FolderCheck::Nothing
        } else {
            FolderCheck::Rules
        }
    }

    /// Whether the signatures of `file` are current. `stat` is called only if no watch covers it.
    pub fn file_is_current(
        self,
        file: &IndexedFile,
        aliased: bool,
        stat: impl FnOnce() -> io::Result<Stat>,
    ) -> bool {
        (self.watch_is_valid && !aliased) || stat().is_ok_and(|stat| stamp_proves(file, &stat))
    }

    /// Whether an indexed file may be skipped by its signatures, with no look at the disk.
    pub fn covers_file(self, aliased: bool) -> bool {
        self.watch_is_valid && self.same_rules && !aliased
    }

    /// Whether the subtree `node` may be skipped by its file names, with no look at the disk.
    pub fn covers_names_in(self, node: &Node) -> bool {
        self.watch_is_valid && self.same_rules && !node.has_any(flag::STALE | flag::UNWATCHED)
    }

    /// Whether the subtree `node` may be skipped by its signatures, with no look at the disk.
    pub fn covers_content_in(self, node: &Node) -> bool {
        self.covers_names_in(node) && !node.has_any(flag::UNINDEXED | flag::ALWAYS_CHECK)
    }

    /// Whether a refresh that goes by events alone may keep the subtree `node` as it is.
    pub fn needs_no_refresh(self, node: &Node) -> bool {
        self.same_rules && !node.has_any(flag::STALE)
    }
}

impl IndexedFile {
    /// Whether the open file with `stat` can be read block by block, through [`Self::extent`].
    ///
    /// Its signatures were found current before it was opened. This catches a write since then,
    /// which would have moved the blocks.
    pub fn can_read_blocks(&self, stat: &Stat) -> bool {
        !self.block_ends.is_empty() && self.stamp == stat.stamp()
    }
}

/// Whether `stat` alone shows that `file` has not changed since it was indexed.
pub(crate) fn stamp_proves(file: &IndexedFile, stat: &Stat) -> bool {
    file.settled && file.stamp == stat.stamp()
}

/// The stamp to keep with a listing of `folder` that begins after `now`, if it has settled.
pub(crate) fn settled_stamp(folder: &dyn Folder, now: SystemTime) -> Option<u64> {
    let stat = folder.stat(b".").ok()?;
    stat.is_settled(now).then(|| stat.stamp())
}

/// Whether the rules of `folder`, listed as `node`, can change without an event from its watch.
///
/// A repository's exclude file is inside `.git`, which is not watched, and an ignore file that is a
/// symbolic or hard link can be written by another name.
pub(crate) fn has_unwatched_rules(node: &Node, folder: &dyn Folder) -> bool {
    let is_linked =
        |name| folder.stat(name).is_ok_and(|stat| stat.aliased || stat.kind == Kind::Link);
    let mut present = RULE_NAMES.into_iter().filter(|name| node.position(name).is_some());
    present.any(|name| name == b".git" || is_linked(name))
}
