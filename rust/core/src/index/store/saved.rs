//! The store in an index snapshot. Slabs are saved as they lie in memory, so that loading one is a
//! single read. The bookkeeping is not saved: it follows from the blocks that the tree has.

use std::io;
use std::ops::Range;

use super::{Column, Store};
use crate::index::arena::Arena;
use crate::index::signature::SIZES;
use crate::index::slab::{Slab, VACANT};
use crate::tree::ReleasedBlocks;
use crate::wire::{Decoder, Encoder, FrameReader, FrameWriter, corrupt};

/// A bound on the frame that lists the slabs, far above what any memory budget leads to.
const MAX_LAYOUT_BYTES: u64 = 1 << 30;

impl Store {
    /// Writes a frame that lists the slabs and wide signatures, then one for the bits of each.
    pub fn save(&self, frames: &mut FrameWriter<'_>) -> io::Result<()> {
        let wide = || self.wide.iter().filter(|wide| wide.block != VACANT);
        let mut layout = Encoder::default();
        layout.count(self.slabs.len());
        for slab in &self.slabs {
            layout.put(slab.size);
            layout.count(slab.blocks.len());
            slab.blocks.iter().for_each(|&block| layout.put(block));
        }
        layout.count(wide().count());
        wide().for_each(|wide| layout.put([wide.block, wide.bits.len() as u32]));
        frames.write(&layout.0)?;
        for slab in &self.slabs {
            frames.write(bytemuck::cast_slice(self.arena.words(slab.rows)))?;
        }
        wide().try_for_each(|wide| frames.write(bytemuck::cast_slice(&wide.bits)))
    }

    /// Reads what [`Self::save`] wrote. Only the signatures of `files`, which are runs of block
    /// numbers, are kept. Those files give up their numbers to `released`.
    pub fn load(
        frames: &mut FrameReader<'_>,
        files: Vec<Range<u32>>,
        released: ReleasedBlocks,
    ) -> io::Result<Store> {
        let mut store = Store { arena: Arena::for_loading(), released, ..Store::default() };
        let mut missing = store.reserve_numbers(files)?;
        // Whether `block` is wanted. Each is so only once.
        let mut claim = |block: u32| missing.get_mut(block as usize).is_some_and(std::mem::take);
        let layout = frames.read(MAX_LAYOUT_BYTES)?;
        let mut layout = Decoder(&layout);
        for _ in 0..layout.count()? {
            store.load_slab(&mut layout, frames, &mut claim)?;
        }
        for _ in 0..layout.count()? {
            let [block, words]: [u32; 2] = layout.get()?;
            let bits = frames.read(u64::from(words) * 8)?;
            if claim(block) {
                let bits: Vec<u64> =
                    bits.chunks_exact(8).map(bytemuck::pod_read_unaligned).collect();
                let column =
                    store.take_wide(&bits, usize::MAX).ok_or(io::ErrorKind::OutOfMemory)?;
                store.wide[column.slab as usize].block = block;
                store.columns[block as usize] = column;
            }
        }
        store.arena.finish_loading();
        // A block without a signature would never be a candidate.
        if missing.contains(&true) { Err(corrupt()) } else { Ok(store) }
    }

    /// Takes the numbers of `files` as [`Self::take_numbers`] gave them, and frees those in between.
    /// Says of each number whether it is a block's.
    fn reserve_numbers(&mut self, mut files: Vec<Range<u32>>) -> io::Result<Vec<bool>> {
        files.retain(|blocks| !blocks.is_empty());
        files.sort_unstable_by_key(|blocks| blocks.start);
        let mut is_block = Vec::new();
        for blocks in files {
            let mut gap = is_block.len() as u32..blocks.start;
            if gap.start > gap.end {
                return Err(corrupt());
            }
            while let Some(power) = gap.len().checked_ilog2() {
                self.free_runs.entry(1 << power).or_default().push(gap.start);
                gap.start += 1 << power;
            }
            is_block.resize(blocks.start as usize, false);
            is_block.resize(blocks.end as usize, true);
            is_block.resize(blocks.start as usize + blocks.len().next_power_of_two(), false);
        }
        self.columns.resize(is_block.len(), Column::default());
        Ok(is_block)
    }

    /// Loads the next slab. The columns whose blocks `claim` refuses become vacant.
    fn load_slab(
        &mut self,
        layout: &mut Decoder<'_>,
        frames: &mut FrameReader<'_>,
        claim: &mut impl FnMut(u32) -> bool,
    ) -> io::Result<()> {
        let size = layout.get()?;
        let class = SIZES.binary_search(&size).map_err(|_| corrupt())?;
        let words = layout.count()? / 64;
        if !words.is_power_of_two() || words > Slab::widest(size) {
            return Err(corrupt());
        }
        let mut slab = Slab::new(&mut self.arena, size, words).ok_or(io::ErrorKind::OutOfMemory)?;
        frames.read_into(bytemuck::cast_slice_mut(self.arena.words_mut(slab.rows)))?;
        let size_class = self.classes.entry(class).or_default();
        for (at, held) in slab.blocks.iter_mut().enumerate() {
            let column =
                Column { slab: self.slabs.len() as u32, at: at as u16, class: class as u8 };
            let block = layout.get()?;
            if claim(block) {
                *held = block;
                self.columns[block as usize] = column;
            } else {
                size_class.vacant.push(column);
            }
        }
        size_class.slabs += 1;
        self.bytes += super::slab_bytes(size, words);
        self.slabs.push(slab);
        Ok(())
    }
}
