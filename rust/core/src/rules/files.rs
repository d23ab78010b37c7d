//! Finding and reading the ignore files of one folder.

use std::io::{self, Read};

use crate::error::is_vanishing;
use crate::name;
use crate::source::{Folder, Kind, Stream};

const MAX_FILE_BYTES: u64 = 8 << 20;
/// The most [`weight`] that one file's rules may have. Compiling takes about a kilobyte for each
/// unit, and cannot be interrupted.
const MAX_WEIGHT: usize = 200_000;

/// The names in a folder that bear on its rules: the ignore files, and the marks of a repository.
pub(crate) const RULE_NAMES: [&[u8]; 5] =
    [b".rgignore", b".ignore", b".gitignore", b".git", b".jj"];

/// The kinds of ignore file, in order of precedence: an earlier kind overrules a later one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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

/// The text of one folder's ignore files.
#[derive(Default, PartialEq)]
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
            let common = match git.kind {
                Kind::Folder => None,
                _ => common_git_folder(folder, prefix)?,
            };
            let exclude = name::join(&common.unwrap_or_else(|| path(b".git")), b"info/exclude");
            files.add(RuleKind::GitExclude, read_rules(folder, &exclude)?);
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

    /// Whether the folder changes nothing about the rules above it.
    pub(super) fn is_empty(&self) -> bool {
        !self.is_repository && self.texts.is_empty()
    }
}

/// The git folder that a linked worktree, whose `.git` is a file, shares with its main repository.
fn common_git_folder(folder: &dyn Folder, prefix: &[u8]) -> io::Result<Option<Vec<u8>>> {
    let resolve = |base: &[u8], path: &[u8]| match path.trim_ascii() {
        absolute @ [b'/', ..] => absolute.to_vec(),
        relative => [base, relative].concat(),
    };
    let pointer = read_config(folder, &[prefix, b".git"].concat())?;
    let Some(own) = pointer.strip_prefix(b"gitdir: ") else { return Ok(None) };
    let own = name::join(&resolve(prefix, own), b"");
    let common = read_config(folder, &[&own, &b"commondir"[..]].concat())?;
    Ok((!common.is_empty()).then(|| resolve(&own, &common)))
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
        wildcards => 1 + wildcards + rule.len() / 8,
    }
}

/// A small file's content. One that is absent or forbidden is empty, as it is for git.
pub(super) fn read_config(folder: &dyn Folder, path: &[u8]) -> io::Result<Vec<u8>> {
    let read = folder.config_file(path).and_then(|content| {
        let mut text = Vec::with_capacity(4096);
        let stream = Stream { content: &*content, offset: 0, check: &|| Ok(()) };
        if stream.take(MAX_FILE_BYTES).read_to_end(&mut text)? as u64 == MAX_FILE_BYTES {
            let path = name::show(path);
            return Err(io::Error::other(format!("{path} is over {} MiB", MAX_FILE_BYTES >> 20)));
        }
        text.shrink_to_fit();
        Ok(text)
    });
    read.or_else(|error| match error.kind() {
        io::ErrorKind::PermissionDenied
        | io::ErrorKind::InvalidFilename
        | io::ErrorKind::InvalidInput => Ok(Vec::new()),
        _ if is_vanishing(&error) => Ok(Vec::new()),
        _ => Err(error),
    })
}
