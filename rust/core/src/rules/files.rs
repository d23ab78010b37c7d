//! Finding and reading the ignore files of one folder.

use std::io;

use super::git_config::{UserConfig, resolve};
use super::small_file::read_config;
use crate::name;
use crate::source::{Folder, Kind};

/// The most [`weight`] that one file's rules may have. Compiling takes about a kilobyte for each
/// unit, and cannot be interrupted.
const MAX_WEIGHT: usize = 200_000;

/// A longer rule is passed over. It is longer than any path, and could fail the rules that are
/// compiled with it.
pub(super) const MAX_RULE_BYTES: usize = 4096;

/// The names in a folder that bear on its rules: the ignore files, and the marks of a repository.
pub(crate) const RULE_NAMES: [&[u8]; 5] =
    [b".rgignore", b".ignore", b".gitignore", b".git", b".jj"];

/// The kinds of ignore file, in order of precedence: an earlier kind overrules a later one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum RuleKind {
    /// `.rgignore`.
    RgIgnore,
    /// `.ignore`.
    Ignore,
    /// `.gitignore`.
    GitIgnore,
    /// A repository's `info/exclude`.
    GitExclude,
    /// The file that git's `core.excludesFile` names.
    GitGlobal,
}

impl RuleKind {
    /// What a file of this kind is called, from the folder that it applies to.
    fn file_name(self) -> &'static [u8] {
        match self {
            RuleKind::RgIgnore => b".rgignore",
            RuleKind::Ignore => b".ignore",
            RuleKind::GitIgnore => b".gitignore",
            RuleKind::GitExclude => b".git/info/exclude",
            RuleKind::GitGlobal => b"core.excludesFile",
        }
    }
}

/// A rule that was passed over because of its length.
pub(crate) struct LongRule {
    /// The absolute path of its file, or the name of the setting that points to it.
    pub path: Vec<u8>,
    /// Its line, from 1.
    pub line: usize,
}

/// The text of one folder's ignore files.
#[derive(Default, PartialEq, Hash)]
pub(crate) struct RuleFiles {
    /// The files that have more than comments, in order of precedence.
    pub(super) texts: Vec<(RuleKind, Vec<u8>)>,
    /// Whether the folder is the top of a repository.
    pub(super) is_repository: bool,
}

impl RuleFiles {
    /// Reads the ignore files of the folder at `prefix` (empty, or ending in `/`) from `folder`.
    /// `may_exist` saves looking for names that a listing has ruled out.
    pub fn load(
        folder: &dyn Folder,
        prefix: &[u8],
        user: &UserConfig,
        may_exist: impl Fn(&[u8]) -> bool,
    ) -> io::Result<RuleFiles> {
        let mut files = RuleFiles::default();
        let path = |name: &[u8]| [prefix, name].concat();
        let kinds = [RuleKind::RgIgnore, RuleKind::Ignore, RuleKind::GitIgnore];
        for (kind, name) in kinds.into_iter().zip(RULE_NAMES) {
            if may_exist(name) {
                files.add(kind, read_rules(folder, &path(name))?);
            }
        }
        let stat = |name| if may_exist(name) { folder.stat(&path(name)).ok() } else { None };
        if let Some(git) = stat(b".git") {
            let elsewhere = match git.kind {
                Kind::Folder => None,
                _ => common_git_folder(folder, prefix)?,
            };
            let common = elsewhere.unwrap_or_else(|| path(b".git"));
            let exclude = name::join(&common, b"info/exclude");
            files.add(RuleKind::GitExclude, read_rules(folder, &exclude)?);
            if let Some(own) = user.excludes_file_for(folder, &name::join(&common, b"config"))? {
                // It is kept even if it is empty, since it takes the global file's place.
                files
                    .texts
                    .push((RuleKind::GitGlobal, read_rules(folder, &resolve(prefix, &own))?));
            }
            files.is_repository = true;
        } else {
            files.is_repository = stat(b".jj").is_some();
        }
        Ok(files)
    }

    /// Adds a file of lower precedence than those so far.
    pub(super) fn add(&mut self, kind: RuleKind, text: Vec<u8>) {
        if text.split(|&byte| byte == b'\n').any(|line| weight(line) > 0) {
            self.texts.push((kind, text));
        }
    }

    /// The first rule that is too long, if these are the files of the absolute `folder`.
    pub(super) fn long_rule(&self, folder: &[u8]) -> Option<LongRule> {
        self.texts.iter().filter(|(_, text)| text.len() > MAX_RULE_BYTES).find_map(
            |(kind, text)| {
                let is_long = |line: &[u8]| line.len() > MAX_RULE_BYTES && !line.starts_with(b"#");
                let line = 1 + text.split(|&byte| byte == b'\n').position(is_long)?;
                let path = match kind {
                    RuleKind::GitGlobal => kind.file_name().to_vec(),
                    _ => [folder, b"/", kind.file_name()].concat(),
                };
                Some(LongRule { path, line })
            },
        )
    }

    /// Whether the folder changes nothing about the rules above it.
    pub(super) fn is_empty(&self) -> bool {
        !self.is_repository && self.texts.is_empty()
    }
}

/// The git folder of a work tree whose `.git` is a file: a submodule's own, or the one that a linked
/// worktree shares with its main repository.
fn common_git_folder(folder: &dyn Folder, prefix: &[u8]) -> io::Result<Option<Vec<u8>>> {
    let pointer = read_config(folder, &[prefix, b".git"].concat())?;
    let Some(own) = pointer.strip_prefix(b"gitdir: ") else { return Ok(None) };
    let own = name::join(&resolve(prefix, own.trim_ascii()), b"");
    let common = read_config(folder, &[&own, &b"commondir"[..]].concat())?;
    Ok(Some(resolve(&own, common.trim_ascii())))
}

/// An ignore file's content, unless it would cost too much to compile.
pub(super) fn read_rules(folder: &dyn Folder, path: &[u8]) -> io::Result<Vec<u8>> {
    let text = read_config(folder, path)?;
    let may_be_heavy = text.len() > MAX_WEIGHT / 2;
    if may_be_heavy && text.split(|&byte| byte == b'\n').map(weight).sum::<usize>() > MAX_WEIGHT {
        let path = name::show(path);
        return Err(io::Error::other(format!("{path} has too many rules and wildcards")));
    }
    Ok(text)
}

/// What a rule costs to compile. One with wildcards becomes a regex, so its length counts too.
fn weight(rule: &[u8]) -> usize {
    if matches!(rule, [] | [b'#', ..]) {
        return 0;
    }
    match rule.iter().filter(|byte| b"*?[{,".contains(byte)).count() {
        0 => 1,
        _ if rule.len() > MAX_RULE_BYTES => 1,
        wildcards => 1 + wildcards + rule.len() / 8,
    }
}
