//! What a file system says about one entry, and how to tell from it that a file has changed.

use std::time::{Duration, SystemTime};

/// How old a file's timestamps must be before they prove that it has not changed. File systems
/// round them, by up to this much, so a second write soon after the first can leave them the same.
pub(crate) const SETTLE: Duration = Duration::from_secs(2);

/// The kind of an entry. A link is not followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Link,
    /// A pipe, socket or device.
    Special,
}

/// What `stat` says.
#[derive(Clone, Copy, Debug)]
pub struct Stat {
    /// What the entry is.
    pub kind: Kind,
    /// Its length in bytes.
    pub size: u64,
    /// When its content last changed (mtime), since the Unix epoch.
    pub modified_ns: i64,
    /// When its content or metadata last changed (ctime). A program cannot set this one.
    pub changed_ns: i64,
    /// Device and inode.
    pub identity: (u64, u64),
    /// Whether it is a file with several hard links, which can be written by another name.
    pub aliased: bool,
}

impl Stat {
    /// A hash of the size, times and identity. It differs after any change, once the file has
    /// [settled](Stat::is_settled).
    ///
    /// A file's device is left out if its ctime has a fraction of a second, which tells file systems
    /// apart just as well. Device numbers differ between containers and boots, and snapshots outlive those.
    pub(crate) fn stamp(&self) -> u64 {
        let (device, inode) = self.identity;
        let has_fine_time = self.kind == Kind::File && self.changed_ns % 1_000_000_000 != 0;
        let device = if has_fine_time { 0 } else { device };
        let parts = [self.size, self.modified_ns as u64, self.changed_ns as u64, device, inode];
        xxhash_rust::xxh3::xxh3_64(parts.map(u64::to_ne_bytes).as_flattened())
    }

    /// Whether a write after `now` is sure to change the stamp.
    pub(crate) fn is_settled(&self, now: SystemTime) -> bool {
        let now = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as i64;
        let far = |time: i64| u128::from(now.abs_diff(time)) > SETTLE.as_nanos();
        far(self.modified_ns) && far(self.changed_ns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_is_distrusted_within_two_seconds_of_either_time() {
        let at = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        let stat = Stat {
            kind: Kind::File,
            size: 1,
            modified_ns: 100_000_000_000,
            changed_ns: 200_000_000_000,
            identity: (1, 1),
            aliased: false,
        };
        let settled = [50, 99, 102, 150, 201, 203].map(|now| stat.is_settled(at(now)));
        assert_eq!(settled, [true, false, false, true, false, true]);
    }
}
