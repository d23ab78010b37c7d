//! Paths as raw bytes, and the escaped text form that tools show and accept back.
//!
//! A file name need not be UTF-8 and may hold a newline, yet a model must be able to name the file.

use std::cmp::Ordering;
use std::fmt::Write;

/// `bytes` as text. Undecodable bytes and control characters become `\xNN`, and so does a backslash
/// that would otherwise read as the start of such an escape.
pub fn show(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    if bytes.iter().all(|&byte| (b' '..=b'~').contains(&byte) && byte != b'\\') {
        text.extend(bytes.iter().map(|&byte| char::from(byte)));
        return text;
    }
    let escape = |text: &mut String, bytes: &[u8]| {
        for byte in bytes {
            // Writing to a `String` cannot fail.
            _ = write!(text, "\\x{byte:02x}");
        }
    };
    for chunk in bytes.utf8_chunks() {
        for (at, character) in chunk.valid().char_indices() {
            let rest = &chunk.valid().as_bytes()[at..];
            if character.is_control() || escaped_byte(rest).is_some() {
                escape(&mut text, &rest[..character.len_utf8()]);
            } else {
                text.push(character);
            }
        }
        escape(&mut text, chunk.invalid());
    }
    text
}

/// The inverse of [`show`]. Other backslashes, such as systemd's `\x2d`, stay as they are.
pub(crate) fn parse(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    while let Some(&first) = text.first() {
        let (byte, width) = escaped_byte(text).map_or((first, 1), |byte| (byte, 4));
        bytes.push(byte);
        text = &text[width..];
    }
    bytes
}

/// The byte that a `\xNN` at the start of `text` stands for, if [`show`] could have written it.
pub(crate) fn escaped_byte(text: &[u8]) -> Option<u8> {
    let [b'\\', b'x', high, low, ..] = *text else { return None };
    let byte = (char::from(high).to_digit(16)? * 16 + char::from(low).to_digit(16)?) as u8;
    (byte == b'\\' || !(b' '..=b'~').contains(&byte)).then_some(byte)
}

/// `folder/name`. An absolute path never ends in a slash here, so `/` itself is empty.
pub(crate) fn join(folder: &[u8], name: &[u8]) -> Vec<u8> {
    [folder, b"/", name].concat()
}

/// The non-empty components of `path`, without `.`.
pub(crate) fn components(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/').filter(|name| !matches!(*name, b"" | b"."))
}

/// What comes before and after the last slash.
pub(crate) fn split_last(path: &[u8]) -> (&[u8], &[u8]) {
    memchr::memrchr(b'/', path).map_or((b"", path), |at| (&path[..at], &path[at + 1..]))
}

/// What follows `folder` in `path`, if it starts with that folder. Only the text is compared.
pub(crate) fn below<'a>(folder: &[u8], path: &'a [u8]) -> Option<&'a [u8]> {
    match path.strip_prefix(folder)? {
        [] => Some(b""),
        [b'/', rest @ ..] => Some(rest),
        _ => None,
    }
}

/// Compares in path order, which goes component by component: `a/b` comes before `a.txt`.
pub(crate) fn compare(a: &[u8], b: &[u8]) -> Ordering {
    components(a).cmp(components(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_survives_being_shown() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let alphabet = b"\\x5cf0a\n\xc2\x85\xc3\xa9\xff";
            let name: Vec<u8> =
                (0..random.usize(..9)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            let shown = show(&name);
            assert!(!shown.contains(char::is_control), "{shown}");
            assert_eq!(parse(shown.as_bytes()), name, "{shown}");
        }
    }

    #[test]
    fn only_odd_bytes_are_escaped() {
        assert_eq!(show(b"caf\xc3\xa9\xff\ta\\x2db"), "café\\xff\\x09a\\x2db");
    }

    #[test]
    fn a_look_alike_sibling_is_not_below() {
        assert_eq!(below(b"/ws", b"/ws-old/a"), None);
        assert_eq!(below(b"/ws", b"/ws/a"), Some(&b"a"[..]));
    }
}
