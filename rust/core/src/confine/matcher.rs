//! Matches the rules of the `deny` list against paths, in every spelling that opens the same file.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use ignore::gitignore::Gitignore;

use super::path::RealPath;
use super::patterns::{RuleText, compile};
use super::spelling::{compose, fold, fold_text, ignores_case};
use crate::source::Folder;
use crate::{Code, Result, name};

/// Which part of a path a rule must match.
#[derive(Clone, Copy)]
pub(super) enum Extent {
    /// The whole path. For walks, which have checked its folders.
    Itself,
    /// The path or any folder above it.
    WithFolders,
}

/// The compiled rules.
pub(super) struct Matcher {
    /// The file system, which is asked whether it ignores case.
    top: Arc<dyn Folder>,
    /// The rules as the host wrote them.
    written: Form,
    /// In composed form, for composed paths; `None` if they are so already. These hold everywhere,
    /// since nobody can see which form a name is in.
    composed: Option<Form>,
    /// Folded, for folded paths; `None` if they are so already. These hold where case is ignored.
    folded: Option<Form>,
}

/// The rules and the roots in one form of spelling.
struct Form {
    /// The rules for what follows a root, or `/` for a path that is in none.
    relative: Gitignore,
    /// The rules for a whole path.
    absolute: Gitignore,
    /// The roots that `relative` starts at.
    roots: Vec<Vec<u8>>,
}

impl Matcher {
    pub fn new(top: Arc<dyn Folder>, text: &RuleText, roots: &[RealPath]) -> Result<Matcher> {
        type Source = (Vec<String>, Vec<String>, Vec<Vec<u8>>);
        let respell = |rule: fn(&str) -> String, path: fn(&[u8]) -> Vec<u8>| -> Source {
            let all = |rules: &[String]| rules.iter().map(|each| rule(each)).collect();
            (
                all(&text.relative),
                all(&text.absolute),
                roots.iter().map(|root| path(root)).collect(),
            )
        };
        let build = |(relative, absolute, roots): Source| -> Result<Form> {
            let invalid = |error| Code::InvalidInput.because(format!("Bad deny pattern: {error}."));
            let relative = compile(&relative).map_err(invalid)?;
            Ok(Form { relative, absolute: compile(&absolute).map_err(invalid)?, roots })
        };
        let written = respell(str::to_owned, <[u8]>::to_vec);
        let if_different = |other: Source| (other != written).then(|| build(other)).transpose();
        let composed = if_different(respell(
            |rule| String::from_utf8_lossy(&compose(rule.as_bytes())).into_owned(),
            |path| compose(path).into_owned(),
        ))?;
        let folded = if_different(respell(fold_text, fold))?;
        Ok(Matcher { top, written: build(written)?, composed, folded })
    }

    /// Whether a rule denies the absolute `path`.
    pub fn denies(&self, path: &[u8], is_folder: bool, extent: Extent) -> bool {
        let denies_as = |form: &Option<Form>, respelled: &[u8]| {
            (form.is_some() || respelled != path)
                && form.as_ref().unwrap_or(&self.written).denies(respelled, is_folder, extent)
        };
        self.written.denies(path, is_folder, extent)
            || denies_as(&self.composed, &compose(path))
            || (denies_as(&self.folded, &fold(path)) && self.may_ignore_case(path))
    }

    /// Whether other spellings of `path` may open it too. If there is no telling, they may.
    pub fn may_ignore_case(&self, path: &[u8]) -> bool {
        let root = self.written.roots.iter().find(|root| name::below(root, path).is_some());
        ignores_case(&*self.top, root.map_or(b"", |root| root), path) != Some(false)
    }
}

impl Form {
    /// Whether either set of rules matches the part of `path` that it is meant for.
    fn denies(&self, path: &[u8], is_folder: bool, extent: Extent) -> bool {
        let test = |rules: &Gitignore, path: &[u8]| match extent {
            _ if rules.is_empty() => false,
            Extent::Itself => matches(rules, path, is_folder),
            Extent::WithFolders => {
                let mut folders = memchr::memchr_iter(b'/', path).map(|end| &path[..end]);
                matches(rules, path, is_folder) || folders.any(|each| matches(rules, each, true))
            }
        };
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

/// Whether `rules` match `path`, which starts with a slash or is empty.
fn matches(rules: &Gitignore, path: &[u8], is_folder: bool) -> bool {
    path.len() > 1 && rules.matched(OsStr::from_bytes(&path[1..]), is_folder).is_ignore()
}
