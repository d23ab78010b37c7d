//! Tells the errors that a change made from those that the text already had.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};

use crate::format::Format;
use crate::problem::{Lines, Problem, line_end, line_start};
use crate::templates;

/// An old error this many lines from a change may be the cause of a new one there.
const NEARBY_LINES: usize = 3;
/// After this long, the rest of the lines are taken as replaced whole.
const MAX_DIFF_TIME: Duration = Duration::from_millis(200);

/// The problems of `new` that `old` did not have, without those that only follow from another.
pub(crate) fn new_problems(format: Format, old: &str, new: &str) -> Vec<Problem> {
    let mut after = format.problems(new, differing_lines(old, new));
    if after.is_empty() {
        return after;
    }
    let mut before = format.problems(old, 0..old.len());
    if is_template(old, &before, new, &after) {
        return Vec::new();
    }
    if matches!(format, Format::Balanced(_)) && !before.is_empty() {
        // The two are comparable only if they were placed by the same rule.
        after = format.problems(new, 0..new.len());
    }
    if before.iter().any(|problem| problem.is_dialect) {
        before.retain(|problem| !problem.is_dialect);
        after.retain(|problem| !problem.is_dialect);
    }
    if after.is_empty() {
        return after;
    }
    let versions = Versions::new(old, new);
    if before.is_empty() {
        return versions.one_for_each_change(after);
    }
    let found = versions.unexplained(format, &before, &after);
    if found.is_empty() { versions.hidden_by(format, &before[0]) } else { found }
}

/// Whether the problems come from a template's tags. A text that was valid with tags in it has them
/// in strings, and is code.
fn is_template(old: &str, before: &[Problem], new: &str, after: &[Problem]) -> bool {
    let has_tags = |text, problems: &[Problem]| {
        problems.first().is_some_and(|first| {
            templates::has_tag_on_line(text, first.at) || templates::has_statement_line(text)
        })
    };
    if !before.is_empty() {
        return has_tags(old, before) || has_tags(new, after);
    }
    let had_tags = || {
        let placeholder =
            after.first().is_some_and(|first| templates::has_tag_on_line(new, first.at));
        templates::has_statement_line(old) || (placeholder && old.contains("{{"))
    };
    has_tags(new, after) && !had_tags()
}

/// The part of `new` from the first line that differs from `old` to the last.
fn differing_lines(old: &str, new: &str) -> Range<usize> {
    let (old, new) = (old.as_bytes(), new.as_bytes());
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let from_end = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = from_end.take_while(|(a, b)| a == b).count();
    line_start(new, head)..line_end(new, new.len() - tail)
}

/// Two versions of a text, with their lines aligned.
struct Versions<'a> {
    old_text: &'a str,
    new_text: &'a str,
    old: Lines<'a>,
    new: Lines<'a>,
    /// The runs of lines that differ, in order.
    changes: Vec<Change>,
}

/// The lines `old` became the lines `new`.
struct Change {
    old: Range<usize>,
    new: Range<usize>,
}

impl<'a> Versions<'a> {
    fn new(old_text: &'a str, new_text: &'a str) -> Versions<'a> {
        let (old, new) = (Lines::new(old_text), Lines::new(new_text));
        let deadline = Some(Instant::now() + MAX_DIFF_TIME);
        let ops = similar::capture_diff_slices_deadline(
            Algorithm::Myers,
            &old.all(),
            &new.all(),
            deadline,
        );
        let changes = ops.iter().map(DiffOp::as_tag_tuple).filter(|op| op.0 != DiffTag::Equal);
        let changes = changes.map(|(_, old, new)| Change { old, new }).collect();
        Versions { old_text, new_text, old, new, changes }
    }

    /// The lines of the new version that the old line `index` became.
    fn now(&self, index: usize) -> Range<usize> {
        let passed = self.changes.partition_point(|change| change.old.start <= index);
        let line = match self.changes[..passed].last() {
            Some(change) if change.old.contains(&index) => return change.new.clone(),
            Some(change) => index - change.old.end + change.new.end,
            None => index,
        };
        line..line + 1
    }

    /// The change that a problem is in, or on the line after: a parser often notices an error there.
    fn change_at(&self, problem: &Problem) -> Option<usize> {
        let line = self.new.index_of(problem.at);
        let index = self.changes.partition_point(|change| change.new.end < line);
        self.changes.get(index).filter(|change| change.new.start <= line).map(|_| index)
    }

    /// The first of `problems`, and then the first in each later change that has valid lines before
    /// it, which show that the parser had recovered.
    fn one_for_each_change(&self, problems: Vec<Problem>) -> Vec<Problem> {
        let mut kept: Vec<Problem> = Vec::new();
        let mut last_line = 0;
        for problem in problems {
            let line = self.new.index_of(problem.at);
            let starts_anew = self.change_at(&problem).is_some_and(|index| {
                let lines = &self.changes[index].new;
                lines.contains(&line) && lines.start > last_line + 1
            });
            last_line = line;
            if kept.is_empty() || starts_anew {
                kept.push(problem);
            }
        }
        kept
    }

    /// The problems of a text that was already broken, which its old problems do not explain.
    fn unexplained(&self, format: Format, before: &[Problem], after: &[Problem]) -> Vec<Problem> {
        let old_lines: Vec<usize> = before.iter().map(|old| self.old.index_of(old.at)).collect();
        let first_old = self.now(old_lines[0]);
        let was_changed = self.changes.iter().any(|change| change.old.contains(&old_lines[0]));
        let is_new = |(position, problem): &(usize, &Problem)| {
            let line = self.new.index_of(problem.at);
            let change = self.change_at(problem).map(|index| &self.changes[index]);
            if matches!(format, Format::Balanced(_)) {
                // Where an unbalanced bracket is reported is a guess, which any edit can move.
                return change.is_some() && line + 1 < first_old.start;
            }
            let is_same = problem.message == before[0].message;
            if *position == 0 && line < first_old.start {
                // The parser got past this place before. An error that is noticed only at the next
                // token moves up when lines are put in before that token.
                return !(is_same
                    && change.is_some_and(|change| change.new.end == first_old.start)
                    && before[0].opened_at.is_some());
            }
            let Some(change) = change else { return false };
            if *position == 0 && was_changed && first_old.end <= change.new.start {
                // The old error is gone, and its consequences with it. A parser that stopped there
                // knew nothing of the lines after it, so only those that changed can be blamed.
                return change.new.contains(&line);
            }
            let start = change.old.start.saturating_sub(NEARBY_LINES);
            let next_old = old_lines.get(old_lines.partition_point(|&line| line < start));
            if next_old.is_none_or(|&line| line > change.old.end + NEARBY_LINES) {
                return true;
            }
            // The broken lines were rewritten, and are broken in another way.
            *position == 0
                && !is_same
                && change.old.contains(&old_lines[0])
                && change.new.contains(&line)
        };
        let found = after.iter().enumerate().filter(is_new).map(|(_, problem)| problem.clone());
        self.one_for_each_change(found.collect())
    }

    /// A new problem that the old one `first` hides. If the old text is valid without the line of
    /// `first`, and the new text is not, then the change is at fault.
    fn hidden_by(&self, format: Format, first: &Problem) -> Vec<Problem> {
        for at in [Some(first.at), first.opened_at].into_iter().flatten() {
            let index = self.old.index_of(at);
            let now = self.now(index);
            if now.len() != 1 || self.new.line(now.start) != self.old.line(index) {
                continue;
            }
            let old = blanked(self.old_text, self.old.range(index));
            if format.problems(&old, 0..old.len()).is_empty() {
                let new = blanked(self.new_text, self.new.range(now.start));
                let mut problems = format.problems(&new, differing_lines(&old, &new));
                // The change may rely on the line that was left out, as a body does on its header.
                problems.truncate(1);
                problems.retain(|problem| {
                    self.change_at(problem).is_some() && self.new.index_of(problem.at) != now.end
                });
                return problems;
            }
        }
        Vec::new()
    }
}

/// `text` with spaces in place of `line`, so that offsets stay as they are.
fn blanked(text: &str, line: Range<usize>) -> String {
    let length = text[line.clone()].trim_end_matches('\n').len();
    [&text[..line.start], &" ".repeat(length), &text[line.start + length..]].concat()
}
