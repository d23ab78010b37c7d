//! One step of a walk: from a folder that has been reached to its present entries.
//!
//! They come from the tree where it can be trusted, and from the disk where it cannot. Scans, sweeps,
//! indexed searches and the index's own refresh all take this same step.

use std::io;
use std::sync::Arc;

use super::freshness::{FolderCheck, Trust};
use super::node::{Entry, Node};
use super::skip_dirs::SkipDirs;
use crate::name;
use crate::rules::Rules;
use crate::source::{Folder, Kind, Purpose};

/// The nearest open folder at or above a path. A walk does not open folders that the tree covers.
#[derive(Clone)]
pub(crate) struct OpenAncestor {
    /// The open folder.
    pub folder: Arc<dyn Folder>,
    /// The length of its absolute path.
    pub path_len: usize,
}

impl OpenAncestor {
    /// The way from this folder to the absolute `path`; empty if `path` is this folder.
    pub fn relative<'a>(&self, path: &'a [u8]) -> &'a [u8] {
        below(path, self.path_len)
    }
}

/// A folder that a walk has reached and not yet listed.
pub(crate) struct PendingFolder {
    /// Its absolute path, without links.
    pub path: Vec<u8>,
    /// The handle through which it is opened.
    pub ancestor: OpenAncestor,
    /// The ignore rules in force above it.
    pub rules: Arc<Rules>,
    /// What the tree has at this path.
    pub known: Option<Arc<Node>>,
    /// How far the way down to `known` can be trusted.
    pub trust: Trust,
}

/// A folder's present entries.
pub(crate) struct Listing {
    /// The folder's absolute path, without links.
    pub path: Vec<u8>,
    /// The handle through which its entries are opened.
    pub ancestor: OpenAncestor,
    /// Its current names and rules, and what the tree knew of each entry.
    pub node: Arc<Node>,
    /// How far what the tree knew of the entries can be trusted.
    pub trust: Trust,
    /// Whether the tree's node could not be confirmed, although no event had marked it stale.
    pub drifted: bool,
    /// Whether the names were just read from the disk.
    pub relisted: bool,
}

impl PendingFolder {
    /// Opens this folder, so that `ancestor` is the folder itself.
    pub fn open(&mut self, purpose: Purpose) -> io::Result<()> {
        let folder = self.ancestor.folder.folder(self.ancestor.relative(&self.path), purpose)?;
        self.ancestor = OpenAncestor { folder, path_len: self.path.len() };
        Ok(())
    }

    fn required_check(&self) -> FolderCheck {
        self.trust.check_for(self.known.as_deref())
    }

    /// The present entries. The folder is opened only if something must be read from it.
    pub fn list(mut self, check: &dyn Fn() -> crate::Result<()>) -> io::Result<Listing> {
        if self.required_check() != FolderCheck::Nothing {
            self.open(Purpose::List)?;
        }
        self.list_opened(check)
    }

    /// Like [`Self::list`], for a caller that has already opened the folder for listing.
    pub fn list_opened(self, check: &dyn Fn() -> crate::Result<()>) -> io::Result<Listing> {
        let required = self.required_check();
        let PendingFolder { path, ancestor, rules: rules_above, known, trust } = self;
        let mut trust = trust.inside(known.as_deref());
        if let (FolderCheck::Nothing, Some(node)) = (required, &known) {
            let node = node.clone();
            return Ok(Listing { path, ancestor, node, trust, drifted: false, relisted: false });
        }

        // The names: the tree's if they are current, else the disk's.
        let folder = &*ancestor.folder;
        let (mut node, relisted) = match &known {
            Some(old) if required.names_are_current(folder) => (old.clone(), false),
            _ => (Arc::new(Node::list(folder, rules_above.clone(), check)?), true),
        };

        // The rules: read again, but compiled again only if they differ.
        let rule_files = rules_above.files_in(folder, |name| node.position(name).is_some())?;
        let same_own_rules =
            known.as_ref().is_some_and(|old| old.rules.came_from(&path, &rule_files));
        trust = trust.after_reading_rules(same_own_rules);
        if relisted || !trust.same_rules() {
            let node = Arc::make_mut(&mut node);
            node.rules = match &known {
                Some(old) if trust.same_rules() => old.rules.clone(),
                _ => rules_above.with(&path, rule_files),
            };
            if let Some(old) = &known {
                node.inherit(old, trust.same_rules());
            }
        }

        let drifted = (relisted || !same_own_rules) && known.is_some_and(|old| !old.stale);
        Ok(Listing { path, ancestor, node, trust, drifted, relisted })
    }

    /// Goes down to the subfolder `name`, gathering this folder's rules without listing it.
    pub fn descend(mut self, name: &[u8]) -> io::Result<PendingFolder> {
        if let (FolderCheck::Nothing, Some(node)) = (self.required_check(), &self.known) {
            self.rules = node.rules.clone();
        } else {
            self.open(Purpose::Pass)?;
            let rule_files = self.rules.files_in(&*self.ancestor.folder, |_| true)?;
            let same_own_rules =
                self.known.as_ref().is_some_and(|old| old.rules.came_from(&self.path, &rule_files));
            self.trust = self.trust.after_reading_rules(same_own_rules);
            self.rules = self.rules.with(&self.path, rule_files);
        }
        self.trust = self.trust.inside(self.known.as_deref());
        self.known = self.known.and_then(|node| node.child(name).cloned());
        self.path = name::join(&self.path, name);
        Ok(self)
    }
}

impl Listing {
    /// The subfolder `entry`, which is at the absolute `path`.
    pub fn enter(&self, entry: &Entry, path: Vec<u8>) -> PendingFolder {
        PendingFolder {
            path,
            ancestor: self.ancestor.clone(),
            rules: self.node.rules.clone(),
            known: entry.folder().cloned(),
            trust: self.trust,
        }
    }

    /// Whether the rules or `skip_dirs` leave out `entry`, which is at the absolute `path`.
    pub fn ignores(&self, entry: &Entry, path: &[u8], skip_dirs: &SkipDirs) -> bool {
        let is_folder = entry.kind == Kind::Folder;
        entry.ignored.unwrap_or_else(|| skip_dirs.ignores(&self.node.rules, path, is_folder))
    }
}

/// What is left of the absolute `path` below the folder that its first `len` bytes name.
pub(crate) fn below(path: &[u8], len: usize) -> &[u8] {
    path.get(len + 1..).unwrap_or_default()
}
