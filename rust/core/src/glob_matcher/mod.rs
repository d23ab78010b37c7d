//! Matching globs against paths, one component at a time.
//!
//! A walk carries a [`Progress`] down the tree: it asks [`Globs::enter`] at each folder and
//! [`Globs::admits`] at each file. So it opens only the folders in which something can match.

mod braces;
mod loose;
mod segment;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub(crate) use loose::{Difference, LooseGlobs, escape};
use segment::Segment;

use crate::{Code, Result, name};

const MAX_PATTERN_BYTES: usize = 8 * 1024;
/// The most components in all alternatives together.
const MAX_PARTS: usize = 64 * 1024;

/// One component of a pattern.
#[derive(Clone)]
enum Part {
    /// `**`: any number of components, or none.
    AnyDepth,
    /// One component whose name matches.
    Name(Segment),
}

impl Part {
    /// The pattern for a name, unless this is `**`.
    fn segment(&self) -> Option<&Segment> {
        match self {
            Part::AnyDepth => None,
            Part::Name(segment) => Some(segment),
        }
    }

    /// The one name that it matches, if it has no wildcard.
    fn literal(&self) -> Option<&[u8]> {
        self.segment()?.literal()
    }
}

/// One of the patterns that a glob's braces expand to.
#[derive(Clone)]
struct Alternative {
    /// Its components. No two `**` are adjacent.
    parts: Vec<Part>,
    /// Whether it starts with `/`.
    absolute: bool,
    /// Whether it starts with `!`, and so excludes what it matches.
    negated: bool,
    /// Whether it matches no file, as `!build/` does not.
    folders_only: bool,
}

/// A list of globs, of which the last to match a path decides whether it is selected.
///
/// A file that none matches is selected only if all of them are negated.
#[derive(Clone, Default)]
pub(crate) struct Globs {
    /// Those of all the globs, in order.
    alternatives: Vec<Alternative>,
    /// Whether any of them is not negated.
    has_positive: bool,
}

/// A point in one alternative, up to which the path of a folder has matched.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cursor {
    /// The index of the alternative.
    alternative: u32,
    /// The index of its part that the next name must match.
    part: u32,
}

/// How far the alternatives have matched in one folder, in their order. Because of `**`, one can
/// be at several points at once.
#[derive(Clone, Default)]
pub(crate) struct Progress(Vec<Cursor>);

/// Where a walk starts for some of a pattern's alternatives.
pub(crate) struct Branch {
    /// The literal prefix, as a raw path.
    pub prefix: Vec<u8>,
    /// What must match below the prefix; `None` if the prefix is all there is, and names a file.
    pub rest: Option<Globs>,
}

/// Whether `path` could be meant as a glob.
pub(crate) fn has_wildcards(path: &[u8]) -> bool {
    path.iter().any(|byte| b"*?[{".contains(byte)) || path.starts_with(b"!")
}

impl Globs {
    /// Compiles `patterns`. Empty ones are passed over.
    pub fn new<P: AsRef<[u8]>>(patterns: &[P]) -> Result<Globs> {
        let mut globs = Globs::default();
        let mut parts = 0;
        for pattern in patterns.iter().map(AsRef::as_ref).filter(|pattern| !pattern.is_empty()) {
            for alternative in parse(pattern)? {
                parts += alternative.parts.len();
                if parts > MAX_PARTS {
                    return Err(Code::InvalidInput.because("Too many globs. Use fewer."));
                }
                globs.push(alternative);
            }
        }
        Ok(globs)
    }

    /// Groups the alternatives of `patterns` by the folders that they spell out before their first
    /// wildcard, so that a walk can start there.
    pub fn branches<P: AsRef<[u8]>>(patterns: &[P]) -> Result<Vec<Branch>> {
        if patterns.iter().all(|pattern| pattern.as_ref().is_empty()) {
            return Err(Code::InvalidInput.because("The pattern is empty. Use * for every file."));
        }
        let globs = Globs::new(patterns)?;
        // What one glob excludes from another is relative to the folder that both start from.
        if globs.has_positive && globs.alternatives.iter().any(|alternative| alternative.negated) {
            return Ok(vec![Branch { prefix: Vec::new(), rest: Some(globs) }]);
        }
        let mut groups = BTreeMap::<(Vec<u8>, bool), Globs>::new();
        for mut alternative in globs.alternatives {
            let prefix = alternative.take_literal_prefix();
            if alternative.parts.iter().any(|part| part.literal() == Some(b"..")) {
                return Err(Code::InvalidInput.because("A glob cannot have .. after a wildcard."));
            }
            let is_all_prefix = alternative.parts.is_empty();
            groups.entry((prefix, is_all_prefix)).or_default().push(alternative);
        }
        let branches = groups.into_iter().map(|((prefix, is_all_prefix), rest)| Branch {
            prefix,
            rest: if is_all_prefix { None } else { Some(rest) },
        });
        Ok(branches.collect())
    }

    /// Whether there is no glob, so that every file is selected.
    pub fn is_empty(&self) -> bool {
        self.alternatives.is_empty()
    }

    /// The progress in the folder that the patterns are relative to.
    pub fn start(&self) -> Progress {
        let mut progress = Progress::default();
        for alternative in 0..self.alternatives.len() as u32 {
            self.add_cursor(&mut progress, Cursor { alternative, part: 0 });
        }
        progress
    }

    /// Whether the file `name`, in a folder at `progress`, is selected.
    pub fn admits(&self, progress: &Progress, name: &[u8]) -> bool {
        match self.last_match(progress, name, false) {
            Some(alternative) => !alternative.negated,
            None => !self.has_positive,
        }
    }

    /// Whether the file at the relative `path` is selected.
    pub fn admits_path(&self, path: &[u8]) -> bool {
        let (folders, file) = name::split_last(path);
        name::components(folders)
            .try_fold(self.start(), |progress, folder| self.enter(&progress, folder))
            .is_some_and(|progress| self.admits(&progress, file))
    }

    /// The progress inside the folder `name`, or `None` if nothing in it can be selected.
    pub fn enter(&self, progress: &Progress, name: &[u8]) -> Option<Progress> {
        if self.last_match(progress, name, true).is_some_and(|alternative| alternative.negated) {
            return None;
        }
        let mut inside = Progress::default();
        for &cursor in &progress.0 {
            match &self.alternative(cursor).parts[cursor.part as usize] {
                Part::AnyDepth => self.add_cursor(&mut inside, cursor),
                Part::Name(segment) if segment.matches(name) => {
                    self.add_cursor(&mut inside, cursor.next());
                }
                Part::Name(_) => {}
            }
        }
        inside.0.sort_unstable();
        inside.0.dedup();
        let can_select = inside.0.iter().any(|&cursor| !self.alternative(cursor).negated);
        (can_select || !self.has_positive).then_some(inside)
    }

    /// Substrings of which `/name/` holds at least one for every file that is selected, or `None`
    /// if there are no such. The index uses them to rule out folders by the names in them.
    pub fn needles(&self) -> Option<Vec<Vec<u8>>> {
        if !self.has_positive {
            return None;
        }
        let positive = self.alternatives.iter().filter(|alternative| !alternative.negated);
        positive.map(|alternative| alternative.parts.last()?.segment()?.needle()).collect()
    }

    fn push(&mut self, alternative: Alternative) {
        self.has_positive |= !alternative.negated;
        self.alternatives.push(alternative);
    }

    fn alternative(&self, cursor: Cursor) -> &Alternative {
        &self.alternatives[cursor.alternative as usize]
    }

    /// The last alternative that matches the entry `name` of a folder at `progress`.
    fn last_match(
        &self,
        progress: &Progress,
        name: &[u8],
        is_folder: bool,
    ) -> Option<&Alternative> {
        progress.0.iter().rev().find_map(|&cursor| {
            let alternative = self.alternative(cursor);
            let [last] = &alternative.parts[cursor.part as usize..] else { return None };
            let matches = (is_folder || !alternative.folders_only)
                && last.segment().is_none_or(|segment| segment.matches(name));
            matches.then_some(alternative)
        })
    }

    /// Adds `cursor`, unless it is past the end. A `**` may match nothing, so the cursor after one
    /// is added too.
    fn add_cursor(&self, progress: &mut Progress, cursor: Cursor) {
        if let Some(part) = self.alternative(cursor).parts.get(cursor.part as usize) {
            progress.0.push(cursor);
            if matches!(part, Part::AnyDepth) {
                self.add_cursor(progress, cursor.next());
            }
        }
    }
}

impl Cursor {
    fn next(self) -> Cursor {
        Cursor { part: self.part + 1, ..self }
    }
}

impl Alternative {
    /// Parses `text`, which has no braces. Unless it is `anchored`, it matches at any depth.
    fn new(text: &[u8], negated: bool, anchored: bool) -> Result<Alternative> {
        // `src/` selects what is in that one folder, but `!build/` excludes any of that name.
        let selects_contents = text.ends_with(b"/") && !negated;
        let folders_only = text.ends_with(b"/") && negated;
        let mut parts = Vec::new();
        if !anchored && !selects_contents {
            parts.push(Part::AnyDepth);
        }
        let implied = if selects_contents { Some(&b"**"[..]) } else { None };
        for component in name::components(text).chain(implied) {
            if component != b"**" {
                parts.push(Part::Name(Segment::new(component)?));
            } else if !matches!(parts.last(), Some(Part::AnyDepth)) {
                parts.push(Part::AnyDepth);
            }
        }
        Ok(Alternative { parts, absolute: text.starts_with(b"/"), negated, folders_only })
    }

    /// Removes the leading parts that have no wildcard, and gives them as a raw path. A negated
    /// alternative keeps them, since what it leaves selected is outside that path.
    fn take_literal_prefix(&mut self) -> Vec<u8> {
        if self.negated {
            return Vec::new();
        }
        let literals: Vec<&[u8]> = self.parts.iter().map_while(Part::literal).collect();
        let mut prefix = if self.absolute { vec![b'/'] } else { Vec::new() };
        prefix.extend(literals.join(&b'/'));
        self.parts.drain(..literals.len());
        prefix
    }
}

/// The alternatives of one glob.
fn parse(pattern: &[u8]) -> Result<Vec<Alternative>> {
    if pattern.len() > MAX_PATTERN_BYTES {
        let message = format!("The glob is longer than {MAX_PATTERN_BYTES} bytes. Shorten it.");
        return Err(Code::InvalidInput.because(message));
    }
    let (negated, pattern) = match pattern.strip_prefix(b"!") {
        Some(rest) => (true, rest),
        None => (false, pattern),
    };
    // As in gitignore, a slash anywhere but at the end ties a pattern to its starting folder.
    let anchored = pattern.strip_suffix(b"/").unwrap_or(pattern).contains(&b'/');
    let mut alternatives = Vec::new();
    let mut parts = 0;
    for text in braces::expand(pattern)?.iter().filter(|text| !text.is_empty()) {
        let alternative = Alternative::new(text, negated, anchored)?;
        parts += alternative.parts.len();
        if parts > MAX_PARTS {
            return Err(Code::InvalidInput.because("The glob expands too far. Use fewer braces."));
        }
        alternatives.push(alternative);
    }
    Ok(alternatives)
}
