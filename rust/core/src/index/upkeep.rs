//! The background thread: it keeps the event queue short, and starts a round when things go quiet.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::Shared;
use super::build::Round;
use crate::Budget;
use crate::fork::Owned;
use crate::source::SETTLE;
use crate::sync::lock;

/// A round starts once there has been no change for `QUIET`, or changes for `PATIENCE`.
const QUIET: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(2);
/// The pause between two readings of the queue, so that a stream of events is taken in batches.
const BREATH: Duration = Duration::from_millis(5);
/// After a round, the next waits this many times as long as that one's survey took.
const REST_FACTOR: u32 = 4;
/// Every stamp is checked this often, or at `SWEEP_FACTOR` times the cost of it if that is rarer.
const SWEEP_EVERY: Duration = Duration::from_secs(60);
const SWEEP_FACTOR: u32 = 1000;

/// Wakes the background thread.
pub(super) struct Bell([Owned; 2]);

impl Bell {
    pub fn new() -> io::Result<Bell> {
        let (a, b) = UnixStream::pair()?;
        a.set_nonblocking(true)?;
        b.set_nonblocking(true)?;
        Ok(Bell([a, b].map(|end| Owned::new(end.into()))))
    }

    pub fn ring(&self) {
        // If it is full, it has rung already.
        _ = rustix::io::write(&self.0[0], &[0]);
    }

    /// Waits for the bell, for `also` to be readable, or for `until`.
    fn wait(&self, also: Option<&Owned>, until: Instant) {
        let timeout = Timespec::try_from(until.saturating_duration_since(Instant::now())).ok();
        let sources = [Some(&self.0[1]), also].into_iter().flatten();
        let mut polled: Vec<_> =
            sources.map(|fd| PollFd::from_borrowed_fd(fd.as_fd(), PollFlags::IN)).collect();
        _ = poll(&mut polled, timeout.as_ref());
        _ = rustix::io::read(&self.0[1], &mut [0; 256]);
    }
}

/// Runs until the index is closed.
pub(super) fn run(shared: &Shared) {
    let queue = lock(&shared.state).watcher.as_ref().map(|watcher| watcher.queue());
    let (mut rested, mut retry) = (Instant::now(), Some(Instant::now()));
    let mut sweep = Instant::now() + SWEEP_EVERY;
    while !shared.closed.load(SeqCst) {
        let (unrest, watched) = {
            let mut state = lock(&shared.state);
            state.catch_up(&shared.key);
            (state.unrest, state.watcher.is_some())
        };
        let calm = unrest.map(|unrest| (unrest.last + QUIET).min(unrest.first + PATIENCE));
        let due =
            [calm, retry, Some(sweep)].into_iter().flatten().min().unwrap_or(sweep).max(rested);
        let began = Instant::now();
        if began < due {
            shared.bell.wait(None, due.min(began + BREATH));
            if !shared.closed.load(SeqCst)
                && lock(&shared.state).unrest.is_some() == unrest.is_some()
            {
                shared.bell.wait(queue.as_deref(), due);
            }
            continue;
        }
        let thorough = began >= sweep;
        // Without watches, each search checks every stamp itself.
        if thorough && !watched && calm.or(retry).is_none() {
            sweep = began + SWEEP_EVERY;
            continue;
        }
        let Some((postponed, survey_took)) = round(shared, thorough) else {
            rested = Instant::now() + QUIET;
            continue;
        };
        let now = Instant::now();
        rested = now + survey_took * REST_FACTOR;
        retry = postponed.then_some(now + SETTLE + QUIET);
        if thorough {
            sweep = now + SWEEP_EVERY.max(survey_took * SWEEP_FACTOR);
        }
    }
}

/// Whether files were postponed, and how long the survey took; `None` if `warm` has taken over.
fn round(shared: &Shared, thorough: bool) -> Option<(bool, Duration)> {
    let _building = shared.try_to_build()?;
    shared.give_way.store(false, SeqCst);
    if shared.closed.load(SeqCst) {
        return None;
    }
    let budget = Budget::new(Duration::MAX, Some(&shared.give_way));
    let survey_took = std::cell::OnceCell::new();
    let progress = |_, _| Ok(_ = survey_took.set(budget.elapsed()));
    let postponed =
        Round { shared, budget: &budget, urgent: false, thorough }.run(&progress).ok()?;
    Some((postponed, survey_took.into_inner().unwrap_or_default()))
}
