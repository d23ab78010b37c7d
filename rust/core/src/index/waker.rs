//! How the background thread sleeps and is woken.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::fork::ParentOnlyFd;

/// Wakes a sleeping thread. It is a socket pair, so that one `poll` can wait for inotify too.
pub(super) struct Waker {
    /// The end that [`Waker::wake`] writes to.
    sender: ParentOnlyFd,
    /// The end that [`Waker::wait`] reads from.
    receiver: ParentOnlyFd,
}

impl Waker {
    pub fn new() -> io::Result<Waker> {
        let (sender, receiver) = UnixStream::pair()?;
        sender.set_nonblocking(true)?;
        receiver.set_nonblocking(true)?;
        Ok(Waker {
            sender: ParentOnlyFd::new(sender.into()),
            receiver: ParentOnlyFd::new(receiver.into()),
        })
    }

    /// Ends the present wait, or else the next.
    pub fn wake(&self) {
        // If the socket is full, a wake-up is already waiting.
        _ = rustix::io::write(&self.sender, &[0]);
    }

    /// Sleeps until it is woken, `also` is readable, or the time `until` has come.
    pub fn wait(&self, also: Option<&ParentOnlyFd>, until: Instant) {
        let timeout = Timespec::try_from(until.saturating_duration_since(Instant::now())).ok();
        let sources = [Some(&self.receiver), also].into_iter().flatten();
        let mut polled: Vec<_> =
            sources.map(|fd| PollFd::from_borrowed_fd(fd.as_fd(), PollFlags::IN)).collect();
        _ = poll(&mut polled, timeout.as_ref());
        _ = rustix::io::read(&self.receiver, &mut [0; 256]);
    }
}
