//! Recognises templates: files that are named like code, but are code only once they are filled in.

use crate::problem::{is_word, line_end, line_start};

/// Whether a path has a placeholder, as those of Cookiecutter and Copier projects do.
pub(crate) fn is_template_path(path: &str) -> bool {
    let has = |open, close| path.split_once(open).is_some_and(|(_, rest)| rest.contains(close));
    has("{{", "}}") || has("{%", "%}")
}

/// Whether the line that holds `at` has a template's tag outside its quotes.
pub(crate) fn has_tag_on_line(text: &str, at: usize) -> bool {
    let (text, at) = (text.as_bytes(), at.min(text.len()));
    let line = &text[line_start(text, at)..line_end(text, at)];
    let mut quote = None;
    for (index, &byte) in line.iter().enumerate() {
        match (quote, byte) {
            (None, b'"' | b'\'' | b'`') => quote = Some(byte),
            (Some(open), _) if open == byte => quote = None,
            (None, b'{' | b'<') if starts_with_tag(&line[..index], &line[index..]) => return true,
            _ => {}
        }
    }
    false
}

/// Whether `rest` starts with a tag of Jinja, Handlebars, ERB or their kin. `before` precedes it.
fn starts_with_tag(before: &[u8], rest: &[u8]) -> bool {
    const MAX_TAG_BYTES: usize = 200;
    let inside = |open: &[u8], close: &[u8]| {
        let rest = rest[..rest.len().min(MAX_TAG_BYTES)].strip_prefix(open)?;
        Some(&rest[..memchr::memmem::find(rest, close)?])
    };
    // JSX has `style={{ color }}`, and several languages `{{1, 2}}`.
    let is_attribute = matches!(before, [.., name, b'='] if is_word(*name));
    let is_placeholder = |name: &[u8]| {
        name.iter().any(u8::is_ascii_alphabetic) && !name.iter().any(|byte| b":,;".contains(byte))
    };
    inside(b"{%", b"%}").is_some()
        || inside(b"<%", b"%>").is_some()
        || inside(b"{#", b"#}").is_some()
        || (!is_attribute && inside(b"{{", b"}}").is_some_and(is_placeholder))
}

/// Whether some line of `text` starts with a statement of a template, such as `{% if x %}`.
pub(crate) fn has_statement_line(text: &str) -> bool {
    text.lines().map(str::trim).any(|line| {
        (line.starts_with("{%") || line.starts_with("<%")) && starts_with_tag(b"", line.as_bytes())
    })
}
