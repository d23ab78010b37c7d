//! The read operation: one page of a text file, or an image.
//!
//! Text is streamed, so a read takes memory for its page only, however large the file is.

mod media;
mod pager;
mod request;

use std::io::{self, Read};

pub use media::Image;
pub use pager::TextPage;
pub use request::{ReadLimits, ReadRequest};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use crate::codec::{self, Decoder, Encoding, SNIFF_BYTES};
use crate::source::{Content, Stream};
use crate::{Access, Code, Deadline, Engine, Location, Result};

/// What a read found: a page of text, or an image.
pub struct FileRead {
    /// Where the file is.
    pub location: Location,
    /// Its length in bytes.
    pub size: u64,
    /// The [`digest`] of its content, if it is small enough to be read whole.
    pub digest: Option<[u8; 16]>,
    /// The lines. Empty for an image.
    pub page: TextPage,
    /// The encoding of the text. `None` for an image.
    pub encoding: Option<Encoding>,
    /// The image, if it is one.
    pub image: Option<Image>,
}

/// The hash by which a file's content is recognised later.
pub fn digest(data: &[u8]) -> [u8; 16] {
    xxh3_128(data).to_le_bytes()
}

impl Engine {
    /// Reads a page of the file.
    pub fn read(
        &self,
        request: &ReadRequest,
        limits: ReadLimits,
        deadline: &Deadline<'_>,
    ) -> Result<FileRead> {
        let location = self.locate(&request.path, Access::READ)?;
        let (content, stat) = location.open()?;
        let file = OpenFile { content: &*content, check: &|| deadline.check() };
        let failed = |error| location.error(&error);
        let is_small = stat.size <= limits.whole_bytes;
        // The digest is taken before the page. If the file changes in between, the digest is the
        // stale one, so a later edit is refused rather than let through.
        let digest = if is_small { Some(file.digest().map_err(failed)?) } else { None };
        let head = file.head().map_err(failed)?;
        let sniffed = codec::sniff(&head);
        let image = media::read_image(&head, sniffed.is_none(), file.stream(0), stat.size, limits)
            .map_err(failed)?;
        let (page, encoding) = match (sniffed, &image) {
            (_, Some(_)) => (TextPage::default(), None),
            (None, None) => return Err(media::binary_error(&location, &head, stat.size)),
            (Some(sniffed), None) => {
                let (page, encoding) = file.text(sniffed, request, is_small).map_err(failed)?;
                (page, Some(encoding))
            }
        };
        Ok(FileRead { size: stat.size, digest, page, encoding, image, location })
    }
}

impl Location {
    /// The whole of a regular file of at most `max_bytes`.
    pub fn read_whole(&self, max_bytes: u64) -> Result<Vec<u8>> {
        let (content, stat) = self.open()?;
        let too_large = |size| {
            let path = self.path();
            Code::TooLarge.because(format!("{path} is {size} bytes; the limit is {max_bytes}."))
        };
        if stat.size > max_bytes {
            return Err(too_large(stat.size));
        }
        let mut data = vec![0; stat.size as usize];
        let mut stream = Stream { content: &*content, offset: 0, check: &|| Ok(()) };
        let len = stream.fill(&mut data).map_err(|error| self.error(&error))?;
        data.truncate(len);
        // The file may have grown. One byte past the limit is enough to show that it is too large.
        let room = (max_bytes - len as u64).saturating_add(1);
        stream.take(room).read_to_end(&mut data).map_err(|error| self.error(&error))?;
        if data.len() as u64 > max_bytes { Err(too_large(data.len() as u64)) } else { Ok(data) }
    }
}

/// Fails with `is_binary` unless the file at `location` is text.
pub(crate) fn require_text(location: &Location) -> Result<()> {
    let (content, stat) = location.open()?;
    let file = OpenFile { content: &*content, check: &|| Ok(()) };
    let head = file.head().map_err(|error| location.error(&error))?;
    match codec::sniff(&head) {
        Some(_) => Ok(()),
        None => Err(media::binary_error(location, &head, stat.size)),
    }
}

/// The file being read, which is passed over several times.
struct OpenFile<'a> {
    /// Its handle.
    content: &'a dyn Content,
    /// Fails once the call must stop.
    check: &'a dyn Fn() -> Result<()>,
}

impl OpenFile<'_> {
    /// A new pass, from `offset` on.
    fn stream(&self, offset: usize) -> Stream<'_> {
        Stream { content: self.content, offset: offset as u64, check: self.check }
    }

    /// The first bytes, by which the kind of file is judged.
    fn head(&self) -> io::Result<Vec<u8>> {
        let mut head = vec![0; SNIFF_BYTES];
        let len = self.stream(0).fill(&mut head)?;
        head.truncate(len);
        Ok(head)
    }

    /// The [`digest`] of the whole file, streamed.
    fn digest(&self) -> io::Result<[u8; 16]> {
        let (mut hasher, mut stream) = (Xxh3Default::new(), self.stream(0));
        let mut buffer = vec![0; 64 * 1024];
        while let read @ 1.. = stream.read(&mut buffer)? {
            hasher.update(&buffer[..read]);
        }
        Ok(hasher.digest128().to_le_bytes())
    }

    /// The page that `request` asks for, and the encoding that it was decoded from.
    ///
    /// Telling UTF-8 from windows-1252 can take a pass over the whole file. For a large file that
    /// is done only if the page, read as UTF-8, shows a stray byte.
    fn text(
        &self,
        (sniffed, bom): (Encoding, usize),
        request: &ReadRequest,
        is_small: bool,
    ) -> io::Result<(TextPage, Encoding)> {
        let read_as = |encoding| {
            let page = pager::page(|| Decoder::new(self.stream(bom), encoding), request, is_small)?;
            io::Result::Ok((page, encoding))
        };
        if bom > 0 {
            return read_as(sniffed);
        }
        let is_legacy = || codec::is_legacy(self.stream(0));
        if is_small {
            return read_as(if is_legacy()? { Encoding::Windows1252 } else { sniffed });
        }
        let (page, encoding) = read_as(sniffed)?;
        let has_stray_byte =
            page.lines.iter().any(|line| line.contains(char::REPLACEMENT_CHARACTER));
        if has_stray_byte && is_legacy()? {
            return read_as(Encoding::Windows1252);
        }
        Ok((page, encoding))
    }
}
