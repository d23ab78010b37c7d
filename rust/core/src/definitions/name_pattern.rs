//! The pattern of a search for definitions: a regex for a whole name, after those for its containers.
//!
//! `::` and `\.` separate names. So does a bare `.` between two names, as in `Cart.total`, but not
//! one that is repeated, as in `get.*`. Each alternative of a top-level `|` has its own containers.

use grep_matcher::Matcher;
use toolroll_syntax::Definition;

use crate::grep::Pattern;
use crate::{Code, Deadline, PatternOptions, Result};

/// The most names and containers in one pattern that are not plain text. Each is compiled.
const MAX_REGEXES: usize = 256;

/// A compiled pattern.
pub(super) struct NamePattern<'a> {
    /// Each is a name, and then its containers from the innermost out.
    alternatives: Vec<Vec<Name<'a>>>,
    /// A regex that matches, as a word, on the line of every such definition.
    pub in_text: String,
}

/// What one name must be.
enum Name<'a> {
    Exactly(String),
    Matching(Pattern<'a>),
}

impl<'a> NamePattern<'a> {
    pub fn new(text: &str, options: PatternOptions, deadline: &'a Deadline<'a>) -> Result<Self> {
        let text = &if options.literal { regex_syntax::escape(text) } else { text.to_owned() };
        let options = PatternOptions { ignore_case: options.ignore_case, ..Default::default() };
        if regex_syntax::escape(text) != *text {
            // A mistake is reported in the pattern as it was given, not in one of its parts.
            Pattern::new(text, options, deadline)?;
        }
        let mut regexes = 0;
        let mut compile = |name: &String| {
            if !options.ignore_case && regex_syntax::escape(name) == *name {
                return Ok(Name::Exactly(name.clone()));
            }
            regexes += 1;
            if regexes > MAX_REGEXES {
                let message =
                    format!("The pattern has over {MAX_REGEXES} parts. Search for fewer.");
                return Err(Code::InvalidInput.because(message));
            }
            Pattern::new(&format!("^(?:{name})$"), options, deadline).map(Name::Matching)
        };
        let mut split = split(text);
        // A name may itself hold a separator, as the shell function `log::info` does.
        let qualified = split.iter().filter(|names| names.len() > 1);
        let unsplit: Vec<_> = qualified.map(|names| vec![names.join(r"(?:\.|::)")]).collect();
        let own_names = split.iter().filter_map(|names| names.last());
        let in_text = own_names.map(|name| format!("(?:{name})")).collect::<Vec<_>>().join("|");
        split.extend(unsplit);
        let alternatives = split.iter().map(|names| names.iter().rev().map(&mut compile).collect());
        Ok(NamePattern { alternatives: alternatives.collect::<Result<_>>()?, in_text })
    }

    pub fn matches(&self, definition: &Definition<'_>) -> bool {
        self.alternatives.iter().any(|wanted| {
            let mut names = std::iter::once(definition.name).chain(definition.containers());
            wanted.iter().all(|wanted| names.next().is_some_and(|name| wanted.matches(name)))
        })
    }
}

impl Name<'_> {
    /// A private member in JavaScript matches with or without its `#`.
    fn matches(&self, name: &str) -> bool {
        self.is(name) || name.strip_prefix('#').is_some_and(|name| self.is(name))
    }

    fn is(&self, name: &str) -> bool {
        match self {
            Name::Exactly(wanted) => wanted == name,
            Name::Matching(pattern) => pattern.is_match(name.as_bytes()).unwrap_or(false),
        }
    }
}

/// The alternatives of `regex`, each as its names from the outermost in. Anchors are left out, since
/// a name is matched whole, and leading flags such as `(?i)` are given to every name.
fn split(regex: &str) -> Vec<Vec<String>> {
    let flags = regex.strip_prefix("(?").and_then(|rest| rest.split_once(')'));
    let flags = flags.filter(|(letters, _)| letters.chars().all(|c| c.is_ascii_alphabetic()));
    let (flags, mut rest) = regex.split_at(flags.map_or(0, |(letters, _)| letters.len() + 3));
    let (mut alternatives, mut names, mut name) = (Vec::new(), Vec::new(), String::new());
    let mut depth = 0;
    while !rest.is_empty() {
        let (token, after) = rest.split_at(token_length(rest));
        rest = after;
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let is_between_names = name.ends_with(|c| is_word(c) || ")]*+".contains(c))
            && after.starts_with(|c| is_word(c) || "([~#.\\$".contains(c));
        depth += i32::from(token == "(") - i32::from(token == ")");
        match token {
            // The `$` of `$state` is part of a name.
            "$" if after.starts_with(is_word) => name.push_str(r"\$"),
            "^" | "$" | r"\A" | r"\z" => {}
            "|" if depth == 0 => {
                names.push(format!("{flags}{}", std::mem::take(&mut name)));
                alternatives.push(std::mem::take(&mut names));
            }
            "::" | r"\." | "." if depth == 0 && (token != "." || is_between_names) => {
                if !name.is_empty() {
                    names.push(format!("{flags}{}", std::mem::take(&mut name)));
                }
            }
            _ => name.push_str(token),
        }
    }
    names.push(format!("{flags}{name}"));
    alternatives.push(names);
    alternatives
}

/// The length of the escape, class, `::` or single character that `regex` starts with.
fn token_length(regex: &str) -> usize {
    let mut characters = regex.char_indices();
    let mut class_depth = 0;
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => _ = characters.next(),
            ':' if regex.starts_with("::") => return 2,
            '[' => class_depth += 1,
            ']' if class_depth > 0 && !regex[..at].ends_with('[') => class_depth -= 1,
            _ => {}
        }
        if class_depth == 0 {
            break;
        }
    }
    characters.offset()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_splits_at_separators_and_top_level_bars() {
        for (regex, expected) in [
            ("total", "total"),
            ("^total$", "total"),
            ("Cart.total|a::b::c", "Cart/total a/b/c"),
            (r"Cart\..*", "Cart/.*"),
            ("get.*Name", "get.*Name"),
            ("(Cart|Order).t[^.|]+", "(Cart|Order)/t[^.|]+"),
            ("(?i)cart.total", "(?i)cart/(?i)total"),
            ("$state|::é", r"\$state é"),
        ] {
            let found: Vec<_> = split(regex).iter().map(|names| names.join("/")).collect();
            assert_eq!(found.join(" "), expected);
        }
    }
}
