//! Where a walk starts.

use crate::confine::Confinement;
use crate::glob_matcher::Globs;
use crate::source::Kind;
use crate::tree::below;
use crate::{Access, Code, Coverage, Error, EscapedPath, Location, Result, name};

/// The most paths that one call may name.
const MAX_PATHS: usize = 1000;

/// The starts of a call that may name several paths.
pub(crate) struct Starts {
    /// Those of the paths that exist.
    pub found: Vec<Start>,
    /// The error for each path that does not.
    missing: Vec<Error>,
}

impl Starts {
    /// Gathers the `starts_at` each of `paths`. A missing path fails the call only if all are.
    pub fn gather(
        paths: &[EscapedPath],
        mut starts_at: impl FnMut(&EscapedPath) -> Result<Vec<Start>>,
    ) -> Result<Starts> {
        if paths.len() > MAX_PATHS {
            let message = format!("Over {MAX_PATHS} paths. Name their folder, or use a glob.");
            return Err(Code::InvalidInput.because(message));
        }
        let mut starts = Starts { found: Vec::new(), missing: Vec::new() };
        for path in paths {
            match starts_at(path) {
                Ok(found) => starts.found.extend(found),
                Err(error) if error.code == Code::NotFound => starts.missing.push(error),
                Err(error) => return Err(error),
            }
        }
        match starts.missing.first() {
            Some(first) if starts.missing.len() == paths.len() => Err(first.clone()),
            _ => Ok(starts),
        }
    }

    /// `globs`, with each that spells out the absolute path of the only start made relative to it.
    pub fn relative_globs(&self, globs: &[Vec<u8>]) -> Vec<Vec<u8>> {
        let [start] = &self.found[..] else { return globs.to_vec() };
        let relative = |glob: &Vec<u8>| {
            let (sign, path) = glob.split_at(usize::from(glob.starts_with(b"!")));
            match name::below(&start.location.real, path) {
                Some(rest) if !rest.is_empty() => [sign, b"./", rest].concat(),
                _ => glob.clone(),
            }
        };
        globs.iter().map(relative).collect()
    }

    /// Counts the missing paths among what was not searched.
    pub fn report_missing(&self, coverage: &mut Coverage) {
        if let Some(first) = self.missing.first() {
            coverage.skipped += self.missing.len();
            coverage.skip_reason = Some(first.message.trim_end_matches('.').to_owned());
        }
    }
}

/// A place to walk from: a file, or a folder with a pattern for what is below it. It is entered even
/// if it is ignored.
pub(crate) struct Start {
    /// The file or folder, already checked against confinement.
    pub location: Location,
    /// What the paths below it must match; empty for all.
    pub(super) pattern: Globs,
}

impl Start {
    /// A start that takes everything at `location`.
    pub fn whole(location: Location) -> Start {
        Start { location, pattern: Globs::default() }
    }

    /// One start for each literal prefix of `patterns` that exists below `base`. With `folders`, an
    /// alternative without wildcards may name a folder, and stands for all that is in it.
    pub fn of_glob(
        confinement: &Confinement,
        base: &Location,
        patterns: &[Vec<u8>],
        folders: bool,
    ) -> Result<Vec<Start>> {
        let branches = Globs::branches(patterns)?;
        let several = branches.len() > 1;
        let mut starts = Vec::new();
        for branch in branches {
            let is_wanted = |kind| match kind {
                Kind::Folder => folders || branch.rest.is_some(),
                _ => kind == Kind::File && branch.rest.is_none(),
            };
            let located = match &branch.prefix[..] {
                [] => Ok(base.clone()),
                prefix => confinement.locate_from(&base.asked, prefix, Access::READ),
            };
            match located {
                Ok(location) if location.kind().is_some_and(is_wanted) => {
                    starts.push(Start { location, pattern: branch.rest.unwrap_or_default() });
                }
                Ok(_) => {}
                Err(error) if error.code == Code::NotADirectory => {}
                // One denied alternative does not fail the others.
                Err(error) if error.code == Code::Denied && several => {}
                Err(error) => return Err(error),
            }
        }
        Ok(starts)
    }

    /// The folder that a pattern without wildcards names below `base`, if it exists.
    /// [`Start::of_glob`] passes over such a folder.
    pub fn named_folder(
        confinement: &Confinement,
        base: &Location,
        patterns: &[Vec<u8>],
    ) -> Option<Location> {
        let branches = Globs::branches(patterns).ok()?;
        branches.iter().filter(|branch| branch.rest.is_none()).find_map(|branch| {
            let located = confinement.locate_from(&base.asked, &branch.prefix, Access::READ);
            located.ok().filter(|location| location.kind() == Some(Kind::Folder))
        })
    }

    /// Whether only some of what is below it is wanted.
    pub fn has_pattern(&self) -> bool {
        !self.pattern.is_empty()
    }

    /// How results show `path`, which is absolute and below this start.
    pub(super) fn shown(&self, path: &[u8]) -> Vec<u8> {
        let rest = below(path, self.location.real.len());
        match &self.location.shown[..] {
            b"." => rest.to_vec(),
            b"/" => path.to_vec(),
            start => name::join(start, rest),
        }
    }
}
