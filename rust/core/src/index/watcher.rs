//! inotify as a barrier: a writer queues its event before its call returns, so reading the queue
//! at the start of a search accounts for every write that had finished.

use std::collections::HashMap;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::event::{Event, Refusal, What};
use crate::fork::Owned;
use crate::fork::PerProcess;
use crate::source::Folder;
use crate::tree::Watch;

/// Never open or access events: searches would fill the queue. Close-write is for mapped files.
const EVENTS: WatchFlags = WatchFlags::MODIFY
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::DELETE_SELF)
    .union(WatchFlags::MOVE_SELF)
    .union(WatchFlags::ONLYDIR);

/// The watches of all indexes in this process.
static IN_USE: PerProcess<AtomicUsize> = PerProcess::new();

pub(super) struct Watcher {
    inotify: Arc<Owned>,
    mounts: Owned,
    /// A folder that is mounted twice, or has just moved, has one watch under several paths.
    watches: HashMap<i32, Vec<Weak<Watch>>>,
    own_limit: usize,
    process_limit: usize,
}

impl Watcher {
    pub fn new(own_limit: usize) -> io::Result<Watcher> {
        let users_limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches")?;
        Ok(Watcher {
            inotify: Arc::new(Owned::new(inotify::init(
                CreateFlags::CLOEXEC | CreateFlags::NONBLOCK,
            )?)),
            mounts: Owned::new(OwnedFd::from(std::fs::File::open("/proc/self/mountinfo")?)),
            watches: HashMap::new(),
            own_limit,
            process_limit: users_limit.trim().parse::<usize>().map_err(io::Error::other)? / 2,
        })
    }

    /// Readable while events wait.
    pub fn queue(&self) -> Arc<Owned> {
        self.inotify.clone()
    }

    pub fn count(&self) -> usize {
        self.watches.len()
    }

    /// Watches `folder`, which is at `path` from the root. Gives the same watch as before if the
    /// same folder is still there.
    pub fn add(&mut self, folder: &dyn Folder, path: &[u8]) -> Result<Arc<Watch>, Refusal> {
        let handle =
            folder.descriptor().filter(|_| folder.is_local()).ok_or(Refusal::FileSystem)?;
        // By the handle, so that it is this folder whatever has happened to its path.
        let by_handle = format!("/proc/self/fd/{}", handle.as_raw_fd());
        let id = inotify::add_watch(self.inotify(), by_handle, EVENTS).map_err(|error| {
            if error == Errno::NOSPC {
                // Other programs hold the rest, so hand half of ours back at the next survey.
                self.own_limit = self.own_limit.min(self.watches.len() / 2);
            }
            Refusal::Limit
        })?;
        if !self.watches.contains_key(&id) {
            if self.watches.len() >= self.own_limit
                || IN_USE.get().load(Relaxed) >= self.process_limit
            {
                _ = inotify::remove_watch(self.inotify(), id);
                return Err(Refusal::Limit);
            }
            IN_USE.get().fetch_add(1, Relaxed);
        }
        let paths = self.watches.entry(id).or_default();
        let known = paths.iter().filter_map(Weak::upgrade).find(|watch| watch.path == path);
        Ok(known.unwrap_or_else(|| {
            let watch = Arc::new(Watch { path: path.to_vec() });
            paths.push(Arc::downgrade(&watch));
            watch
        }))
    }

    /// How many watches a survey may keep.
    pub fn limit(&self) -> usize {
        self.own_limit
    }

    /// Removes the watches that no tree holds any more.
    pub fn prune(&mut self) {
        let before = self.watches.len();
        self.watches.retain(|&id, paths| {
            paths.retain(|watch| watch.strong_count() > 0);
            if paths.is_empty() {
                _ = inotify::remove_watch(self.inotify.as_fd(), id);
            }
            !paths.is_empty()
        });
        IN_USE.get().fetch_sub(before - self.watches.len(), Relaxed);
    }

    /// Takes the events that are queued now, and not those that come meanwhile. `None` if some
    /// were lost or the mounts changed.
    pub fn drain(&mut self) -> Option<Vec<Event>> {
        let mut polled =
            [PollFd::new(&*self.inotify, PollFlags::IN), PollFd::new(&self.mounts, PollFlags::PRI)];
        let mut whole =
            rustix::io::retry_on_intr(|| poll(&mut polled, Some(&Timespec::default()))).is_ok();
        whole &= polled[1].revents().is_empty();
        let mut events = Vec::new();
        if !polled[0].revents().is_empty() {
            whole &= self.read_queued(&mut events).unwrap_or(false);
        }
        whole.then_some(events)
    }

    fn read_queued(&self, events: &mut Vec<Event>) -> rustix::io::Result<bool> {
        const HEADER_BYTES: u64 = 16;
        let mut queued = rustix::io::ioctl_fionread(self.inotify())?;
        let mut buffer = [MaybeUninit::uninit(); 16 * 1024];
        let mut reader = inotify::Reader::new(self.inotify(), &mut buffer);
        let mut whole = true;
        while queued > 0 || !reader.is_buffer_empty() {
            let event = reader.next()?;
            let name = event.file_name().map_or(&b""[..], |name| name.to_bytes());
            let padded = if name.is_empty() {
                0
            } else {
                (name.len() as u64 + 1).next_multiple_of(HEADER_BYTES)
            };
            queued = queued.saturating_sub(HEADER_BYTES + padded);
            let flags = event.events();
            whole &= !flags.intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT);
            let (what, is_folder) = (what(flags, event.cookie()), flags.contains(ReadFlags::ISDIR));
            let folders =
                self.watches.get(&event.wd()).into_iter().flatten().filter_map(Weak::upgrade);
            events.extend(folders.map(|folder| Event {
                folder,
                name: name.to_vec(),
                what,
                is_folder,
            }));
        }
        Ok(whole)
    }

    fn inotify(&self) -> BorrowedFd<'_> {
        self.inotify.as_fd()
    }
}

fn what(flags: ReadFlags, cookie: u32) -> What {
    match flags {
        _ if flags.contains(ReadFlags::CREATE) => What::Created,
        _ if flags.contains(ReadFlags::DELETE) => What::Deleted,
        _ if flags.contains(ReadFlags::MOVED_FROM) => What::MovedFrom(cookie),
        _ if flags.contains(ReadFlags::MOVED_TO) => What::MovedTo(cookie),
        _ if flags.intersects(ReadFlags::MODIFY | ReadFlags::CLOSE_WRITE | ReadFlags::ATTRIB) => {
            What::Changed
        }
        _ => What::Deleted,
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        IN_USE.get().fetch_sub(self.watches.len(), Relaxed);
    }
}
