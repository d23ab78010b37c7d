//! Where a walk starts.

use crate::confine::Confinement;
use crate::glob_matcher::Globs;
use crate::source::Kind;
use crate::tree::below;
use crate::{Access, Code, Location, Result, name};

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

    /// One start for each literal prefix of `pattern` that exists below `base`. With `folders`, an
    /// alternative without wildcards may name a folder, and stands for all that is in it.
    pub fn of_glob(
        confinement: &Confinement,
        base: &Location,
        pattern: &[u8],
        folders: bool,
    ) -> Result<Vec<Start>> {
        let branches = Globs::branches(pattern)?;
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
