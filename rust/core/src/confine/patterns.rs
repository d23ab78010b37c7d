//! Turns the `deny` patterns that a host wrote into gitignore rules.
//!
//! A host may spell a pattern as a path: with `./`, `../` or `~/`, in full, or with a folder such as
//! `[id]` in it. As a gitignore rule that would deny nothing. So a pattern becomes one rule for each
//! thing that it can mean, and one that can mean nothing is refused.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::path::{AbsPath, RealPath};
use super::resolve::resolve;
use crate::source::Folder;
use crate::{Code, Result, name};

/// The rules for a `deny` list, in its order.
#[derive(Default)]
pub(super) struct RuleText {
    /// The rules for what follows a root, or `/` for a path that is in none.
    pub relative: Vec<String>,
    /// The rules for a whole path.
    pub absolute: Vec<String>,
    /// The paths that the rules spell out before their first wildcard.
    pub named: Vec<AbsPath>,
}

/// What a pattern is read against.
pub(super) struct Context<'a> {
    /// The file system.
    pub top: &'a dyn Folder,
    /// The roots, the main one first.
    pub roots: &'a [RealPath],
    /// What `~` stands for.
    pub home: Option<&'a AbsPath>,
}

impl RuleText {
    /// Reads `patterns`. Links in those that are paths from `/` are resolved now.
    pub fn new(patterns: &[String], context: &Context<'_>) -> Result<RuleText> {
        let mut text = RuleText::default();
        for pattern in patterns.iter().filter(|pattern| !pattern.trim().is_empty()) {
            text.add(pattern, context).map_err(|why| {
                Code::InvalidInput.because(format!("Bad deny pattern {pattern:?}: {why}."))
            })?;
        }
        Ok(text)
    }

    /// Adds the rules for one pattern, or says why it would deny nothing.
    fn add(&mut self, pattern: &str, context: &Context<'_>) -> std::result::Result<(), String> {
        if pattern.trim().contains(['\n', '\0']) {
            return Err("it has a line break or a NUL. Give a list of patterns".to_owned());
        }
        self.add_spelling(pattern.trim(), context)?;
        if pattern.trim() != pattern {
            // The blanks may be part of the name. If that makes no sense, they were a slip.
            _ = self.add_spelling(pattern, context);
        }
        Ok(())
    }

    fn add_spelling(
        &mut self,
        pattern: &str,
        context: &Context<'_>,
    ) -> std::result::Result<(), String> {
        let (not, body) = match pattern.strip_prefix('!') {
            Some(body) => ("!", body),
            None => ("", pattern),
        };
        if body.starts_with('#') {
            // A comment to git, but also the start of an editor's `#file#`.
            self.relative.extend(readings(&format!("\\{body}")).map(|rule| not.to_owned() + &rule));
            return Ok(());
        }
        let parts: Vec<&str> = body.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        if parts.is_empty() {
            return Err("it names nothing. Use * to deny everything".to_owned());
        }
        let slash = if body.ends_with('/') || body.ends_with("/.") { "/" } else { "" };
        let main_root = &context.roots[0];
        let climbs = parts.contains(&"..");
        let as_path = match context.home {
            _ if body.starts_with('/') => Some((AbsPath::default(), &parts[..])),
            Some(home) if parts[0] == "~" && body.starts_with('~') => {
                Some((home.clone(), &parts[1..]))
            }
            _ if climbs => Some((AbsPath::clone(main_root), &parts[..])),
            _ => None,
        };
        let mut existing = 0;
        if let Some((base, below)) = as_path {
            let found = existing_len(context.top, &base, below);
            existing = parts.len() - below.len() + found;
            let path = PathPattern::split(&base, below, found, slash);
            if name::components(path.rest.as_bytes()).any(|part| part == b"..") {
                return Err("it has .. after a wildcard".to_owned());
            }
            // A name such as `[old]` that exists may be meant as a wildcard all the same.
            let as_glob = PathPattern::split(&base, below, 0, slash);
            if as_glob.rest != path.rest {
                self.add_path(not, as_glob, body.starts_with('/'), context);
            }
            self.add_path(not, path, body.starts_with('/'), context);
        }
        if !climbs {
            let is_anchored = body.starts_with('/') || body.starts_with("./");
            let rule = format!("{}{}{slash}", if is_anchored { "/" } else { "" }, parts.join("/"));
            self.relative.extend(readings(&rule).map(|rule| not.to_owned() + &rule));
            if is_anchored || parts.len() > 1 {
                for root in context.roots {
                    let found = existing_len(context.top, root, &parts);
                    self.named.push(PathPattern::split(root, &parts, found, slash).prefix);
                }
            }
        }
        require_effect(body, &parts[existing..].join("/"))
    }

    /// Adds the rules for a whole path: as it was written, and with its links resolved.
    fn add_path(&mut self, not: &str, path: PathPattern, from_top: bool, context: &Context<'_>) {
        let main_root = &context.roots[0];
        // `/tmp/` means the root's own `tmp`, also if the root happens to lie in `/tmp`.
        let may_be_relative = from_top
            && (name::components(&path.prefix).count() <= 1
                || exists(context.top, &main_root.join(&path.prefix)));
        let real = resolve(context.top, &RealPath::default(), &path.prefix, true).real;
        for prefix in [&path.prefix.without_dot_dot(), &*real] {
            let spares_root = may_be_relative && name::below(main_root, prefix).is_none();
            for rule in readings(&path.rest).map(|rest| escape(prefix) + &rest) {
                if !(spares_root && denies_all_of(&rule, main_root)) {
                    self.absolute.push(format!("{not}{rule}"));
                }
            }
        }
        if !may_be_relative {
            self.named.push(path.prefix);
        }
    }
}

/// A pattern that starts with a path.
struct PathPattern {
    /// The path up to the first wildcard.
    prefix: AbsPath,
    /// The glob that follows, with its first slash.
    rest: String,
}

impl PathPattern {
    /// Splits `parts`, which start at `base` and end with `slash`. The first `as_text` of them are
    /// names, whatever they hold.
    fn split(base: &AbsPath, parts: &[&str], as_text: usize, slash: &str) -> PathPattern {
        let is_plain = |part: &&&str| !part.contains(['*', '?', '[', '{', '\\']);
        let len = as_text + parts[as_text..].iter().take_while(is_plain).count();
        PathPattern {
            prefix: base.join(parts[..len].join("/").as_bytes()),
            rest: parts[len..].iter().flat_map(|part| ["/", part]).chain([slash]).collect(),
        }
    }
}

/// Fails for a pattern that is no glob, or that was plainly written for a shell or another system.
/// `rest` is the pattern after any folders that exist, whose names may hold anything.
fn require_effect(pattern: &str, rest: &str) -> std::result::Result<(), String> {
    let is_word = |text: &str| {
        !text.is_empty() && text.chars().all(|each| each.is_ascii_alphanumeric() || each == '_')
    };
    let first = pattern.split_once('/').map_or("", |(first, _)| first);
    let is_variable = first.starts_with("${") || first.strip_prefix('$').is_some_and(is_word);
    let is_inside_class = |piece: &str| piece.split_once(']').is_some_and(|(a, _)| !a.is_ascii());
    let why = if is_variable || first.strip_prefix('~').is_some_and(is_word) {
        "only ~/ is expanded. Give the full path, or start with ./ if that is a folder's name"
    } else if first.ends_with(':') && pattern[first.len()..].starts_with("//") {
        "it is a URL. Give a path"
    } else if rest
        .replace("\\\\", "")
        .split('\\')
        .skip(1)
        .any(|s| s.starts_with(char::is_alphanumeric))
    {
        "a backslash escapes the next character. Separate folders with /"
    } else if rest.replace("\\[", "").split('[').skip(1).any(is_inside_class) {
        "[...] holds only ASCII. Use {é,è} for a choice, or \\[ for a bracket"
    } else {
        return compile(&[rest.to_owned()]).map(drop).map_err(|error| error.to_string());
    };
    Err(why.to_owned())
}

/// The valid rules among `glob` itself, and `glob` with its brackets, braces and last blank as text.
fn readings(glob: &str) -> impl Iterator<Item = String> {
    let mut as_text = String::new();
    let mut is_escaped = false;
    for (at, character) in glob.char_indices() {
        let is_last_blank = character == ' ' && at + 1 == glob.len();
        if !is_escaped && ("[]{}".contains(character) || is_last_blank) {
            as_text.push('\\');
        }
        is_escaped = character == '\\' && !is_escaped;
        as_text.push(character);
    }
    let other = if as_text == glob { None } else { Some(as_text) };
    let is_valid = |rule: &String| GitignoreBuilder::new(".").add_line(None, rule).is_ok();
    std::iter::once(glob.to_owned()).chain(other).filter(is_valid)
}

/// How many of `parts` lead to something that exists below `base`, if they are taken as text.
fn existing_len(top: &dyn Folder, base: &AbsPath, parts: &[&str]) -> usize {
    let is_there = |&len: &usize| exists(top, &base.join(parts[..len].join("/").as_bytes()));
    (1..=parts.len()).take_while(is_there).count()
}

fn exists(top: &dyn Folder, path: &AbsPath) -> bool {
    matches!(resolve(top, &RealPath::default(), path, false).stat, Ok(Some(_)))
}

/// Whether the absolute `rule` denies everything in `root`. It is tried on a name that only a
/// wildcard would match.
fn denies_all_of(rule: &str, root: &RealPath) -> bool {
    let inside = root.join(b"\x01");
    let inside = OsStr::from_bytes(&inside[1..]);
    compile(&[rule.to_owned()])
        .is_ok_and(|rules| rules.matched_path_or_any_parents(inside, false).is_ignore())
}

/// A pattern that matches `path`. A byte that is not UTF-8 cannot be spelled, and becomes `?`.
fn escape(path: &AbsPath) -> String {
    let mut pattern = String::new();
    for chunk in path.utf8_chunks() {
        for character in chunk.valid().chars() {
            if "*?[]{}\\ ".contains(character) {
                pattern.push('\\');
            }
            pattern.push(character);
        }
        pattern.push_str(&"?".repeat(chunk.invalid().len()));
    }
    pattern
}

/// One matcher for `rules`, of which the last to match a path decides.
pub(super) fn compile(rules: &[String]) -> std::result::Result<Gitignore, ignore::Error> {
    let mut builder = GitignoreBuilder::new(".");
    for rule in rules {
        builder.add_line(None, rule)?;
    }
    builder.build()
}
