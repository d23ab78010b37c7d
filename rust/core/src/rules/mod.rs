//! Ignore rules: which paths `.gitignore` and its kin leave out of a walk.
//!
//! The precedence is ripgrep's. The `ignore` crate matches each file's patterns, but its walker
//! opens files by path, so finding the files and combining their answers is done here.

mod files;
mod git_config;
mod saved;
mod small_file;

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, OnceLock};

pub(crate) use files::{LongRule, RULE_NAMES, RuleFiles};
use files::{MAX_RULE_BYTES, RuleKind, read_rules};
pub use git_config::GitEnvironment;
use git_config::{UserConfig, resolve};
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
    /// The user's git settings, which all levels share.
    user: Arc<UserConfig>,
    /// A rule of this level or one above that was passed over.
    pub long_rule: Option<Arc<LongRule>>,
    /// Whether rules from above the root were left out of the chain because they hide everything.
    pub dropped_some: bool,
}

impl Rules {
    /// No rules at all, for a walk from `root`.
    pub fn none(root: &[u8]) -> Arc<Rules> {
        Arc::new(Rules::global(root, Vec::new(), Arc::default()))
    }

    /// No rules either, but the user's git settings still apply to the repositories below.
    pub fn lifted(&self, root: &[u8]) -> Arc<Rules> {
        Arc::new(Rules::global(root, Vec::new(), self.user.clone()))
    }

    /// Reads the ignore files of `folder`, which is below these rules. `may_exist` saves looking for
    /// names that a listing has ruled out.
    pub fn files_in(
        &self,
        folder: &dyn Folder,
        may_exist: impl Fn(&[u8]) -> bool,
    ) -> io::Result<RuleFiles> {
        RuleFiles::load(folder, b"", &self.user, may_exist)
    }

    /// The rules that come from outside the absolute `root`: from the folders above it, and from
    /// git's global ignore file.
    pub fn above(top: &dyn Folder, root: &[u8], git: &GitEnvironment) -> io::Result<Arc<Rules>> {
        let user = Arc::new(UserConfig::load(top, git)?);
        let mut left_repository = top.stat(&name::join(root, b".git")).is_ok();
        // The global file's patterns start at the top of the repository, or else at the root.
        let mut work_tree = root;
        let mut levels = Vec::new();
        for end in memchr::memrchr_iter(b'/', root) {
            // Above a repository, git's own files do not apply.
            let applies =
                |name: &[u8]| !left_repository || matches!(name, b".rgignore" | b".ignore");
            let files = RuleFiles::load(top, &root[..=end], &user, applies)?;
            if files.is_repository {
                work_tree = &root[..end];
            }
            left_repository |= files.is_repository;
            levels.push((&root[..end], files));
        }
        let text = match &user.excludes_file {
            Some(path) => read_rules(top, &resolve(&[work_tree, b"/"].concat(), path))?,
            None => Vec::new(),
        };
        let mut global = Rules::global(work_tree, text, user);
        // A walk finds out by itself that rules hide everything, but must then do without the
        // index. So the usual case, a `*` with no exceptions, is left out from the start.
        for (_, files) in &mut levels {
            if files.texts.iter().any(|(_, text)| has_line(text, |line| line.starts_with(b"!"))) {
                break;
            }
            let before = files.texts.len();
            files.texts.retain(|(_, text)| !has_line(text, |line| matches!(line, b"*" | b"**")));
            global.dropped_some |= files.texts.len() < before;
        }
        let mut rules = Arc::new(global);
        for (path, files) in levels.into_iter().rev() {
            rules = rules.with(path, files);
        }
        Ok(rules)
    }

    /// The last level of a chain.
    fn global(base: &[u8], text: Vec<u8>, user: Arc<UserConfig>) -> Rules {
        let mut files = RuleFiles::default();
        files.add(RuleKind::GitGlobal, text);
        Rules {
            parent: None,
            base: base.len(),
            long_rule: files.long_rule(base).map(Arc::new),
            files,
            matchers: OnceLock::new(),
            user,
            dropped_some: false,
        }
    }

    /// The rules for the folder at `path`, which has `files` and is below these.
    pub fn with(self: &Arc<Self>, path: &[u8], mut files: RuleFiles) -> Arc<Rules> {
        files.is_repository = self.end_at(&files);
        if files.is_empty() {
            return self.clone();
        }
        let parent = Some(self.clone());
        Arc::new(Rules {
            parent,
            base: path.len(),
            long_rule: files.long_rule(path).map(Arc::new).or_else(|| self.long_rule.clone()),
            files,
            matchers: OnceLock::new(),
            user: self.user.clone(),
            dropped_some: self.dropped_some,
        })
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
        let ends = |level: &Rules| {
            level.files.texts.iter().any(|(kind, _)| level.ends_at_repository(*kind))
        };
        files.is_repository && self.levels().any(ends)
    }

    /// Whether this level's file of this `kind` stops applying in a repository below.
    fn ends_at_repository(&self, kind: RuleKind) -> bool {
        match kind {
            RuleKind::RgIgnore | RuleKind::Ignore => false,
            RuleKind::GitIgnore | RuleKind::GitExclude => true,
            RuleKind::GitGlobal => self.parent.is_some(),
        }
    }

    /// Whether these were made from the same files as `other`.
    pub fn same_as(&self, other: &Rules) -> bool {
        let ours = self.levels().map(|level| (level.base, &level.files));
        let theirs = other.levels().map(|level| (level.base, &level.files));
        self.user == other.user && ours.eq(theirs)
    }

    /// Whether the absolute `path` is ignored.
    ///
    /// A kind of file with higher precedence wins at any depth. Within a kind, the deepest file
    /// wins. A `.gitignore` or `info/exclude` above the nearest repository does not apply, nor does
    /// the global file if that repository names another.
    pub fn ignore(&self, path: &[u8], is_folder: bool) -> bool {
        let mut decided_by = None;
        let mut is_ignored = false;
        let mut left_repository = false;
        let mut has_own_global = false;
        for level in self.levels() {
            let relative = OsStr::from_bytes(path.get(level.base + 1..).unwrap_or_default());
            for (kind, matcher) in level.matchers() {
                if decided_by.is_some_and(|decider| *kind >= decider) {
                    break;
                }
                let is_replaced = has_own_global && *kind == RuleKind::GitGlobal;
                if is_replaced || (left_repository && level.ends_at_repository(*kind)) {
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
            has_own_global |= !left_repository
                && level.files.texts.last().is_some_and(|(kind, _)| *kind == RuleKind::GitGlobal);
            left_repository |= level.files.is_repository;
        }
        is_ignored
    }

    /// Compiles these rules now, and not when they are first asked.
    pub fn compile(&self) {
        self.levels().for_each(|level| _ = level.matchers());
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
                    matchers.extend(compile(lines).into_iter().map(|matcher| (*kind, matcher)));
                }
            }
            matchers
        })
    }
}

/// The lines of an ignore file, without a BOM and without those that are empty, too long or not UTF-8.
fn rule_lines(text: &[u8]) -> Vec<&str> {
    let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
    let lines = text.split(|&byte| byte == b'\n').filter_map(|line| str::from_utf8(line).ok());
    lines.filter(|line| (1..=MAX_RULE_BYTES).contains(&line.len())).collect()
}

/// Whether `test` holds for a line of `text`, without the blanks at its end.
fn has_line(text: &[u8], test: impl Fn(&[u8]) -> bool) -> bool {
    text.split(|&byte| byte == b'\n').any(|line| test(line.trim_ascii_end()))
}

/// Compiles rules into one matcher, or if they are too large for one into several, the last rules
/// first. A rule that cannot be parsed is passed over, as in ripgrep.
fn compile(lines: &[&str]) -> Vec<Gitignore> {
    let mut builder = GitignoreBuilder::new(".");
    for line in lines {
        _ = builder.add_line(None, line.strip_suffix('\r').unwrap_or(line));
    }
    match builder.build() {
        Ok(matcher) => vec![matcher],
        Err(_) if lines.len() == 1 => Vec::new(),
        Err(_) => lines.rchunks(lines.len().div_ceil(2)).flat_map(compile).collect(),
    }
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
