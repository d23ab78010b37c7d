//! The headings of a Markdown text, each with its section.

use std::ops::Range;

use super::captures::{Capture, Captures};
use super::outline::Kind;

/// The headings of `text`, outside code fences, HTML comments and front matter.
pub(super) fn headings(text: &str) -> Captures {
    let mut sections = Sections::default();
    // The fence that will close the current block of code.
    let mut fence: Option<&str> = None;
    let mut in_comment = false;
    // The paragraph so far, which an underline would make a heading.
    let mut paragraph: Option<Range<usize>> = None;
    let mut next = front_matter_end(text);
    for raw in text[next..].split_inclusive('\n') {
        let start = next + raw.len() - raw.trim_start().len();
        let is_indented = start - next > 3 || raw.starts_with('\t');
        next += raw.len();
        let line = raw.trim();
        let place = start..start + line.len();
        let run = |mark: char| line.len() - line.trim_start_matches(mark).len();
        let above = paragraph.take();
        if let Some(open) = fence {
            let closes = line.starts_with(open) && run('`').max(run('~')) == line.len();
            fence = fence.filter(|_| !closes);
        } else if in_comment || line.starts_with("<!--") {
            in_comment = !line.contains("-->");
        } else if run('~') >= 3 || (run('`') >= 3 && !line[run('`')..].contains('`')) {
            fence = Some(&line[..run('`').max(run('~'))]);
        } else if line.is_empty() || is_indented {
            paragraph = above.filter(|_| !line.is_empty());
        } else if (1..=6).contains(&run('#')) && line[run('#')..].starts_with([' ', '\t']) {
            let title = line[run('#')..].trim_start();
            let unclosed = title.trim_end_matches('#');
            let length =
                if unclosed.ends_with(' ') { unclosed.trim_end().len() } else { title.len() };
            let title_start = place.end - title.len();
            sections.open(run('#'), title_start..title_start + length, start);
        } else if run('=').max(run('-')) == line.len() {
            if let Some(title) = above {
                sections.open(if run('=') > 0 { 1 } else { 2 }, title.clone(), title.start);
            }
        } else if !line.starts_with(['>', '|', '<', '-', '*', '+']) {
            paragraph = Some(above.map_or(start, |above| above.start)..place.end);
        }
    }
    sections.close(1, text.len());
    Captures { definitions: sections.all, ..Captures::default() }
}

/// Where the text goes on after a leading block between two `---` lines.
fn front_matter_end(text: &str) -> usize {
    let mut lines = text.split_inclusive('\n');
    let Some(first) = lines.next().filter(|line| line.trim_end() == "---") else { return 0 };
    let mut end = first.len();
    for line in lines {
        end += line.len();
        if line.trim_end() == "---" {
            return end;
        }
    }
    0
}

/// The sections found so far.
#[derive(Default)]
struct Sections {
    all: Vec<Capture>,
    /// The level and the index of each that has not ended.
    open: Vec<(usize, usize)>,
}

impl Sections {
    fn open(&mut self, level: usize, title: Range<usize>, start: usize) {
        self.close(level, start);
        self.open.push((level, self.all.len()));
        self.all.push(Capture::new(Kind::Heading, title, start..start));
    }

    /// Ends, at `end`, the sections of `level` and deeper.
    fn close(&mut self, level: usize, end: usize) {
        while let Some((_, index)) = self.open.pop_if(|open| open.0 >= level) {
            self.all[index].whole.end = end;
        }
    }
}
