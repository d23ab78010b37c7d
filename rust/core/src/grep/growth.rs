//! Keeping `grep-searcher` from aborting the process when its buffer outgrows memory.
//!
//! That buffer holds a whole line, or for a pattern that spans lines a whole file, and grows by an
//! allocation that cannot fail. It does so only after a read has filled it, which a reader can see.

use std::io::{self, Read};

use crate::memory::{self, Reservation};

/// A reader that makes sure of the memory for the buffer's next size, whenever it fills the buffer.
pub(super) struct GrowthGuard<R> {
    /// The text.
    source: R,
    /// The size at which the buffer stops growing.
    limit: usize,
    /// How many bytes have been read, which a full buffer cannot exceed.
    total: usize,
    /// The most room that a read was offered. Growing adds at least half of the new size as room.
    most_room: usize,
    /// Held from a read that fills the buffer until the next, between which it may grow.
    reservation: Option<Reservation>,
}

/// A buffer that has offered no more room than this has its first size.
const FIRST_BYTES: usize = 64 << 10;

impl<R> GrowthGuard<R> {
    pub fn new(source: R, limit: usize) -> Self {
        GrowthGuard { source, limit, total: 0, most_room: 0, reservation: None }
    }
}

impl<R: Read> Read for GrowthGuard<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reservation = None;
        let read = self.source.read(buffer)?;
        self.total += read;
        self.most_room = self.most_room.max(buffer.len());
        if read == buffer.len() && self.most_room > FIRST_BYTES {
            // A buffer of lines triples, which leaves two thirds as room. That of a file doubles.
            let next_size = (self.most_room / 2 * 9).min(self.total.saturating_mul(3));
            self.reservation = Some(memory::reserve(next_size.min(self.limit + FIRST_BYTES))?);
        }
        Ok(read)
    }
}
