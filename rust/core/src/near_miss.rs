//! The nearest thing that would have matched, for a search that found nothing.
//!
//! A bare "no matches" for something that is there makes a model conclude that it does not exist.
//! This module has the result, the budget for finding it, and the search among names that glob and
//! grep share; `grep/probe.rs` has the search in contents. Every path comes from a walk, so none is
//! denied.

use std::io;
use std::time::Duration;

use crate::glob_matcher::{Difference, Globs, LooseGlobs, escape};
use crate::source::Kind;
use crate::walk::{FileFinder, Filter, SMALL_TREE, Scope, Seen, Start, Visitor, WalkEntry, Walker};
use crate::{Access, Code, Deadline, Engine, Location, Result, name};

/// The most time that a call spends on finding a near miss.
pub(crate) const BUDGET: Duration = Duration::from_millis(250);
/// The most entries read from the disk in a look at folders that the search itself did not enter.
const MAX_NEW_ENTRIES: usize = 4 * SMALL_TREE;

/// Why something did not match.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MissReason {
    /// It holds the pattern as plain text.
    Literal,
    /// It matches the pattern, which was taken as plain text, as a regex.
    Regex,
    /// It is in another case.
    Case,
    /// It is in another Unicode form.
    Unicode,
    /// It has other blanks, quotes or dashes.
    Spacing,
    /// The match spans lines.
    Multiline,
    /// The match is part of a longer word.
    Word,
    /// It is hidden.
    Hidden,
    /// The globs or types leave it out.
    Filtered,
    /// It is deeper down than the glob says.
    Deeper,
    /// It is in a subfolder of the folder that the glob names.
    Subfolder,
    /// It is a folder.
    Folder,
    /// It is a link, or behind one.
    Link,
    /// It is in a binary file.
    Binary,
}

impl MissReason {
    /// Its name in results.
    pub fn as_str(self) -> &'static str {
        match self {
            MissReason::Literal => "literal",
            MissReason::Regex => "regex",
            MissReason::Case => "case",
            MissReason::Unicode => "unicode",
            MissReason::Spacing => "spacing",
            MissReason::Multiline => "multiline",
            MissReason::Word => "word",
            MissReason::Hidden => "hidden",
            MissReason::Filtered => "filtered",
            MissReason::Deeper => "deeper",
            MissReason::Subfolder => "subfolder",
            MissReason::Folder => "folder",
            MissReason::Link => "link",
            MissReason::Binary => "binary",
        }
    }
}

/// Something that a slightly different search would have found.
pub struct NearMiss {
    /// Why this search did not.
    pub reason: MissReason,
    /// As results show it, before escaping. `None` for a guess on a tree too large to check it.
    pub path: Option<Vec<u8>>,
    /// The line of the match, for one in a text file's content.
    pub line: Option<u64>,
    /// The regex or glob that finds it, or for a binary file the encoding that reads it.
    pub retry: Option<String>,
}

impl NearMiss {
    /// A near miss at `path`, with nothing more to say.
    pub(crate) fn at(reason: MissReason, path: Vec<u8>) -> NearMiss {
        NearMiss { reason, path: Some(path), line: None, retry: None }
    }
}

/// The outcome of a search for a near miss. Only cancellation fails the call that it serves.
pub(crate) fn unless_failed(outcome: Result<Option<NearMiss>>) -> Result<Option<NearMiss>> {
    outcome.or_else(|error| if error.code == Code::Cancelled { Err(error) } else { Ok(None) })
}

/// The visitor of a walk that is made only for what it notices.
struct NoResults;

impl Visitor for NoResults {
    type Item = ();
    type Local = ();
    const BATCH: usize = 4096;

    fn local(&self) {}

    fn visit(&self, _: &mut (), _: &WalkEntry<'_>) -> io::Result<Option<((), usize)>> {
        Ok(None)
    }
}

impl Engine {
    /// What comes nearest to the look-alike globs of `walker`, which are relative to `bases`. Its
    /// walk from `starts` selected no file, and noticed `seen`.
    pub(crate) fn near_name(
        &self,
        walker: &Walker<'_>,
        bases: &[Location],
        starts: &[Start],
        seen: Seen,
    ) -> Result<Option<NearMiss>> {
        let deadline = &walker.deadline.within(BUDGET);
        let budgeted = Filter { entry_budget: Some(MAX_NEW_ENTRIES), ..walker.filter.clone() };
        let mut near = self.find_near_name(&budgeted, bases, starts, seen, deadline)?;
        // A glob for the files of a folder is no help if it has none.
        if let Some(NearMiss { reason: MissReason::Folder, path: Some(path), retry, .. }) =
            &mut near
            && let Some(folder) = self.follow(path)
        {
            let filter = Filter { globs: Globs::default(), look_alikes: None, ..budgeted };
            let finder = FileFinder { with_times: false };
            let (first, _) =
                self.walker(filter, deadline).run(&[Start::whole(folder)], &finder, 1)?;
            if first.is_empty() {
                *retry = None;
            }
        }
        Ok(near)
    }

    /// Looks for a near name among hidden files, then among the look-alikes that were seen, then in
    /// the folders that were not entered, and last behind links.
    fn find_near_name(
        &self,
        budgeted: &Filter,
        bases: &[Location],
        starts: &[Start],
        mut seen: Seen,
        deadline: &Deadline<'_>,
    ) -> Result<Option<NearMiss>> {
        let Some(globs) = &budgeted.look_alikes else { return Ok(None) };
        if seen.hidden && seen.can_walk_again() {
            let scope = Scope { include_hidden: true, ..budgeted.scope };
            let walker = self.walker(Filter { scope, ..budgeted.clone() }, deadline);
            if let Some(file) = walker.run(starts, &FileFinder { with_times: false }, 1)?.0.pop() {
                return Ok(Some(NearMiss::at(MissReason::Hidden, file.path)));
            }
        }
        if let Some(near) = self.nearest(globs, bases, &seen.look_alikes) {
            return Ok(Some(near));
        }

        // The index skips the folders without a fitting name, and so the links in them.
        let lacks_links = seen.index.is_some() && seen.is_small();
        if seen.can_walk_again() && (lacks_links || !globs.are_seen_by_exact_walk()) {
            let starts: Vec<_> = bases.iter().cloned().map(Start::whole).collect();
            let mut filter = Filter { globs: globs.for_walking(), types: None, ..budgeted.clone() };
            seen = self.walker(filter.clone(), deadline).run_noting(&starts, &NoResults, 1)?.seen;
            if let Some(near) = self.nearest(globs, bases, &seen.look_alikes) {
                return Ok(Some(near));
            }
            if seen.index.is_some() && seen.is_small() {
                filter.globs = Globs::default();
                seen = self.walker(filter, deadline).run_noting(&starts, &NoResults, 1)?.seen;
            }
        }

        if !seen.is_small() {
            return Ok(None);
        }
        for link in &seen.links {
            let Some(target) = self.follow(link).filter(|to| to.kind() == Some(Kind::Folder))
            else {
                continue;
            };
            let walker =
                self.walker(Filter { globs: Globs::default(), ..budgeted.clone() }, deadline);
            let behind = walker.run_noting(&[Start::whole(target)], &NoResults, 1)?.seen;
            let is_exact = |path: &[u8]| {
                let mut relative = bases.iter().filter_map(|base| relative(base, path));
                relative.any(|path| globs.difference(path) == Some(Difference::None))
            };
            let files = behind.look_alikes.into_iter().filter(|(_, kind)| *kind == Kind::File);
            if let Some(path) = files.map(|(path, _)| path).filter(|path| is_exact(path)).min() {
                return Ok(Some(NearMiss::at(MissReason::Link, path)));
            }
        }
        Ok(None)
    }

    /// Where `path` leads from the root, if that exists and may be read.
    pub(crate) fn follow(&self, path: &[u8]) -> Option<Location> {
        let target = self.confinement.locate_from(self.confinement.root(), path, Access::READ);
        target.ok().filter(|target| matches!(target.kind(), Some(Kind::File | Kind::Folder)))
    }

    /// The one of `entries` that differs least from what `globs` ask for.
    fn nearest(
        &self,
        globs: &LooseGlobs,
        bases: &[Location],
        entries: &[(Vec<u8>, Kind)],
    ) -> Option<NearMiss> {
        let candidates = entries.iter().filter_map(|(path, kind)| {
            let relative = bases.iter().find_map(|base| relative(base, path))?;
            let difference = globs.difference(relative)?;
            let glob = || escape(relative, difference == Difference::UnicodeForm);
            let (reason, retry) = match (kind, difference) {
                (Kind::Folder, _) => (MissReason::Folder, Some(format!("{}/**", glob()))),
                (Kind::Link, _) => (self.follow(path).map(|_| MissReason::Link)?, None),
                (_, Difference::None) => return None,
                (_, Difference::Depth) => (MissReason::Deeper, Some(glob())),
                (_, Difference::Subfolder) => (MissReason::Subfolder, Some(glob())),
                (_, Difference::Case) => (MissReason::Case, Some(glob())),
                (_, Difference::UnicodeForm) => (MissReason::Unicode, Some(glob())),
            };
            let rank = (difference, *kind != Kind::File, name::components(path).count(), path);
            Some((rank, NearMiss { retry, ..NearMiss::at(reason, path.clone()) }))
        });
        candidates.min_by(|(a, _), (b, _)| a.cmp(b)).map(|(_, near)| near)
    }
}

/// The way from `base` to `path`, which is as results show it.
fn relative<'a>(base: &Location, path: &'a [u8]) -> Option<&'a [u8]> {
    if base.shown == b"." { Some(path) } else { name::below(&base.shown, path) }
}
