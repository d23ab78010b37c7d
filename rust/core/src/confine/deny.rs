//! The `deny` list: gitignore-style patterns for paths that no file tool may touch.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::path::{AbsPath, RealPath};
use super::resolve::resolve;
use crate::glob_matcher::has_wildcards;
use crate::source::Folder;
use crate::{Code, Result, name};

/// The compiled `deny` list.
///
/// Patterns are relative to each root that holds a path, or to `/` if none does. A host may also
/// spell one as a path, with `./`, `~/` or in full. As a gitignore rule that would deny nothing, so
/// it is given its meaning as a path too.
#[derive(Clone)]
pub(crate) struct Deny {
    /// Every pattern, as a rule for what follows a root.
    relative: Gitignore,
    /// The patterns that read as absolute paths, as rules for a whole path.
    absolute: Gitignore,
    /// The roots that `relative` starts at, the main one first.
    roots: Vec<RealPath>,
}

impl Deny {
    /// Compiles `patterns`. Links in those that are absolute paths are resolved now, on `top`.
    pub(super) fn new(
        top: &dyn Folder,
        patterns: &[String],
        roots: Vec<RealPath>,
        home: Option<&AbsPath>,
    ) -> Result<Deny> {
        let (mut relative, mut absolute) = (Vec::new(), Vec::new());
        for pattern in patterns {
            let (not, body) = match pattern.strip_prefix('!') {
                Some(body) => ("!", body),
                None => ("", pattern.as_str()),
            };
            relative.push(match body.strip_prefix("./") {
                Some(rest) => format!("{not}/{rest}"),
                None => pattern.clone(),
            });
            for spelling in absolute_spellings(top, body, home) {
                // `/tmp/` means the root's own `tmp`, also if the root happens to lie in `/tmp`.
                let starts_with_root = name::below(&roots[0], spelling.as_bytes()).is_some();
                if starts_with_root || !denies_all_of(&spelling, &roots[0])? {
                    absolute.push(format!("{not}{spelling}"));
                }
            }
        }
        Ok(Deny { relative: compile(&relative)?, absolute: compile(&absolute)?, roots })
    }

    /// Whether there are no patterns.
    pub fn is_empty(&self) -> bool {
        self.relative.is_empty()
    }

    /// Whether `path` or a folder above it is denied.
    pub fn covers(&self, path: &AbsPath, is_folder: bool) -> bool {
        self.applies(path, |patterns, path| matches_or_is_below(patterns, path, is_folder))
    }

    /// Whether the absolute `path` itself is denied. For walks, which have checked its folders.
    pub fn hides(&self, path: &[u8], is_folder: bool) -> bool {
        self.applies(path, |patterns, path| matches(patterns, path, is_folder))
    }

    /// Whether `test` holds for either set of patterns and the part of `path` that it is meant for.
    fn applies(&self, path: &[u8], test: impl Fn(&Gitignore, &[u8]) -> bool) -> bool {
        if self.is_empty() {
            return false;
        }
        let mut is_in_a_root = false;
        for root in self.roots.iter().filter(|root| name::below(root, path).is_some()) {
            is_in_a_root = true;
            if test(&self.relative, &path[root.len()..]) {
                return true;
            }
        }
        (!is_in_a_root && test(&self.relative, path)) || test(&self.absolute, path)
    }
}

/// Whether `patterns` match `path`, which starts with a slash or is empty.
fn matches(patterns: &Gitignore, path: &[u8], is_folder: bool) -> bool {
    path.len() > 1 && patterns.matched(OsStr::from_bytes(&path[1..]), is_folder).is_ignore()
}

/// Whether `patterns` match `path` or a folder above it.
fn matches_or_is_below(patterns: &Gitignore, path: &[u8], is_folder: bool) -> bool {
    let mut folders = memchr::memchr_iter(b'/', path).map(|end| &path[..end]);
    !patterns.is_empty()
        && (matches(patterns, path, is_folder)
            || folders.any(|folder| matches(patterns, folder, true)))
}

/// Whether the absolute `pattern` denies everything in `root`. It is tried on a name that only a
/// wildcard would match.
fn denies_all_of(pattern: &str, root: &RealPath) -> Result<bool> {
    Ok(matches_or_is_below(&compile(&[pattern.to_owned()])?, &root.join(b"\x01"), false))
}

/// What `pattern` means if it starts with `/` or `~/`: the path as written, and the same with its
/// links resolved.
fn absolute_spellings(top: &dyn Folder, pattern: &str, home: Option<&AbsPath>) -> Vec<String> {
    let (base, pattern) = match home {
        Some(home) if pattern.starts_with("~/") => (home, &pattern[1..]),
        _ if pattern.starts_with('/') => (&AbsPath::default(), pattern),
        _ => return Vec::new(),
    };
    let (prefix, rest) = split_at_first_wildcard(pattern);
    let written = base.join(prefix.as_bytes());
    let real = resolve(top, &RealPath::default(), &written, true).real;
    vec![escape(&written) + rest, escape(&real) + rest]
}

/// The leading components of `pattern` that have no wildcard, and the rest with its first slash.
fn split_at_first_wildcard(pattern: &str) -> (&str, &str) {
    let ends = pattern.match_indices('/').map(|(at, _)| at).chain([pattern.len()]);
    let plain_end = ends.take_while(|&end| !has_wildcards(&pattern.as_bytes()[..end])).last();
    let plain = pattern[..plain_end.unwrap_or(0)].trim_end_matches('/');
    pattern.split_at(plain.len())
}

/// A pattern that matches just `path`.
fn escape(path: &AbsPath) -> String {
    let mut pattern = String::new();
    for character in String::from_utf8_lossy(path).chars() {
        if "*?[]{}\\".contains(character) {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    pattern
}

fn compile(patterns: &[String]) -> Result<Gitignore> {
    let invalid = |error| Code::InvalidInput.because(format!("Bad deny pattern: {error}."));
    let mut builder = GitignoreBuilder::new(".");
    // On macOS, a name in another case opens the same file.
    builder.case_insensitive(cfg!(target_os = "macos")).map_err(invalid)?;
    for pattern in patterns {
        builder.add_line(None, pattern).map_err(invalid)?;
    }
    builder.build().map_err(invalid)
}
