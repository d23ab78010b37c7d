//! The plain text that a line must hold to match a regex, and a search for the lines that hold it.
//!
//! Most text that is read has no match. Substring searches show that far faster than a regex
//! does, above all one with `.*`, or with a `\b` on text that is not ASCII. And if no line holds the
//! text, the regex is never compiled, which would take longer than the rest of an indexed search.

use aho_corasick::packed;
use grep_matcher::LineMatchKind;
use memchr::memmem::Finder;
use regex_syntax::hir::{Hir, HirKind};

/// The most alternatives that are followed.
const MAX_BRANCHES: usize = 16;
/// The most texts that are checked for one alternative.
const MAX_TEXTS: usize = 4;
/// The shortest text that is worth searching for. A shorter one is on too many lines.
const MIN_LEAD_BYTES: usize = 3;

/// Alternatives, each a list of texts. Every match holds all the texts of at least one.
type Branches<'h> = Vec<Vec<&'h [u8]>>;

/// Finds the lines that hold the texts that a regex requires.
pub(super) struct RequiredText {
    /// The texts of each alternative. The first, its *lead*, is the one likely to be rarest.
    branches: Vec<Vec<Finder<'static>>>,
    /// Finds any lead, if there are several alternatives.
    leads: Option<packed::Searcher>,
    /// Whether the regex is nothing but a choice of texts, so that a line with one matches.
    is_sufficient: bool,
}

impl RequiredText {
    /// What `hir`, which matches within a line, requires. `None` if that would not speed a search up.
    pub fn of(hir: &Hir) -> Option<RequiredText> {
        let mut branches = branches_of(hir);
        for texts in &mut branches {
            texts.sort_by_key(|text| std::cmp::Reverse(rarity(text)));
            texts.truncate(MAX_TEXTS);
            texts.first().filter(|lead| lead.len() >= MIN_LEAD_BYTES)?;
        }
        let leads = match branches.len() {
            1 => None,
            _ => Some(packed::Searcher::new(branches.iter().map(|texts| texts[0]))?),
        };
        let finders = |texts: &Vec<&[u8]>| {
            texts.iter().map(|text| Finder::new(text).into_owned()).collect::<Vec<_>>()
        };
        Some(RequiredText {
            branches: branches.iter().map(finders).collect(),
            leads,
            is_sufficient: is_choice_of_texts(hir),
        })
    }

    /// A place in the first of `lines` that holds all the texts of some alternative.
    pub fn first_line(&self, lines: &[u8]) -> Option<LineMatchKind> {
        let mut from = 0;
        loop {
            let rest = &lines[from..];
            let (at, branch) = match &self.leads {
                Some(leads) => {
                    leads.find(rest).map(|lead| (lead.start(), lead.pattern().as_usize()))?
                }
                None => (self.branches[0][0].find(rest)?, 0),
            };
            if self.is_sufficient {
                return Some(LineMatchKind::Confirmed(from + at));
            } else if self.branches[branch].len() == 1 {
                return Some(LineMatchKind::Candidate(from + at));
            }
            let start = memchr::memrchr(b'\n', &rest[..at]).map_or(0, |end| end + 1);
            let end = memchr::memchr(b'\n', &rest[at..]).map_or(rest.len(), |len| at + len);
            let holds = |text: &Finder<'_>| text.find(&rest[start..end]).is_some();
            if self.branches.iter().any(|texts| texts.iter().all(holds)) {
                return Some(LineMatchKind::Candidate(from + at));
            }
            from += end;
        }
    }
}

/// Whether `hir` is one text, or a choice of texts. `is_alternation_literal` will not do: it also holds
/// for a sequence of those, such as `get_(?:name|size)`.
fn is_choice_of_texts(hir: &Hir) -> bool {
    match hir.kind() {
        HirKind::Literal(_) => true,
        HirKind::Alternation(parts) => {
            parts.iter().all(|part| matches!(part.kind(), HirKind::Literal(_)))
        }
        _ => false,
    }
}

/// A guess at how rare `text` is: the longer the rarer, and a capital counts for more.
fn rarity(text: &[u8]) -> (bool, usize) {
    let capitals = text.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    (text.len() >= MIN_LEAD_BYTES, text.len() + 2 * capitals)
}

/// What the matches of `hir` hold. One alternative with no texts says that nothing is known.
fn branches_of(hir: &Hir) -> Branches<'_> {
    let unknown = || vec![Vec::new()];
    match hir.kind() {
        HirKind::Literal(text) => vec![vec![&text.0]],
        HirKind::Capture(capture) => branches_of(&capture.sub),
        HirKind::Repetition(repeat) if repeat.min > 0 => branches_of(&repeat.sub),
        HirKind::Concat(parts) => parts.iter().map(branches_of).fold(unknown(), both),
        HirKind::Alternation(parts) if parts.len() <= MAX_BRANCHES => {
            let all: Branches<'_> = parts.iter().flat_map(branches_of).collect();
            if all.len() > MAX_BRANCHES || all.iter().any(Vec::is_empty) { unknown() } else { all }
        }
        _ => unknown(),
    }
}

/// What a match of one piece and then another holds. If that is too many alternatives, the second
/// piece is left out.
fn both<'h>(mut first: Branches<'h>, second: Branches<'h>) -> Branches<'h> {
    if let [texts] = &second[..] {
        first.iter_mut().for_each(|own| own.extend(texts));
        first
    } else if first.len() * second.len() > MAX_BRANCHES {
        first
    } else {
        first.iter().flat_map(|a| second.iter().map(move |b| [&a[..], b].concat())).collect()
    }
}

#[cfg(test)]
mod tests {
    use grep_matcher::Matcher;

    use super::*;

    #[test]
    fn no_matching_line_is_passed_over_and_none_is_confirmed_wrongly() {
        let words = ["abc", "abcd", "Bcd", "xyz", "é", " ", "x"];
        let groups = ["|", "|", "(", "(?:", ")", ")", "(?:abc|xyz)"];
        let syntax = [&groups[..], &["?", "+", "{0,2}", ".*", r"\b", "[ax]", "(?i)"]].concat();
        let mut random = fastrand::Rng::with_seed(9);
        let (mut passed_over, mut confirmed) = (0, 0);
        for _ in 0..crate::fuzz_rounds(4000) {
            let mut pattern = String::new();
            for _ in 0..random.usize(1..9) {
                let pieces = if random.u8(..5) < 3 { &words[..] } else { &syntax[..] };
                pattern += pieces[random.usize(..pieces.len())];
            }
            let Ok(hir) = regex_syntax::parse(&pattern) else { continue };
            let Some(required) = RequiredText::of(&hir) else { continue };
            let regex = grep_regex::RegexMatcher::new(&pattern).unwrap();
            let matches = |line: &[u8]| regex.is_match(line).unwrap();
            let pieces = [&words[..], &["\n"]].concat();
            let text: String = (0..300).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let mut rest = text.as_bytes();
            while !rest.is_empty() {
                let found = required.first_line(rest);
                let at = match found {
                    Some(LineMatchKind::Confirmed(at) | LineMatchKind::Candidate(at)) => at,
                    None => usize::MAX,
                };
                let mut end = 0;
                for line in rest.split_inclusive(|&byte| byte == b'\n') {
                    end += line.len();
                    if at < end {
                        let is_confirmed = matches!(found, Some(LineMatchKind::Confirmed(_)));
                        assert!(!is_confirmed || matches(line), "{pattern:?} in {line:?}");
                        confirmed += usize::from(is_confirmed);
                        break;
                    }
                    assert!(!matches(line), "{pattern:?} in {line:?}");
                    passed_over += 1;
                }
                rest = &rest[end..];
            }
        }
        assert!(passed_over > 10_000 && confirmed > 1000, "{passed_over} {confirmed}");
    }
}
