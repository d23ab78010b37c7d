//! The read operation: a page of text at the cost of a page of memory, or an image.

mod media;
mod pager;

use std::io::{self, Read};

pub use media::Image;
pub use pager::TextPage;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use crate::codec::{self, Decoder, Encoding, SNIFF_BYTES};
use crate::source::{Content, Stream};
use crate::{Access, Budget, Code, Engine, Location, Result};

/// Which page to read. A cap that is not wanted is `usize::MAX`.
pub struct ReadRequest {
    /// The file.
    pub path: Vec<u8>,
    /// The first line, from 1; negative counts from the end.
    pub offset: i64,
    pub limit: usize,
    /// Where the first line starts, from 1.
    pub column: usize,
    /// The most characters to show of a line.
    pub width: usize,
    /// The page ends once it holds this much text.
    pub max_bytes: usize,
}

impl ReadRequest {
    /// The most characters to show of the first line. A line that is asked for alone or by column
    /// is cut by `max_bytes` only, so that a long line can be read in few calls.
    fn first_width(&self) -> usize {
        let is_singled_out = self.column > 1 || self.limit == 1;
        if is_singled_out && self.max_bytes != usize::MAX { self.max_bytes } else { self.width }
    }
}

/// The limits that do not change from one read to the next.
#[derive(Clone, Copy)]
pub struct ReadLimits {
    /// A file up to this size is read whole, for its digest, its encoding and its number of lines.
    pub whole_bytes: u64,
    pub image_base64_bytes: u64,
    pub image_side_pixels: usize,
}

/// What was read.
pub struct FileRead {
    pub location: Location,
    pub size: u64,
    pub digest: Option<[u8; 16]>,
    pub page: TextPage,
    /// `None` for an image.
    pub encoding: Option<Encoding>,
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
        budget: &Budget<'_>,
    ) -> Result<FileRead> {
        let location = self.locate(&request.path, Access::READ)?;
        let (content, stat) = location.open()?;
        let file = File { content: &*content, check: &|| budget.check() };
        let failed = |error| location.error(&error);
        let small = stat.size <= limits.whole_bytes;
        // Before the page: if the file changes in between, a later write is refused, not let through.
        let digest = small.then(|| file.digest()).transpose().map_err(failed)?;
        let head = file.head().map_err(failed)?;
        let sniffed = codec::sniff(&head);
        let image = media::image(&head, sniffed.is_none(), file.from(0), stat.size, limits)
            .map_err(failed)?;
        let (page, encoding) = match (sniffed, &image) {
            (_, Some(_)) => (TextPage::default(), None),
            (None, None) => return Err(media::refusal(&location, &head, stat.size)),
            (Some(sniffed), None) => file.text(sniffed, request, small).map_err(failed)?,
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
        let grown = stream.take((max_bytes - len as u64).saturating_add(1)).read_to_end(&mut data);
        grown.map_err(|error| self.error(&error))?;
        if data.len() as u64 > max_bytes { Err(too_large(data.len() as u64)) } else { Ok(data) }
    }
}

/// Fails with `is_binary` unless the file at `location` is text.
pub(crate) fn require_text(location: &Location) -> Result<()> {
    let (content, stat) = location.open()?;
    let head =
        File { content: &*content, check: &|| Ok(()) }.head().map_err(|e| location.error(&e))?;
    codec::sniff(&head).map(drop).ok_or_else(|| media::refusal(location, &head, stat.size))
}

struct File<'a> {
    content: &'a dyn Content,
    check: &'a dyn Fn() -> Result<()>,
}

impl File<'_> {
    fn from(&self, offset: usize) -> Stream<'_> {
        Stream { content: self.content, offset: offset as u64, check: self.check }
    }

    fn head(&self) -> io::Result<Vec<u8>> {
        let mut head = vec![0; SNIFF_BYTES];
        let len = self.from(0).fill(&mut head)?;
        head.truncate(len);
        Ok(head)
    }

    fn digest(&self) -> io::Result<[u8; 16]> {
        let (mut hasher, mut stream) = (Xxh3Default::new(), self.from(0));
        let mut buffer = vec![0; 64 * 1024];
        while let read @ 1.. = stream.read(&mut buffer)? {
            hasher.update(&buffer[..read]);
        }
        Ok(hasher.digest128().to_le_bytes())
    }

    /// A large file is examined for a legacy encoding only if its page shows a stray byte.
    fn text(
        &self,
        (encoding, bom): (Encoding, usize),
        request: &ReadRequest,
        small: bool,
    ) -> io::Result<(TextPage, Option<Encoding>)> {
        let read = |encoding| {
            let page = pager::page(|| Decoder::new(self.from(bom), encoding), request, small)?;
            Ok::<_, io::Error>((page, Some(encoding)))
        };
        let early = (!small).then(|| read(encoding)).transpose()?;
        let stray =
            |page: &TextPage| page.lines.iter().any(|l| l.contains(char::REPLACEMENT_CHARACTER));
        if bom == 0
            && early.as_ref().is_none_or(|(page, _)| stray(page))
            && codec::is_legacy(self.from(0))?
        {
            return read(Encoding::Windows1252);
        }
        early.map_or_else(|| read(encoding), Ok)
    }
}
