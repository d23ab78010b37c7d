//! Ignore rules: which paths `.gitignore` and its kin leave out of a walk.
//!
//! The precedence is ripgrep's. The `ignore` crate matches each file's patterns, but its walker
//! opens files by path, so finding the files and combining their answers is done here.

mod files;
mod git_config;

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, OnceLock};

use files::RuleKind;
pub(crate) use files::{RULE_NAMES, RuleFiles};
pub use git_config::GitEnvironment;
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::name;
use crate::source::Folder;

/// One automaton for very many rules would exceed the regex engine's size limit.
const RULES_PER_MATCHER: usize = 1000;

/// The rules in force in a folder: its own, then those of each folder above that has any.
///
/// Each value is one level of a chain, whose last level holds git's global ignore file.
pub(crate) struct Rules {
    /// The next level up.
    parent: Option<Arc<Rules>>,
    /// The length of the absolute path of the folder that this level's patterns are relative to.
    base: usize,
    /// The text of this level's ignore files.
    files: RuleFiles,
    /// Those files compiled, once they are needed.
    matchers: OnceLock<Vec<(RuleKind, Gitignore)>>,
}

impl Rules {
    /// No rules at all, for a walk from `root`.
    pub fn none(root: &[u8]) -> Arc<Rules> {
        Rules::global(root, Vec::new())
    }

    /// The rules that come from outside the absolute `root`: from the folders above it, and from
    /// git's global ignore file.
    pub fn above(top: &dyn Folder, root: &[u8], git: &GitEnvironment) -> io::Result<Arc<Rules>> {
        let mut left_repository = top.stat(&name::join(root, b".git")).is_ok();
        let mut levels = Vec::new();
        for end in memchr::memrchr_iter(b'/', root) {
            // Above a repository, git's own files do not apply.
            let applies =
                |name: &[u8]| !left_repository || matches!(name, b".rgignore" | b".ignore");
            let files = RuleFiles::load(top, &root[..=end], applies)?;
            left_repository |= files.is_repository;
            levels.push((&root[..end], files));
        }
        let mut rules = Rules::global(root, git.global_ignore(top)?);
        for (path, files) in levels.into_iter().rev() {
            rules = rules.with(path, files);
        }
        Ok(rules)
    }

    /// The last level of a chain.
    fn global(root: &[u8], text: Vec<u8>) -> Arc<Rules> {
        let mut files = RuleFiles::default();
        files.add(RuleKind::GitGlobal, text);
        Arc::new(Rules { parent: None, base: root.len(), files, matchers: OnceLock::new() })
    }

    /// The rules for the folder at `path`, which has `files` and is below these.
    pub fn with(self: &Arc<Self>, path: &[u8], mut files: RuleFiles) -> Arc<Rules> {
        files.is_repository = self.end_at(&files);
        if files.is_empty() {
            return self.clone();
        }
        let parent = Some(self.clone());
        Arc::new(Rules { parent, base: path.len(), files, matchers: OnceLock::new() })
    }

    /// Whether `files` are what the folder at `path` added to make these rules.
    pub fn came_from(&self, path: &[u8], files: &RuleFiles) -> bool {
        match &self.parent {
            Some(above) if self.base == path.len() => {
                self.files.texts == files.texts && self.files.is_repository == above.end_at(files)
            }
            _ => files.texts.is_empty() && !self.end_at(files),
        }
    }

    /// Whether some of these rules stop applying at a folder below that has `files`. A repository
    /// that ends none is not recorded, so that `git init` leaves the index's rules as they were.
    fn end_at(&self, files: &RuleFiles) -> bool {
        let mut texts = self.levels().flat_map(|level| &level.files.texts);
        files.is_repository
            && texts.any(|(kind, _)| matches!(kind, RuleKind::GitIgnore | RuleKind::GitExclude))
    }

    /// Whether these were made from the same files as `other`.
    pub fn same_as(&self, other: &Rules) -> bool {
        let ours = self.levels().map(|level| (level.base, &level.files));
        let theirs = other.levels().map(|level| (level.base, &level.files));
        ours.eq(theirs)
    }

    /// Whether the absolute `path` is ignored.
    ///
    /// A kind of file with higher precedence wins at any depth. Within a kind, the deepest file
    /// wins. A `.gitignore` or `info/exclude` above the nearest repository does not apply.
    pub fn ignore(&self, path: &[u8], is_folder: bool) -> bool {
        let mut decided_by = None;
        let mut is_ignored = false;
        let mut left_repository = false;
        for level in self.levels() {
            let relative = OsStr::from_bytes(path.get(level.base + 1..).unwrap_or_default());
            for (kind, matcher) in level.matchers() {
                if decided_by.is_some_and(|decider| *kind >= decider) {
                    break;
                }
                if left_repository && matches!(kind, RuleKind::GitIgnore | RuleKind::GitExclude) {
                    continue;
                }
                match matcher.matched(relative, is_folder) {
                    Match::None => {}
                    found => {
                        decided_by = Some(*kind);
                        is_ignored = found.is_ignore();
                    }
                }
            }
            left_repository |= level.files.is_repository;
        }
        is_ignored
    }

    /// This level and those above it, the deepest first.
    fn levels(&self) -> impl Iterator<Item = &Rules> {
        std::iter::successors(Some(self), |level| level.parent.as_deref())
    }

    /// This level's matchers, such that the first to match decides: by precedence and, within a
    /// file, with its last rules first.
    fn matchers(&self) -> &[(RuleKind, Gitignore)] {
        self.matchers.get_or_init(|| {
            let mut matchers = Vec::new();
            for (kind, text) in &self.files.texts {
                for lines in rule_lines(text).rchunks(RULES_PER_MATCHER) {
                    matchers.push((*kind, compile(lines)));
                }
            }
            matchers
        })
    }
}

/// The lines of an ignore file, without a BOM and without those that are empty or not UTF-8.
fn rule_lines(text: &[u8]) -> Vec<&str> {
    let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
    let lines = text.split(|&byte| byte == b'\n').filter_map(|line| str::from_utf8(line).ok());
    lines.filter(|line| !line.is_empty()).collect()
}

/// Compiles rules. One that cannot be parsed is passed over, as in ripgrep.
fn compile(lines: &[&str]) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    for line in lines {
        _ = builder.add_line(None, line.strip_suffix('\r').unwrap_or(line));
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

impl Drop for Rules {
    /// Frees the chain in a loop. Recursion could overflow the stack in a very deep tree.
    fn drop(&mut self) {
        let mut next = self.parent.take();
        while let Some(mut level) = next.and_then(Arc::into_inner) {
            next = level.parent.take();
        }
    }
}
