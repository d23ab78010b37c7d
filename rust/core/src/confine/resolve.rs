//! Where a path really leads. This is `realpath`, done by handles, for paths that need not exist.

use std::io;
use std::sync::Arc;

use rustix::io::Errno;

use super::path::{AbsPath, RealPath};
use crate::name;
use crate::source::{Folder, Kind, Purpose, Stat};

/// The most links that one path may go through, as in Linux.
const MAX_LINKS: usize = 40;

/// Where a path leads, and what is there.
pub(super) struct Resolved {
    /// The path without links. Components that do not exist are taken as they are.
    pub real: RealPath,
    /// Where each link that was followed is.
    pub links: Vec<AbsPath>,
    /// What is there; `None` if nothing is. An error is kept here, not returned, because the
    /// caller must not report one about a place outside the roots.
    pub stat: io::Result<Option<Stat>>,
}

/// Resolves `path`. With `follow`, a link in its last component is followed too.
///
/// A path below `root` is resolved from there, which saves looking at the folders above.
pub(super) fn resolve(top: &dyn Folder, root: &RealPath, path: &AbsPath, follow: bool) -> Resolved {
    if let Some(plain) = without_links(top, root, path) {
        return plain;
    }
    let (start, rest) = match name::below(root, path) {
        Some(rest) => (AbsPath::clone(root), rest),
        None => (AbsPath::default(), &path[..]),
    };
    let mut resolver = Resolver { top, real: start, here: None, missing: 0, first_error: None };
    // The components still to be resolved, the next one last.
    let mut ahead: Vec<Vec<u8>> = name::components(rest).rev().map(<[u8]>::to_vec).collect();
    let mut links = Vec::new();
    let mut last = None;
    while let Some(part) = ahead.pop() {
        last = resolver.step(&part);
        if last.is_some_and(|stat| stat.kind == Kind::Link) && (follow || !ahead.is_empty()) {
            links.push(resolver.real.clone());
            last = None;
            if links.len() > MAX_LINKS {
                resolver.fail(Errno::LOOP.into());
                continue;
            }
            match resolver.follow(&part) {
                Ok(target) => ahead.extend(name::components(&target).rev().map(<[u8]>::to_vec)),
                Err(error) => resolver.fail(error),
            }
        } else if last.is_some() && !ahead.is_empty() {
            resolver.enter(&part);
        }
    }
    let stat = match resolver.first_error.take() {
        Some(error) => Err(error),
        None if last.is_some() || resolver.missing > 0 => Ok(last),
        // The path ends at the start, or with `..`, or with a link to one of those.
        None => resolver.folder().and_then(|folder| folder.stat(b".")).map(Some),
    };
    Resolved { real: RealPath::assume_resolved(resolver.real), links, stat }
}

/// The usual case, in two system calls however deep it is: `path` exists below `root`, and has no
/// link or `..`.
fn without_links(top: &dyn Folder, root: &RealPath, path: &AbsPath) -> Option<Resolved> {
    let is_below_root = name::below(root, path).is_some_and(|rest| !rest.is_empty());
    if !top.refuses_links() || !is_below_root || path.has_dot_dot() {
        return None;
    }
    let (folder, last) = name::split_last(path);
    let stat = top.folder(folder, Purpose::Pass).ok()?.stat(last).ok()?;
    if stat.kind == Kind::Link {
        return None;
    }
    let real = RealPath::assume_resolved(path.clone());
    Some(Resolved { real, links: Vec::new(), stat: Ok(Some(stat)) })
}

/// Goes along a path one component at a time.
struct Resolver<'a> {
    /// The file system.
    top: &'a dyn Folder,
    /// The part that is resolved so far.
    real: AbsPath,
    /// The folder that the next component is looked up in, if it is open.
    here: Option<Arc<dyn Folder>>,
    /// How many of `real`'s last components do not exist, or could not be looked at.
    missing: usize,
    /// Why the first of those could not be looked at.
    first_error: Option<io::Error>,
}

impl Resolver<'_> {
    /// The folder at `real`, which is opened if need be.
    fn folder(&mut self) -> io::Result<Arc<dyn Folder>> {
        if let Some(here) = &self.here {
            return Ok(here.clone());
        }
        let folder = self.top.folder(&self.real, Purpose::Pass)?;
        self.here = Some(folder.clone());
        Ok(folder)
    }

    /// Adds `part` to the path, and says what it names. `None` for `..` and for what is missing.
    fn step(&mut self, part: &[u8]) -> Option<Stat> {
        if part == b".." {
            self.real.pop();
            self.here = None;
            self.missing = self.missing.saturating_sub(1);
            // An error from a folder that the path has left again would reveal what is in there.
            if self.missing == 0 {
                self.first_error = None;
            }
            return None;
        }
        let stat = match self.missing {
            0 => self.folder().and_then(|folder| folder.stat(part)),
            _ => Err(io::ErrorKind::NotFound.into()),
        };
        self.real.push(part);
        match stat {
            Ok(stat) => return Some(stat),
            Err(error) if error.kind() == io::ErrorKind::NotFound => self.missing += 1,
            Err(error) => self.fail(error),
        }
        None
    }

    /// Opens the folder `part`, which `step` has just added.
    fn enter(&mut self, part: &[u8]) {
        let Some(parent) = self.here.take() else { return };
        match parent.folder(part, Purpose::Pass) {
            Ok(folder) => self.here = Some(folder),
            Err(error) => self.fail(error),
        }
    }

    /// Takes the link `part` off the path again, and gives what to resolve in its place.
    fn follow(&mut self, part: &[u8]) -> io::Result<Vec<u8>> {
        let target = self.here.as_ref().ok_or(Errno::LOOP)?.link(part).map_err(no_longer_a_link)?;
        self.real.pop();
        if target.starts_with(b"/") {
            self.real = AbsPath::default();
            self.here = None;
        }
        Ok(target)
    }

    /// Records that the last component could not be looked at. The rest is resolved by name alone.
    fn fail(&mut self, error: io::Error) {
        self.missing += 1;
        self.first_error.get_or_insert(error);
    }
}

/// Turns `readlink`'s error for a link that has just been replaced into that for a changing link.
fn no_longer_a_link(error: io::Error) -> io::Error {
    if error.kind() == io::ErrorKind::InvalidInput { Errno::LOOP.into() } else { error }
}
