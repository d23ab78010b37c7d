//! Reading an image: decoding it to prove that it is whole, and shrinking it for a model.
//!
//! A provider rejects a broken or oversized image, and every later request that still holds it. So
//! no image's data is given unless it has been decoded.

use std::io::{self, Cursor, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use image::codecs::gif::GifDecoder;
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{self, PngEncoder};
use image::imageops::FilterType;
use image::metadata::Orientation;
use image::{
    AnimationDecoder, DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, RgbImage,
};

use super::request::ReadLimits;
use crate::memory;
use crate::source::Stream;
use crate::{Error, Result};

/// The largest file that is decoded. Of a larger one, only [`HEADER_BYTES`] are read.
const MAX_FILE_BYTES: u64 = 64 << 20;
/// How much of a file is enough to find its width and height.
const HEADER_BYTES: u64 = 4 << 20;
/// The most pixels that are decoded: of one image, or of an animation's frames together.
const MAX_PIXELS: u64 = 1 << 26;
/// The most memory that a decoded image may take.
const MAX_DECODED_BYTES: u64 = 256 << 20;
/// The most memory that decoding and shrinking take for each pixel, besides the decoded image.
const WORKING_BYTES_PER_PIXEL: u64 = 20;
/// The longest side that Anthropic allows once a request holds over 20 images.
const SHRUNK_SIDE_PIXELS: u32 = 2000;
/// The most bytes of an image for a model, so that a request of 32 MB holds over 20.
const SHRUNK_BYTES: u64 = 1_000_000;
const JPEG_QUALITY: u8 = 85;

/// An image of a type that model providers take.
pub struct Image {
    /// Its MIME type.
    pub media_type: &'static str,
    /// In pixels.
    pub width: u32,
    /// In pixels.
    pub height: u32,
    /// Its encoded bytes. Empty if it is over a limit.
    pub data: Vec<u8>,
}

/// An image file that was read.
pub struct ImageRead {
    /// The image to show: the file, or a smaller copy.
    pub image: Image,
    /// If `image` is a copy, the file's own type and size, without data.
    pub original: Option<Image>,
}

/// Why an image's data is not given.
enum Failure {
    /// The file is damaged or cut off.
    Broken,
    /// It is over a limit on bytes, pixels or memory.
    TooLarge,
    /// The call must stop.
    Stopped(Error),
}

impl From<ImageError> for Failure {
    fn from(error: ImageError) -> Failure {
        if matches!(error, ImageError::Limits(_)) { Failure::TooLarge } else { Failure::Broken }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Stopped(error)
    }
}

/// The format of a file that starts with `head`, if it is one that providers take.
pub(super) fn format_of(head: &[u8], is_binary: bool) -> Option<ImageFormat> {
    match image::guess_format(head).ok()? {
        format @ (ImageFormat::Png | ImageFormat::Jpeg) => Some(format),
        // These two start with plain letters, as a text file could.
        ImageFormat::Gif if is_binary => Some(ImageFormat::Gif),
        ImageFormat::WebP if is_binary && head.get(8..12) == Some(b"WEBP") => {
            Some(ImageFormat::WebP)
        }
        _ => None,
    }
}

/// Reads `file`, which has `size` bytes, as an image. `None` if it is broken.
///
/// With `shrink`, one that is large for a model is made smaller. Otherwise its data is the file's.
pub(super) fn read(
    file: Stream<'_>,
    size: u64,
    format: ImageFormat,
    limits: ReadLimits,
    shrink: bool,
) -> io::Result<Option<ImageRead>> {
    let check = file.check;
    let wanted = if size > MAX_FILE_BYTES { HEADER_BYTES } else { size };
    let mut data = Vec::new();
    data.try_reserve_exact(wanted as usize)?;
    file.take(wanted).read_to_end(&mut data)?;
    let mut most = Bounds {
        side: u32::try_from(limits.image_side_pixels).unwrap_or(u32::MAX),
        bytes: limits.image_base64_bytes / 4 * 3,
    };
    if shrink {
        most =
            Bounds { side: most.side.min(SHRUNK_SIDE_PIXELS), bytes: most.bytes.min(SHRUNK_BYTES) };
    }
    let file = ImageFile { data, size, format, check };
    // A decoder that panics has met a file that it cannot read.
    match catch_unwind(AssertUnwindSafe(|| file.read(most, shrink))) {
        Ok(Ok(read)) => Ok(Some(read)),
        Ok(Err(Failure::Stopped(error))) => Err(io::Error::other(error)),
        Ok(Err(Failure::Broken | Failure::TooLarge)) | Err(_) => Ok(None),
    }
}

/// The largest image that may be given.
#[derive(Clone, Copy)]
struct Bounds {
    /// Its width and its height, in pixels.
    side: u32,
    /// Its encoded size.
    bytes: u64,
}

/// An image file in memory.
struct ImageFile<'a> {
    /// Its content; only the start if it is over [`MAX_FILE_BYTES`].
    data: Vec<u8>,
    /// Its size on disk.
    size: u64,
    /// Its format, by its first bytes.
    format: ImageFormat,
    /// Fails once the call must stop.
    check: &'a dyn Fn() -> Result<()>,
}

impl ImageFile<'_> {
    /// The image within `most`, or without data if that cannot be had.
    fn read(self, most: Bounds, shrink: bool) -> std::result::Result<ImageRead, Failure> {
        let (width, height) = self.decoder()?.dimensions();
        if width == 0 || height == 0 {
            return Err(Failure::Broken);
        }
        let media_type = self.format.to_mime_type();
        let described = Image { media_type, width, height, data: Vec::new() };
        let fits = width.max(height) <= most.side && self.size <= most.bytes;
        if !fits && !shrink {
            return Ok(ImageRead { image: described, original: None });
        }
        let smaller_copy = || {
            let (pixels, orientation) = self.decode()?;
            if fits && self.has_whole_frames()? {
                return Ok(None);
            }
            self.shrink(pixels, orientation, most).map(Some)
        };
        match smaller_copy() {
            Ok(None) => {
                Ok(ImageRead { image: Image { data: self.data, ..described }, original: None })
            }
            Ok(Some(image)) => Ok(ImageRead { image, original: Some(described) }),
            Err(Failure::TooLarge) => Ok(ImageRead { image: described, original: None }),
            Err(failure) => Err(failure),
        }
    }

    /// A decoder that has read the header.
    fn decoder(&self) -> std::result::Result<impl ImageDecoder, Failure> {
        // The JPEG decoder copies its input.
        require_memory(self.data.len() as u64)?;
        let mut reader = ImageReader::with_format(Cursor::new(&self.data[..]), self.format);
        reader.limits(decoder_limits());
        Ok(reader.into_decoder()?)
    }

    /// The pixels, of the first frame if there are several, and which way up they are meant.
    fn decode(&self) -> std::result::Result<(DynamicImage, Orientation), Failure> {
        let mut decoder = self.decoder()?;
        let (width, height) = decoder.dimensions();
        let pixels = u64::from(width) * u64::from(height);
        let bytes = decoder.total_bytes();
        if self.size > MAX_FILE_BYTES || pixels > MAX_PIXELS || bytes > MAX_DECODED_BYTES {
            return Err(Failure::TooLarge);
        }
        if !has_its_end(&self.data, self.format) {
            return Err(Failure::Broken);
        }
        require_memory(bytes + pixels * WORKING_BYTES_PER_PIXEL + self.size)?;
        (self.check)()?;
        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        Ok((DynamicImage::from_decoder(decoder)?, orientation))
    }

    /// Decodes every frame of a GIF, which has no other sign of being whole. False if there are too
    /// many to decode, so that only the first can be given.
    fn has_whole_frames(&self) -> std::result::Result<bool, Failure> {
        if self.format != ImageFormat::Gif {
            return Ok(true);
        }
        let mut decoder = GifDecoder::new(Cursor::new(&self.data[..]))?;
        decoder.set_limits(decoder_limits())?;
        let mut pixels = 0;
        for frame in decoder.into_frames() {
            (self.check)()?;
            pixels += frame?.buffer().pixels().len() as u64;
            if pixels > MAX_PIXELS {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A copy within `most`: a PNG if the file was not a JPEG and that fits, and else a JPEG.
    fn shrink(
        &self,
        pixels: DynamicImage,
        orientation: Orientation,
        most: Bounds,
    ) -> std::result::Result<Image, Failure> {
        let mut pixels = if pixels.color().has_alpha() {
            DynamicImage::from(pixels.into_rgba8())
        } else {
            DynamicImage::from(pixels.into_rgb8())
        };
        let longest = |pixels: &DynamicImage| pixels.width().max(pixels.height());
        (self.check)()?;
        pixels = within(pixels, most.side);
        // The copy has no EXIF data to say which way is up.
        pixels.apply_orientation(orientation);
        let mut format =
            if self.format == ImageFormat::Jpeg { ImageFormat::Jpeg } else { ImageFormat::Png };
        loop {
            (self.check)()?;
            let data = encoded(&pixels, format)?;
            if data.len() as u64 <= most.bytes {
                let (width, height) = (pixels.width(), pixels.height());
                return Ok(Image { media_type: format.to_mime_type(), width, height, data });
            } else if format == ImageFormat::Png {
                format = ImageFormat::Jpeg;
            } else if longest(&pixels) == 1 {
                return Err(Failure::TooLarge);
            } else {
                // The size goes with the area, roughly.
                let scale = 0.95 * (most.bytes as f64 / data.len() as f64).sqrt();
                let side = (f64::from(longest(&pixels)) * scale) as u32;
                pixels = within(pixels, side.max(1));
            }
        }
    }
}

fn decoder_limits() -> image::Limits {
    let mut limits = image::Limits::default();
    limits.max_alloc = Some(2 * MAX_DECODED_BYTES);
    limits
}

/// Fails unless `bytes` can be allocated now. The decoders would abort the process instead.
fn require_memory(bytes: u64) -> std::result::Result<(), Failure> {
    memory::reserve(bytes as usize).map(drop).map_err(|_| Failure::TooLarge)
}

/// Whether the file goes on to the end that its format marks. The decoders stop after the first
/// frame, and the JPEG decoder fills what is missing with grey, so they do not notice a cut.
fn has_its_end(data: &[u8], format: ImageFormat) -> bool {
    match format {
        ImageFormat::Png => memchr::memmem::rfind(data, b"IEND\xae\x42\x60\x82").is_some(),
        ImageFormat::WebP => data.first_chunk::<8>().is_some_and(|&[_, _, _, _, length @ ..]| {
            u64::from(u32::from_le_bytes(length)) + 8 <= data.len() as u64
        }),
        ImageFormat::Jpeg => jpeg_has_its_end(data),
        _ => true,
    }
}

/// Follows a JPEG's markers to its end mark. Segments are skipped whole, since a thumbnail in one
/// has an end mark of its own.
fn jpeg_has_its_end(mut data: &[u8]) -> bool {
    while let Some(at) = memchr::memchr(0xff, data) {
        data = &data[at + 1..];
        match *data {
            [0xd9, ..] => return true,
            // Not a marker, padding, or a marker without a segment.
            [0x00 | 0x01 | 0xd0..=0xd8 | 0xff, ..] => {}
            [_, high, low, ..] => {
                let length = usize::from(u16::from_be_bytes([high, low]));
                data = data.get(1 + length..).unwrap_or_default();
            }
            _ => return false,
        }
    }
    false
}

/// `pixels`, scaled down if need be so that neither side is over `side`.
fn within(pixels: DynamicImage, side: u32) -> DynamicImage {
    let longest = pixels.width().max(pixels.height());
    if longest <= side {
        pixels
    } else if longest / 2 >= side {
        // Averaging whole pixels is good enough for a large step, and needs no working memory.
        pixels.thumbnail(side, side)
    } else {
        pixels.resize(side, side, FilterType::Triangle)
    }
}

/// `pixels` as a PNG or a JPEG file.
fn encoded(pixels: &DynamicImage, format: ImageFormat) -> image::ImageResult<Vec<u8>> {
    let mut data = Vec::new();
    if format == ImageFormat::Png {
        let (compression, filter) = (png::CompressionType::Level(3), png::FilterType::Adaptive);
        pixels.write_with_encoder(PngEncoder::new_with_quality(&mut data, compression, filter))?;
    } else {
        JpegEncoder::new_with_quality(&mut data, JPEG_QUALITY).encode_image(&on_white(pixels))?;
    }
    Ok(data)
}

/// `pixels` over a white background, since a JPEG cannot be transparent.
fn on_white(pixels: &DynamicImage) -> RgbImage {
    let Some(transparent) = pixels.as_rgba8() else { return pixels.to_rgb8() };
    RgbImage::from_fn(pixels.width(), pixels.height(), |x, y| {
        let [red, green, blue, alpha] = transparent.get_pixel(x, y).0.map(u32::from);
        [red, green, blue].map(|value| (255 - (255 - value) * alpha / 255) as u8).into()
    })
}
