//! Which entries a call wants from a walk.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use ignore::types::Types;

use super::file_types;
use crate::Result;
use crate::glob_matcher::{Globs, LooseGlobs};

/// Which files a walk sees, besides what its patterns say.
#[derive(Clone, Copy)]
pub struct Scope {
    /// Whether it sees names that start with a dot.
    pub include_hidden: bool,
    /// Whether it sees what ignore rules and `skip_dirs` leave out.
    pub include_ignored: bool,
}

/// The conditions that an entry must meet to be visited, under every start of a call.
#[derive(Clone)]
pub(crate) struct Filter {
    /// Whether hidden and ignored entries count.
    pub scope: Scope,
    /// The globs that a file must pass; with none, every file does.
    pub globs: Globs,
    /// The file types to keep; `None` for all.
    pub types: Option<Types>,
    /// For a listing: how many levels. Folders, links and special files are then visited too.
    pub listing_depth: Option<usize>,
    /// Entries of any kind that match these are noted: until a file is visited, or in a walk with a
    /// budget throughout.
    pub look_alikes: Option<LooseGlobs>,
    /// For a walk in search of a hint: it ends, as at a deadline, once it has read this many entries
    /// from the disk.
    pub entry_budget: Option<usize>,
}

impl Filter {
    /// A filter that admits every file in `scope`.
    pub fn new(scope: Scope) -> Filter {
        Filter {
            scope,
            globs: Globs::default(),
            types: None,
            listing_depth: None,
            look_alikes: None,
            entry_budget: None,
        }
    }

    /// Keeps only files of ripgrep's types `names`, if any are given.
    pub fn with_types(mut self, names: &[String]) -> Result<Filter> {
        if !names.is_empty() {
            self.types = Some(file_types::select(names)?);
        }
        Ok(self)
    }

    /// Whether the file `name` is of a wanted type.
    pub(super) fn admits_type(&self, name: &[u8]) -> bool {
        let admits = |types: &Types| types.matched(OsStr::from_bytes(name), false).is_whitelist();
        self.types.as_ref().is_none_or(admits)
    }
}
