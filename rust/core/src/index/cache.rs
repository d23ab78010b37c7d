//! The folder of snapshots, which processes share without a lock.
//!
//! A snapshot is written under a temporary name and then renamed, so a reader gets a whole one. It is
//! not synced: its checksums show what a power cut has lost. Its time of modification is its last use.
//! Only files with the names that are given here are ever removed, since the folder may hold others.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{FlockOperation, Mode, OFlags, flock};

use crate::Deadline;
use crate::error::is_vanishing;
use crate::wire::{FrameReader, FrameWriter, corrupt};

/// How the name of every file here ends. Before it come 32 hex digits.
const SNAPSHOT_SUFFIX: &str = ".snapshot";
/// How it ends while the file is being written.
const PARTIAL_SUFFIX: &str = ".partial";
/// The most snapshots that are kept, since tidying opens each.
const MAX_SNAPSHOTS: usize = 256;
/// The longest root that a snapshot may name.
const MAX_ROOT_BYTES: u64 = 1 << 20;
/// An empty partial file may be so new that its writer has yet to lock it, until it is this old.
const LOCK_GRACE: Duration = Duration::from_secs(10);

/// Where snapshots are kept.
#[derive(Clone, PartialEq)]
pub struct Cache {
    /// The folder, which is outside the workspace. It is made by the first save.
    pub folder: PathBuf,
    /// The most that its snapshots may take together.
    pub max_bytes: u64,
}

/// A snapshot that is open for reading.
pub(super) struct OpenSnapshot<'a> {
    /// Its frames after the first.
    pub frames: FrameReader<'a>,
    /// The first frame, in every version: the absolute path of the tree that it is of.
    pub root: Vec<u8>,
    /// Its size.
    pub bytes: u64,
}

impl Cache {
    /// The path of the snapshot with this `id`.
    pub(super) fn path(&self, id: u128) -> PathBuf {
        self.folder.join(format!("{id:032x}{SNAPSHOT_SUFFIX}"))
    }

    /// Opens the snapshot with this `id`, and marks it as just used.
    pub(super) fn open<'a>(
        &self,
        id: u128,
        deadline: &'a Deadline<'a>,
    ) -> io::Result<OpenSnapshot<'a>> {
        let (file, metadata) = open_own(&self.path(id))?;
        // A read-only cache is still worth reading.
        _ = file.set_modified(SystemTime::now());
        let mut frames = FrameReader::new(file, deadline);
        Ok(OpenSnapshot { root: frames.read(MAX_ROOT_BYTES)?, frames, bytes: metadata.len() })
    }

    /// Replaces the snapshot with this `id`, of the tree at `root`, by the frames that `write` adds.
    pub(super) fn replace(
        &self,
        id: u128,
        root: &[u8],
        deadline: &Deadline<'_>,
        write: impl FnOnce(&mut FrameWriter<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        // Before as well as after, since what a killed writer left may be what fills the disk.
        self.tidy();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let unique = id ^ now ^ u128::from(std::process::id()) << 96;
        let partial = self.folder.join(format!("{unique:032x}{PARTIAL_SUFFIX}"));
        let file = File::options().write(true).create_new(true).mode(0o600).open(&partial)?;
        // The lock says that the writer is alive. Without it, the file might be tidied away.
        _ = flock(&file, FlockOperation::NonBlockingLockExclusive);
        let mut frames = FrameWriter::new(&file, deadline);
        let written = frames.write(root).and_then(|()| write(&mut frames));
        let saved = written.and_then(|()| frames.finish()).and_then(|()| {
            if file.metadata()?.len() > self.max_bytes {
                return Err(too_large());
            }
            // The kernel's own stamp is coarser, and could put it before one that was just read.
            file.set_modified(SystemTime::now())?;
            fs::rename(&partial, self.path(id))
        });
        if saved.is_err() {
            _ = fs::remove_file(&partial);
        }
        self.tidy();
        saved
    }

    /// Removes what killed writers left, the snapshots of trees that are gone, and then the least
    /// recently used ones until the rest are within the limits.
    pub(super) fn tidy(&self) {
        let mut kept = Vec::new();
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let (name, path) = (entry.file_name(), entry.path());
            let Some((id, suffix)) = name.to_str().and_then(|name| name.split_at_checked(32))
            else {
                continue;
            };
            let is_ours = id.bytes().all(|byte| byte.is_ascii_hexdigit())
                && [SNAPSHOT_SUFFIX, PARTIAL_SUFFIX].contains(&suffix);
            let Some(Ok((file, metadata))) = is_ours.then(|| open_own(&path)) else { continue };
            let is_partial = suffix == PARTIAL_SUFFIX;
            if if is_partial { is_abandoned(&file, &metadata) } else { has_no_tree(file) } {
                _ = fs::remove_file(path);
            } else if !is_partial {
                kept.push((metadata.modified().ok(), metadata.len(), path));
            }
        }
        kept.sort_unstable();
        let mut total = 0;
        for (newer, (_, bytes, path)) in kept.into_iter().rev().enumerate() {
            total += bytes;
            if total > self.max_bytes || newer >= MAX_SNAPSHOTS {
                _ = fs::remove_file(path);
            }
        }
    }
}

/// The error for a snapshot that would not fit in the cache by itself.
pub(super) fn too_large() -> io::Error {
    io::Error::other("it is larger than Limits.index_cache_bytes")
}

/// Opens a plain file that only this user can have written.
fn open_own(path: &Path) -> io::Result<(File, Metadata)> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let metadata = file.metadata()?;
    let is_own = metadata.uid() == rustix::process::geteuid().as_raw();
    if !metadata.is_file() || !is_own || metadata.mode() & 0o022 != 0 {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    Ok((file, metadata))
}

/// Whether the writer of a partial file has died.
fn is_abandoned(file: &File, metadata: &Metadata) -> bool {
    let age = metadata.modified().ok().and_then(|time| time.elapsed().ok());
    (metadata.len() > 0 || age.is_some_and(|age| age > LOCK_GRACE))
        && flock(file, FlockOperation::NonBlockingLockShared).is_ok()
}

/// Whether a snapshot names no tree, or one that is gone.
fn has_no_tree(file: File) -> bool {
    match FrameReader::new(file, &Deadline::new(Duration::MAX, None)).read(MAX_ROOT_BYTES) {
        Ok(root) => {
            let folder = [&root[..], b"/"].concat();
            fs::metadata(OsStr::from_bytes(&folder)).is_err_and(|error| is_vanishing(&error))
        }
        Err(error) => is_damage(&error),
    }
}

/// Whether `error`, from reading a snapshot, says that it will never load.
pub(super) fn is_damage(error: &io::Error) -> bool {
    [corrupt().kind(), io::ErrorKind::UnexpectedEof].contains(&error.kind())
}
