//! Estimates the work of parsing JavaScript or TypeScript, before the parser is run.
//!
//! At `(` the parser tries an arrow function, and at TypeScript's `<` it tries type arguments. If
//! that fails it parses the same tokens again, and frees nothing. It remembers the failed arrows,
//! so each one that is open adds a pass. It forgets the type arguments, so those multiply the passes
//! over any brackets inside them: thirty levels of `a<{[` would take gigabytes.

use crate::limits::{MAX_NESTING, Unchecked};
use crate::problem::{is_word, line_end};

/// The most tokens that the parser may visit, with every pass counted.
const MAX_VISITS: u64 = 2_000_000;
/// The most for each byte of a text, beyond [`FREE_VISITS`]. The memory allowed is in proportion.
const VISITS_PER_BYTE: u64 = 4;
const FREE_VISITS: u64 = 50_000;

/// What is open within one pair of brackets.
#[derive(Clone, Copy)]
struct Level {
    /// How many times the type arguments around these brackets may have them parsed.
    passes: u64,
    /// The possible arrow functions that are open around these brackets.
    outer_arrows: u64,
    /// The `<` and the `=>` of the current expression.
    angles: u64,
    arrows: u64,
    /// Whether the brackets are the `${}` of a template literal.
    in_template: bool,
}

/// Fails if `text` is nested too deeply, or could be parsed too many times over.
pub(crate) fn require_cheap(text: &str, is_typescript: bool) -> Result<(), Unchecked> {
    let text = text.as_bytes();
    let max_visits = MAX_VISITS.min(FREE_VISITS + VISITS_PER_BYTE * text.len() as u64);
    let mut level = Level { passes: 1, outer_arrows: 0, angles: 0, arrows: 0, in_template: false };
    let mut outer = Vec::new();
    let mut visits = 0_u64;
    let mut last: &[u8] = b";";
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        let start = at;
        at += 1;
        let next = text.get(at).copied().unwrap_or(0);
        let follows_value = is_word(last[0]) || matches!(last[0], b')' | b']' | b'"' | b'\'');
        let mut opens = None;
        match byte {
            _ if byte.is_ascii_whitespace() => continue,
            b'/' if next == b'/' => {
                at = line_end(text, at);
                continue;
            }
            b'/' if next == b'*' => {
                let length = memchr::memmem::find(&text[at + 1..], b"*/");
                at = length.map_or(text.len(), |length| at + length + 3);
                continue;
            }
            b'/' if (!follows_value || last == b"return") && last != b"<" && next != b'>' => {
                at = literal_end(text, at, b'/');
            }
            b'"' | b'\'' => at = literal_end(text, at, byte),
            b'(' | b'[' | b'{' => opens = Some(false),
            b')' | b']' | b'}' | b'`' => {
                let in_template = byte == b'`' || level.in_template;
                if byte != b'`' {
                    level = outer.pop().unwrap_or(level);
                }
                if in_template {
                    at = template_end(text, at);
                    opens = text[..at].ends_with(b"${").then_some(true);
                }
            }
            b'<' if is_typescript && next != b'=' => level.angles += 1,
            b'>' => level.angles = level.angles.saturating_sub(1),
            b'=' if next == b'>' => {
                at += 1;
                // Only after `a ? (b) : c` can an arrow's body be parsed twice.
                level.arrows += u64::from(is_typescript && last != b")");
            }
            b';' => (level.angles, level.arrows) = (0, 0),
            b',' => level.arrows = 0,
            b'&' | b'|' if next == byte => level.angles = 0,
            _ if is_word(byte) => {
                at += text[at..].iter().take_while(|&&byte| is_word(byte)).count()
            }
            _ => {}
        }
        let passes = level.passes.saturating_mul(1 + level.angles);
        let arrows = level.outer_arrows + level.arrows;
        visits = visits.saturating_add(passes.saturating_mul(1 + arrows));
        if let Some(in_template) = opens {
            let may_be_arrow = byte == b'(' && (!follows_value || is_before_arrow(last));
            outer.push(level);
            let outer_arrows = arrows + u64::from(may_be_arrow);
            level = Level { passes, outer_arrows, angles: 0, arrows: 0, in_template };
        }
        if visits > max_visits || outer.len() > MAX_NESTING {
            return Err(Unchecked::TooDeep);
        }
        last = &text[start..at];
    }
    Ok(())
}

fn is_before_arrow(word: &[u8]) -> bool {
    matches!(word, b"async" | b"return" | b"yield" | b"throw" | b"default" | b"case" | b"of")
}

/// The offset after the string or regex whose content starts at `at`, or at the end of its line.
fn literal_end(text: &[u8], mut at: usize, quote: u8) -> usize {
    let mut in_class = false;
    while let Some(&byte) = text.get(at).filter(|&&byte| byte != b'\n') {
        at += if byte == b'\\' { 2 } else { 1 };
        match byte {
            b'[' | b']' if quote == b'/' => in_class = byte == b'[',
            _ if byte == quote && !in_class => break,
            _ => {}
        }
    }
    at.min(text.len())
}

/// The offset after the next backtick or `${` of a template literal.
fn template_end(text: &[u8], mut at: usize) -> usize {
    loop {
        match text.get(at..).unwrap_or_default() {
            [] => return text.len(),
            [b'`', ..] => return at + 1,
            [b'$', b'{', ..] => return at + 2,
            [b'\\', ..] => at += 2,
            _ => at += 1,
        }
    }
}
