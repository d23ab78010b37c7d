//! Mending a regex that does not parse, so that its error can give advice that works.
//!
//! Such a pattern is nearly always code in which some punctuation was meant as text.

use fancy_regex::Expr;
use regex_syntax::ast::ErrorKind;
use regex_syntax::ast::parse::Parser;

/// A longer pattern is not mended.
const MAX_BYTES: usize = 300;

/// `pattern` with the punctuation escaped that keeps it from parsing, if that is enough.
pub(super) fn mend(pattern: &str) -> Option<String> {
    let mut mended = pattern.to_owned();
    while mended.len() <= MAX_BYTES {
        let Some(at) = culprit(&mended)? else {
            return (mended != pattern).then_some(mended);
        };
        mended.insert(at, '\\');
    }
    None
}

/// Whether `pattern` parses.
pub(super) fn is_valid(pattern: &str) -> bool {
    pattern.len() <= MAX_BYTES && culprit(pattern) == Some(None)
}

/// The place of the next character to escape: `Some(None)` if `pattern` parses, and `None` if
/// escaping would not help.
fn culprit(pattern: &str) -> Option<Option<usize>> {
    let Err(error) = Parser::new().parse(pattern) else { return Some(None) };
    let at = error.span().start.offset;
    let at = match error.kind() {
        ErrorKind::UnsupportedLookAround | ErrorKind::UnsupportedBackreference => {
            return Expr::parse_tree(pattern).is_ok().then_some(None);
        }
        // These are reported after the brace that is at fault.
        ErrorKind::RepetitionCountDecimalEmpty
        | ErrorKind::RepetitionCountInvalid
        | ErrorKind::RepetitionCountUnclosed
        | ErrorKind::DecimalEmpty
        | ErrorKind::DecimalInvalid => {
            pattern.as_bytes().iter().take(at + 1).rposition(|&b| b == b'{')?
        }
        ErrorKind::ClassUnclosed
        | ErrorKind::GroupUnclosed
        | ErrorKind::GroupUnopened
        | ErrorKind::RepetitionMissing
        | ErrorKind::EscapeUnexpectedEof => at,
        _ => return None,
    };
    b"()[{*+?\\".contains(pattern.as_bytes().get(at)?).then_some(Some(at))
}
