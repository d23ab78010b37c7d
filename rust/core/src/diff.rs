//! Which lines differ between two versions of a file, found in bounded time.

use std::convert::Infallible;
use std::hash::Hash;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::algorithms::{DiffHook, myers};

/// The lines `old` of the old version became the lines `new` of the new one. One may be empty.
#[derive(Debug, PartialEq, Eq)]
pub struct ChangedRange {
    /// Indexes into the old lines.
    pub old: Range<usize>,
    /// Indexes into the new lines.
    pub new: Range<usize>,
}

/// The ranges that differ, in order. At least one equal line lies between any two of them.
///
/// After `timeout`, each part that is not yet aligned counts as changed as a whole. The diff is
/// then longer than it need be, but still turns `old` into `new`.
pub fn changed_ranges<T: Eq + Hash>(old: &[T], new: &[T], timeout: Duration) -> Vec<ChangedRange> {
    let deadline = Instant::now().checked_add(timeout);
    // The common head and tail are taken off here, so that they are kept whatever the timeout.
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let from_end = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = from_end.take_while(|(a, b)| a == b).count();
    let (old_end, new_end) = (old.len() - tail, new.len() - tail);

    let mut gaps = Gaps { ranges: Vec::new(), old_at: head, new_at: head };
    let Ok(()) = myers::diff_deadline(&mut gaps, old, head..old_end, new, head..new_end, deadline);
    gaps.close_at(old_end, new_end);
    gaps.ranges
}

/// Collects the gaps between the runs of equal lines that the algorithm reports.
struct Gaps {
    /// The gaps so far.
    ranges: Vec<ChangedRange>,
    /// Where the last run of equal lines ended in the old version.
    old_at: usize,
    /// Where it ended in the new one.
    new_at: usize,
}

impl Gaps {
    /// Records the gap from the last run of equal lines up to these lines, unless it is empty.
    fn close_at(&mut self, old: usize, new: usize) {
        if (old, new) != (self.old_at, self.new_at) {
            self.ranges.push(ChangedRange { old: self.old_at..old, new: self.new_at..new });
        }
    }
}

impl DiffHook for Gaps {
    type Error = Infallible;

    fn equal(&mut self, old: usize, new: usize, len: usize) -> Result<(), Infallible> {
        if len > 0 {
            self.close_at(old, new);
            (self.old_at, self.new_at) = (old + len, new + len);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ranges_turn_old_into_new_with_any_timeout() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..crate::fuzz_rounds(3000) {
            let (longest, kinds) = (if round % 50 == 0 { 3000 } else { 20 }, random.u8(1..40));
            let mut lines = || -> Vec<u8> {
                (0..random.usize(..longest)).map(|_| random.u8(..kinds)).collect()
            };
            let (old, new) = (lines(), lines());
            let timeout = [Duration::ZERO, Duration::from_micros(50), Duration::MAX][round % 3];
            let (mut rebuilt, mut at) = (Vec::new(), 0);
            for (number, changed) in changed_ranges(&old, &new, timeout).into_iter().enumerate() {
                assert!(number == 0 || changed.old.start > at);
                assert!(!changed.old.is_empty() || !changed.new.is_empty());
                rebuilt.extend_from_slice(&old[at..changed.old.start]);
                assert_eq!(rebuilt.len(), changed.new.start);
                rebuilt.extend_from_slice(&new[changed.new]);
                at = changed.old.end;
            }
            rebuilt.extend_from_slice(&old[at..]);
            assert_eq!(rebuilt, new);
        }
    }

    #[test]
    fn equal_lines_between_changes_are_kept() {
        let ranges = changed_ranges(b"abcde", b"aXcdYe", Duration::MAX);
        let expected = [(1..2, 1..2), (4..4, 4..5)].map(|(old, new)| ChangedRange { old, new });
        assert_eq!(ranges, expected);
    }

    #[test]
    fn the_head_and_tail_are_kept_without_any_time() {
        let ranges = changed_ranges(b"abXcd", b"abYYcd", Duration::ZERO);
        assert_eq!(ranges, [ChangedRange { old: 2..3, new: 2..4 }]);
    }
}
