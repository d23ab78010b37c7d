//! Confinement: the one check between a path that was asked for and a file that gets opened.
//!
//! A path is resolved to an absolute one without links, checked against the roots and the `deny`
//! list, and then opened from its root's handle with no link followed. A link that is swapped in
//! after the check makes the open fail. This binds the file tools only, not commands.

mod deny;
mod links;
mod location;
mod matcher;
mod path;
mod patterns;
mod resolve;
mod spelling;

use std::sync::Arc;

use deny::Deny;
pub use location::Location;
use path::AbsPath;
pub use path::{EscapedPath, RealPath};

use crate::source::{Folder, Purpose};
use crate::{Code, Error, Result, name};

const MAX_PATH_BYTES: usize = 32 * 1024;
/// The folders of version control systems. Nothing in one may be written.
pub(crate) const VERSION_CONTROL: [&[u8]; 4] = [b".git", b".hg", b".svn", b".jj"];

/// Which paths a workspace may use.
pub struct ConfinementSettings {
    /// The main root, absolute and without links. Relative paths start there.
    pub root: Vec<u8>,
    /// Other folders that may be read and written, in the same form.
    pub extra_roots: Vec<Vec<u8>>,
    /// Whether a path outside all roots is refused.
    pub confine: bool,
    /// Gitignore-style patterns for paths that are refused even inside a root.
    pub deny: Vec<String>,
}

/// What a path is wanted for.
#[derive(Clone, Copy)]
pub struct Access {
    /// Whether it is to be changed.
    pub write: bool,
    /// Whether a link in the last component is followed.
    pub follow: bool,
}

impl Access {
    pub(crate) const READ: Access = Access { write: false, follow: true };
}

/// A folder that may be used, with all that is below it.
#[derive(Clone)]
struct Root {
    path: RealPath,
    writable: bool,
}

/// Decides which paths may be used, and turns each into a [`Location`].
///
/// It holds no descriptor of a root, so a root that was replaced is simply found anew.
#[derive(Clone)]
pub(crate) struct Confinement {
    /// The file system.
    pub top: Arc<dyn Folder>,
    /// The paths that are refused even inside a root.
    pub deny: Deny,
    /// The main root, then the others.
    roots: Vec<Root>,
    /// Whether a path outside all roots is refused.
    confine: bool,
    /// What `~` stands for.
    home: Option<AbsPath>,
}

impl Confinement {
    /// Checks that the roots are folders of the file system `top`, and compiles `deny`. Denied
    /// links are not looked for in `skip_dirs`.
    pub fn new(
        top: Arc<dyn Folder>,
        settings: &ConfinementSettings,
        home: Option<&[u8]>,
        skip_dirs: &[Vec<u8>],
    ) -> Result<Confinement> {
        let mut roots = Vec::new();
        for root in std::iter::once(&settings.root).chain(&settings.extra_roots) {
            let root = RealPath::assume_resolved(AbsPath::new(root));
            top.folder(&root, Purpose::Pass).map_err(|error| Error::io(&root, &error))?;
            roots.push(root);
        }
        let home = home.map(AbsPath::new);
        Ok(Confinement {
            deny: Deny::new(&top, &settings.deny, roots.clone(), home.as_ref(), skip_dirs)?,
            top,
            roots: roots.into_iter().map(|path| Root { path, writable: true }).collect(),
            confine: settings.confine,
            home,
        })
    }

    /// The main root.
    pub fn root(&self) -> &RealPath {
        &self.roots[0].path
    }

    /// Adds a read-only root, which is absolute and without links.
    pub fn allow_reading(&mut self, folder: &[u8]) {
        let path = RealPath::assume_resolved(AbsPath::new(folder));
        self.roots.push(Root { path, writable: false });
    }

    /// Checks a path that a tool was given.
    pub fn locate(&self, path: &EscapedPath, access: Access) -> Result<Location> {
        if path.as_escaped().len() > MAX_PATH_BYTES {
            let message = format!("The path is longer than {MAX_PATH_BYTES} bytes.");
            return Err(Code::InvalidInput.because(message));
        }
        self.locate_from(self.root(), &path.unescape(), access)
    }

    /// Checks the raw `path`, which starts at `base` unless it starts with `/` or `~`.
    pub fn locate_from(&self, base: &AbsPath, path: &[u8], access: Access) -> Result<Location> {
        if path.contains(&0) {
            return Err(Code::InvalidInput.because("A path cannot hold a NUL byte."));
        }
        let absolute = self.make_absolute(base, path);
        let resolved = resolve::resolve(&*self.top, self.root(), &absolute, access.follow);
        let root = self.roots.iter().find(|root| resolved.real.relative_to(&root.path).is_some());
        if root.is_none() && self.confine {
            let (path, root) = (name::show(path), name::show(self.root()));
            return Err(Code::PathEscape.because(format!(
                "{path} leads outside the workspace. Use a path inside {root}."
            )));
        }

        let mut aliases = resolved.links;
        aliases.push(absolute.without_dot_dot());
        let asked = if absolute.has_dot_dot() { AbsPath::clone(&resolved.real) } else { absolute };
        let asked_inside = name::below(self.root(), &asked).is_some();
        let location = Location {
            top: self.top.clone(),
            root: root.map(|root| root.path.clone()).unwrap_or_default(),
            shown: self.shown(if asked_inside { &asked } else { &resolved.real }),
            stat: resolved.stat.as_ref().ok().copied().flatten(),
            real: resolved.real,
            asked,
            other_names: self.deny.other_names().map_err(|error| Error::io(path, &error))?,
        };

        // If the path is missing because its whole root is, that is the error to give.
        if location.stat.is_none() && root.is_some() {
            location.open_root()?;
        }
        self.require_not_denied(&location, &aliases)?;
        if access.write {
            self.require_writable(&location, root)?;
        }
        // Last, since an I/O error would reveal something of a path that is refused.
        resolved.stat.map_err(|error| location.error(&error))?;
        Ok(location)
    }

    /// `path` as results show it, before escaping.
    pub fn shown(&self, path: &AbsPath) -> Vec<u8> {
        match name::below(self.root(), path) {
            Some(b"") => b".".to_vec(),
            Some(relative) => relative.to_vec(),
            None if path.is_empty() => b"/".to_vec(),
            None => path.to_vec(),
        }
    }

    /// The raw `path` as an absolute one, with `~` expanded.
    fn make_absolute(&self, base: &AbsPath, path: &[u8]) -> AbsPath {
        // A listing can show a file that is itself named `~`, and it must then be readable.
        let tilde_is_a_file = || self.top.stat(&base.join(b"~")).is_ok();
        match (path, &self.home) {
            ([b'/', ..], _) => AbsPath::new(path),
            ([b'~'] | [b'~', b'/', ..], Some(home)) if !tilde_is_a_file() => home.join(&path[1..]),
            _ => base.join(path),
        }
    }

    /// Fails if `deny` covers the real path or one of its `aliases`: the path as it was asked for,
    /// and each link on the way.
    fn require_not_denied(&self, location: &Location, aliases: &[AbsPath]) -> Result<()> {
        if self.deny.covers(location, aliases) {
            return Err(denied(location, "is on the deny list. Work without it."));
        }
        if self.deny.cannot_judge(location).map_err(|error| location.error(&error))? {
            return Err(denied(location, "is a short name or a stream. Use the listed name."));
        }
        Ok(())
    }

    /// Fails if `root` is read-only, or the path goes through a version control folder.
    fn require_writable(&self, location: &Location, root: Option<&Root>) -> Result<()> {
        if root.is_some_and(|root| !root.writable) {
            return Err(denied(location, "is read-only."));
        }
        let asked = name::below(self.root(), &location.asked).unwrap_or_default();
        let mut parts = location.within_root().names().chain(name::components(asked));
        if parts.any(is_version_control) {
            return Err(denied(location, "belongs to version control. Use its own commands."));
        }
        Ok(())
    }
}

/// Whether `name` opens a version control folder on some file system. `git~1` does on FAT.
fn is_version_control(name: &[u8]) -> bool {
    let folded = spelling::fold(name);
    let short = folded.strip_suffix(b"~1");
    VERSION_CONTROL.iter().any(|folder| *folder == folded || short == Some(&folder[1..]))
}

fn denied(location: &Location, why: &str) -> Error {
    Code::Denied.because(format!("{} {why}", location.path()))
}
