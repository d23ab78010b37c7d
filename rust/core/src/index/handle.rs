//! A running index: starting it, taking a view, building it on demand, and ending it.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use super::build::Round;
use super::key::IndexKey;
use super::pace::Contribution;
use super::query::Query;
use super::shared::Shared;
use super::snapshot::Snapshot;
use super::view::IndexView;
use super::{background, memory};
use crate::rules::Rules;
use crate::source::Folder;
use crate::sync::{lock, try_lock};
use crate::tree::{RootCheck, Trust};
use crate::{Deadline, Result};

/// How often `warm` looks whether the round that it waits for has ended.
const TAKEOVER_POLL: Duration = Duration::from_micros(500);
/// The longest that ending an index waits for its snapshot to be saved.
const SAVE_GRACE: Duration = Duration::from_secs(1);
/// How much longer it waits for the thread to remove the unfinished file.
const CANCEL_GRACE: Duration = Duration::from_millis(100);

/// An index and its background thread, which ends when this is dropped.
pub(super) struct Index {
    /// The index itself.
    pub shared: Arc<Shared>,
    /// The background thread. Tests do without one.
    pub thread: Option<JoinHandle<()>>,
}

impl Index {
    /// Makes an empty index, and starts the thread that builds it.
    pub fn start(key: IndexKey) -> io::Result<Index> {
        let shared = Shared::new(key, SystemTime::now)?;
        let for_thread = shared.clone();
        let thread = thread::Builder::new()
            .name("toolroll-index".into())
            .spawn(move || background::run(&for_thread))?;
        Ok(Index { shared, thread: Some(thread) })
    }

    /// Applies every queued event, then takes the tree and probes the signatures with `query`.
    /// `None` if there is no tree yet, or the index is poisoned.
    ///
    /// The search has just opened `root` and read the `outer_rules` above it. No watch covers
    /// either, so they are compared here with those that the tree was built from.
    pub fn view(
        &self,
        root: &dyn Folder,
        outer_rules: &Rules,
        query: Option<&Query>,
    ) -> Option<IndexView> {
        let identity = root.stat(b".").ok()?.identity;
        let view = self.shared.update(|state| {
            if self.shared.is_poisoned() {
                return None;
            }
            state.apply_events(&self.shared.key);
            state.examine_arrivals(&self.shared.key);
            let same_root = state.tree.as_ref().is_some_and(|tree| tree.identity == identity);
            if !same_root && state.events_are_complete() && state.ready {
                state.require_full_check();
            }
            let tree = state.tree.as_ref()?;
            Some(IndexView {
                root: tree.root.clone(),
                trust: Trust::at_root(RootCheck {
                    same_inode: same_root,
                    events_are_complete: state.events_are_complete(),
                    same_outer_rules: tree.outer_rules.same_as(outer_rules),
                }),
                candidates: query.and_then(|query| state.store.probe(query)),
                drift_reported: AtomicBool::new(false),
                shared: self.shared.clone(),
            })
        })?;
        if !view.trust.same_rules() {
            view.report_drift();
        }
        Some(view)
    }

    /// Builds to the end on the caller's thread, and saves a snapshot if the last is out of date.
    pub fn warm(
        &self,
        deadline: &Deadline<'_>,
        progress: &dyn Fn(usize, usize) -> Result<()>,
    ) -> Result<()> {
        let shared = &*self.shared;
        let building = self.take_over(deadline)?;
        let built = self.urgent_round(deadline, Duration::MAX).run(progress).and_then(|_| {
            let Some(snapshot) = Snapshot::of(&shared.key) else { return Ok(()) };
            snapshot.tidy_cache();
            let state = lock(&shared.state);
            let is_saved = state.unsaved == 0 && state.snapshot == Some(Ok(()));
            drop(state);
            if is_saved && snapshot.size().is_some() {
                return Ok(());
            }
            snapshot.save(shared, deadline)
        });
        drop(building);
        shared.waker.wake();
        built
    }

    /// Loads or builds on a search's thread, for as long as `contribution` allows.
    pub fn contribute(&self, contribution: Contribution, deadline: &Deadline<'_>) -> Result<()> {
        let deadline = deadline.within(contribution.limit);
        let building = self.take_over(&deadline.within(contribution.wait))?;
        let built = self.urgent_round(&deadline, contribution.indexing).run(&|_, _| Ok(()));
        drop(building);
        self.shared.waker.wake();
        built.map(drop)
    }

    /// Takes the right to build, stopping the background thread's round if it is in one.
    fn take_over(&self, deadline: &Deadline<'_>) -> Result<MutexGuard<'_, ()>> {
        loop {
            self.shared.cancel_background.store(true, SeqCst);
            if let Some(guard) = try_lock(&self.shared.building) {
                return Ok(guard);
            }
            deadline.check()?;
            thread::sleep(TAKEOVER_POLL);
        }
    }

    fn urgent_round<'a>(
        &'a self,
        deadline: &'a Deadline<'a>,
        indexing_time: Duration,
    ) -> Round<'a> {
        Round { shared: &self.shared, deadline, urgent: true, force_full: false, indexing_time }
    }
}

/// Waits at most `limit` for `thread` to end, and says whether it has.
fn ends_within(thread: &JoinHandle<()>, limit: Duration) -> bool {
    let began = Instant::now();
    while !thread.is_finished() && began.elapsed() < limit {
        thread::sleep(TAKEOVER_POLL);
    }
    thread.is_finished()
}

impl Drop for Index {
    fn drop(&mut self) {
        self.shared.closed.store(true, SeqCst);
        self.shared.cancel_background.store(true, SeqCst);
        self.shared.waker.wake();
        if let Some(thread) = self.thread.take() {
            if !ends_within(&thread, SAVE_GRACE) {
                self.shared.cancel_save.store(true, SeqCst);
            }
            // One that is stuck on a slow disk frees the state itself, when it ends.
            if !ends_within(&thread, CANCEL_GRACE) {
                return;
            }
            _ = thread.join();
        }
        // A running search may still hold `shared`, so the state is freed here, after the lock.
        let state = std::mem::take(&mut *lock(&self.shared.state));
        drop(state);
        memory::trim_heap();
    }
}
