//! Reading images, and refusing other binary files. Both are recognised by their first bytes.

use std::io::{self, BufReader, Read, Seek};

use imagesize::{ImageError, ImageType};

use super::request::ReadLimits;
use crate::source::Stream;
use crate::{Code, Error, Location};

/// An image of a type that model providers take.
pub struct Image {
    /// Its MIME type.
    pub media_type: &'static str,
    /// In pixels.
    pub width: usize,
    /// In pixels.
    pub height: usize,
    /// The whole file. Empty if the image is over a limit.
    pub data: Vec<u8>,
}

/// Reads `file`, which starts with `head`, as an image. `None` if it is not a whole, valid one.
pub(super) fn read_image(
    head: &[u8],
    is_binary: bool,
    mut file: Stream<'_>,
    size: u64,
    limits: ReadLimits,
) -> io::Result<Option<Image>> {
    let (media_type, end_mark): (_, &[u8]) = match imagesize::image_type(head) {
        Ok(ImageType::Png) => ("image/png", b"IEND"),
        Ok(ImageType::Jpeg) => ("image/jpeg", b"\xff\xd9"),
        // These two start with plain letters, as a text file could.
        Ok(ImageType::Gif) if is_binary => ("image/gif", b""),
        Ok(ImageType::Webp) if is_binary => ("image/webp", b""),
        _ => return Ok(None),
    };
    let (width, height) = match imagesize::reader_size(BufReader::new(&mut file)) {
        Ok(size) if size.width > 0 && size.height > 0 => (size.width, size.height),
        Err(ImageError::IoError(error)) if error.kind() != io::ErrorKind::UnexpectedEof => {
            return Err(error);
        }
        _ => return Ok(None),
    };
    let mut data = Vec::new();
    let base64_bytes = size.div_ceil(3) * 4;
    if base64_bytes <= limits.image_base64_bytes && width.max(height) <= limits.image_side_pixels {
        file.rewind()?;
        file.take(size).read_to_end(&mut data)?;
        // A provider rejects a truncated image, and every later request that still holds it.
        if memchr::memmem::rfind(&data, end_mark).is_none() {
            return Ok(None);
        }
    }
    Ok(Some(Image { media_type, width, height, data }))
}

/// The `is_binary` error for `file`, which names its type if `head` shows it.
pub(super) fn binary_error(file: &Location, head: &[u8], size: u64) -> Error {
    let kind = infer::get(head).map_or("unknown type", |kind| kind.mime_type());
    let path = file.path();
    Code::IsBinary
        .because(format!("{path} is binary ({kind}, {size} bytes). Only a command can show it."))
}
