//! The read operation: one page of a text file, or an image.
//!
//! Text is streamed, so a read takes memory for its page only, however large the file is.

mod image;
mod pager;
mod request;

use std::io::{self, Read};

pub use pager::TextPage;
pub use request::{ReadLimits, ReadRequest};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

pub use self::image::{Image, ImageRead};
use crate::codec::{self, Decoder, SNIFF_BYTES, Stated, TextForm};
use crate::memory;
use crate::source::{Content, Stream};
use crate::{Access, Code, Deadline, Engine, Error, Location, Result};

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
    /// How the text was decoded. `None` for an image.
    pub form: Option<TextForm>,
    /// The image, if it is one.
    pub image: Option<ImageRead>,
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
        let (size, is_binary) = (stat.size, codec::sniff(&head).is_none());
        if let Some(format) = image::format_of(&head, is_binary) {
            let image = image::read(file.stream(0), size, format, limits, request.shrink_image);
            if let image @ Some(_) = image.map_err(failed)? {
                let page = TextPage::default();
                return Ok(FileRead { location, size, digest, page, form: None, image });
            } else if is_binary {
                let (path, kind) = (location.path(), format.to_mime_type());
                return Err(Code::IsBinary.because(format!(
                    "{path} is a broken image ({kind}, {size} bytes): it is damaged or cut off, \
                     and cannot be shown."
                )));
            }
        }
        let stated = match request.encoding {
            Some(encoding) => Some(Stated { encoding, overrules_utf8: true }),
            None => self.stated_encoding(&location.real),
        };
        match file.text(&head, stated, request, is_small).map_err(failed)? {
            Some((page, form)) => {
                Ok(FileRead { location, size, digest, page, form: Some(form), image: None })
            }
            None => Err(binary_error(&location, &head, size)),
        }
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
        let _room = memory::reserve(stat.size as usize).map_err(|error| self.error(&error))?;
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
        None => Err(binary_error(location, &head, stat.size)),
    }
}

/// The `is_binary` error for a file that starts with `head`. It names the file's type if that is
/// known, and otherwise says how to read it as text.
fn binary_error(file: &Location, head: &[u8], size: u64) -> Error {
    let path = file.path();
    let known = infer::get(head).filter(|kind| kind.matcher_type() != infer::MatcherType::Text);
    Code::IsBinary.because(match known {
        Some(kind) => {
            let kind = kind.mime_type();
            format!("{path} is binary ({kind}, {size} bytes). Only a command can show it.")
        }
        None => {
            let nul = memchr::memchr(0, head).unwrap_or_default();
            format!(
                "{path} is binary (unknown type, {size} bytes): it has a NUL at byte {nul}. If it \
                 is text, read it with encoding, such as utf-8, utf-16-le or utf-16-be."
            )
        }
    })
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

    /// The page that `request` asks for, and how it was decoded. `None` if the file is binary.
    ///
    /// Detecting the encoding can take a pass over the whole file. For a large file that starts as
    /// plain text, that is done only if the page is not all ASCII.
    fn text(
        &self,
        head: &[u8],
        stated: Option<Stated>,
        request: &ReadRequest,
        is_small: bool,
    ) -> io::Result<Option<(TextPage, TextForm)>> {
        let read_as = |form: TextForm| {
            let open = || Decoder::new(self.stream(form.bom), form);
            io::Result::Ok((pager::page(open, request, is_small)?, form))
        };
        let mut as_plain = None;
        if !is_small && stated.is_none() && codec::may_be_plain(head) && head.is_ascii() {
            let (page, form) = read_as(TextForm::PLAIN)?;
            if page.lines.iter().all(|line| line.is_ascii()) {
                return Ok(Some((page, form)));
            }
            as_plain = Some((page, form));
        }
        match codec::detect_file(head, &self.stream(0), stated)? {
            form if form == Some(TextForm::PLAIN) && as_plain.is_some() => Ok(as_plain),
            form => form.map(read_as).transpose(),
        }
    }
}
