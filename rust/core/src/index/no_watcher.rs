//! Where there is no inotify there is no barrier, so there is never a watcher.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use super::event::{Event, Refusal};
use crate::fork::Owned;
use crate::source::Folder;
use crate::tree::Watch;

pub(super) struct Watcher(Infallible);

impl Watcher {
    pub fn new(_: usize) -> io::Result<Watcher> {
        Err(io::Error::other("this system has no inotify"))
    }

    pub fn queue(&self) -> Arc<Owned> {
        match self.0 {}
    }

    pub fn count(&self) -> usize {
        match self.0 {}
    }

    pub fn add(&mut self, _: &dyn Folder, _: &[u8]) -> Result<Arc<Watch>, Refusal> {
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
