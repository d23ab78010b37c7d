//! The watcher: folder watches and their event queue, on inotify.
//!
//! A writer queues its event before its system call returns. So reading the queue at the start of a
//! search accounts for every write that had finished, with no waiting.

use std::collections::HashMap;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::event::{Event, EventKind, WatchRefusal};
use crate::fork::{ParentOnlyFd, PerProcess};
use crate::source::Folder;
use crate::tree::Watch;

/// The events that are asked for. Close-write is there for files written through a mapping. Open
/// and access are not, since searches would fill the queue with them.
const EVENTS: WatchFlags = WatchFlags::MODIFY
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::DELETE_SELF)
    .union(WatchFlags::MOVE_SELF)
    .union(WatchFlags::ONLYDIR);

/// How many watches all the indexes in this process hold.
static IN_USE: PerProcess<AtomicUsize> = PerProcess::new();
/// How many inotify instances they hold.
static INSTANCES: PerProcess<AtomicUsize> = PerProcess::new();

/// One of the inotify instances that this process may hold: half of the user's limit.
struct InstanceSlot;

impl InstanceSlot {
    fn take() -> io::Result<InstanceSlot> {
        let limit = half_of_user_limit("max_user_instances")?;
        let taken =
            INSTANCES.get().fetch_update(Relaxed, Relaxed, |n| (n < limit).then_some(n + 1));
        taken.map(|_| InstanceSlot).map_err(|_| {
            io::Error::other("this process already has half of the user's inotify instances")
        })
    }
}

impl Drop for InstanceSlot {
    fn drop(&mut self) {
        INSTANCES.get().fetch_sub(1, Relaxed);
    }
}

/// Half of the kernel's inotify limit `name`, which all of a user's programs share.
fn half_of_user_limit(name: &str) -> io::Result<usize> {
    let text = std::fs::read_to_string(format!("/proc/sys/fs/inotify/{name}"))?;
    Ok(text.trim().parse::<usize>().map_err(io::Error::other)? / 2)
}

/// One index's inotify instance, and the watches on it.
pub(super) struct Watcher {
    /// The inotify descriptor, which the background thread also polls.
    inotify: Arc<ParentOnlyFd>,
    /// The mount table, which polls as urgent after any mount or unmount.
    mounts: ParentOnlyFd,
    /// The folders of each watch descriptor. A folder that is mounted twice, or has just moved, has
    /// one watch under several paths.
    watches: HashMap<i32, Vec<Weak<Watch>>>,
    /// The most watches that this index may hold.
    own_limit: usize,
    /// The most that this process may hold: half of the user's limit.
    process_limit: usize,
    /// Counts the instance for as long as it lives.
    _slot: InstanceSlot,
}

impl Watcher {
    /// A watcher with no watches yet, which will hold at most `own_limit`.
    pub fn new(own_limit: usize) -> io::Result<Watcher> {
        Ok(Watcher {
            _slot: InstanceSlot::take()?,
            inotify: Arc::new(ParentOnlyFd::new(inotify::init(
                CreateFlags::CLOEXEC | CreateFlags::NONBLOCK,
            )?)),
            mounts: ParentOnlyFd::new(OwnedFd::from(std::fs::File::open("/proc/self/mountinfo")?)),
            watches: HashMap::new(),
            own_limit,
            process_limit: half_of_user_limit("max_user_watches")?,
        })
    }

    /// A descriptor that is readable while events wait.
    pub fn queue(&self) -> Arc<ParentOnlyFd> {
        self.inotify.clone()
    }

    /// How many watches it holds.
    pub fn count(&self) -> usize {
        self.watches.len()
    }

    /// Watches `folder`, which is at `path` from the root. Gives the same watch as before if the
    /// same folder is still there.
    pub fn add(&mut self, folder: &dyn Folder, path: &[u8]) -> Result<Arc<Watch>, WatchRefusal> {
        let handle =
            folder.descriptor().filter(|_| folder.is_local()).ok_or(WatchRefusal::FileSystem)?;
        // By the handle, so that it is this folder whatever has happened to its path.
        let by_handle = format!("/proc/self/fd/{}", handle.as_raw_fd());
        let id = inotify::add_watch(self.inotify(), by_handle, EVENTS).map_err(|error| {
            if error == Errno::NOSPC {
                // Other programs hold the rest, so hand half of ours back at the next refresh.
                self.own_limit = self.own_limit.min(self.watches.len() / 2);
            }
            WatchRefusal::Limit
        })?;
        if !self.watches.contains_key(&id) {
            if self.watches.len() >= self.own_limit
                || IN_USE.get().load(Relaxed) >= self.process_limit
            {
                _ = inotify::remove_watch(self.inotify(), id);
                return Err(WatchRefusal::Limit);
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

    /// How many watches a refresh may keep. It falls when the system runs out of them.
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
        let mut complete =
            rustix::io::retry_on_intr(|| poll(&mut polled, Some(&Timespec::default()))).is_ok();
        complete &= polled[1].revents().is_empty();
        let mut events = Vec::new();
        if !polled[0].revents().is_empty() {
            complete &= self.read_queued(&mut events).unwrap_or(false);
        }
        complete.then_some(events)
    }

    /// Adds the queued events to `events`. Says whether they are complete.
    fn read_queued(&self, events: &mut Vec<Event>) -> rustix::io::Result<bool> {
        const HEADER_BYTES: u64 = 16;
        let mut queued = rustix::io::ioctl_fionread(self.inotify())?;
        let mut buffer = [MaybeUninit::uninit(); 16 * 1024];
        let mut reader = inotify::Reader::new(self.inotify(), &mut buffer);
        let mut complete = true;
        while queued > 0 || !reader.is_buffer_empty() {
            let event = reader.next()?;
            let name = event.file_name().map_or(&b""[..], |name| name.to_bytes());
            // The kernel pads a name and its NUL to a multiple of the header's size.
            let padded = if name.is_empty() {
                0
            } else {
                (name.len() as u64 + 1).next_multiple_of(HEADER_BYTES)
            };
            queued = queued.saturating_sub(HEADER_BYTES + padded);
            let flags = event.events();
            complete &= !flags.intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT);
            let kind = event_kind(flags, event.cookie());
            let is_folder = flags.contains(ReadFlags::ISDIR);
            let folders =
                self.watches.get(&event.wd()).into_iter().flatten().filter_map(Weak::upgrade);
            events.extend(folders.map(|folder| Event {
                folder,
                name: name.to_vec(),
                kind,
                is_folder,
            }));
        }
        Ok(complete)
    }

    fn inotify(&self) -> BorrowedFd<'_> {
        self.inotify.as_fd()
    }
}

/// The kind of an inotify event. Any other, such as the watched folder's own move, counts as a deletion.
fn event_kind(flags: ReadFlags, cookie: u32) -> EventKind {
    match flags {
        _ if flags.contains(ReadFlags::CREATE) => EventKind::Created,
        _ if flags.contains(ReadFlags::DELETE) => EventKind::Deleted,
        _ if flags.contains(ReadFlags::MOVED_FROM) => EventKind::MovedFrom(cookie),
        _ if flags.contains(ReadFlags::MOVED_TO) => EventKind::MovedTo(cookie),
        _ if flags.intersects(ReadFlags::MODIFY | ReadFlags::CLOSE_WRITE | ReadFlags::ATTRIB) => {
            EventKind::Changed
        }
        _ => EventKind::Deleted,
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        IN_USE.get().fetch_sub(self.watches.len(), Relaxed);
    }
}
