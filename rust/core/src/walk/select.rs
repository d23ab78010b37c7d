//! Which entries of a folder a walk goes on with.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ignore::types::{Types, TypesBuilder};

use super::{Position, Scope, Task, Visitor, Walk};
use crate::glob::Globs;
use crate::index::Candidates;
use crate::source::Kind;
use crate::tree::{Entry, Known, Needle, Node, View, below, flag};
use crate::{Code, Result, name};

/// What a call wants of a walk.
pub(crate) struct Filter {
    pub scope: Scope,
    pub globs: Globs,
    pub types: Option<Types>,
    /// For a listing: how many levels. Folders, links and special files are then visited too.
    pub listing_depth: Option<usize>,
}

impl Filter {
    pub fn new(scope: Scope) -> Filter {
        Filter { scope, globs: Globs::default(), types: None, listing_depth: None }
    }

    /// Keeps only files of ripgrep's types `names`.
    pub fn with_types(mut self, names: &[String]) -> Result<Filter> {
        if !names.is_empty() {
            let mut builder = TypesBuilder::new();
            builder.add_defaults();
            names.iter().for_each(|name| _ = builder.select(name));
            let unknown =
                |error| Code::InvalidInput.because(format!("{error}. Use a glob instead."));
            self.types = Some(builder.build().map_err(unknown)?);
        }
        Ok(self)
    }
}

/// What lets a walk pass over indexed folders unseen.
pub(crate) enum Sieve<'a> {
    Nothing,
    /// Only these blocks can match.
    Blocks(&'a Candidates),
    /// A wanted file's `/name/` holds one of these.
    Names(Vec<Needle<'a>>),
}

impl<V: Visitor> Walk<'_, V> {
    /// The tasks for a folder's entries, in order.
    pub(super) fn select(
        &self,
        view: Arc<View>,
        position: &Position,
        check: &dyn Fn() -> Result<()>,
    ) -> Result<Vec<Task>> {
        if let Some(snapshot) = self.snapshot.filter(|_| view.drifted) {
            snapshot.report_drift();
        }
        let (mut tasks, mut chosen) = (Vec::new(), Vec::new());
        let flush = |tasks: &mut Vec<Task>, chosen: &mut Vec<u32>| {
            if !chosen.is_empty() {
                let (view, chosen) = (view.clone(), std::mem::take(chosen));
                tasks.push(Task::Entries { view, depth: position.depth, chosen });
            }
        };
        let mut path = Vec::new();
        let listing = self.filter.listing_depth;
        for (at, entry) in view.node.entries.iter().enumerate() {
            if at % 256 == 255 {
                check()?;
            }
            if self.is_ruled_out(&view, entry) {
                continue;
            }
            let name = view.node.name(entry);
            let is_folder = entry.kind == Kind::Folder;
            let inside = is_folder.then(|| self.position_inside(position, name)).flatten();
            let wanted = match entry.kind {
                Kind::Folder => inside.is_some(),
                Kind::File => self.wants_file(position, name),
                Kind::Link | Kind::Special => listing.is_some(),
            };
            if !wanted || !self.may_see(&view, entry, &mut path) {
                continue;
            }
            if !is_folder || listing.is_some() {
                chosen.push(at as u32);
            }
            let inside = inside.filter(|_| listing.is_none_or(|depth| position.depth < depth));
            if inside.is_some() || chosen.len() == V::BATCH {
                flush(&mut tasks, &mut chosen);
            }
            tasks
                .extend(inside.map(|inside| Task::Folder(view.enter(entry, path.clone()), inside)));
        }
        flush(&mut tasks, &mut chosen);
        Ok(tasks)
    }

    fn position_inside(&self, position: &Position, name: &[u8]) -> Option<Position> {
        if self.skip_dirs.always(name) {
            return None;
        }
        Some(Position {
            depth: position.depth + 1,
            pattern: self.pattern.enter(&position.pattern, name)?,
            filter: self.filter.globs.enter(&position.filter, name)?,
        })
    }

    fn wants_file(&self, position: &Position, name: &[u8]) -> bool {
        let of_type = |types: &Types| types.matched(OsStr::from_bytes(name), false).is_whitelist();
        self.pattern.admits(&position.pattern, name)
            && self.filter.globs.admits(&position.filter, name)
            && self.filter.types.as_ref().is_none_or(of_type)
    }

    /// Whether `entry` is neither hidden, denied nor ignored. Leaves its absolute path in `path`.
    fn may_see(&self, view: &View, entry: &Entry, path: &mut Vec<u8>) -> bool {
        let (name, scope) = (view.node.name(entry), self.filter.scope);
        if !scope.include_hidden && name.starts_with(b".") {
            return false;
        }
        path.clear();
        [&view.path[..], b"/", name].into_iter().for_each(|part| path.extend_from_slice(part));
        if !self.sandbox.deny.is_empty() && self.is_denied(path, entry.kind == Kind::Folder) {
            return false;
        }
        let ignored = !scope.include_ignored && view.ignores(entry, path, self.skip_dirs);
        if ignored && !self.left_out.load(Relaxed) {
            self.left_out.store(true, Relaxed);
        }
        !ignored
    }

    /// By its real path, or by the one through the link that the walk started at.
    fn is_denied(&self, path: &[u8], is_folder: bool) -> bool {
        let (start, deny) = (&self.start.location, &self.sandbox.deny);
        let asked = || name::join(&start.asked, below(path, start.real.len()));
        deny.hides(path, is_folder)
            || (start.asked != start.real && deny.hides(&asked(), is_folder))
    }

    /// Whether the index shows, with no look at the disk, that `entry` has nothing to give.
    fn is_ruled_out(&self, view: &View, entry: &Entry) -> bool {
        match (&entry.known, &self.sieve) {
            _ if !view.vouched || !view.same_rules => false,
            (&Known::File { first_block, blocks, aliased, .. }, Sieve::Blocks(candidates)) => {
                !aliased && !candidates.any(first_block..first_block + blocks)
            }
            (Known::Folder(node), Sieve::Blocks(candidates)) => {
                let ignored = flag::IGNORED_FILE | flag::IGNORED_FOLDER;
                node.flags & (flag::UNSIGNED | flag::UNVOUCHED | self.unsure(ignored)) == 0
                    && !node.blocks.iter().any(|span| candidates.any(span))
            }
            (Known::Folder(node), Sieve::Names(needles)) => {
                node.flags & self.unsure(flag::IGNORED_FOLDER) == 0 && !mentions(node, needles)
            }
            _ => false,
        }
    }

    /// The flags that force a visit. `ignored` do so while ignored paths are wanted, or while an
    /// empty result might still have to say that some were left out.
    fn unsure(&self, ignored: u8) -> u8 {
        let settled = self.left_out.load(Relaxed) || self.found_any.load(Relaxed);
        let matters = self.filter.scope.include_ignored || !settled;
        flag::STALE | flag::UNWATCHED | if matters { ignored } else { 0 }
    }
}

fn mentions(node: &Node, needles: &[Needle<'_>]) -> bool {
    let mut possible =
        needles.iter().filter(|needle| needle.may_be_in(&node.file_names)).peekable();
    possible.peek().is_some()
        && (possible.any(|needle| needle.finder.find(&node.names).is_some())
            || node.children().any(|child| mentions(child, needles)))
}
