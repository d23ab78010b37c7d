//! The forms that a path takes on its way from a request to an open file, one type each.
//!
//! | type | form | made by |
//! |---|---|---|
//! | [`EscapedPath`] | as a tool was given it, with `\xNN` for odd bytes | the host |
//! | [`AbsPath`] | raw bytes from `/`; may still hold links and `..` | joining and normalising |
//! | [`RealPath`] | the same with no link and no `..` | the resolver, or the host for a root |
//! | [`RelPath`] | what follows a root in a real path | [`RealPath::relative_to`] |
//!
//! Only a real path can be compared with a root: `/root/link/x` and `/root/../x` start with
//! `/root` too. So only [`RealPath`] has that comparison, and only this module's parent makes one.

use std::ops::Deref;

use crate::name;

/// A path or a glob as tools take and show it, relative to the main root or absolute.
///
/// It is not the name of any file until it is [unescaped](EscapedPath::unescape).
#[derive(Clone)]
pub struct EscapedPath(Vec<u8>);

impl EscapedPath {
    /// Wraps the text of a tool's argument.
    pub fn new(text: impl Into<Vec<u8>>) -> EscapedPath {
        EscapedPath(text.into())
    }

    /// The text, escapes and all.
    pub(crate) fn as_escaped(&self) -> &[u8] {
        &self.0
    }

    /// The raw bytes that it stands for.
    pub(super) fn unescape(&self) -> Vec<u8> {
        name::parse(&self.0)
    }
}

/// An absolute path with no empty component, no `.` and no final slash, so `/` itself is empty.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct AbsPath(Vec<u8>);

impl AbsPath {
    /// Normalises `path`, which is taken to start at `/`.
    pub(super) fn new(path: &[u8]) -> AbsPath {
        let mut normal = AbsPath(Vec::with_capacity(path.len()));
        for part in name::components(path) {
            normal.push(part);
        }
        normal
    }

    /// This path followed by `rest`.
    pub(super) fn join(&self, rest: &[u8]) -> AbsPath {
        AbsPath::new(&name::join(self, rest))
    }

    /// Adds one component.
    pub(super) fn push(&mut self, part: &[u8]) {
        self.0.push(b'/');
        self.0.extend_from_slice(part);
    }

    /// Takes off the last component, if there is one.
    pub(super) fn pop(&mut self) {
        self.0.truncate(name::split_last(&self.0).0.len());
    }

    /// Whether a component is `..`.
    pub(super) fn has_dot_dot(&self) -> bool {
        name::components(self).any(|part| part == b"..")
    }

    /// This path with each `..` cancelling the name before it, whether or not that is a link.
    pub(super) fn without_dot_dot(&self) -> AbsPath {
        let mut folded = AbsPath(Vec::with_capacity(self.len()));
        for part in name::components(self) {
            if part == b".." {
                folded.pop();
            } else {
                folded.push(part);
            }
        }
        folded
    }
}

impl Deref for AbsPath {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// An absolute path that had no `..` and led through no link when it was resolved. Its last
/// component may be a link that was not to be followed.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct RealPath(AbsPath);

impl RealPath {
    /// Declares `path` real. That is for the resolver, and for roots, which the host has resolved.
    pub(super) fn assume_resolved(path: AbsPath) -> RealPath {
        RealPath(path)
    }

    /// This path from `folder` down, if it is that folder or lies below it.
    pub(super) fn relative_to(&self, folder: &RealPath) -> Option<RelPath<'_>> {
        name::below(folder, self).map(RelPath)
    }
}

impl Deref for RealPath {
    type Target = AbsPath;

    fn deref(&self) -> &AbsPath {
        &self.0
    }
}

/// A path below a root, empty for the root itself. It has no `..`, so opening it from the root's
/// handle, with no link followed, cannot leave the root.
#[derive(Clone, Copy, Default)]
pub(crate) struct RelPath<'a>(&'a [u8]);

impl<'a> RelPath<'a> {
    /// Its bytes, to open from the root's handle.
    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    /// Its components, from the root down.
    pub fn names(self) -> impl Iterator<Item = &'a [u8]> {
        name::components(self.0)
    }

    /// The folder that holds it, and its own name. `None` for the root.
    pub fn split_last(self) -> Option<(RelPath<'a>, &'a [u8])> {
        let (folder, last) = name::split_last(self.0);
        (!self.0.is_empty()).then_some((RelPath(folder), last))
    }
}
