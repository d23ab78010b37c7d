//! The local file system, opened relative to folder handles and never through a link.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, OnceLock};

use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};

use super::handles::{Content, Folder, Purpose};
use super::stat::{Kind, Stat};
use crate::name;

/// For a file. If a pipe or a terminal has taken its place, the open neither blocks nor adopts it.
const READ: OFlags = OFlags::RDONLY.union(OFlags::NONBLOCK).union(OFlags::NOCTTY);
const LIST: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY);
#[cfg(target_os = "linux")]
const PASS: OFlags = OFlags::PATH.union(OFlags::DIRECTORY);
#[cfg(not(target_os = "linux"))]
const PASS: OFlags = LIST;

/// The `statfs` types of the plain local file systems.
const LOCAL_FILE_SYSTEMS: [u32; 9] = [
    0xef53,      // ext2, ext3, ext4
    0x5846_5342, // XFS
    0x9123_683e, // Btrfs
    0x0102_1994, // tmpfs
    0x8584_58f6, // ramfs
    0xf2f5_2010, // F2FS
    0x2fc1_2fc1, // ZFS
    0xca45_1a4e, // bcachefs
    0x794c_7630, // overlayfs
];

/// A folder on disk.
#[derive(Default)]
pub struct Disk {
    /// The open folder. `None` for the top, which takes absolute paths.
    handle: Option<OwnedFd>,
    /// The answer of [`Folder::is_local`], once it has been asked.
    local: OnceLock<bool>,
}

impl Disk {
    /// The top of the file system.
    pub fn top() -> Arc<dyn Folder> {
        Arc::new(Disk::default())
    }

    fn handle(&self) -> BorrowedFd<'_> {
        self.handle.as_ref().map_or(CWD, AsFd::as_fd)
    }

    /// Opens `path` below this folder, and fails if any part of it is a link.
    fn open(&self, path: &[u8], flags: OFlags) -> rustix::io::Result<OwnedFd> {
        if path.is_empty() {
            let itself = if self.handle.is_some() { b"." } else { b"/" };
            return open_name(self.handle(), itself, flags);
        }
        if !path.contains(&b'/') {
            return open_name(self.handle(), path, flags);
        }
        #[cfg(target_os = "linux")]
        {
            let (flags, no_links) = (flags | OFlags::CLOEXEC, fs::ResolveFlags::NO_SYMLINKS);
            match retry_on_intr(|| fs::openat2(self.handle(), path, flags, Mode::empty(), no_links))
            {
                // An old kernel, a seccomp filter, or a path past PATH_MAX.
                Err(Errno::NOSYS | Errno::PERM | Errno::NAMETOOLONG) => {}
                done => return done,
            }
        }
        self.open_stepwise(path, flags)
    }

    /// The same with one `openat` for each component, where `openat2` cannot be used.
    fn open_stepwise(&self, path: &[u8], flags: OFlags) -> rustix::io::Result<OwnedFd> {
        let (folders, last) = name::split_last(path);
        let mut at = self.open(b"", PASS)?;
        for folder in name::components(folders) {
            at = open_name(at.as_fd(), folder, PASS)?;
        }
        open_name(at.as_fd(), last, flags)
    }

    /// The kind of a listed entry, or `None` to leave it out. Some file systems list no kinds.
    fn entry_kind(&self, name: &[u8], listed: FileType) -> Option<Kind> {
        match listed {
            _ if matches!(name, b"." | b"..") => None,
            FileType::Unknown => self.stat(name).ok().map(|stat| stat.kind),
            known => Some(kind(known)),
        }
    }
}

/// Opens one name in the folder `at`, and fails if it is a link.
fn open_name(at: BorrowedFd<'_>, name: &[u8], flags: OFlags) -> rustix::io::Result<OwnedFd> {
    let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    retry_on_intr(|| fs::openat(at, name, flags, Mode::empty()))
}

impl Folder for Disk {
    fn entries(&self, each: &mut dyn FnMut(&[u8], Kind) -> io::Result<()>) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        let mut buffer = [std::mem::MaybeUninit::uninit(); 32 * 1024];
        #[cfg(target_os = "linux")]
        let mut entries = fs::RawDir::new(self.handle(), &mut buffer);
        #[cfg(not(target_os = "linux"))]
        let mut entries = fs::Dir::read_from(self.handle())?;
        while let Some(entry) = entries.next().transpose()? {
            let name = entry.file_name().to_bytes();
            if let Some(kind) = self.entry_kind(name, entry.file_type()) {
                each(name, kind)?;
            }
        }
        Ok(())
    }

    fn stat(&self, name: &[u8]) -> io::Result<Stat> {
        Ok(to_stat(&retry_on_intr(|| fs::statat(self.handle(), name, AtFlags::SYMLINK_NOFOLLOW))?))
    }

    fn link(&self, name: &[u8]) -> io::Result<Vec<u8>> {
        Ok(fs::readlinkat(self.handle(), name, Vec::new())?.into_bytes())
    }

    fn folder(&self, path: &[u8], purpose: Purpose) -> io::Result<Arc<dyn Folder>> {
        let flags = if purpose == Purpose::List { LIST } else { PASS };
        Ok(Arc::new(Disk { handle: Some(self.open(path, flags)?), local: OnceLock::new() }))
    }

    fn file(&self, path: &[u8]) -> io::Result<Box<dyn Content>> {
        // A file in a subfolder could be on another mount, of which nothing is known.
        let local = !path.contains(&b'/') && self.is_local();
        Ok(Box::new(DiskFile { handle: self.open(path, READ)?, local }))
    }

    fn config_file(&self, path: &[u8]) -> io::Result<Box<dyn Content>> {
        if to_stat(&fs::statat(self.handle(), path, AtFlags::empty())?).kind != Kind::File {
            return Err(Errno::NOENT.into());
        }
        let handle = fs::openat(self.handle(), path, READ | OFlags::CLOEXEC, Mode::empty())?;
        Ok(Box::new(DiskFile { handle, local: false }))
    }

    fn refuses_links(&self) -> bool {
        true
    }

    #[allow(clippy::unnecessary_cast, reason = "the type of `f_type` differs between platforms")]
    fn is_local(&self) -> bool {
        let has_local_type = || {
            fs::fstatfs(self.handle())
                .is_ok_and(|stat| LOCAL_FILE_SYSTEMS.contains(&(stat.f_type as u32)))
        };
        cfg!(target_os = "linux") && *self.local.get_or_init(has_local_type)
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.handle.as_ref().map(AsFd::as_fd)
    }
}

/// An open file on disk.
struct DiskFile {
    handle: OwnedFd,
    /// Whether it is known to be on a plain local file system.
    local: bool,
}

impl Content for DiskFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        Ok(retry_on_intr(|| rustix::io::pread(&self.handle, &mut *buffer, offset))?)
    }

    fn ends_when_short(&self) -> bool {
        self.local
    }

    fn stat(&self) -> io::Result<Stat> {
        Ok(to_stat(&fs::fstat(&self.handle)?))
    }

    #[cfg(target_os = "linux")]
    fn is_mounted(&self) -> bool {
        fs::statx(&self.handle, c"", AtFlags::EMPTY_PATH, fs::StatxFlags::empty())
            .is_ok_and(|stat| stat.stx_attributes.contains(fs::StatxAttributes::MOUNT_ROOT))
    }
}

fn kind(file_type: FileType) -> Kind {
    match file_type {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Folder,
        FileType::Symlink => Kind::Link,
        _ => Kind::Special,
    }
}

#[allow(clippy::unnecessary_cast, reason = "the fields' types differ by platform")]
fn to_stat(stat: &fs::Stat) -> Stat {
    let ns = |seconds: i64, nanos: i64| seconds.saturating_mul(1_000_000_000).saturating_add(nanos);
    let kind = kind(FileType::from_raw_mode(stat.st_mode));
    Stat {
        kind,
        size: stat.st_size as u64,
        modified_ns: ns(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
        changed_ns: ns(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        identity: (stat.st_dev as u64, stat.st_ino as u64),
        aliased: kind == Kind::File && stat.st_nlink > 1,
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn neither_way_of_opening_follows_a_link() {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("real")).unwrap();
        std::fs::write(root.join("real/file"), "").unwrap();
        std::os::unix::fs::symlink("real", root.join("link")).unwrap();
        std::os::unix::fs::symlink("file", root.join("real/alias")).unwrap();
        for (path, opens) in [("real/file", true), ("link/file", false), ("real/alias", false)] {
            let path = root.join(path);
            assert_eq!(Disk::default().open(path.as_os_str().as_bytes(), READ).is_ok(), opens);
            assert_eq!(
                Disk::default().open_stepwise(path.as_os_str().as_bytes(), READ).is_ok(),
                opens
            );
        }
    }
}
