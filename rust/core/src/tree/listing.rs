//! One step of a walk: what is in a folder now, by the index's word where that can be trusted and
//! from the disk where it cannot. Scans, sweeps and the index's own upkeep all take this step.

use std::io;
use std::sync::Arc;

use super::node::{Entry, Node};
use crate::confine::VERSION_CONTROL;
use crate::name;
use crate::rules::{RuleFiles, Rules};
use crate::source::{Folder, Kind, Purpose};

/// A folder that a walk has reached.
pub(crate) struct Place {
    /// Absolute, without links.
    pub path: Vec<u8>,
    /// The nearest open folder at or above it, and the length of that one's path.
    pub via: (Arc<dyn Folder>, usize),
    /// The rules in force above it.
    pub rules: Arc<Rules>,
    /// What the index had here.
    pub known: Option<Arc<Node>>,
    /// Whether `rules` are those that `known` was made under.
    pub same_rules: bool,
    /// Whether watches, with no event lost, show that `known` is still the folder at this path.
    pub vouched: bool,
}

/// A folder's present entries.
pub(crate) struct View {
    pub path: Vec<u8>,
    pub via: (Arc<dyn Folder>, usize),
    pub node: Arc<Node>,
    pub same_rules: bool,
    /// Whether a change to an entry would have removed what is known of it.
    pub vouched: bool,
    /// The index had something else here, and no event said so.
    pub drifted: bool,
    /// Whether the names were just read from the disk.
    pub relisted: bool,
}

impl Place {
    /// Whether the index's word on this folder stands without a look at the disk.
    fn is_current(&self) -> bool {
        let current = |node: &Arc<Node>| node.watch.is_some() && !node.stale && !node.polled;
        self.vouched && self.same_rules && self.known.as_ref().is_some_and(current)
    }

    /// Makes `via` this folder itself.
    pub fn open(&mut self, purpose: Purpose) -> io::Result<()> {
        self.via = (self.via.0.folder(below(&self.path, self.via.1), purpose)?, self.path.len());
        Ok(())
    }

    /// The entries. `opened` says that [`Place::open`] was called for listing.
    pub fn look(mut self, opened: bool, check: &dyn Fn() -> crate::Result<()>) -> io::Result<View> {
        let current = self.is_current();
        let vouched = self.vouched && self.known.as_ref().is_some_and(|node| node.watch.is_some());
        let known = self.known.take();
        if let Some(node) = known.as_ref().filter(|_| current) {
            let (path, via, node) = (self.path, self.via, node.clone());
            return Ok(View {
                path,
                via,
                node,
                same_rules: true,
                vouched,
                drifted: false,
                relisted: false,
            });
        }
        if !opened {
            self.open(Purpose::List)?;
        }
        let Place { path, via, rules, same_rules, .. } = self;
        let folder = &*via.0;
        let unchanged = |stamp| folder.stat(b".").is_ok_and(|stat| stat.stamp() == stamp);
        let same_names =
            |node: &&Arc<Node>| !node.stale && (vouched || node.stamp.is_some_and(unchanged));
        let listed = known.as_ref().filter(same_names);
        let mut node = match listed {
            Some(node) => node.clone(),
            None => Arc::new(Node::list(folder, rules.clone(), check)?),
        };
        let files = RuleFiles::load(folder, b"", |name| node.position(name).is_some())?;
        let own_rules_same = known.as_ref().is_some_and(|old| old.rules.came_from(&path, &files));
        let same_rules = same_rules && own_rules_same;
        let relisted = listed.is_none();
        let drifted = (relisted || !own_rules_same) && known.as_ref().is_some_and(|old| !old.stale);
        if relisted || !same_rules {
            let node = Arc::make_mut(&mut node);
            node.rules = match &known {
                Some(old) if same_rules => old.rules.clone(),
                _ => rules.with(&path, files),
            };
            known.inspect(|old| node.inherit(old, same_rules));
        }
        Ok(View { path, via, node, same_rules, vouched, drifted, relisted })
    }

    /// Goes on to the folder `name` without listing this one.
    pub fn pass(mut self, name: &[u8]) -> io::Result<Place> {
        match self.known.clone().filter(|_| self.is_current()) {
            Some(node) => self.rules = node.rules.clone(),
            None => {
                self.open(Purpose::Pass)?;
                let files = RuleFiles::load(&*self.via.0, b"", |_| true)?;
                let same = |old: &Arc<Node>| old.rules.came_from(&self.path, &files);
                self.same_rules &= self.known.as_ref().is_some_and(same);
                self.rules = self.rules.with(&self.path, files);
            }
        }
        self.vouched &= self.known.as_ref().is_some_and(|node| node.watch.is_some());
        self.known = self.known.and_then(|node| node.child(name).cloned());
        self.path = name::join(&self.path, name);
        Ok(self)
    }
}

impl View {
    /// The place of the folder `entry`, which is at `path`.
    pub fn enter(&self, entry: &Entry, path: Vec<u8>) -> Place {
        Place {
            path,
            via: self.via.clone(),
            rules: self.node.rules.clone(),
            known: entry.folder().cloned(),
            same_rules: self.same_rules,
            vouched: self.vouched,
        }
    }

    /// Whether the rules or `skip_dirs` leave out `entry`, which is at `path`.
    pub fn ignores(&self, entry: &Entry, path: &[u8], skip_dirs: &SkipDirs) -> bool {
        entry
            .ignored
            .unwrap_or_else(|| skip_dirs.ignore(&self.node, path, entry.kind == Kind::Folder))
    }
}

/// The names of folders that walks don't enter.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct SkipDirs(pub Vec<Vec<u8>>);

impl SkipDirs {
    fn has(&self, name: &[u8]) -> bool {
        self.0.iter().any(|skipped| skipped == name)
    }

    /// Whether the folder `name` stays out even when ignored paths are asked for.
    pub fn always(&self, name: &[u8]) -> bool {
        VERSION_CONTROL.contains(&name) && self.has(name)
    }

    /// Whether `path`, an entry of `node`, is left out by its name or by the rules.
    pub fn ignore(&self, node: &Node, path: &[u8], is_folder: bool) -> bool {
        (is_folder && self.has(name::split_last(path).1)) || node.rules.ignore(path, is_folder)
    }
}

/// What is left of the absolute `path` below its first `len` bytes.
pub(crate) fn below(path: &[u8], len: usize) -> &[u8] {
    path.get(len + 1..).unwrap_or_default()
}
