//! JavaScript and TypeScript, by oxc. JSX and decorators are accepted in all JavaScript.

use oxc_allocator::Allocator;
use oxc_parser::{ParseOptions, Parser};
use oxc_span::SourceType;

use crate::parsers::script_cost;
use crate::problem::Problem;

/// How far into a file its `@flow` comment is looked for.
const HEADER_BYTES: usize = 4096;

pub(crate) fn problems(text: &str, source_type: SourceType) -> Vec<Problem> {
    let problems = parse(text, source_type);
    if problems.is_empty() || source_type.is_typescript() {
        return problems;
    }
    let header = &text.as_bytes()[..text.len().min(HEADER_BYTES)];
    if [&b"@flow"[..], b"@noflow"].iter().any(|mark| memchr::memmem::find(header, mark).is_some()) {
        return Vec::new();
    }
    // Some projects compile type annotations out of their `.js` files.
    let has_types =
        script_cost::require_cheap(text, true).is_ok() && parse(text, SourceType::tsx()).is_empty();
    problems.into_iter().map(|problem| problem.dialect(has_types)).collect()
}

fn parse(text: &str, source_type: SourceType) -> Vec<Problem> {
    let allocator = Allocator::new();
    let options = ParseOptions {
        allow_return_outside_function: true,
        allow_v8_intrinsics: true,
        ..ParseOptions::default()
    };
    let parsed = Parser::new(&allocator, text, source_type).with_options(options).parse();
    // An error with a code is one of TypeScript's rules, which depend on its version and settings.
    let errors =
        parsed.diagnostics.errors().filter(|error| parsed.panicked || !error.code.is_some());
    let problems = errors.filter_map(|error| {
        let primary = error.labels.iter().find(|label| label.primary());
        let at = primary.or(error.labels.last())?.offset() as usize;
        let earliest = error.labels.iter().map(|label| label.offset() as usize).min();
        let opened_at = earliest.filter(|&opened| opened < at && primary.is_some());
        Some(Problem { opened_at, ..Problem::new(at, &*error.message) })
    });
    let mut problems: Vec<Problem> = problems.collect();
    problems.sort_by_key(|problem| problem.at);
    problems
}
