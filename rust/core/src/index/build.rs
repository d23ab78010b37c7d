//! One round of building: survey the tree, then sign what has no signature, a batch at a time.
//!
//! Each step works on its own copy, without the lock, and is published as soon as it is done.

use std::thread;

use super::Shared;
use super::sign::{Attempt, Signing};
use super::state::Tree;
use super::survey::{self, Census, Survey};
use crate::parallel;
use crate::rules::Rules;
use crate::source::{Disk, Purpose};
use crate::sync::lock;
use crate::tree::{Known, Place};
use crate::{Budget, Code, Result};

const BATCH_FILES: usize = 4096;
const TASK_FILES: usize = 16;
/// Signatures take about this fraction of the text's bytes, or less.
const TEXT_PER_SIGNATURE_BYTE: u64 = 8;

pub(super) struct Round<'a> {
    pub shared: &'a Shared,
    pub budget: &'a Budget<'a>,
    /// Whether someone is waiting: the work is then done at normal priority, fresh files included.
    pub urgent: bool,
    /// Whether to check every stamp even if nothing calls for it.
    pub thorough: bool,
}

impl Round<'_> {
    /// Says whether files were left for later because they had just been written.
    pub fn run(&self, progress: &dyn Fn(usize, usize) -> Result<()>) -> Result<bool> {
        let ran = self.build(progress);
        let mut state = lock(&self.shared.state);
        state.journal = None;
        state.watcher.iter_mut().for_each(|watcher| watcher.prune());
        match ran {
            Ok(_) => state.ready = true,
            Err(_) => state.stir(),
        }
        ran
    }

    fn build(&self, progress: &dyn Fn(usize, usize) -> Result<()>) -> Result<bool> {
        let (mut paths, mut census) = (Vec::new(), Census::default());
        if let Some(tree) = self.survey()? {
            survey::unsigned_files(&tree.root, b"", &mut paths);
            census.add(&tree.root);
        }
        lock(&self.shared.state).tree_bytes = census.bytes;
        let (mut done, mut postponed) = (census.files.saturating_sub(paths.len()), false);
        progress(done, census.files)?;
        for batch in paths.chunks(BATCH_FILES) {
            postponed |= self.sign(batch)?;
            done += batch.len();
            progress(done, census.files)?;
        }
        Ok(postponed)
    }

    fn survey(&self) -> Result<Option<Tree>> {
        let Shared { key, state, .. } = self.shared;
        let (old, doubts, full, room) = {
            let mut state = lock(state);
            state.catch_up(key);
            (state.journal, state.unrest) = (Some(Vec::new()), None);
            let full = self.thorough || state.drifted || !state.is_trusted();
            let room = key.memory_bytes.saturating_sub(state.tree_bytes + state.store.bytes);
            (state.tree.clone(), state.doubts, full, room)
        };
        let limit = lock(state).watcher.as_ref().map(|watcher| watcher.limit());
        let (new, full) = self.at_own_priority(|| self.resurvey(old, full, room))?;
        let mut state = lock(state);
        // Freed after the lock is.
        let replaced = state.publish(new);
        if full {
            (state.doubts_cleared, state.drifted) = (doubts, false);
        }
        if state.watcher.as_ref().map(|watcher| watcher.limit()) != limit {
            state.doubt();
        }
        let tree = state.tree.clone();
        drop((state, replaced));
        Ok(tree)
    }

    fn resurvey(&self, old: Option<Tree>, full: bool, room: usize) -> Result<(Option<Tree>, bool)> {
        let (key, top) = (&self.shared.key, Disk::top());
        let opened = top.folder(&key.root, Purpose::Pass).and_then(|root| {
            Ok((root.stat(b".")?.identity, Rules::above(&*top, &key.root, &key.git)?, root))
        });
        let Ok((identity, outer_rules, folder)) = opened else { return Ok((None, true)) };
        let full = full
            || old.as_ref().is_none_or(|old| old.identity != identity || old.root.watch.is_none());
        let place = Place {
            path: key.root.clone(),
            via: (folder.clone(), key.root.len()),
            same_rules: old.as_ref().is_some_and(|old| old.outer_rules.same_as(&outer_rules)),
            rules: outer_rules.clone(),
            known: old.map(|old| old.root),
            vouched: !full,
        };
        let survey = Survey {
            shared: self.shared,
            budget: self.budget,
            full,
            room: room.into(),
            watches: 0.into(),
        };
        let Some(mut root) = survey.folder(place, 0, true)? else { return Ok((None, true)) };
        if full {
            survey.recheck(&mut root, Some(&*folder))?;
        }
        lock(&self.shared.state).over_budget |= survey.room.into_inner() == 0;
        Ok((Some(Tree { root, identity, outer_rules }), full))
    }

    /// Says whether any file was too fresh.
    fn sign(&self, paths: &[Vec<u8>]) -> Result<bool> {
        let Shared { key, state, clock, .. } = self.shared;
        let max_bytes = {
            let mut state = lock(state);
            state.catch_up(key);
            state.journal = Some(Vec::new());
            key.memory_bytes.saturating_sub(state.tree_bytes)
        };
        let Ok(root) = Disk::top().folder(&key.root, Purpose::Pass) else { return Ok(false) };
        let max_file_bytes = (max_bytes as u64).saturating_mul(TEXT_PER_SIGNATURE_BYTE);
        let signing = Signing { root: &*root, eager: self.urgent, max_file_bytes, clock: *clock };
        let tasks = paths.chunks(TASK_FILES).collect();
        let attempts =
            self.at_own_priority(|| parallel::run(&signing, tasks, usize::MAX, self.budget))?.items;
        let postponed = attempts.iter().any(|(_, attempt)| matches!(attempt, Attempt::TooFresh));
        let signatures = attempts.iter().filter_map(|(_, attempt)| match attempt {
            Attempt::Signed(draft) => Some(&draft.signatures[..]),
            _ => None,
        });
        let state = &mut *lock(state);
        let numbers = state.store.insert(&signatures.collect::<Vec<_>>(), max_bytes);
        state.over_budget |= numbers.contains(&None);
        let mut numbers = numbers.into_iter();
        let learn = |(path, attempt)| match attempt {
            Attempt::Signed(draft) => Some(match numbers.next()? {
                Some(blocks) => (path, draft.into_known(blocks, &state.store.released)),
                None => (path, Known::Unsignable),
            }),
            Attempt::TooLarge => Some((path, Known::Unsignable)),
            Attempt::TooFresh | Attempt::Failed => None,
        };
        let mut stored: Vec<_> = attempts.into_iter().filter_map(learn).collect();
        let mut tree = state.tree.take();
        if let Some(tree) = &mut tree {
            survey::record(&mut tree.root, &mut stored);
        }
        state.publish(tree);
        Ok(postponed)
    }

    /// In the background, heavy work runs on a thread of its own whose priority is lowered, while
    /// this one, which holds the lock for longer, keeps its own.
    fn at_own_priority<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        if self.urgent {
            return work();
        }
        thread::scope(|scope| {
            let worker =
                thread::Builder::new().name("toolroll-build".into()).spawn_scoped(scope, || {
                    lower_priority();
                    work()
                });
            let done = worker.ok().and_then(|worker| worker.join().ok());
            done.unwrap_or_else(|| Err(Code::Io.because("The index could not be built.")))
        })
    }
}

/// Low enough to slow a search by a few percent at most, yet still finish under constant load.
#[cfg(target_os = "linux")]
fn lower_priority() {
    _ = rustix::process::nice(12);
}

/// Elsewhere the priority is the whole process's.
#[cfg(not(target_os = "linux"))]
fn lower_priority() {}
