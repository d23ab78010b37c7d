//! One round of building: refresh the tree, then index the files that have no signature, a batch
//! at a time.
//!
//! Each step reads the disk without the lock, and is published as soon as it is done. The events
//! that come meanwhile are kept in a journal and applied to the step's result.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::indexer::{Attempt, Indexer};
use super::memory::trim_heap;
use super::refresh::Refresh;
use super::shared::Shared;
use super::snapshot::Snapshot;
use super::stamps;
use super::state::{State, Tree};
use super::store::Store;
use super::tree_stats::TreeStats;
use crate::rules::Rules;
use crate::source::{Disk, Kind, Purpose};
use crate::sync::lock;
use crate::tree::{Known, Node, OpenAncestor, PendingFolder, RootCheck, Trust, flag};
use crate::{Code, Deadline, Result, parallel};

/// How many files are indexed and then stored together. Searches wait while a batch is stored.
const BATCH_FILES: usize = 4096;
/// How many files a thread takes at a time.
const TASK_FILES: usize = 16;
/// Signatures take about one byte for this many bytes of text, or less.
const TEXT_PER_SIGNATURE_BYTE: u64 = 8;

/// One round of building. Whoever runs it holds [`Shared::building`].
pub(super) struct Round<'a> {
    /// The index to build.
    pub shared: &'a Shared,
    /// Stops the round. What was published by then stays.
    pub deadline: &'a Deadline<'a>,
    /// Whether someone is waiting. The work is then done at normal priority, and files that were
    /// just written are not postponed.
    pub urgent: bool,
    /// Whether the refresh is full even if nothing calls for that.
    pub force_full: bool,
    /// How long files may be indexed, after the refresh. The round then fails with a timeout.
    pub indexing_time: Duration,
}

/// The result of a refresh.
struct Refreshed {
    /// The up-to-date tree; `None` if the root could not be listed.
    tree: Option<Tree>,
    /// Whether every stamp was checked.
    was_full: bool,
    /// How many entries were new, or under new ignore rules.
    entries_judged: usize,
}

impl Round<'_> {
    /// Runs the round, calling `progress` with the files done and their total. Says whether files
    /// were postponed because they had just been written.
    pub fn run(&self, progress: &dyn Fn(usize, usize) -> Result<()>) -> Result<bool> {
        let built = self.build(progress);
        let mut state = lock(&self.shared.state);
        state.journal = None;
        if let Some(watcher) = &mut state.watcher {
            watcher.prune();
        }
        match built {
            Ok(_) => state.ready = true,
            Err(_) => state.mark_dirty(),
        }
        built
    }

    fn build(&self, progress: &dyn Fn(usize, usize) -> Result<()>) -> Result<bool> {
        let mut paths = Vec::new();
        let mut stats = TreeStats::default();
        if let Some(tree) = self.refresh()? {
            collect_unindexed(&tree.root, b"", &mut paths);
            stats = TreeStats::of(&tree.root);
        }
        self.shared.update(|state| (state.tree_bytes, state.files) = (stats.bytes, stats.files));
        let deadline = self.deadline.within(self.indexing_time);
        let mut done = stats.files.saturating_sub(paths.len());
        let mut postponed = false;
        progress(done, stats.files)?;
        for batch in paths.chunks(BATCH_FILES) {
            postponed |= self.index_batch(batch, &deadline)?;
            deadline.check()?;
            done += batch.len();
            progress(done, stats.files)?;
        }
        // The heap would keep what the paths and the batches of a large tree took.
        if paths.len() > BATCH_FILES {
            drop(paths);
            trim_heap();
        }
        Ok(postponed)
    }

    /// Refreshes the tree and publishes it. Gives the tree as published.
    fn refresh(&self) -> Result<Option<Tree>> {
        let key = &self.shared.key;
        let mut state = lock(&self.shared.state);
        state.apply_events(key);
        if state.events_are_complete() {
            state.examine_arrivals(key);
        } else {
            state.arrivals.clear();
        }
        state.arrivals.begin_refresh();
        state.journal = Some(Vec::new());
        state.pending = None;
        let old = state.tree.clone();
        let generation = state.required_generation;
        let watch_limit = state.watch_limit();
        let full = self.force_full || state.drifted || !state.events_are_complete();
        let bytes_left = key.memory_bytes.saturating_sub(state.tree_bytes + state.store.bytes);
        let snapshot = if state.snapshot_tried { None } else { Snapshot::of(key) };
        // Taken now, so that a suspicion that arises during the refresh outlasts it.
        let suspected = state.link_suspected.take_if(|_| full);
        drop(state);

        let refreshed = self.at_own_priority(|| match self.refreshed_snapshot(snapshot)? {
            Some((store, refreshed)) => Ok((Some(store), refreshed)),
            None => Ok((None, self.refreshed_copy(old, full, bytes_left)?)),
        });

        let mut state = lock(&self.shared.state);
        let (loaded, Refreshed { tree: new, was_full, entries_judged }) =
            refreshed.inspect_err(|_| state.link_suspected = suspected.or(state.link_suspected))?;
        state.snapshot_tried = true;
        state.unsaved += entries_judged;
        if let Some(store) = loaded {
            state.store = Arc::new(store);
            state.snapshot = Some(Ok(()));
        }
        let replaced = state.publish(new);
        if was_full {
            state.checked_generation = generation;
            state.drifted = false;
        }
        // The new folders have watches now, so this is the last look that they need.
        state.examine_arrivals(key);
        state.arrivals.end_refresh();
        // The watcher has lowered its limit, and only a full refresh hands watches back.
        if state.watch_limit() != watch_limit {
            state.require_full_check();
        }
        let tree = state.tree.clone();
        drop(state);
        drop(replaced);
        Ok(tree)
    }

    /// The store of `snapshot` and an up-to-date copy of its tree, if it can be loaded.
    fn refreshed_snapshot(
        &self,
        snapshot: Option<Snapshot<'_>>,
    ) -> Result<Option<(Store, Refreshed)>> {
        let Some(snapshot) = snapshot else { return Ok(None) };
        snapshot.load(self.deadline, |tree, bytes| {
            // Or the first search after a change would have to.
            tree.root.rules.compile();
            self.refreshed_copy(Some(tree), true, self.shared.key.memory_bytes - bytes)
        })
    }

    /// An up-to-date copy of `old`. The refresh is also full when there are no events to go by: the
    /// root is new, or has no watch.
    fn refreshed_copy(
        &self,
        old: Option<Tree>,
        full: bool,
        bytes_left: usize,
    ) -> Result<Refreshed> {
        let key = &self.shared.key;
        let no_tree = Refreshed { tree: None, was_full: true, entries_judged: 0 };
        let top = Disk::top();
        let opened = top.folder(&key.root, Purpose::Pass).and_then(|root| {
            Ok((root.stat(b".")?.identity, Rules::above(&*top, &key.root, &key.git)?, root))
        });
        let Ok((identity, outer_rules, folder)) = opened else { return Ok(no_tree) };
        let same_inode = old.as_ref().is_some_and(|old| old.identity == identity);
        let is_watched = old.as_ref().is_some_and(|old| old.root.watch.is_some());
        let full = full || !same_inode || !is_watched;
        let trust = Trust::at_root(RootCheck {
            same_inode,
            events_are_complete: !full,
            same_outer_rules: old.as_ref().is_some_and(|old| old.outer_rules.same_as(&outer_rules)),
        });
        let pending = PendingFolder {
            path: key.root.clone(),
            ancestor: OpenAncestor { folder: folder.clone(), path_len: key.root.len() },
            rules: outer_rules.clone(),
            known: old.map(|old| old.root),
            trust,
        };
        let refresh = Refresh {
            shared: self.shared,
            full,
            watches_hold: same_inode && lock(&self.shared.state).events_are_complete(),
            bytes_left: bytes_left.into(),
            watches_taken: 0.into(),
            entries_judged: 0.into(),
        };
        let Some(mut root) = refresh.run(pending, self.deadline)? else { return Ok(no_tree) };
        if full {
            let paths = stamps::unproved_files(&root, &*folder, self.deadline)?;
            let mut files: Vec<_> = paths.iter().map(|path| (&path[..], Known::Nothing)).collect();
            record(&mut root, &mut files);
        }
        lock(&self.shared.state).over_budget |= refresh.bytes_left.into_inner() == 0;
        Ok(Refreshed {
            tree: Some(Tree { root, identity, outer_rules }),
            was_full: full,
            entries_judged: refresh.entries_judged.into_inner(),
        })
    }

    /// Indexes the files at `paths` and publishes them. Says whether any was postponed.
    fn index_batch(&self, paths: &[Vec<u8>], deadline: &Deadline<'_>) -> Result<bool> {
        let key = &self.shared.key;
        let max_bytes = {
            let mut state = lock(&self.shared.state);
            state.apply_events(key);
            state.journal = Some(Vec::new());
            key.memory_bytes.saturating_sub(state.tree_bytes)
        };
        let Ok(root) = Disk::top().folder(&key.root, Purpose::Pass) else { return Ok(false) };
        let indexer = Indexer {
            root: &*root,
            include_unsettled: self.urgent,
            max_file_bytes: (max_bytes as u64).saturating_mul(TEXT_PER_SIGNATURE_BYTE),
            clock: self.shared.clock,
        };
        let tasks = paths.chunks(TASK_FILES).collect();
        let attempts =
            self.at_own_priority(|| parallel::run(&indexer, tasks, usize::MAX, deadline))?.items;
        let postponed = attempts.iter().any(|(_, attempt)| matches!(attempt, Attempt::Postponed));
        publish_batch(&mut lock(&self.shared.state), attempts, max_bytes);
        Ok(postponed)
    }

    /// Runs `work` at the round's priority: as it is if urgent, else on a new low-priority thread.
    ///
    /// This thread keeps its priority, because searches wait for it while it holds the lock.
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
            let worker = worker.map_err(|_| Code::Io.because("The index could not be built."))?;
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

/// Stores a batch's signatures, while the store stays within `max_bytes`, and enters its files in
/// the tree.
fn publish_batch(state: &mut State, attempts: Vec<(&[u8], Attempt)>, max_bytes: usize) {
    let mut signatures = Vec::new();
    for (_, attempt) in &attempts {
        if let Attempt::Read(file) = attempt {
            signatures.push(&file.signatures[..]);
        }
    }
    let Some(store) = Arc::get_mut(&mut state.store) else { return };
    let numbers = store.insert(&signatures, max_bytes);
    state.unsaved += numbers.iter().flatten().count();
    state.over_budget |= numbers.contains(&None);

    let mut numbers = numbers.into_iter();
    let mut files = Vec::with_capacity(attempts.len());
    for (path, attempt) in attempts {
        let known = match attempt {
            Attempt::Read(file) => match numbers.next().flatten() {
                Some(blocks) => file.into_known(blocks, &state.store.released),
                None => Known::Unindexable,
            },
            Attempt::TooLarge => Known::Unindexable,
            Attempt::Postponed | Attempt::Failed => continue,
        };
        files.push((path, known));
    }
    // Taken out rather than cloned, so that nodes which no search holds are changed in place.
    let mut tree = state.tree.take();
    if let Some(tree) = &mut tree {
        record(&mut tree.root, &mut files);
    }
    state.publish(tree);
}

/// Adds to `paths`, in order, the files in and below `node` that are waiting to be indexed.
/// `prefix` is the node's path from the root with a final slash, or empty.
fn collect_unindexed(node: &Node, prefix: &[u8], paths: &mut Vec<Vec<u8>>) {
    for entry in node.entries.iter().filter(|entry| entry.ignored == Some(false)) {
        match &entry.known {
            Known::Nothing if entry.kind == Kind::File => {
                paths.push([prefix, node.name(entry)].concat());
            }
            Known::Folder(child) if child.has_any(flag::UNINDEXED) => {
                collect_unindexed(child, &[prefix, node.name(entry), b"/"].concat(), paths);
            }
            _ => {}
        }
    }
}

/// Enters `files`, whose paths from `node` are in order. Those no longer in the tree are passed over.
fn record(node: &mut Arc<Node>, files: &mut [(&[u8], Known)]) {
    fn first_component(path: &[u8]) -> &[u8] {
        &path[..memchr::memchr(b'/', path).unwrap_or(path.len())]
    }
    let node = Arc::make_mut(node);
    for group in files.chunk_by_mut(|(a, _), (b, _)| first_component(a) == first_component(b)) {
        let name = first_component(group[0].0);
        let is_direct_child = name.len() == group[0].0.len();
        let Some(at) = node.position(name) else { continue };
        let entry = &mut node.entries[at];
        if is_direct_child {
            if entry.kind == Kind::File {
                entry.known = std::mem::take(&mut group[0].1);
            }
        } else if let Known::Folder(child) = &mut entry.known {
            for (path, _) in group.iter_mut() {
                *path = &path[name.len() + 1..];
            }
            record(child, group);
        }
    }
    node.summarise();
}

/// Lowers this thread's priority: enough that searches come first, yet it finishes under load.
#[cfg(target_os = "linux")]
fn lower_priority() {
    _ = rustix::process::nice(12);
}

/// Does nothing: outside Linux, `nice` would lower the whole process.
#[cfg(not(target_os = "linux"))]
fn lower_priority() {}
