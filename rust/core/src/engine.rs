//! One workspace's native side: its sandbox, its settings and its share in an index.

use std::sync::Arc;

use crate::confine::Sandbox;
use crate::index::Subscription;
use crate::source::Folder;
use crate::tree::SkipDirs;
use crate::walk::{Filter, Walker};
use crate::{Access, Budget, GitEnvironment, IndexSettings, Location, Result, Status, name};

/// How a workspace is set up. Roots are absolute and without links.
pub struct Settings {
    pub root: Vec<u8>,
    pub extra_roots: Vec<Vec<u8>>,
    pub confine: bool,
    pub deny: Vec<String>,
    pub skip_dirs: Vec<Vec<u8>>,
    pub git: GitEnvironment,
    pub index: IndexSettings,
}

/// Reads, lists, globs and greps in one workspace. Clones share the index.
#[derive(Clone)]
pub struct Engine {
    pub(crate) sandbox: Sandbox,
    skip_dirs: SkipDirs,
    git: GitEnvironment,
    index: Arc<Subscription>,
}

impl Engine {
    /// Checks that the roots are folders of the file system `top`, and starts nothing.
    pub fn new(top: Arc<dyn Folder>, settings: Settings) -> Result<Engine> {
        let sandbox = Sandbox::new(top, &settings)?;
        let (skip_dirs, git) = (SkipDirs(settings.skip_dirs), settings.git);
        let index = Subscription::new(sandbox.root(), &skip_dirs, &git, settings.index);
        Ok(Engine { sandbox, skip_dirs, git, index: Arc::new(index) })
    }

    /// Checks `path`, given as tools show it, against confinement and `deny`.
    pub fn locate(&self, path: &[u8], access: Access) -> Result<Location> {
        self.sandbox.locate(path, access)
    }

    /// An absolute path as results show it.
    pub fn show(&self, real: &[u8]) -> String {
        name::show(&self.sandbox.shown(real))
    }

    /// Adds a read-only root.
    pub fn allow_reading(&mut self, folder: &[u8]) {
        self.sandbox.allow_reading(folder);
    }

    /// Builds the index to the end, calling `progress` with the files done and their total.
    pub fn warm(
        &self,
        budget: &Budget<'_>,
        progress: &dyn Fn(usize, usize) -> Result<()>,
    ) -> Result<()> {
        self.index.warm(budget, progress)
    }

    /// How searches are answered now, and why.
    pub fn status(&self) -> Status {
        self.index.status()
    }

    /// Gives up this workspace's share in the index. Later searches scan.
    pub fn close(&self) {
        self.index.close();
    }

    pub(crate) fn walker<'a>(&'a self, filter: Filter, budget: &'a Budget<'a>) -> Walker<'a> {
        let Engine { sandbox, skip_dirs, git, index } = self;
        Walker { sandbox, skip_dirs, git, index: Some(index), query: None, filter, budget }
    }
}
