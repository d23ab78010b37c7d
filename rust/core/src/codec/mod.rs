//! Detecting, decoding and encoding text. Every tool uses this, so all see a file alike.
//!
//! `detect` holds the rule by which a file's encoding is chosen, and `stated` the encodings that
//! callers gave in its place. `decode` turns bytes into text, and `encode` turns text back.

mod decode;
mod detect;
mod encode;
mod encoding;
mod form;
mod stated;
#[cfg(test)]
mod tests;

pub(crate) use decode::Decoder;
pub use decode::decode;
pub use detect::detect;
pub(crate) use detect::{
    SNIFF_BYTES, Utf8Stream, detect_file, is_plain_file, is_utf8, may_be_plain, sniff, utf8_start,
};
pub use encode::{Irregular, encode, irregulars};
pub use encoding::Encoding;
pub use form::TextForm;
pub use stated::Stated;
pub(crate) use stated::StatedEncodings;

/// How much of a stream is handled at a time.
const CHUNK_BYTES: usize = 64 * 1024;
