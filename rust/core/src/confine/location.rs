//! A path that passed confinement, and the only ways to open it.

use std::io;
use std::sync::Arc;

use super::links::OtherNames;
use super::path::{AbsPath, RealPath, RelPath};
use super::spelling;
use crate::source::{Content, Folder, Kind, Purpose, Stat};
use crate::{Code, Error, Result, name};

/// One component of a path.
type Name = Vec<u8>;

/// A path that passed confinement and `deny`. It need not exist.
#[derive(Clone)]
pub struct Location {
    /// The file system that it is on.
    pub(super) top: Arc<dyn Folder>,
    /// The root that holds `real`. It is `/` for a path outside the roots, with confinement off.
    pub(super) root: RealPath,
    /// The path as it was asked for, links and all. If that had a `..`, it is `real` instead.
    pub(crate) asked: AbsPath,
    /// Where it leads.
    pub real: RealPath,
    /// As results show it, before escaping: relative to the main root (`.` for the root itself),
    /// or else absolute.
    pub shown: Vec<u8>,
    /// What was there when it was located, if anything.
    pub stat: Option<Stat>,
    /// The other names of denied files at that time, for a walk from here.
    pub(super) other_names: OtherNames,
}

impl Location {
    /// What is there, if anything.
    pub fn kind(&self) -> Option<Kind> {
        self.stat.map(|stat| stat.kind)
    }

    /// `shown`, as escaped text.
    pub fn path(&self) -> String {
        name::show(&self.shown)
    }

    /// A form of `real` that is the same for every spelling that a file system might accept for it.
    pub fn folded(&self) -> Vec<u8> {
        spelling::fold(&self.real)
    }

    /// Whether the real path `other` is this one in another spelling, on a mount that allows that.
    pub fn is_also(&self, other: &[u8]) -> Result<bool> {
        spelling::is_same_entry(&*self.top, &self.root, &self.real, other)
            .map_err(|error| self.error(&error))
    }

    /// This location with `real` spelled as the disk lists it, on a mount that accepts other
    /// spellings. A rename onto another spelling would change the file's name, and FUSE caches each
    /// spelling apart. Other file systems are not asked, since each question costs a round trip.
    pub fn as_stored(&self) -> Result<Location> {
        let mut stored = self.clone();
        if self.top.refuses_links() {
            let path = spelling::as_stored(&*self.top, &self.root, &self.real);
            let path = path.map_err(|error| self.error(&error))?;
            stored.real = RealPath::assume_resolved(AbsPath::new(&path));
        }
        Ok(stored)
    }

    /// The root that holds it.
    pub(crate) fn root(&self) -> &RealPath {
        &self.root
    }

    /// The way to it from that root.
    pub(crate) fn within_root(&self) -> RelPath<'_> {
        self.real.relative_to(&self.root).unwrap_or_default()
    }

    /// Opens the root that holds it.
    pub(crate) fn open_root(&self) -> Result<Arc<dyn Folder>> {
        self.top.folder(&self.root, Purpose::Pass).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                let root = name::show(&self.root);
                Code::NotFound
                    .because(format!("The workspace {root} no longer exists. Tell the user."))
            }
            _ => Error::io(&self.root, &error),
        })
    }

    /// `error`, worded for this path.
    pub(crate) fn error(&self, error: &io::Error) -> Error {
        Error::io(&self.shown, error)
    }

    /// Fails unless this is a `wanted`, which is a file or a folder.
    pub(crate) fn require(&self, wanted: Kind) -> Result<()> {
        let (code, what) = match self.kind() {
            Some(kind) if kind == wanted => return Ok(()),
            None => (Code::NotFound, "does not exist."),
            Some(Kind::Folder) => (Code::NotAFile, "is a folder. Name a file in it."),
            Some(Kind::File) => (Code::NotADirectory, "is a file. Name a folder."),
            Some(Kind::Link | Kind::Special) => {
                (Code::NotAFile, "is a pipe, socket, device or link, not a regular file.")
            }
        };
        Err(code.because(format!("{} {what}", self.path())))
    }

    /// Opens a regular file. The `Stat` is of what was opened, which may have replaced what was
    /// located.
    pub(crate) fn open(&self) -> Result<(Box<dyn Content>, Stat)> {
        self.require(Kind::File)?;
        let failed = |error| self.error(&error);
        let content = self.open_root()?.file(self.within_root().as_bytes()).map_err(failed)?;
        let stat = content.stat().map_err(failed)?;
        if stat.kind != Kind::File {
            return Err(Code::NotAFile.because(format!("{} is no longer a file.", self.path())));
        }
        Ok((content, stat))
    }

    /// Opens the deepest existing folder above this path, and gives the names from there down.
    pub fn open_parent(&self) -> Result<(Arc<dyn Folder>, Vec<Name>)> {
        let root = self.open_root()?;
        let mut path = self.within_root();
        let mut names = Vec::new();
        while let Some((parent, last)) = path.split_last() {
            names.insert(0, last.to_vec());
            match root.folder(parent.as_bytes(), Purpose::List) {
                Ok(folder) => return Ok((folder, names)),
                Err(error) if error.kind() == io::ErrorKind::NotFound => path = parent,
                Err(error) => return Err(self.error(&error)),
            }
        }
        Err(Code::NotAFile.because(format!("{} is a folder. Name a file in it.", self.path())))
    }
}
