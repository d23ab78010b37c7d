//! The watcher for systems without inotify. It can never be made, so searches there sweep.
//!
//! A watcher is of use only if a finished write is sure to be in its queue already.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use super::event::{Event, WatchRefusal};
use crate::fork::ParentOnlyFd;
use crate::source::Folder;
use crate::tree::Watch;

/// Has the methods of the inotify watcher, and no values.
pub(super) struct Watcher(Infallible);

impl Watcher {
    pub fn new(_: usize) -> io::Result<Watcher> {
        Err(io::Error::other("this system has no inotify"))
    }

    pub fn queue(&self) -> Arc<ParentOnlyFd> {
        match self.0 {}
    }

    pub fn count(&self) -> usize {
        match self.0 {}
    }

    pub fn add(&mut self, _: &dyn Folder, _: &[u8]) -> Result<Arc<Watch>, WatchRefusal> {
        match self.0 {}
    }

    pub fn limit(&self) -> usize {
        match self.0 {}
    }

    pub fn prune(&mut self) {}

    pub fn drain(&mut self) -> Option<Vec<Event>> {
        match self.0 {}
    }
}
