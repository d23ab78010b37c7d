//! The definitions that hold given lines, such as the matches of a search.
//!
//! This only decorates another answer, so it must be quick. It parses just the top-level statements
//! around the lines, and only as many as fit a fixed budget, so the same lines get the same answer.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use toolroll_syntax::{Language, Outline};

use super::cache;
use super::results::Definition;
use super::source_file::SourceFile;
use crate::parallel::{self, TaskResult, Work};
use crate::walk::WalkEntry;
use crate::{Access, Deadline, Engine, EscapedPath, Result};

/// How much is parsed for one call, by `Language::cost`. Parsers do about 3 MB a second.
const MAX_PARSED_BYTES: usize = 64 << 10;
/// What starting a parse costs, in the same unit.
const PASSAGE_BYTES: usize = 400;
/// How much is read for one call.
const MAX_READ_BYTES: usize = 4 << 20;
/// When parsing is given up, should a passage be far slower than its size suggests.
const MAX_TIME: Duration = Duration::from_secs(1);

/// Some lines of a file.
pub struct FileLines {
    pub path: EscapedPath,
    /// From 1, in order.
    pub lines: Vec<u32>,
}

/// A part of a file that is parsed alone.
struct Passage {
    /// The index of its file in the request, and the file's path as results show it.
    file: usize,
    path: Vec<u8>,
    language: &'static Language,
    text: String,
    is_whole_file: bool,
    /// How many lines of the file come before it.
    lines_before: u32,
    /// The indexes of the file's wanted lines that are in it.
    wanted: Range<usize>,
}

impl Engine {
    /// For each line of each file, the innermost definition of several lines that holds it. That is
    /// `None` also if the file cannot be parsed, or is past the budget.
    pub fn enclosing(
        &self,
        files: &[FileLines],
        deadline: &Deadline<'_>,
    ) -> Result<Vec<Vec<Option<Definition>>>> {
        let passages = self.passages(files, deadline)?;
        let parser = PassageParser { deadline, stop_at: deadline.elapsed() + MAX_TIME };
        let parsed = parallel::run(&parser, passages, usize::MAX, deadline)?;
        let mut holders: Vec<_> = files.iter().map(|file| vec![None; file.lines.len()]).collect();
        for (passage, outline) in parsed.items {
            for index in passage.wanted.clone() {
                let line = files[passage.file].lines[index] - passage.lines_before;
                let starting = outline.iter().take_while(|found| found.start_line <= line);
                let holder = starting
                    .filter(|found| line <= found.end_line && found.start_line < found.end_line)
                    .last();
                holders[passage.file][index] = holder.map(|found| {
                    let mut holder = Definition::new(&passage.path, &found);
                    for line in [&mut holder.start_line, &mut holder.line, &mut holder.end_line] {
                        *line += passage.lines_before;
                    }
                    holder
                });
            }
        }
        Ok(holders)
    }

    /// The passages around the lines, for as long as they fit the budget.
    fn passages(&self, files: &[FileLines], deadline: &Deadline<'_>) -> Result<Vec<Passage>> {
        let check = || deadline.check();
        let mut passages = Vec::new();
        let (mut room, mut read) = (MAX_PARSED_BYTES, 0);
        for (file, FileLines { path, lines }) in files.iter().enumerate() {
            if room < 2 * PASSAGE_BYTES || read > MAX_READ_BYTES {
                break;
            }
            check()?;
            // A file that has gone since it was searched has no definitions.
            let Ok(location) = self.locate(path, Access::READ) else { continue };
            let source = self.source_file(&WalkEntry::named(&location, &check));
            let Ok(SourceFile::Text(language, text)) = source else { continue };
            read += text.len();
            if !language.is_code() {
                continue;
            }
            let mut starts = vec![0];
            starts.extend(memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1));
            let start_of = |line: &u32| starts.get((*line as usize).wrapping_sub(1)).copied();
            let mut next = 0;
            while let Some(at) = lines.get(next).and_then(start_of) {
                let range = language.passage(&text, at);
                let is_inside = |line: &&u32| start_of(line).is_some_and(|at| range.contains(&at));
                let wanted =
                    next..next + 1 + lines[next + 1..].iter().take_while(is_inside).count();
                next = wanted.end;
                let Some(left) = room.checked_sub(PASSAGE_BYTES + language.cost(range.len()))
                else {
                    continue;
                };
                room = left;
                passages.push(Passage {
                    file,
                    path: location.shown.clone(),
                    language,
                    is_whole_file: range.len() == text.len(),
                    lines_before: starts.partition_point(|&start| start < range.start) as u32,
                    text: text[range].to_owned(),
                    wanted,
                });
            }
        }
        Ok(passages)
    }
}

/// Parses passages, on several threads.
struct PassageParser<'a> {
    deadline: &'a Deadline<'a>,
    /// When to give up, counted from the start of the call.
    stop_at: Duration,
}

impl Work for PassageParser<'_> {
    type Task = Passage;
    type Item = (Passage, Arc<Outline>);
    type Local = ();

    fn local(&self) {}

    fn perform(
        &self,
        (): &mut (),
        passage: Passage,
        check: &dyn Fn() -> Result<()>,
    ) -> Result<TaskResult<Passage, Self::Item>> {
        let stop = || check().is_err() || self.deadline.elapsed() > self.stop_at;
        let outline = cache::outline(passage.language, &passage.text, &stop).ok();
        // Errors in a part of a file suggest that it was cut in the wrong place.
        let outline = outline.filter(|outline| passage.is_whole_file || !outline.has_errors);
        Ok(TaskResult::Done(outline.map(|outline| (passage, outline)).into_iter().collect(), 0))
    }
}
