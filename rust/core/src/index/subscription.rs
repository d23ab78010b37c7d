//! One workspace's share in an index: when it starts, who else has it, and when it ends.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::arena::has_headroom;
use super::{Index, Key, Query, Snapshot, Status};
use crate::fork::PerProcess;
use crate::rules::Rules;
use crate::source::Folder;
use crate::sync::lock;
use crate::tree::SkipDirs;
use crate::{Budget, Code, GitEnvironment, Result};

/// `Auto` starts the index at this many slow scans.
const SLOW_SCANS: u32 = 2;

type Registry = Vec<(Key, Weak<Index>)>;

static LIVE: PerProcess<Mutex<Registry>> = PerProcess::new();

/// Whether there is an index, and how it stays fresh.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IndexMode {
    /// Like `Watch`, once scans have proved slow.
    Auto,
    Watch,
    Sweep,
    Scan,
}

/// The index's options.
#[derive(Clone, Copy)]
pub struct IndexSettings {
    pub mode: IndexMode,
    /// A scan that takes longer is slow.
    pub slow_scan: Duration,
    pub memory_bytes: usize,
    pub watches: usize,
}

#[derive(Default)]
struct Share {
    index: Option<Arc<Index>>,
    slow_scans: u32,
    closed: bool,
}

pub(crate) struct Subscription {
    key: Key,
    settings: IndexSettings,
    share: PerProcess<Mutex<Share>>,
}

impl Subscription {
    pub fn new(
        root: &[u8],
        skip_dirs: &SkipDirs,
        git: &GitEnvironment,
        settings: IndexSettings,
    ) -> Self {
        let IndexSettings { mode, memory_bytes, watches, .. } = settings;
        let (root, skip_dirs, git) = (root.to_vec(), skip_dirs.clone(), git.clone());
        let key =
            Key { root, skip_dirs, git, watch: mode != IndexMode::Sweep, memory_bytes, watches };
        Subscription { key, settings, share: PerProcess::new() }
    }

    /// This workspace's index, or another's with the same key, or with `start` a new one.
    fn index(&self, start: bool) -> Option<Arc<Index>> {
        if self.settings.mode == IndexMode::Scan {
            return None;
        }
        let mut share = lock(self.share.get());
        if share.index.is_none() && !share.closed {
            let mut live = lock(LIVE.get());
            live.retain(|(_, index)| index.strong_count() > 0);
            share.index = live
                .iter()
                .filter(|(key, _)| *key == self.key)
                .find_map(|(_, index)| index.upgrade());
            if share.index.is_none() && start && has_headroom() {
                // Without descriptors or a thread for it, searches go on scanning.
                share.index = Index::start(self.key.clone()).ok().map(Arc::new);
                live.extend(
                    share.index.iter().map(|index| (self.key.clone(), Arc::downgrade(index))),
                );
            }
        }
        share.index.clone()
    }

    /// What the index knows now. `root` is the open root, and `outer_rules` are those above it.
    pub fn snapshot(
        &self,
        root: &dyn Folder,
        outer_rules: &Rules,
        query: Option<&dyn Fn() -> Query>,
    ) -> Option<Snapshot> {
        let index = self.index(self.settings.mode != IndexMode::Auto)?;
        index.snapshot(root, outer_rules, query.map(|plan| plan()).as_ref())
    }

    pub fn note_scan(&self, took: Duration) {
        if self.settings.mode == IndexMode::Auto && took >= self.settings.slow_scan {
            let mut share = lock(self.share.get());
            share.slow_scans = share.slow_scans.saturating_add(1);
            let enough = share.slow_scans >= SLOW_SCANS;
            drop(share);
            self.index(enough);
        }
    }

    pub fn warm(
        &self,
        budget: &Budget<'_>,
        progress: &dyn Fn(usize, usize) -> Result<()>,
    ) -> Result<()> {
        let until_closed = |done, total| match lock(self.share.get()).closed {
            true => Err(Code::Cancelled.because("The workspace was closed.")),
            false => Ok((done, total)),
        };
        let progress =
            |done, total| until_closed(done, total).and_then(|(done, total)| progress(done, total));
        self.index(true).map_or(Ok(()), |index| index.warm(budget, &progress))?;
        super::release_memory();
        Ok(())
    }

    pub fn status(&self) -> Status {
        match (self.index(false), self.settings.mode) {
            (Some(index), _) => index.status(),
            (None, IndexMode::Scan) => {
                Status::scan("there is no index by choice, or for this backend")
            }
            _ if lock(self.share.get()).closed => Status::scan("the workspace is closed"),
            _ if !has_headroom() => Status::scan("the process is too near its memory limit"),
            (None, IndexMode::Auto) => {
                Status::scan("the index starts after a second slow scan, or at warm()")
            }
            (None, _) => Status::scan("the index starts at the first search, or at warm()"),
        }
    }

    pub fn close(&self) {
        let share = std::mem::replace(
            &mut *lock(self.share.get()),
            Share { closed: true, ..Share::default() },
        );
        drop(share);
    }
}
