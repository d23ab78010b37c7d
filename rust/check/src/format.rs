//! Which checker a file gets.

use std::ops::Range;

use oxc_span::SourceType;
use toolroll_syntax::Language;

use crate::brackets::{self, Curly, Lexer};
use crate::limits::{Needs, Unchecked, require_shallow};
use crate::parsers::{json, notebook, python, script, script_cost, toml};
use crate::problem::{Problem, line_end};
use crate::templates;

/// A kind of file that can be checked.
#[derive(Clone, Copy)]
pub(crate) enum Format {
    Python,
    Notebook,
    /// JavaScript or TypeScript.
    Script(SourceType),
    Json(json::Flavor),
    Toml,
    /// A language of which only the brackets and quotes are checked.
    Balanced(Lexer),
}

impl Format {
    /// The format of the file at `path` whose text starts with `head`.
    pub fn of(path: &str, head: &[u8]) -> Option<Format> {
        if templates::is_template_path(path) {
            return None;
        }
        let name = path.rsplit('/').next()?;
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let extension = &*extension.to_ascii_lowercase();
        if let Some(flavor) = json::Flavor::of(path, name, extension) {
            return Some(Format::Json(flavor));
        }
        match (name, extension) {
            (_, "ipynb") => return Some(Format::Notebook),
            (_, "toml") | ("Pipfile" | "Cargo.lock" | "poetry.lock" | "uv.lock", _) => {
                return Some(Format::Toml);
            }
            // These extensions have other uses: Russian text, and the settings of many programs.
            (_, "ru" | "profile") if name != "config.ru" && name != ".profile" => return None,
            _ => {}
        }
        let curly = |language| Some(Format::Balanced(Lexer::Curly(language)));
        match Language::of(name.as_bytes(), head)?.name {
            "Python" => Some(Format::Python),
            "JavaScript" => Some(Format::Script(SourceType::unambiguous().with_jsx(true))),
            // Qt's translations are XML, in files that end with `.ts`.
            "TypeScript" if head.starts_with(b"<?xml") || head.starts_with(b"<!DOCTYPE") => None,
            "TypeScript" | "TSX" => {
                let kind = SourceType::from_path(name.to_ascii_lowercase());
                Some(Format::Script(kind.unwrap_or(SourceType::ts())))
            }
            "Go" => curly(Curly::Go),
            "Rust" => curly(Curly::Rust),
            "Java" => curly(Curly::Java),
            "C" | "C++" => curly(Curly::C),
            "Ruby" => Some(Format::Balanced(Lexer::Ruby)),
            "shell" if is_bourne_shell(extension, head) => Some(Format::Balanced(Lexer::Shell)),
            _ => None,
        }
    }

    /// The memory that checking `text` may take, unless it is past a limit.
    pub fn needs(self, text: &str) -> Result<Needs, Unchecked> {
        match self {
            Format::Python => require_shallow(text).and_then(|()| Needs::for_tree(text)),
            Format::Notebook => {
                let needs = Format::Python.needs(&notebook::code(text))?;
                Ok(needs.max(Needs::flat(text)))
            }
            Format::Script(source_type) => {
                let needs = Needs::for_tree(text)?;
                script_cost::require_cheap(text, source_type.is_typescript()).map(|()| needs)
            }
            Format::Toml => Needs::for_tree(text),
            Format::Json(_) | Format::Balanced(_) => Ok(Needs::flat(text)),
        }
    }

    /// The problems of `text`, in order. Those after the first may only be its consequences.
    ///
    /// `suspect` is the part that is likeliest to be at fault, which helps to place a lost bracket.
    pub fn problems(self, text: &str, suspect: Range<usize>) -> Vec<Problem> {
        match self {
            Format::Python => python::module_problems(text),
            Format::Notebook => notebook::problems(text),
            Format::Script(source_type) => script::problems(text, source_type),
            Format::Json(flavor) => json::problems(text, flavor),
            Format::Toml => toml::problems(text),
            Format::Balanced(lexer) => {
                brackets::problem(text, lexer, suspect).into_iter().collect()
            }
        }
    }
}

/// Whether a script is for a shell whose quoting is bash's. That of zsh is not.
fn is_bourne_shell(extension: &str, head: &[u8]) -> bool {
    let first_line = &head[..line_end(head, 0)];
    let names = |program: &[u8]| memchr::memmem::find(first_line, program).is_some();
    let is_other = names(b"zsh") || names(b"csh") || names(b"fish") || !names(b"sh");
    let has_interpreter = first_line.starts_with(b"#!") && !names(b"bats");
    !(extension.starts_with("zsh") || (has_interpreter && is_other))
}
