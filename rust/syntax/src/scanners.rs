//! Guards for the hand-written C scanners of three grammars, each of which some text can crash.
//!
//! | scanner | what kills the process | guard |
//! |---|---|---|
//! | Python | 384 or more levels of indentation overrun its 1,024 bytes of state | such text is refused |
//! | Ruby | a heredoc's name of 256 characters or more fails an assertion | its `<<` is hidden |
//! | Ruby | open heredocs and strings overrun its state by one byte | it is given a larger buffer |
//! | shell | `isdigit` reads past its table for a character beyond Latin-1 | those are hidden |
//!
//! Hiding keeps every offset, and names are cut from the real text.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::{c_char, c_uint, c_void};
use std::sync::OnceLock;

use tree_sitter::Language;

use crate::once::get_or_make;
use crate::unparsed::Unparsed;

/// The most widths of indentation in one Python file. Python itself allows 100 levels.
const MAX_INDENT_WIDTHS: usize = 350;
/// The most characters in the name of a Ruby heredoc.
const MAX_HEREDOC_NAME: usize = 255;
/// The size of the buffer in which tree-sitter has a scanner save its state.
const STATE_BYTES: usize = 1024;

/// For a grammar that any text may be given to.
pub(crate) fn unguarded(text: &[u8]) -> Result<Cow<'_, [u8]>, Unparsed> {
    Ok(Cow::Borrowed(text))
}

/// Refuses text that could fill the scanner's stack of indents, on which each width differs.
pub(crate) fn guard_python(text: &[u8]) -> Result<Cow<'_, [u8]>, Unparsed> {
    let mut widths = BTreeSet::new();
    // A line that holds only a backslash adds its width to the next line's, which makes a new one.
    let mut continued = 0;
    for line in text.split(|byte| b"\n\r\x0c\0".contains(byte)) {
        let indent = line.iter().take_while(|byte| b" \t".contains(byte));
        let (length, width) = indent.fold((0, 0), |(length, width), &byte| {
            (length + 1, width + if byte == b'\t' { 8 } else { 1 })
        });
        widths.insert(width);
        continued += usize::from(&line[length..] == b"\\");
        if widths.len() + continued > MAX_INDENT_WIDTHS {
            return Err(Unparsed::TooDeep);
        }
    }
    Ok(Cow::Borrowed(text))
}

/// Turns each `<<` that could open a heredoc with an overlong name into another operator.
pub(crate) fn guard_ruby(text: &[u8]) -> Result<Cow<'_, [u8]>, Unparsed> {
    let mut guarded = Cow::Borrowed(text);
    for at in memchr::memchr_iter(b'<', text) {
        let Some(rest) = text[at..].strip_prefix(b"<<") else { continue };
        let name = rest.strip_prefix(b"~").or(rest.strip_prefix(b"-")).unwrap_or(rest);
        let is_overlong = name.len() > MAX_HEREDOC_NAME
            && match name[0] {
                quote @ (b'\'' | b'"' | b'`') => !name[1..=MAX_HEREDOC_NAME].contains(&quote),
                _ => name[..MAX_HEREDOC_NAME]
                    .iter()
                    .all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 0x80),
            };
        if is_overlong {
            guarded.to_mut()[at..at + 2].copy_from_slice(b"+ ");
        }
    }
    Ok(guarded)
}

/// Turns each byte beyond ASCII into a letter.
pub(crate) fn guard_shell(text: &[u8]) -> Result<Cow<'_, [u8]>, Unparsed> {
    Ok(text.iter().map(|&byte| if byte.is_ascii() { byte } else { b'x' }).collect())
}

type Serialize = unsafe extern "C" fn(scanner: *mut c_void, state: *mut c_char) -> c_uint;

/// `TSLanguage` in version 14 of tree-sitter's ABI. Pointers that are only copied are `usize`.
#[repr(C)]
#[derive(Clone, Copy)]
struct GrammarTable {
    counts: [u32; 9],
    max_alias_sequence_length: u16,
    tables: [usize; 13],
    lexers: [usize; 2],
    keyword_capture_token: u16,
    scanner_tables: [usize; 2],
    scanner_create_destroy_scan: [usize; 3],
    scanner_serialize: Serialize,
    scanner_deserialize: usize,
    primary_state_ids: usize,
}

/// The Ruby grammar's own table.
fn ruby_table() -> GrammarTable {
    // SAFETY: the pinned crate's table is static and has this layout, which a test checks.
    unsafe { *tree_sitter_ruby::LANGUAGE.into_raw()().cast() }
}

/// The Ruby grammar, with [`serialize_ruby`] in place of its scanner's function.
pub(crate) fn ruby_grammar() -> Language {
    static TABLE: OnceLock<GrammarTable> = OnceLock::new();
    let table =
        get_or_make(&TABLE, || GrammarTable { scanner_serialize: serialize_ruby, ..ruby_table() });
    // SAFETY: the table is static, and valid since it is a copy of a valid one.
    unsafe { Language::from_raw(std::ptr::from_ref(table).cast()) }
}

/// Saves the scanner's state, or nothing if it is too large, as the scanner itself means to.
unsafe extern "C" fn serialize_ruby(scanner: *mut c_void, state: *mut c_char) -> c_uint {
    let mut roomy = std::mem::MaybeUninit::<[c_char; 2 * STATE_BYTES]>::uninit();
    // SAFETY: the scanner writes at most one byte past `STATE_BYTES`, which is the size of `state`.
    unsafe {
        let length = (ruby_table().scanner_serialize)(scanner, roomy.as_mut_ptr().cast());
        if length as usize > STATE_BYTES {
            return 0;
        }
        state.copy_from_nonoverlapping(roomy.as_ptr().cast(), length as usize);
        length
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    unsafe extern "C" {
        fn tree_sitter_ruby_external_scanner_serialize(_: *mut c_void, _: *mut c_char) -> c_uint;
    }

    #[test]
    fn the_ruby_table_has_the_layout_that_is_copied() {
        assert_eq!(ruby_grammar().abi_version(), 14);
        let own: Serialize = tree_sitter_ruby_external_scanner_serialize;
        assert!(std::ptr::fn_addr_eq(ruby_table().scanner_serialize, own));
    }
}
