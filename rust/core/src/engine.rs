//! The state that one workspace's operations share: its confinement, settings and index.
//!
//! Each operation adds its own method to [`Engine`], in its own module.

use std::sync::Arc;

use crate::codec::{Stated, StatedEncodings};
use crate::confine::{Confinement, ConfinementSettings, EscapedPath, RealPath};
use crate::index::Subscription;
use crate::source::Folder;
use crate::tree::SkipDirs;
use crate::walk::{Filter, Walker};
use crate::{Access, Deadline, GitEnvironment, IndexSettings, Location, Result, Status, name};

/// How a workspace is set up.
pub struct Settings {
    /// Which paths may be used.
    pub confinement: ConfinementSettings,
    /// The folders that walks leave out, besides those that ignore files name.
    pub skip_dirs: Vec<Vec<u8>>,
    /// Where git's settings and the home folder are.
    pub git: GitEnvironment,
    /// Whether and when to build an index, and its limits.
    pub index: IndexSettings,
}

/// Reads, lists, globs and greps in one workspace. Clones share the index.
#[derive(Clone)]
pub struct Engine {
    /// Checks every path before it is opened.
    pub(crate) confinement: Confinement,
    /// The folders that walks leave out.
    skip_dirs: SkipDirs,
    /// Where git's global ignore file is found.
    git: GitEnvironment,
    /// This workspace's use of the index, which others with the same root may share.
    index: Arc<Subscription>,
    /// The encodings that callers gave for files, which later calls keep.
    pub(crate) encodings: StatedEncodings,
}

impl Engine {
    /// Checks that the roots are folders of the file system `top`, and starts nothing.
    pub fn new(top: Arc<dyn Folder>, settings: Settings) -> Result<Engine> {
        let home = settings.git.home.as_deref();
        let confinement = Confinement::new(top, &settings.confinement, home, &settings.skip_dirs)?;
        let skip_dirs = SkipDirs(settings.skip_dirs);
        let git = settings.git;
        let index = Subscription::new(confinement.root(), &skip_dirs, &git, settings.index);
        Ok(Engine {
            confinement,
            skip_dirs,
            git,
            index: Arc::new(index),
            encodings: StatedEncodings::default(),
        })
    }

    /// Checks `path` against confinement and `deny`.
    pub fn locate(&self, path: &EscapedPath, access: Access) -> Result<Location> {
        self.confinement.locate(path, access)
    }

    /// `real` as results show it.
    pub fn show(&self, real: &RealPath) -> String {
        name::show(&self.confinement.shown(real))
    }

    /// Adds a read-only root, which is absolute and without links.
    pub fn allow_reading(&mut self, folder: &[u8]) {
        self.confinement.allow_reading(folder);
    }

    /// The encoding that is kept for the file at the absolute path `real`.
    pub fn stated_encoding(&self, real: &[u8]) -> Option<Stated> {
        self.encodings.get(real)
    }

    /// Has later calls read the file at `real` as `stated`, or with `None` as detected.
    pub fn keep_encoding(&mut self, real: &[u8], stated: Option<Stated>) {
        self.encodings.set(real, stated);
    }

    /// Builds the index to the end, calling `progress` with the files done and their total.
    pub fn warm(
        &self,
        deadline: &Deadline<'_>,
        progress: &dyn Fn(usize, usize) -> Result<()>,
    ) -> Result<()> {
        self.index.warm(deadline, progress)
    }

    /// How searches are answered now, and why.
    pub fn status(&self) -> Status {
        self.index.status()
    }

    /// Gives up this workspace's share in the index. Later searches scan.
    pub fn close(&self) {
        self.index.close();
    }

    /// A walker for one call, which looks at names only until it is given a query.
    pub(crate) fn walker<'a>(&'a self, filter: Filter, deadline: &'a Deadline<'a>) -> Walker<'a> {
        let Engine { confinement, skip_dirs, git, index, encodings } = self;
        Walker {
            confinement,
            skip_dirs,
            git,
            index: Some(index),
            query: None,
            encodings,
            filter,
            deadline,
        }
    }
}
