//! Memory for signatures, in a few large mappings.
//!
//! A probe reads a few rows from every slab. On the heap each costs a page-table walk and straddles
//! two cache lines; here rows are aligned, and a large index lies in huge pages.
//!
//! On the Linux tree, huge pages take a grep for an absent name from 214 to 156 µs.
//! docs/internals/index.md has the measurement.

use memmap2::MmapMut;

use super::memory::has_headroom;

/// The most that can be taken at once, and the size of the first mapping.
pub(super) const MAX_BYTES: usize = 1 << 20;
/// Each mapping is twice as large as the last, this many times.
const DOUBLINGS: usize = 4;
/// The first mappings stay in small pages, so that a small index is not rounded up to a huge one.
const SMALL_MAPS: usize = 2;

/// A piece of memory taken from an [`Arena`].
#[derive(Clone, Copy)]
pub(super) struct Extent {
    /// Which mapping it is in.
    map: usize,
    /// The offset of its first byte there.
    start: usize,
    /// The offset just past its last byte.
    end: usize,
}

/// A bump allocator over anonymous mappings. It frees nothing until it is dropped.
#[derive(Default)]
pub(super) struct Arena {
    /// The mappings, oldest first.
    maps: Vec<MmapMut>,
    /// How many bytes of the last mapping are taken.
    used: usize,
    /// Whether new mappings are left in small pages for now.
    defers_huge_pages: bool,
}

impl Arena {
    /// An arena that is about to be filled while a search waits. It takes small pages, since a
    /// virtual machine can need three times as long to provide huge ones.
    pub fn for_loading() -> Arena {
        Arena { defers_huge_pages: true, ..Arena::default() }
    }

    /// Asks for huge pages from now on. The kernel moves what is there into them in its own time.
    pub fn finish_loading(&mut self) {
        self.defers_huge_pages = false;
        self.maps.iter().skip(SMALL_MAPS).for_each(ask_for_huge_pages);
    }

    /// Zeroed memory, or `None` if the system has no more. `bytes` is a multiple of a cache line.
    pub fn take(&mut self, bytes: usize) -> Option<Extent> {
        if self.maps.last().is_none_or(|map| map.len() - self.used < bytes) {
            let map = MmapMut::map_anon(MAX_BYTES << self.maps.len().min(DOUBLINGS)).ok()?;
            if !has_headroom() {
                return None;
            }
            if self.maps.len() >= SMALL_MAPS && !self.defers_huge_pages {
                ask_for_huge_pages(&map);
            }
            self.maps.push(map);
            self.used = 0;
        }
        if self.defers_huge_pages {
            populate(self.maps.last()?, self.used, bytes);
        }
        self.used += bytes;
        Some(Extent { map: self.maps.len() - 1, start: self.used - bytes, end: self.used })
    }

    /// The memory of `extent`.
    pub fn words(&self, extent: Extent) -> &[u64] {
        bytemuck::cast_slice(&self.maps[extent.map][extent.start..extent.end])
    }

    /// The memory of `extent`, for writing.
    pub fn words_mut(&mut self, extent: Extent) -> &mut [u64] {
        bytemuck::cast_slice_mut(&mut self.maps[extent.map][extent.start..extent.end])
    }
}

/// Gives the kernel a hint, which it may ignore.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(map: &MmapMut) {
    _ = map.advise(memmap2::Advice::HugePage);
}

/// Does nothing: only Linux takes the hint.
#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages(_: &MmapMut) {}

/// Has the kernel provide the pages of `bytes` from `start` in one call, instead of by a fault each.
/// One older than Linux 5.14 refuses, and the faults come as usual.
#[cfg(target_os = "linux")]
fn populate(map: &MmapMut, start: usize, bytes: usize) {
    _ = map.advise_range(memmap2::Advice::PopulateWrite, start, bytes);
}

/// Does nothing: only Linux has the call.
#[cfg(not(target_os = "linux"))]
fn populate(_: &MmapMut, _: usize, _: usize) {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extents_are_zeroed_aligned_and_apart() {
        let (mut arena, mut random) = (Arena::default(), fastrand::Rng::with_seed(1));
        let sizes = (0..80).map(|_| 64 * random.usize(1..=MAX_BYTES / 64)).chain([MAX_BYTES]);
        let extents: Vec<Extent> = sizes.map(|bytes| arena.take(bytes).unwrap()).collect();
        for &extent in &extents {
            let words = arena.words_mut(extent);
            assert!(words.as_ptr().addr() % 64 == 0 && words.iter().all(|&word| word == 0));
            words.fill(1);
        }
    }
}
