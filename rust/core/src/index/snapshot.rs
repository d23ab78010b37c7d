//! Snapshots: an index saved in the cache, for the next process to start from.
//!
//! A snapshot is never trusted as it is. Its tree is the starting point of a full refresh, which
//! watches every folder and then checks every stamp, and only the result is published. Any failure
//! costs only the speed-up.
//!
//! | frame | holds |
//! |---|---|
//! | 1 | the root's path |
//! | 2 | the rest of what the snapshot is valid for: the build, and `skip_dirs` |
//! | 3 | a hash of the ignore rules from above the root, and the tree |
//! | the rest | the store |

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io, thread};

use xxhash_rust::xxh3::xxh3_128;

use super::cache::{self, Cache, OpenSnapshot};
use super::key::IndexKey;
use super::shared::Shared;
use super::state::Tree;
use super::store::Store;
use super::tree_stats::TreeStats;
use crate::error::reason;
use crate::rules::Rules;
use crate::source::Disk;
use crate::sync::lock;
use crate::tree::{ReleasedBlocks, saved};
use crate::wire::{Decoder, Encoder, FrameReader, corrupt};
use crate::{Deadline, Result};

/// A tree with fewer files and fewer blocks than this is scanned in about the time of a load.
const MIN_SIZE: usize = 500;

/// The place in the cache for the snapshot of one index.
pub(super) struct Snapshot<'a> {
    /// The index's settings.
    key: &'a IndexKey,
    /// The cache.
    cache: &'a Cache,
    /// What a snapshot is valid for, besides the root. Ignore rules are compared by the refresh.
    validity: Vec<u8>,
    /// A hash of the root and `validity`, so that other builds and settings have files of their own.
    id: u128,
}

impl<'a> Snapshot<'a> {
    /// The place for the index with `key`; `None` if it has no cache.
    pub fn of(key: &'a IndexKey) -> Option<Self> {
        let cache = key.cache.as_ref()?;
        let mut skip_dirs: Vec<_> = key.skip_dirs.0.iter().collect();
        skip_dirs.sort_unstable();
        let mut validity = Encoder::default();
        validity.bytes(env!("TOOLROLL_BUILD").as_bytes());
        skip_dirs.iter().for_each(|name| validity.bytes(name));
        let id = xxh3_128(&[&key.root[..], b"\0", &validity.0].concat());
        Some(Snapshot { key, cache, validity: validity.0, id })
    }

    /// The snapshot's path.
    pub fn path(&self) -> PathBuf {
        self.cache.path(self.id)
    }

    /// The snapshot's size, if there is one.
    pub fn size(&self) -> Option<u64> {
        Some(fs::symlink_metadata(self.path()).ok()?.len())
    }

    /// Loads the snapshot, and gives its store and what `refresh` makes of its tree. The store is read
    /// on another thread meanwhile. `None` if there is no usable snapshot; a damaged one is removed.
    ///
    /// `refresh` is also given the snapshot's size.
    pub fn load<T>(
        &self,
        deadline: &Deadline<'_>,
        refresh: impl FnOnce(Tree, usize) -> Result<T>,
    ) -> Result<Option<(Store, T)>> {
        let loaded = self.cache.open(self.id, deadline).and_then(|mut open| {
            if open.bytes > self.key.memory_bytes as u64 {
                return Err(io::ErrorKind::OutOfMemory.into());
            }
            let released = ReleasedBlocks::default();
            let (tree, blocks) = self.read_tree(&mut open, &released, deadline)?;
            let OpenSnapshot { frames, bytes, .. } = open;
            thread::scope(|scope| {
                let reader = thread::Builder::new()
                    .name("toolroll-load".into())
                    .spawn_scoped(scope, || read_store(frames, blocks, released))?;
                let refreshed = refresh(tree, bytes as usize);
                let store = reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                Ok((store?, refreshed))
            })
        });
        match loaded {
            Ok((store, refreshed)) => Ok(Some((store, refreshed?))),
            Err(error) => {
                if cache::is_damage(&error) {
                    _ = fs::remove_file(self.path());
                }
                deadline.check().map(|()| None)
            }
        }
    }

    /// Reads the tree, and gives it with the block numbers of its files.
    fn read_tree(
        &self,
        open: &mut OpenSnapshot<'_>,
        released: &ReleasedBlocks,
        deadline: &Deadline<'_>,
    ) -> io::Result<(Tree, Vec<Range<u32>>)> {
        if open.root != self.key.root || open.frames.read(open.bytes)? != self.validity {
            return Err(corrupt());
        }
        let bytes = open.frames.read(open.bytes)?;
        let mut input = Decoder(&bytes);
        let outer_rules = Rules::above(&*Disk::top(), &self.key.root, &self.key.git)?;
        let same_rules = input.get::<u64>()? == outer_rules.fingerprint();
        let mut loader =
            saved::TreeLoader { input, released, deadline, same_rules, blocks: Vec::new() };
        let root = loader.folder(&self.key.root, &outer_rules, 0)?;
        // The root's identity serves only watches, and this tree has none.
        Ok((Tree { root, identity: (0, 0), outer_rules }, loader.blocks))
    }

    /// Saves the index, if its tree is large enough to gain, and notes the outcome for the status.
    /// Fails only if `deadline` stops it.
    ///
    /// The caller holds [`Shared::building`], so the store stays as it is without the state's lock.
    pub fn save(&self, shared: &Shared, deadline: &Deadline<'_>) -> Result<()> {
        let (tree, store, unsaved, had_one) = {
            let state = lock(&shared.state);
            (state.tree.clone(), state.store.clone(), state.unsaved, state.snapshot == Some(Ok(())))
        };
        let is_worth_saving = |tree: &Tree| {
            let stats = TreeStats::of(&tree.root);
            stats.files.max(stats.blocks) >= MIN_SIZE && !shared.is_poisoned()
        };
        let outcome = tree.filter(is_worth_saving).map(|tree| self.write(&tree, &store, deadline));
        match outcome {
            Some(Err(_)) => deadline.check()?,
            // The tree has shrunk, or the index has failed and may have done so by its snapshot.
            None if had_one => _ = fs::remove_file(self.path()),
            _ => {}
        }
        let mut state = lock(&shared.state);
        state.unsaved = state.unsaved.saturating_sub(unsaved);
        state.snapshot = outcome.map(|saved| saved.map_err(|error| reason(&error)));
        Ok(())
    }

    fn write(&self, tree: &Tree, store: &Arc<Store>, deadline: &Deadline<'_>) -> io::Result<()> {
        if store.bytes as u64 / 2 > self.cache.max_bytes {
            return Err(cache::too_large());
        }
        self.cache.replace(self.id, &self.key.root, deadline, |frames| {
            frames.write(&self.validity)?;
            let mut output = Encoder::default();
            output.put(tree.outer_rules.fingerprint());
            saved::save(&tree.root, self.key.root.len(), &mut output);
            frames.write(&output.0)?;
            drop(output);
            store.save(frames)
        })
    }

    /// Removes from the cache what is no longer of use.
    pub fn tidy_cache(&self) {
        self.cache.tidy();
    }
}

/// Reads the store, which is the rest of a snapshot, keeping the signatures of `blocks`.
fn read_store(
    mut frames: FrameReader<'_>,
    blocks: Vec<Range<u32>>,
    released: ReleasedBlocks,
) -> io::Result<Store> {
    let store = Store::load(&mut frames, blocks, released)?;
    frames.finish()?;
    Ok(store)
}
