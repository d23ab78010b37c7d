//! The `skip_dirs` option, which leaves folders out by name alongside the ignore rules.

use crate::confine::VERSION_CONTROL;
use crate::name;
use crate::rules::Rules;

/// The names of folders that walks don't enter.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct SkipDirs(pub Vec<Vec<u8>>);

impl SkipDirs {
    fn contains(&self, name: &[u8]) -> bool {
        self.0.iter().any(|skipped| skipped == name)
    }

    /// Whether the folder `name` stays out even when ignored paths are asked for.
    pub fn always_skips(&self, name: &[u8]) -> bool {
        VERSION_CONTROL.contains(&name) && self.contains(name)
    }

    /// Whether the absolute `path` is left out, by its name or by the `rules` of its folder.
    pub fn ignores(&self, rules: &Rules, path: &[u8], is_folder: bool) -> bool {
        (is_folder && self.contains(name::split_last(path).1)) || rules.ignore(path, is_folder)
    }
}
