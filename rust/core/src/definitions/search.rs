//! The search for definitions by name.

use std::collections::HashSet;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use grep_matcher::Matcher;
use toolroll_syntax::{Kind, Outline, Unparsed};

use super::cache;
use super::name_pattern::NamePattern;
use super::results::{Definition, DefinitionPage, UnparsedFile};
use super::source_file::SourceFile;
use crate::grep::Pattern;
use crate::walk::{Visited, WalkEntry};
use crate::{Deadline, Engine, Error, GrepMode, GrepRequest, PatternOptions, Result, name};

/// The most occurrences that are looked at to rule a file out. With more, it is parsed.
const MAX_OCCURRENCES: usize = 5000;

/// What became of a file that holds the name.
enum Inspected {
    /// It defines the name, or has a prototype.
    Defines(Arc<Outline>),
    Mentions,
    /// It is past a limit, or with `None` in no known language.
    Unparsed(Option<Unparsed>),
}

impl Engine {
    /// A page of the definitions whose name matches the pattern of `request`, with its filters.
    ///
    /// Those with a body come first, in path order. Prototypes that have none follow, since that is
    /// known only at the end of the walk.
    pub fn definitions(
        &self,
        request: GrepRequest,
        deadline: &Deadline<'_>,
    ) -> Result<DefinitionPage> {
        let names = NamePattern::new(&request.pattern, request.options, deadline)?;
        let ignore_case = request.options.ignore_case;
        let request = GrepRequest {
            pattern: names.in_text.clone(),
            options: PatternOptions { ignore_case, word: true, ..Default::default() },
            mode: GrepMode::Files,
            invert: false,
            ..request
        };
        let inspect = |entry: &WalkEntry<'_>, in_text: &Pattern<'_>| {
            let inspected = self.inspect(entry, in_text, &names)?;
            let bodies = match &inspected {
                Inspected::Defines(outline) => {
                    matching(outline, &names).filter(|found| !found.is_prototype).count()
                }
                _ => 0,
            };
            Ok(Some((inspected, bodies)))
        };
        let (files, coverage) = self.inspect_matching_files(&request, &inspect, deadline)?;

        let mut found = in_order(&files, &names).skip(request.page.offset);
        let mut definitions = Vec::new();
        for (path, found) in found.by_ref().take(request.page.limit) {
            let pushed = Definition::push(&mut definitions, Definition::new(path, &found));
            pushed.map_err(|error| Error::io(path, &error))?;
        }
        let more = found.next().is_some();

        let mut page = DefinitionPage { definitions, more, coverage, ..Default::default() };
        for Visited { path, item, .. } in &files {
            match item {
                Inspected::Defines(_) => {}
                Inspected::Mentions => page.mentions += 1,
                Inspected::Unparsed(reason) => page.unparsed.push(UnparsedFile {
                    path: name::show(path),
                    reason: reason.map(|reason| reason.to_string()),
                }),
            }
        }
        page.unparsed.sort_by_key(|file| file.reason.is_none());
        Ok(page)
    }

    /// Parses a file in which `in_text` matches, unless it can be seen only to use the name.
    fn inspect(
        &self,
        entry: &WalkEntry<'_>,
        in_text: &Pattern<'_>,
        names: &NamePattern<'_>,
    ) -> io::Result<Inspected> {
        let (language, text) = match self.source_file(entry)? {
            SourceFile::Text(language, text) if language.is_code() => (language, text),
            SourceFile::Text(..) => return Ok(Inspected::Mentions),
            SourceFile::Refused(reason) => return Ok(Inspected::Unparsed(Some(reason))),
            SourceFile::Other => return Ok(Inspected::Unparsed(None)),
        };
        let stop = &|| (entry.check)().is_err();
        let parsed = match cache::known(language, &text) {
            Some(parsed) => parsed,
            None => {
                let places = occurrences(in_text, &text).map_err(io::Error::other)?;
                if places.len() < MAX_OCCURRENCES && !language.may_define(&text, &places, stop) {
                    return Ok(Inspected::Mentions);
                }
                cache::outline(language, &text, stop)
            }
        };
        (entry.check)().map_err(io::Error::other)?;
        Ok(match parsed {
            Ok(outline) if matching(&outline, names).next().is_none() => Inspected::Mentions,
            Ok(outline) => Inspected::Defines(outline),
            Err(reason) => Inspected::Unparsed(Some(reason)),
        })
    }
}

/// Where `pattern` matches in `text`, up to about [`MAX_OCCURRENCES`] times.
fn occurrences(pattern: &Pattern<'_>, text: &str) -> Result<Vec<Range<usize>>> {
    use grep_matcher::LineMatchKind::{Candidate, Confirmed};
    let text = text.as_bytes();
    let mut places = Vec::new();
    let mut next = 0;
    while next < text.len()
        && places.len() < MAX_OCCURRENCES
        && let Some(Candidate(at) | Confirmed(at)) = pattern.find_candidate_line(&text[next..])?
    {
        let at = (next + at).min(text.len());
        let start = memchr::memrchr(b'\n', &text[next..at]).map_or(next, |end| next + end + 1);
        let end = memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |length| at + length);
        pattern.find_iter(&text[start..end], |found| {
            places.push(start + found.start()..start + found.end());
            places.len() < MAX_OCCURRENCES
        })?;
        next = end + 1;
    }
    Ok(places)
}

/// The definitions in `outline` that `names` asks for.
fn matching<'a>(
    outline: &'a Outline,
    names: &'a NamePattern<'_>,
) -> impl Iterator<Item = toolroll_syntax::Definition<'a>> {
    outline.iter().filter(|found| found.kind != Kind::Impl && names.matches(found))
}

/// The definitions with a body, and then the prototypes for which there is none.
fn in_order<'a>(
    files: &'a [Visited<Inspected>],
    names: &'a NamePattern<'_>,
) -> impl Iterator<Item = (&'a [u8], toolroll_syntax::Definition<'a>)> {
    let all = move || {
        files.iter().flat_map(move |file| {
            let outline = match &file.item {
                Inspected::Defines(outline) => Some(matching(outline, names)),
                _ => None,
            };
            outline.into_iter().flatten().map(|found| (&file.path[..], found))
        })
    };
    // A body and its prototype may name different namespaces, so only a type is compared.
    let identity = |found: &toolroll_syntax::Definition<'a>| {
        let is_member = matches!(found.kind, Kind::Method | Kind::Type);
        (found.name, found.containers().next().filter(|_| is_member))
    };
    let bodies = move || all().filter(|(_, found)| !found.is_prototype);
    let mut defined = HashSet::new();
    for (_, found) in bodies() {
        defined.insert(identity(&found));
        defined.insert((found.name, None));
    }
    let is_alone =
        move |found: &toolroll_syntax::Definition<'a>| !defined.contains(&identity(found));
    bodies().chain(all().filter(move |(_, found)| found.is_prototype && is_alone(found)))
}
