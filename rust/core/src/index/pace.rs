//! When a search should stop scanning and do the builder's work.
//!
//! The builder has a low priority, so searches in a row would keep it from ever finishing. A search
//! therefore scans only for a trial time. Most that fill their page or are of one folder end within
//! it. One that does not loads the snapshot, or builds for a few times as long as the earlier searches
//! took, and starts again. The index is then finished within a few searches, and little is scanned in vain.

use std::time::Duration;

/// How many slow scans show that an index is worth having.
const SLOW_SCANS: u32 = 2;
/// A trial of the whole tree lasts about this share of a full scan, or of loading the snapshot.
const TRIAL_DIVISOR: u32 = 16;
/// About how many bytes of a snapshot are loaded and checked in a microsecond.
const LOAD_BYTES_PER_MICROSECOND: u64 = 1000;
/// A search builds for at most this share of the time that it has left.
const DEADLINE_DIVISOR: u32 = 3;
/// The first search to build does so for this many times as long as the slow ones before it took.
const FIRST_GROWTH: u32 = 2;
/// The same for each search after that.
const LATER_GROWTH: u32 = 4;
/// After loading a snapshot, a search indexes the files that have changed for at most this long.
const AFTER_LOAD: Duration = Duration::from_millis(10);

/// What one workspace's searches have cost without a finished index.
#[derive(Default)]
pub(super) struct Pace {
    /// How many were slow.
    slow_scans: u32,
    /// The longest of them.
    longest: Duration,
    /// How long they took together, with their building.
    total: Duration,
    /// Whether the cache has been found to have no snapshot, or a search has tried to load it.
    snapshot_tried: bool,
    /// Whether one of them has built.
    has_built: bool,
    /// Whether building is no longer for searches: the index is complete, or they cannot advance it.
    pub finished: bool,
}

/// What a search does for the index if its scan proves slow.
#[derive(Clone, Copy)]
pub(crate) struct Contribution {
    /// How long it scans first.
    pub trial: Duration,
    /// The most time that it gives in all. Loading and listing are of use only if they finish.
    pub(super) limit: Duration,
    /// The most that it waits for another thread that is building.
    pub(super) wait: Duration,
    /// The most that it spends on indexing files.
    pub(super) indexing: Duration,
}

impl Pace {
    /// Notes a slow scan, and says whether there have been enough to start an index.
    pub fn note_slow_scan(&mut self, took: Duration) -> bool {
        self.slow_scans = self.slow_scans.saturating_add(1);
        self.longest = self.longest.max(took);
        self.total += took;
        self.slow_scans >= SLOW_SCANS
    }

    /// Notes that a search has made its contribution.
    pub fn note_contribution(&mut self, took: Duration) {
        self.has_built = self.snapshot_tried;
        self.snapshot_tried = true;
        self.total += took;
    }

    /// What is asked of a search that has `time_left`, and is of the `whole_tree` or of one folder.
    /// `snapshot_size` looks in the cache.
    pub fn contribution(
        &mut self,
        whole_tree: bool,
        time_left: Duration,
        snapshot_size: impl FnOnce() -> Option<u64>,
    ) -> Option<Contribution> {
        // Enough must be left to scan after all.
        let limit = (time_left / DEADLINE_DIVISOR).min(time_left.saturating_sub(2 * self.longest));
        if !self.snapshot_tried {
            if let Some(bytes) = snapshot_size() {
                let load = Duration::from_micros(bytes / LOAD_BYTES_PER_MICROSECOND);
                let trial = if whole_tree { load / TRIAL_DIVISOR } else { load };
                let contribution = Contribution { trial, limit, wait: limit, indexing: AFTER_LOAD };
                return (load < limit).then_some(contribution);
            }
            self.snapshot_tried = true;
        }
        let indexing = self.total * if self.has_built { LATER_GROWTH } else { FIRST_GROWTH };
        let trial = self.longest / if whole_tree { TRIAL_DIVISOR } else { 2 };
        let contribution = Contribution { trial, limit, wait: self.total, indexing };
        (self.slow_scans >= SLOW_SCANS && trial < limit).then_some(contribution)
    }
}
