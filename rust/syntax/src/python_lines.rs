//! A second try at Python that its grammar rejects.
//!
//! Inside brackets, Python ignores indentation. The grammar can take a line there that is indented
//! less than its block for the end of the block, and then nests the rest of the file wrongly.

/// `text` with spaces for the line endings and comments inside brackets, so at the same offsets.
/// `None` if that changes nothing, or if the brackets do not balance.
pub(crate) fn join_bracketed_lines(text: &[u8]) -> Option<Vec<u8>> {
    let mut joined = text.to_vec();
    let (mut at, mut depth) = (0, 0_usize);
    while let Some(&byte) = text.get(at) {
        let end = match byte {
            b'"' | b'\'' => string_end(text, at)?,
            b'#' => memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |length| at + length),
            _ => at + 1,
        };
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.checked_sub(1)?,
            b'#' | b'\n' | b'\\' if depth > 0 => joined[at..end].fill(b' '),
            _ => {}
        }
        at = end;
    }
    (depth == 0 && joined != text).then_some(joined)
}

/// The end of the string whose first quote is at `start`.
fn string_end(text: &[u8], start: usize) -> Option<usize> {
    let triple = [text[start]; 3];
    let quote = if text[start..].starts_with(&triple) { &triple[..] } else { &triple[..1] };
    let mut at = start + quote.len();
    while !text.get(at..)?.starts_with(quote) {
        at += if text.get(at) == Some(&b'\\') { 2 } else { 1 };
    }
    Some(at + quote.len())
}
