//! The part of an index that its owners, its background thread and running searches all hold.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::key::IndexKey;
use super::state::State;
use super::waker::Waker;
use super::watcher::Watcher;
use crate::error::reason;
use crate::sync::lock;

/// An index's settings, its state, and the means by which its threads take turns.
pub(super) struct Shared {
    /// What is indexed, and within which limits.
    pub key: IndexKey,
    /// The tree, the signatures and the watcher.
    pub state: Mutex<State>,
    /// Held for a whole round of building, so that one thread builds at a time.
    pub building: Mutex<()>,
    /// Cancels the background round, because `warm` is taking over or the index is closing.
    pub cancel_background: AtomicBool,
    /// Cancels the background save, because the index has been closing for too long.
    pub cancel_save: AtomicBool,
    /// Tells the background thread to end.
    pub closed: AtomicBool,
    /// Wakes the background thread.
    pub waker: Waker,
    /// The time by which stamps are judged to have settled. Tests supply their own.
    pub clock: fn() -> SystemTime,
}

impl Shared {
    /// An empty index, with a watcher if `key` asks for one and the system gives it.
    pub fn new(key: IndexKey, clock: fn() -> SystemTime) -> io::Result<Arc<Shared>> {
        let mut state = State::default();
        if key.watch {
            match Watcher::new(key.watches) {
                Ok(watcher) => state.watcher = Some(watcher),
                Err(error) => state.no_watcher_reason = format!("cannot watch: {}", reason(&error)),
            }
        } else {
            state.no_watcher_reason = "sweep was asked for".to_owned();
        }
        Ok(Arc::new(Shared {
            key,
            state: Mutex::new(state),
            building: Mutex::new(()),
            cancel_background: AtomicBool::new(false),
            cancel_save: AtomicBool::new(false),
            closed: AtomicBool::new(false),
            waker: Waker::new()?,
            clock,
        }))
    }

    /// Whether a panic has interrupted a change to the index. It may then have lost an event or half
    /// stored a batch, so it is never used again.
    pub fn is_poisoned(&self) -> bool {
        self.state.is_poisoned() || self.building.is_poisoned()
    }

    /// Runs `change` under the lock, and wakes the background thread if that gave it work.
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = lock(&self.state);
        let was_clean = state.pending.is_none();
        let result = change(&mut state);
        if was_clean && state.pending.is_some() {
            self.waker.wake();
        }
        result
    }
}
