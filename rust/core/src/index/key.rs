//! The settings that identify an index.

use super::cache::Cache;
use crate::rules::GitEnvironment;
use crate::tree::SkipDirs;

/// Everything that shapes an index. Workspaces in one process that agree on it share one.
#[derive(Clone, PartialEq)]
pub(super) struct IndexKey {
    /// The folder that is indexed: absolute, without links.
    pub root: Vec<u8>,
    /// The folders that are left out by name.
    pub skip_dirs: SkipDirs,
    /// Where git's global ignore rules are found.
    pub git: GitEnvironment,
    /// Whether to use watches. Without them every search sweeps.
    pub watch: bool,
    /// The most memory that the tree and the signatures may take.
    pub memory_bytes: usize,
    /// The most folders that may be watched.
    pub watches: usize,
    /// Where its snapshot is kept; `None` for nowhere.
    pub cache: Option<Cache>,
}
