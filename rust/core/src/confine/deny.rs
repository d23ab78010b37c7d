//! The `deny` list: gitignore-style patterns for paths that no file tool may touch.
//!
//! A file is denied under every name that opens it. `patterns` reads what the host wrote, `matcher`
//! covers other cases and Unicode forms, and `links` covers what a denied link leads to.

use std::io;
use std::sync::Arc;

use super::links::{LinkFinder, OtherNames};
use super::location::Location;
use super::matcher::{Extent, Matcher};
use super::path::{AbsPath, RealPath};
use super::patterns::{Context, RuleText};
use super::spelling::has_unlisted_name;
use crate::source::{Folder, Kind, Purpose};
use crate::{Result, name};

/// The compiled `deny` list. Without patterns it holds nothing, and costs nothing.
#[derive(Clone)]
pub(crate) struct Deny(Option<Arc<(Matcher, LinkFinder)>>);

impl Deny {
    /// Compiles `patterns`, which are relative to each of the `roots` that holds a path.
    pub(super) fn new(
        top: &Arc<dyn Folder>,
        patterns: &[String],
        roots: Vec<RealPath>,
        home: Option<&AbsPath>,
        skip_dirs: &[Vec<u8>],
    ) -> Result<Deny> {
        let text = RuleText::new(patterns, &Context { top: &**top, roots: &roots, home })?;
        if text.relative.is_empty() && text.absolute.is_empty() {
            return Ok(Deny(None));
        }
        let matcher = Matcher::new(top.clone(), &text, &roots)?;
        let finder = LinkFinder::new(top.clone(), roots, text.named, skip_dirs.to_vec());
        Ok(Deny(Some(Arc::new((matcher, finder)))))
    }

    /// Whether there are no patterns.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The other names of denied files, for a call to keep in its [`Location`].
    pub(super) fn other_names(&self) -> io::Result<OtherNames> {
        match self.0.as_deref() {
            Some((matcher, finder)) => finder.find(matcher),
            None => Ok(OtherNames::default()),
        }
    }

    /// Whether `location` is denied: by its real path, by one of the `aliases` that led to it, or
    /// by a name elsewhere.
    pub(super) fn covers(&self, location: &Location, aliases: &[AbsPath]) -> bool {
        let Some((matcher, _)) = self.0.as_deref() else { return false };
        let is_folder = location.kind() == Some(Kind::Folder);
        let is_denied = |path: &AbsPath| matcher.denies(path, is_folder, Extent::WithFolders);
        let others = &location.other_names;
        is_denied(&location.real)
            || aliases.iter().any(|alias| *alias != *location.real && is_denied(alias))
            || others.denies(matcher, &location.real, is_folder)
            || location.stat.is_some_and(|stat| others.is_hard_link(&stat))
    }

    /// Whether `location` was reached by a name that no pattern can be held against.
    pub(super) fn cannot_judge(&self, location: &Location) -> io::Result<bool> {
        Ok(!self.is_empty() && has_unlisted_name(&*location.top, location.root(), &location.real)?)
    }

    /// Whether a walk from `start` must leave out the entry at the real `path`, whose folders it has
    /// checked. The entry's path through the link that the walk started at counts too.
    pub fn hides(&self, start: &Location, path: &[u8], is_folder: bool) -> bool {
        let Some((matcher, _)) = self.0.as_deref() else { return false };
        let is_denied = |path: &[u8]| matcher.denies(path, is_folder, Extent::Itself);
        let as_asked = || name::join(&start.asked, name::below(&start.real, path).unwrap_or(path));
        let others = &start.other_names;
        let is_hard_link = || {
            let (folder, last) = name::split_last(path);
            let stat = start.top.folder(folder, Purpose::Pass).and_then(|folder| folder.stat(last));
            stat.map_or(true, |stat| others.is_hard_link(&stat))
        };
        is_denied(path)
            || (start.asked != *start.real && is_denied(&as_asked()))
            || others.denies(matcher, path, is_folder)
            || (!is_folder && others.has_hard_links() && is_hard_link())
    }
}
