//! An open file as a standard reader that a deadline can stop.

use std::io::{self, Read, Seek, SeekFrom};

use super::handles::Content;

/// Reads a file from an offset on. Several streams can share one open file.
pub(crate) struct Stream<'a> {
    /// The file.
    pub content: &'a dyn Content,
    /// Where the next read starts.
    pub offset: u64,
    /// Called before each `read`, which fails with its error.
    pub check: &'a dyn Fn() -> crate::Result<()>,
}

impl Stream<'_> {
    /// Reads until `buffer` is full or the file ends. It does not call `check`.
    pub fn fill(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            let read = self.content.read_at(&mut buffer[filled..], self.offset)?;
            filled += read;
            self.offset += read as u64;
            if read == 0 || self.content.ends_when_short() {
                break;
            }
        }
        Ok(filled)
    }
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (self.check)().map_err(io::Error::other)?;
        let read = self.content.read_at(buffer, self.offset)?;
        self.offset += read as u64;
        Ok(read)
    }
}

impl Seek for Stream<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.offset = match to {
            SeekFrom::Start(offset) => offset,
            SeekFrom::Current(by) => self.offset.saturating_add_signed(by),
            SeekFrom::End(by) => self.content.stat()?.size.saturating_add_signed(by),
        };
        Ok(self.offset)
    }
}
