//! Matching globs loosely, to find what one that matches nothing was meant to find: at any depth,
//! in any case and in any Unicode form.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use super::{Alternative, Globs, Part};
use crate::{Result, name};

/// What keeps a path from matching, the slightest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Difference {
    None,
    UnicodeForm,
    Case,
    Depth,
    Subfolder,
}

/// A list of globs, compiled for loose matching.
#[derive(Clone)]
pub(crate) struct LooseGlobs {
    /// The globs as they were given.
    patterns: Vec<Vec<u8>>,
    /// The globs [folded](fold), and matching at any depth or in subfolders.
    folded: Globs,
}

impl LooseGlobs {
    /// `None` if `patterns` only exclude, so that nothing in particular was sought.
    pub fn new(patterns: &[Vec<u8>]) -> Option<LooseGlobs> {
        let mut folded = at_any_depth(patterns, fold).ok()?;
        let pairs =
            folded.alternatives.into_iter().zip(in_subfolders(patterns, fold).ok()?.alternatives);
        folded.alternatives = pairs
            .flat_map(|(anywhere, below)| {
                let has_folders = matches!(below.parts[..], [.., Part::Name(_), Part::AnyDepth, _]);
                std::iter::once(anywhere).chain(has_folders.then_some(below))
            })
            .collect();
        folded.has_positive.then(|| LooseGlobs { patterns: patterns.to_vec(), folded })
    }

    /// Whether a path that ends in `name` may match. It is a quick test before [`Self::admits`].
    pub fn admits_name(&self, name: &[u8]) -> bool {
        let name = fold(name);
        let mut last_parts = self.folded.positive().filter_map(|glob| glob.parts.last());
        last_parts.any(|part| part.segment().is_none_or(|segment| segment.matches(&name)))
    }

    /// Whether `path` matches loosely.
    pub fn admits(&self, path: &[u8]) -> bool {
        self.folded.admits_path(&fold(path))
    }

    /// Whether a walk for the exact globs has come upon every loose match. It has not if they name
    /// the folders to enter, or if they have letters whose other forms the index does not know.
    pub fn are_seen_by_exact_walk(&self) -> bool {
        let starts_anywhere = |glob: &Alternative| matches!(glob.parts[..], [Part::AnyDepth, ..]);
        self.is_ascii()
            && Globs::new(&self.patterns).is_ok_and(|globs| globs.positive().all(starts_anywhere))
    }

    /// Globs that enter every folder, and by which the index rules out no loose match.
    pub fn for_walking(&self) -> Globs {
        if self.is_ascii() { self.folded.clone() } else { Globs::default() }
    }

    /// What keeps the relative `path` from matching exactly; `None` if it does not match loosely.
    pub fn difference(&self, path: &[u8]) -> Option<Difference> {
        let admits = |globs: Result<Globs>, path: &[u8]| globs.is_ok_and(|g| g.admits_path(path));
        if admits(Globs::new(&self.patterns), path) {
            Some(Difference::None)
        } else if admits(at_any_depth(&self.patterns, |text| text.into()), path) {
            Some(Difference::Depth)
        } else if admits(at_any_depth(&self.patterns, compose), &compose(path)) {
            Some(Difference::UnicodeForm)
        } else if admits(at_any_depth(&self.patterns, fold), &fold(path)) {
            Some(Difference::Case)
        } else {
            admits(in_subfolders(&self.patterns, |text| text.into()), path)
                .then_some(Difference::Subfolder)
        }
    }

    fn is_ascii(&self) -> bool {
        self.patterns.iter().all(|pattern| pattern.is_ascii())
    }
}

impl Globs {
    /// The alternatives that are not negated.
    fn positive(&self) -> impl Iterator<Item = &Alternative> {
        self.alternatives.iter().filter(|alternative| !alternative.negated)
    }
}

/// Compiles what `change` makes of `patterns`, as if each that selects began with `**/`.
fn at_any_depth(patterns: &[Vec<u8>], change: fn(&[u8]) -> Cow<'_, [u8]>) -> Result<Globs> {
    let changed: Vec<_> = patterns.iter().map(|pattern| change(pattern)).collect();
    let mut globs = Globs::new(&changed)?;
    for alternative in &mut globs.alternatives {
        if !alternative.negated && matches!(alternative.parts[..], [Part::Name(_), ..]) {
            alternative.parts.insert(0, Part::AnyDepth);
        }
    }
    Ok(globs)
}

/// Compiles what `change` makes of `patterns`, as if each that selects had `**/` after its folders.
fn in_subfolders(patterns: &[Vec<u8>], change: fn(&[u8]) -> Cow<'_, [u8]>) -> Result<Globs> {
    let changed: Vec<_> = patterns.iter().map(|pattern| change(pattern)).collect();
    let mut globs = Globs::new(&changed)?;
    for Alternative { parts, negated, .. } in &mut globs.alternatives {
        if !*negated && matches!(parts[..], [.., Part::Name(_), Part::Name(_)]) {
            parts.insert(parts.len() - 1, Part::AnyDepth);
        }
    }
    Ok(globs)
}

/// `text` in Unicode's composed form.
fn compose(text: &[u8]) -> Cow<'_, [u8]> {
    match str::from_utf8(text) {
        Ok(text) if !text.is_ascii() => text.nfc().collect::<String>().into_bytes().into(),
        _ => text.into(),
    }
}

/// `text` in lower case, and composed.
fn fold(text: &[u8]) -> Cow<'_, [u8]> {
    if !text.iter().any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii()) {
        return text.into();
    }
    match str::from_utf8(text) {
        Ok(text) if !text.is_ascii() => {
            text.nfc().flat_map(char::to_lowercase).collect::<String>().into_bytes().into()
        }
        _ => text.to_ascii_lowercase().into(),
    }
}

/// The glob that matches `path`. With `only_ascii`, other bytes are spelled out, so that the
/// Unicode form survives being typed again.
pub(crate) fn escape(path: &[u8], only_ascii: bool) -> String {
    let mut glob = String::new();
    for character in name::show(path).chars() {
        match character {
            '*' | '?' | '[' | '{' | '}' | '!' => glob.extend(['\\', character]),
            '\u{80}'.. if only_ascii => {
                glob.extend(character.to_string().bytes().map(|byte| format!("\\x{byte:02x}")));
            }
            _ => glob.push(character),
        }
    }
    glob
}
