//! Brace expansion: `a.{b,c}` becomes `a.b` and `a.c`.

use crate::{Code, Result};

const MAX_ALTERNATIVES: usize = 1024;
const MAX_DEPTH: usize = 32;

/// Every pattern that `pattern` stands for. A brace without its partner is plain text.
pub(super) fn expand(pattern: &[u8]) -> Result<Vec<Vec<u8>>> {
    expand_at(pattern, 0)
}

/// [`expand`] for a pattern that is inside `depth` pairs of braces.
fn expand_at(mut pattern: &[u8], depth: usize) -> Result<Vec<Vec<u8>>> {
    let too_many = || {
        Code::InvalidInput.because(format!(
            "The braces nest past {MAX_DEPTH} or give over {MAX_ALTERNATIVES} patterns. Use * or fewer."
        ))
    };
    let mut patterns = vec![Vec::new()];
    while let Some(marks) = first_group(pattern) {
        let mut choices = Vec::new();
        for pair in marks.windows(2) {
            if depth == MAX_DEPTH {
                return Err(too_many());
            }
            let choice = &pattern[pair[0] + 1..pair[1]];
            choices.extend(expand_at(choice, depth + 1)?);
            // The space in `{a, b}` is seldom meant, but a name can have one, so both count.
            let trimmed = choice.trim_ascii();
            if (1..choice.len()).contains(&trimmed.len()) && !trimmed.ends_with(b"\\") {
                choices.extend(expand_at(trimmed, depth + 1)?);
            }
            if patterns.len() * choices.len() > MAX_ALTERNATIVES {
                return Err(too_many());
            }
        }
        let before = &pattern[..marks[0]];
        patterns = patterns
            .iter()
            .flat_map(|head| choices.iter().map(move |choice| [head, before, choice].concat()))
            .collect();
        pattern = &pattern[marks[marks.len() - 1] + 1..];
    }
    for head in &mut patterns {
        head.extend_from_slice(pattern);
    }
    Ok(patterns)
}

/// The positions of the `{`, the commas and the `}` of the first group that closes. Commas of the
/// groups inside it are not among them.
fn first_group(pattern: &[u8]) -> Option<Vec<usize>> {
    // The groups that are open, the innermost last.
    let mut open: Vec<Vec<usize>> = Vec::new();
    // The earliest group that has closed, which is the answer if those around it never do.
    let mut first: Option<Vec<usize>> = None;
    let mut at = 0;
    while let Some(&byte) = pattern.get(at) {
        match byte {
            b'\\' => at += 1,
            b'[' => at += super::segment::class_len(&pattern[at..]).map_or(0, |len| len - 1),
            b'{' => open.push(vec![at]),
            b',' => {
                if let Some(group) = open.last_mut() {
                    group.push(at);
                }
            }
            b'}' => {
                if let Some(mut group) = open.pop() {
                    group.push(at);
                    if open.is_empty() {
                        return Some(group);
                    }
                    if first.as_ref().is_none_or(|first| group[0] < first[0]) {
                        first = Some(group);
                    }
                }
            }
            _ => {}
        }
        at += 1;
    }
    first
}
