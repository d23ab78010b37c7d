//! The background thread. It keeps the event queue short, so that it does not overflow between
//! searches, starts a round of building when the workspace goes quiet, and saves snapshots.

use std::cell::OnceCell;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use super::build::Round;
use super::shared::Shared;
use super::snapshot::Snapshot;
use crate::Deadline;
use crate::source::SETTLE;
use crate::sync::{lock, try_lock};

/// A round starts once there has been no change for this long.
const QUIET: Duration = Duration::from_millis(100);
/// If changes never stop, a round starts this long after the first.
const MAX_DELAY: Duration = Duration::from_secs(2);
/// The pause between two readings of the queue, so that a stream of events is taken in batches.
const BATCH_PAUSE: Duration = Duration::from_millis(5);
/// After a round, the next waits this many times as long as that one's refresh took.
const REST_FACTOR: u32 = 4;
/// A full refresh runs this often, to find the changes that no watch reports.
const FULL_REFRESH_EVERY: Duration = Duration::from_secs(60);
/// On a large tree it is rarer: the pause is at least this many times what the last one took.
const FULL_REFRESH_FACTOR: u32 = 1000;
/// A full refresh runs this long after a name has gone that may have been a hard link.
const LINK_CHECK_DELAY: Duration = Duration::from_secs(1);
/// Before that one, the pause is at least this many times what the last full refresh took.
const LINK_CHECK_FACTOR: u32 = 10;
/// The least time between two snapshots, unless the index is closing.
const SAVE_EVERY: Duration = Duration::from_secs(60);

/// What the schedule needs to know of a finished round.
struct RoundReport {
    /// Whether files were left for later because they had just been written.
    postponed: bool,
    /// How long its refresh took.
    refresh_took: Duration,
}

/// The thread's body. It runs until the index is closed.
pub(super) fn run(shared: &Shared) {
    let queue = lock(&shared.state).watcher.as_ref().map(|watcher| watcher.queue());
    let mut not_before = Instant::now();
    // When a round is due even without an event: at the start, and once postponed files settle.
    let mut retry_due = Some(Instant::now());
    let mut full_due = Instant::now() + FULL_REFRESH_EVERY;
    let mut link_check_not_before = Instant::now();
    let mut save_not_before = Instant::now();
    while !shared.closed.load(SeqCst) && !shared.is_poisoned() {
        let (pending, link_suspected, needs_saving, has_watcher) = {
            let mut state = lock(&shared.state);
            state.apply_events(&shared.key);
            (state.pending, state.link_suspected, state.needs_saving(), state.watcher.is_some())
        };
        if needs_saving && Instant::now() >= save_not_before {
            let pause = if save(shared) { SAVE_EVERY } else { QUIET };
            save_not_before = Instant::now() + pause;
            continue;
        }
        if let Some(since) = link_suspected {
            full_due = full_due.min(link_check_not_before.max(since + LINK_CHECK_DELAY));
        }
        let changes_due =
            pending.map(|pending| (pending.last + QUIET).min(pending.first + MAX_DELAY));
        let earliest = [changes_due, retry_due].into_iter().flatten().fold(full_due, Instant::min);
        let due = earliest.max(not_before);
        let began = Instant::now();
        if began < due {
            let until = if needs_saving { due.min(save_not_before) } else { due };
            shared.waker.wait(None, until.min(began + BATCH_PAUSE));
            // That pause may have used up a wake-up, so look before sleeping for longer.
            let state = lock(&shared.state);
            let is_as_before = state.pending.is_some() == pending.is_some()
                && state.needs_saving() == needs_saving;
            drop(state);
            if is_as_before && !shared.closed.load(SeqCst) {
                shared.waker.wait(queue.as_deref(), until);
            }
            continue;
        }
        let force_full = began >= full_due;
        // Without watches, each search checks every stamp itself.
        if force_full && !has_watcher && changes_due.is_none() && retry_due.is_none() {
            full_due = began + FULL_REFRESH_EVERY;
            continue;
        }
        let Some(report) = run_round(shared, force_full) else {
            not_before = Instant::now() + QUIET;
            continue;
        };
        let now = Instant::now();
        not_before = now + report.refresh_took * REST_FACTOR;
        retry_due = report.postponed.then_some(now + SETTLE + QUIET);
        if force_full {
            full_due = now + FULL_REFRESH_EVERY.max(report.refresh_took * FULL_REFRESH_FACTOR);
            link_check_not_before = now + report.refresh_took * LINK_CHECK_FACTOR;
        }
    }
    if lock(&shared.state).needs_saving() {
        save(shared);
    }
}

/// Saves a snapshot, and says whether that is dealt with: not if another thread is building.
fn save(shared: &Shared) -> bool {
    let Some(snapshot) = Snapshot::of(&shared.key) else {
        lock(&shared.state).unsaved = 0;
        return true;
    };
    let Some(_building) = try_lock(&shared.building) else { return false };
    snapshot.save(shared, &Deadline::new(Duration::MAX, Some(&shared.cancel_save))).is_ok()
}

/// Runs one round. `None` if it failed, `warm` has taken over, or the index is closing.
fn run_round(shared: &Shared, force_full: bool) -> Option<RoundReport> {
    let _building = try_lock(&shared.building)?;
    shared.cancel_background.store(false, SeqCst);
    if shared.closed.load(SeqCst) {
        return None;
    }
    let deadline = Deadline::new(Duration::MAX, Some(&shared.cancel_background));
    // Progress is first reported when the refresh ends.
    let refresh_took = OnceCell::new();
    let progress = |_done, _total| {
        refresh_took.get_or_init(|| deadline.elapsed());
        Ok(())
    };
    let round = Round {
        shared,
        deadline: &deadline,
        urgent: false,
        force_full,
        indexing_time: Duration::MAX,
    };
    let postponed = round.run(&progress).ok()?;
    Some(RoundReport { postponed, refresh_took: refresh_took.into_inner().unwrap_or_default() })
}
