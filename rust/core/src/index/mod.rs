//! The in-process index: a tree of folders, and a signature for each block of each file.
//!
//! The index can only ever let a search skip work. docs/index.md explains why that is safe.

mod arena;
mod build;
mod event;
mod grams;
mod plan;
mod sign;
mod slab;
mod state;
mod store;
mod subscription;
mod survey;
#[cfg(test)]
mod tests;
mod upkeep;
#[cfg_attr(not(target_os = "linux"), path = "no_watcher.rs")]
mod watcher;

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

use event::Refusal;
pub(crate) use plan::Query;
use state::State;
pub(crate) use store::Candidates;
pub(crate) use subscription::Subscription;
pub use subscription::{IndexMode, IndexSettings};

use crate::error::reason;
use crate::rules::Rules;
use crate::source::Folder;
use crate::sync::lock;
use crate::tree::{Node, SkipDirs};
use crate::{Budget, GitEnvironment, Result};

/// How searches are answered now, and why.
#[derive(Default)]
pub struct Status {
    pub mode: &'static str,
    pub reason: String,
    pub ready: bool,
    pub files: usize,
    /// Files without a signature, which every search reads.
    pub pending: usize,
    pub bytes: usize,
    pub watches: usize,
}

impl Status {
    fn scan(reason: &str) -> Status {
        Status { mode: "scan", reason: reason.to_owned(), ..Status::default() }
    }
}

/// Everything that shapes an index. Workspaces that agree on it share one.
#[derive(Clone, PartialEq)]
struct Key {
    root: Vec<u8>,
    skip_dirs: SkipDirs,
    git: GitEnvironment,
    watch: bool,
    memory_bytes: usize,
    watches: usize,
}

struct Shared {
    key: Key,
    state: Mutex<State>,
    /// Held for a whole round: one thread builds at a time.
    building: Mutex<()>,
    /// Stops the background round, for `warm` or for closing.
    give_way: AtomicBool,
    closed: AtomicBool,
    bell: upkeep::Bell,
    clock: fn() -> SystemTime,
}

impl Shared {
    fn new(key: Key, clock: fn() -> SystemTime) -> io::Result<Arc<Shared>> {
        let mut state = State::default();
        match key.watch.then(|| watcher::Watcher::new(key.watches)) {
            Some(Ok(watcher)) => state.watcher = Some(watcher),
            Some(Err(error)) => {
                state.no_watcher_reason = format!("cannot watch: {}", reason(&error))
            }
            None => state.no_watcher_reason = "sweep was asked for".to_owned(),
        }
        let (building, give_way, closed) = Default::default();
        let (state, bell) = (Mutex::new(state), upkeep::Bell::new()?);
        Ok(Arc::new(Shared { key, state, building, give_way, closed, bell, clock }))
    }

    fn try_to_build(&self) -> Option<MutexGuard<'_, ()>> {
        match self.building.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// Runs `change` under the lock, and wakes the background thread if that gave it work.
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = lock(&self.state);
        let was_calm = state.unrest.is_none();
        let result = change(&mut state);
        if was_calm && state.unrest.is_some() {
            self.bell.ring();
        }
        result
    }
}

/// The tree as of one moment, for one search.
pub(crate) struct Snapshot {
    pub root: Arc<Node>,
    /// Whether the rules above the root are those that the tree was made under.
    pub same_rules: bool,
    /// Whether watches vouch for the tree.
    pub trusted: bool,
    /// `None` if any block may match.
    pub candidates: Option<Candidates>,
    drifted: AtomicBool,
    shared: Arc<Shared>,
}

impl Snapshot {
    /// Notes that the disk differs from the tree although no event said so.
    pub fn report_drift(&self) {
        if !self.drifted.load(Relaxed) && !self.drifted.swap(true, Relaxed) {
            self.shared.update(|state| {
                state.drifted = true;
                state.unrest.is_none().then(|| state.stir());
            });
        }
    }
}

/// An index and its background thread, which ends when this is dropped.
struct Index {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

impl Index {
    fn start(key: Key) -> io::Result<Index> {
        let shared = Shared::new(key, SystemTime::now)?;
        let theirs = shared.clone();
        let thread = thread::Builder::new()
            .name("toolroll-index".into())
            .spawn(move || upkeep::run(&theirs))?;
        Ok(Index { shared, thread: Some(thread) })
    }

    /// Accounts for every change that has finished, then takes the tree and probes it.
    fn snapshot(
        &self,
        root: &dyn Folder,
        outer_rules: &Rules,
        query: Option<&Query>,
    ) -> Option<Snapshot> {
        let identity = root.stat(b".").ok()?.identity;
        let snapshot = self.shared.update(|state| {
            state.catch_up(&self.shared.key);
            if state.tree.as_ref().is_none_or(|tree| tree.identity != identity)
                && state.is_trusted()
                && state.ready
            {
                state.doubt();
            }
            let tree = state.tree.as_ref()?;
            Some(Snapshot {
                root: tree.root.clone(),
                same_rules: tree.outer_rules.same_as(outer_rules),
                trusted: state.is_trusted() && tree.identity == identity,
                candidates: query.and_then(|query| state.store.probe(query)),
                drifted: false.into(),
                shared: self.shared.clone(),
            })
        })?;
        if !snapshot.same_rules {
            snapshot.report_drift();
        }
        Some(snapshot)
    }

    fn warm(
        &self,
        budget: &Budget<'_>,
        progress: &dyn Fn(usize, usize) -> Result<()>,
    ) -> Result<()> {
        let shared = &*self.shared;
        let building = loop {
            shared.give_way.store(true, SeqCst);
            if let Some(guard) = shared.try_to_build() {
                break guard;
            }
            budget.check()?;
            thread::sleep(Duration::from_micros(500));
        };
        let built = build::Round { shared, budget, urgent: true, thorough: false }.run(progress);
        drop(building);
        shared.bell.ring();
        built.map(drop)
    }

    fn status(&self) -> Status {
        let (tree, mut status, refusal, over_budget) = self.shared.update(|state| {
            state.catch_up(&self.shared.key);
            let watches = state.watcher.as_ref().map_or(0, |watcher| watcher.count());
            let (mode, reason) = match &state.watcher {
                None => ("sweep", &state.no_watcher_reason[..]),
                Some(_) if state.is_trusted() => ("watch", "inotify reports every change"),
                Some(_) => ("watch", "checking every stamp until the index has caught up"),
            };
            let (ready, bytes, reason) = (state.ready, state.store.bytes, reason.to_owned());
            let status = Status { mode, reason, ready, bytes, watches, ..Status::default() };
            (state.tree.clone(), status, state.refusal, state.over_budget)
        });
        let Some(tree) = tree else {
            let reason = if status.ready {
                "the root is unreadable or over the memory budget"
            } else {
                "the index is being built"
            };
            return Status { ready: status.ready, ..Status::scan(reason) };
        };
        let mut census = survey::Census::default();
        census.add(&tree.root);
        if let (count @ 1.., Some(refusal)) = (census.unwatched_folders, refusal) {
            status.mode = if tree.root.watch.is_some() { "watch" } else { "sweep" };
            status.reason = match refusal {
                Refusal::FileSystem => format!(
                    "{count} folders are swept: their file system does not report every change"
                ),
                Refusal::Limit => format!("{count} folders are swept: the watch limit is reached"),
            };
        }
        if over_budget {
            status.reason += "; the memory budget is reached, so the rest is scanned";
        }
        Status {
            files: census.files,
            pending: census.unsigned,
            bytes: status.bytes + census.bytes,
            ..status
        }
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        self.shared.closed.store(true, SeqCst);
        self.shared.give_way.store(true, SeqCst);
        self.shared.bell.ring();
        _ = self.thread.take().map(JoinHandle::join);
        let state = std::mem::take(&mut *lock(&self.shared.state));
        drop(state);
        release_memory();
    }
}

/// glibc keeps freed memory for itself unless it is asked.
fn release_memory() {
    #[cfg(target_env = "gnu")]
    {
        unsafe extern "C" {
            safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}
