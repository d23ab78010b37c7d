//! TOML 1.1, by the `toml` crate. A key or table that is defined twice is an error too.

use toml::de::DeTable;

use crate::problem::Problem;

pub(crate) fn problems(text: &str) -> Vec<Problem> {
    let Err(error) = DeTable::parse(text) else { return Vec::new() };
    // Only the limit on nesting has no place, and it is no fault of the text.
    error.span().map(|span| Problem::new(span.start, error.message())).into_iter().collect()
}
