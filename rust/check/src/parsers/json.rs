//! JSON, by serde_json, and its common extensions: comments, trailing commas, `NaN`, a value a line.

use serde_json::value::RawValue;

use crate::problem::{Problem, line_end};

/// The starts and ends of the names of files whose readers allow comments, with spaces between.
const COMMENTED_STARTS: &str = "tsconfig jsconfig .eslintrc .babelrc babel.config .swcrc .jshintrc \
    .stylelintrc .markdownlint .oxlintrc .oxfmtrc .mocharc devcontainer .devcontainer deno. biome \
    tslint typedoc tsdoc api-extractor rush. turbo. nx. project. pyrightconfig cspell .cspell \
    appsettings launchSettings global. omnisharp language-configuration settings. keybindings. \
    launch. tasks. wrangler renovate .renovaterc dprint .dprint";
const COMMENTED_ENDS: &str = "tsconfig.json theme.json .code-workspace .code-snippets .jsonc";
/// The folders in which all JSON may have comments.
const COMMENTED_FOLDERS: [&str; 6] =
    [".vscode", ".devcontainer", ".zed", ".cursor", ".theia", ".vim"];
/// The files that are strict JSON wherever they are.
const STRICT_NAMES: [&str; 3] = ["package.json", "package-lock.json", "composer.json"];

/// What a file's reader accepts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flavor {
    Strict,
    /// Comments and trailing commas are allowed.
    Commented,
    /// Each line is a value.
    Lines,
}

impl Flavor {
    /// The flavor of the file at `path`, or `None` if it is not JSON.
    pub fn of(path: &str, name: &str, extension: &str) -> Option<Flavor> {
        let ends_so = COMMENTED_ENDS.split(' ').any(|end| name.ends_with(end));
        let starts_so = || COMMENTED_STARTS.split(' ').any(|start| name.starts_with(start));
        let in_folder = || path.split('/').any(|folder| COMMENTED_FOLDERS.contains(&folder));
        match extension {
            _ if STRICT_NAMES.contains(&name) => Some(Flavor::Strict),
            _ if ends_so => Some(Flavor::Commented),
            "json" if starts_so() || in_folder() => Some(Flavor::Commented),
            "json" | "geojson" | "webmanifest" => Some(Flavor::Strict),
            "jsonl" | "ndjson" => Some(Flavor::Lines),
            _ => None,
        }
    }
}

pub(crate) fn problems(text: &str, flavor: Flavor) -> Vec<Problem> {
    let (plain, mut problems) = without_extensions(text);
    if flavor == Flavor::Commented {
        problems.clear();
    }
    if flavor == Flavor::Lines {
        problems.extend(line_errors(&plain));
    } else if let Some(error) = error(&plain) {
        let has_a_value_a_line = line_errors(&plain).next().is_none();
        problems.push(error.dialect(has_a_value_a_line));
    }
    problems.sort_by_key(|problem| problem.at);
    problems
}

/// The error in a text that should be one value. A blank text has none: it is a file yet to be filled.
fn error(text: &[u8]) -> Option<Problem> {
    if text.trim_ascii().is_empty() {
        return None;
    }
    let error = serde_json::from_slice::<&RawValue>(text).err()?;
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    let line_start: usize = lines.take(error.line().saturating_sub(1)).map(<[u8]>::len).sum();
    let mut at = (line_start + error.column()).saturating_sub(1);
    // The parser stops before a line break in a string, which is the last byte that it saw.
    at = at.min(text.trim_ascii_end().len() - 1);
    let place = format!(" at line {} column {}", error.line(), error.column());
    Some(Problem::new(at, error.to_string().trim_end_matches(&place)))
}

fn line_errors(text: &[u8]) -> impl Iterator<Item = Problem> {
    const MAX_BAD_LINES: usize = 1000;
    let mut next = 0;
    let errors = text.split(|&byte| byte == b'\n').filter_map(move |line| {
        let start = next;
        next += line.len() + 1;
        error(line).map(|problem| Problem { at: start + problem.at, ..problem })
    });
    errors.take(MAX_BAD_LINES)
}

/// `text` with plain JSON of the same length for each extension, and a problem for the first of each
/// kind.
pub(crate) fn without_extensions(text: &str) -> (Vec<u8>, Vec<Problem>) {
    let source = text.as_bytes();
    let mut plain = source.to_vec();
    let mut problems: Vec<Problem> = Vec::new();
    let mut replace = |start: usize, end: usize, filler: u8, message: &str| {
        plain[start..end].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = filler);
        if problems.iter().all(|problem| problem.message != message) {
            problems.push(Problem::new(start, message).dialect(true));
        }
        end
    };
    // The last two bytes that were neither blank nor in a comment, and where the last one was.
    let (mut before_last, mut last, mut last_at) = (0, 0, 0);
    let mut at = 0;
    while let Some(&byte) = source.get(at) {
        let rest = &source[at..];
        let comment_end = match rest {
            [b'/', b'/', ..] => Some(line_end(source, at)),
            [b'/', b'*', inside @ ..] => match memchr::memmem::find(inside, b"*/") {
                Some(length) => Some(at + length + 4),
                None => break,
            },
            _ => None,
        };
        if let Some(end) = comment_end {
            at = replace(at, end, b' ', "JSON has no comments");
            continue;
        }
        let word = [&b"NaN"[..], b"Infinity"].into_iter().find(|word| rest.starts_with(word));
        let end = match (byte, word) {
            (b'"', _) => string_end(source, at),
            (_, Some(word)) => replace(at, at + word.len(), b'1', "JSON has no NaN or Infinity"),
            (b'}' | b']', _) if last == b',' && !b"[{,".contains(&before_last) => {
                replace(last_at, last_at + 1, b' ', "trailing comma");
                at + 1
            }
            _ => at + 1,
        };
        if !byte.is_ascii_whitespace() {
            (before_last, last, last_at) = (last, byte, at);
        }
        at = end;
    }
    (plain, problems)
}

/// The offset after the string that starts at `start`, or after its line if it is not closed.
fn string_end(text: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    while let Some(skipped) =
        text.get(at..).and_then(|rest| memchr::memchr3(b'"', b'\\', b'\n', rest))
    {
        at += skipped + 1;
        if text[at - 1] != b'\\' {
            return at;
        }
        at += 1;
    }
    text.len()
}
