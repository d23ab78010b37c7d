//! What a read is asked for, and the limits that it works within.

use crate::EscapedPath;
use crate::codec::Encoding;

/// Which page to read. A cap that is not wanted is `usize::MAX`.
pub struct ReadRequest {
    /// The file.
    pub path: EscapedPath,
    /// The first line, from 1; negative counts from the end.
    pub offset: i64,
    /// The most lines to give.
    pub limit: usize,
    /// The character at which the first line starts, from 1.
    pub column: usize,
    /// The most characters to show of a line.
    pub width: usize,
    /// The page ends once it holds this much text.
    pub max_bytes: usize,
    /// The file's encoding, in place of the guess.
    pub encoding: Option<Encoding>,
    /// Whether an image is made small enough for a model.
    pub shrink_image: bool,
}

impl ReadRequest {
    /// The most characters to show of the first line. A line that is asked for alone or by column
    /// is cut by `max_bytes` only, so that a long line can be read in few calls.
    pub(super) fn first_width(&self) -> usize {
        let is_singled_out = self.column > 1 || self.limit == 1;
        if is_singled_out && self.max_bytes != usize::MAX { self.max_bytes } else { self.width }
    }
}

/// The limits that do not change from one read to the next.
#[derive(Clone, Copy)]
pub struct ReadLimits {
    /// A file up to this size is read whole, for its digest, its encoding and its number of lines.
    pub whole_bytes: u64,
    /// The largest image whose data is given, by its size in base64.
    pub image_base64_bytes: u64,
    /// The longest side of an image whose data is given.
    pub image_side_pixels: usize,
}
