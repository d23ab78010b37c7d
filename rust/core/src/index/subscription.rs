//! One workspace's use of an index: when the index starts, who shares it, and when it ends.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::cache::Cache;
use super::handle::Index;
use super::key::IndexKey;
use super::memory::{has_headroom, trim_heap};
use super::pace::{Contribution, Pace};
use super::query::Query;
use super::snapshot::Snapshot;
use super::status::Status;
use super::view::IndexView;
use crate::fork::PerProcess;
use crate::rules::Rules;
use crate::source::Folder;
use crate::sync::lock;
use crate::tree::SkipDirs;
use crate::{Code, Deadline, GitEnvironment, Result};

/// Indexes by their keys. The references are weak, so that an index ends with its last workspace.
type Registry = Vec<(IndexKey, Weak<Index>)>;

/// The indexes that are running in this process.
static RUNNING: PerProcess<Mutex<Registry>> = PerProcess::new();

/// Whether there is an index, and how it stays fresh.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IndexMode {
    /// Like `Watch`, once scans have proved slow or a snapshot is found.
    Auto,
    /// An index that learns of changes from watches, where it can have them.
    Watch,
    /// An index that every search checks by stamps.
    Sweep,
    /// No index.
    Scan,
}

/// The index's options.
#[derive(Clone)]
pub struct IndexSettings {
    /// Whether there is an index, and how it stays fresh.
    pub mode: IndexMode,
    /// A scan that takes at least this long counts towards starting the index.
    pub slow_scan: Duration,
    /// The most memory that the index may take.
    pub memory_bytes: usize,
    /// The most folders that it may watch.
    pub watches: usize,
    /// Where snapshots are kept; `None` for nowhere.
    pub cache: Option<Cache>,
}

/// The part of a [`Subscription`] that changes. A forked child starts with a new one.
#[derive(Default)]
struct Membership {
    /// The index, once this workspace has started or joined one.
    index: Option<Arc<Index>>,
    /// What this workspace's searches have cost so far.
    pace: Pace,
    /// Whether the workspace is closed, so that it must not join an index again.
    closed: bool,
}

/// A workspace's handle to its index, which is started on demand and shared with the workspaces
/// that have the same [`IndexKey`].
pub(crate) struct Subscription {
    /// Which index it uses.
    key: IndexKey,
    /// When that index starts.
    settings: IndexSettings,
    /// The index, and what leads up to starting it.
    membership: PerProcess<Mutex<Membership>>,
}

impl Subscription {
    /// A subscription for the absolute `root`. It starts nothing.
    pub fn new(
        root: &[u8],
        skip_dirs: &SkipDirs,
        git: &GitEnvironment,
        settings: IndexSettings,
    ) -> Self {
        let key = IndexKey {
            root: root.to_vec(),
            skip_dirs: skip_dirs.clone(),
            git: git.clone(),
            watch: settings.mode != IndexMode::Sweep,
            memory_bytes: settings.memory_bytes,
            watches: settings.watches,
            cache: settings.cache.clone(),
        };
        Subscription { key, settings, membership: PerProcess::new() }
    }

    /// The index that this workspace has, or a running one with the same key, or with `start` a new one.
    fn index(&self, start: bool) -> Option<Arc<Index>> {
        if self.settings.mode == IndexMode::Scan {
            return None;
        }
        let mut membership = lock(self.membership.get());
        if membership.index.is_none() && !membership.closed {
            let mut running = lock(RUNNING.get());
            running.retain(|(_, index)| index.strong_count() > 0);
            membership.index = running
                .iter()
                .filter(|(key, _)| *key == self.key)
                .find_map(|(_, index)| index.upgrade().filter(|index| !index.shared.is_poisoned()));
            if membership.index.is_none() && start && has_headroom() {
                // Without descriptors or a thread for it, searches go on scanning.
                membership.index = Index::start(self.key.clone()).ok().map(Arc::new);
                if let Some(index) = &membership.index {
                    running.push((self.key.clone(), Arc::downgrade(index)));
                }
            }
        }
        membership.index.clone()
    }

    /// What the index knows now; `None` if the search must scan. `root` is the open root, and
    /// `outer_rules` are the rules above it. `query` is called only if there is an index.
    pub fn view(
        &self,
        root: &dyn Folder,
        outer_rules: &Rules,
        query: Option<&dyn Fn() -> Query>,
    ) -> Option<IndexView> {
        let index = self.index(self.settings.mode != IndexMode::Auto)?;
        index.view(root, outer_rules, query.map(|plan| plan()).as_ref())
    }

    /// Notes how long a walk took. Enough slow ones start the index, and have searches help to build it.
    pub fn note_walk(&self, took: Duration) {
        if took >= self.settings.slow_scan {
            let enough = lock(self.membership.get()).pace.note_slow_scan(took);
            self.index(enough);
        }
    }

    /// What a search of the `whole_tree`, or of one folder, should do for the index if its scan proves
    /// slow. `None` if nothing, as is always so once the index is complete.
    pub fn contribution(&self, whole_tree: bool, deadline: &Deadline<'_>) -> Option<Contribution> {
        if self.settings.mode == IndexMode::Scan || lock(self.membership.get()).pace.finished {
            return None;
        }
        let (is_ready, is_past_snapshot) = self.index(false).map_or((false, false), |index| {
            let state = lock(&index.shared.state);
            (state.ready || index.shared.is_poisoned(), state.snapshot_tried)
        });
        let mut membership = lock(self.membership.get());
        if is_ready || membership.closed {
            membership.pace.finished = true;
            return None;
        }
        let snapshot_size = || Snapshot::of(&self.key).filter(|_| !is_past_snapshot)?.size();
        membership.pace.contribution(whole_tree, deadline.time_left(), snapshot_size)
    }

    /// Makes a search's `contribution`. If that fails, the search scans as it would have.
    pub fn contribute(&self, contribution: Contribution, deadline: &Deadline<'_>) {
        let began = deadline.elapsed();
        let has_tree = self.index(true).is_some_and(|index| {
            _ = index.contribute(contribution, deadline);
            lock(&index.shared.state).tree.is_some()
        });
        trim_heap();
        let pace = &mut lock(self.membership.get()).pace;
        pace.note_contribution(deadline.elapsed() - began);
        // A tree too large to list in one search's time is left to the builder, not begun again and again.
        pace.finished |= !has_tree && deadline.check().is_ok();
    }

    /// Builds the index to the end, calling `progress` with the files done and their total.
    pub fn warm(
        &self,
        deadline: &Deadline<'_>,
        progress: &dyn Fn(usize, usize) -> Result<()>,
    ) -> Result<()> {
        let progress_until_closed = |done, total| {
            if lock(self.membership.get()).closed {
                return Err(Code::Cancelled.because("The workspace was closed."));
            }
            progress(done, total)
        };
        let poisoned =
            lock(self.membership.get()).index.take_if(|index| index.shared.is_poisoned());
        drop(poisoned);
        if let Some(index) = self.index(true) {
            index.warm(deadline, &progress_until_closed)?;
        }
        trim_heap();
        Ok(())
    }

    /// How searches are answered now, and why. Asking starts no index.
    pub fn status(&self) -> Status {
        match (self.index(false), self.settings.mode) {
            (Some(index), _) => Status::of(&index.shared),
            (None, IndexMode::Scan) => {
                Status::scan("there is no index by choice, or for this backend")
            }
            _ if lock(self.membership.get()).closed => Status::scan("the workspace is closed"),
            _ if !has_headroom() => Status::scan("the process is too near its memory limit"),
            (None, IndexMode::Auto) => Status::scan(
                "the index starts from a snapshot, after a second slow scan, or at warm()",
            ),
            (None, _) => Status::scan("the index starts at the first search, or at warm()"),
        }
    }

    /// Leaves the index for good, which ends it if no other workspace has it.
    pub fn close(&self) {
        let membership = std::mem::replace(
            &mut *lock(self.membership.get()),
            Membership { closed: true, ..Membership::default() },
        );
        // Only now that the lock is released: ending an index waits for its thread.
        drop(membership);
    }
}
