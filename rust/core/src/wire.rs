//! The byte encoding of index snapshots: plain values, and the checksummed frames that hold them.
//!
//! Numbers are in the machine's byte order, since only the build that wrote a snapshot reads it.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};

use bytemuck::Pod;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Deadline;

/// The error for bytes that are not what an [`Encoder`] or a [`FrameWriter`] wrote.
pub(crate) fn corrupt() -> io::Error {
    io::ErrorKind::InvalidData.into()
}

/// Collects values as bytes.
#[derive(Default)]
pub(crate) struct Encoder(pub Vec<u8>);

impl Encoder {
    /// Adds a number, or an array of them.
    pub fn put<T: Pod>(&mut self, value: T) {
        self.0.extend_from_slice(bytemuck::bytes_of(&value));
    }

    /// Adds a yes or no.
    pub fn flag(&mut self, value: bool) {
        self.put(u8::from(value));
    }

    /// Adds a length or a count.
    pub fn count(&mut self, count: usize) {
        self.put(count as u64);
    }

    /// Adds `bytes` and their length.
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.0.extend_from_slice(bytes);
    }
}

/// Takes back what an [`Encoder`] collected, by the methods of the same names.
pub(crate) struct Decoder<'a>(pub &'a [u8]);

impl<'a> Decoder<'a> {
    /// Takes a number, or an array of them.
    pub fn get<T: Pod>(&mut self) -> io::Result<T> {
        self.0.split_off(..size_of::<T>()).map(bytemuck::pod_read_unaligned).ok_or_else(corrupt)
    }

    /// Takes a yes or no.
    pub fn flag(&mut self) -> io::Result<bool> {
        Ok(self.get::<u8>()? != 0)
    }

    /// Takes a count of things that follow. It is at most the bytes left, so it is safe to allocate.
    pub fn count(&mut self) -> io::Result<usize> {
        let count = usize::try_from(self.get::<u64>()?).ok();
        count.filter(|&count| count <= self.0.len()).ok_or_else(corrupt)
    }

    /// Takes a run of bytes.
    pub fn bytes(&mut self) -> io::Result<&'a [u8]> {
        let length = self.count()?;
        self.0.split_off(..length).ok_or_else(corrupt)
    }
}

/// Writes frames: a length, that many bytes, and a checksum of them and of every frame before.
pub(crate) struct FrameWriter<'a> {
    /// The file.
    output: BufWriter<&'a File>,
    /// The last frame's checksum.
    checksum: u64,
    /// Checked before each frame.
    deadline: &'a Deadline<'a>,
}

impl<'a> FrameWriter<'a> {
    pub fn new(file: &'a File, deadline: &'a Deadline<'a>) -> Self {
        FrameWriter { output: BufWriter::new(file), checksum: 0, deadline }
    }

    /// Writes `bytes` as one frame.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.deadline.check().map_err(io::Error::other)?;
        self.checksum = xxh3_64_with_seed(bytes, self.checksum);
        self.output.write_all(&(bytes.len() as u64).to_le_bytes())?;
        self.output.write_all(bytes)?;
        self.output.write_all(&self.checksum.to_le_bytes())
    }

    /// Hands the last frames to the system.
    pub fn finish(mut self) -> io::Result<()> {
        self.output.flush()
    }
}

/// Reads the frames of a [`FrameWriter`]. No byte is handed out before its checksum has matched.
pub(crate) struct FrameReader<'a> {
    /// The file.
    input: BufReader<File>,
    /// The last frame's checksum.
    checksum: u64,
    /// Checked before each frame.
    deadline: &'a Deadline<'a>,
}

impl<'a> FrameReader<'a> {
    pub fn new(file: File, deadline: &'a Deadline<'a>) -> Self {
        FrameReader { input: BufReader::new(file), checksum: 0, deadline }
    }

    /// The next frame, which may have at most `max_bytes`.
    pub fn read(&mut self, max_bytes: u64) -> io::Result<Vec<u8>> {
        let length = self.number()?;
        if length > max_bytes {
            return Err(corrupt());
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(length as usize)?;
        self.input.by_ref().take(length).read_to_end(&mut bytes)?;
        self.verify(&bytes)?;
        Ok(bytes)
    }

    /// Reads the next frame, which must fill `bytes` exactly. After an error they hold anything.
    pub fn read_into(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        if self.number()? != bytes.len() as u64 {
            return Err(corrupt());
        }
        self.input.read_exact(bytes)?;
        self.verify(bytes)
    }

    /// Fails unless the file ends here.
    pub fn finish(mut self) -> io::Result<()> {
        if self.input.read(&mut [0])? == 0 { Ok(()) } else { Err(corrupt()) }
    }

    fn number(&mut self) -> io::Result<u64> {
        self.deadline.check().map_err(io::Error::other)?;
        let mut bytes = [0; 8];
        self.input.read_exact(&mut bytes)?;
        Ok(u64::from_le_bytes(bytes))
    }

    fn verify(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.checksum = xxh3_64_with_seed(bytes, self.checksum);
        if self.number()? == self.checksum { Ok(()) } else { Err(corrupt()) }
    }
}
