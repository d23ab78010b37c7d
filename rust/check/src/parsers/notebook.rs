//! Jupyter notebooks: JSON, whose code cells are Python with IPython's additions.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::parsers::{json, python};
use crate::problem::Problem;

type Object<'a> = BTreeMap<String, &'a RawValue>;

/// A cell of Python.
struct Cell {
    code: String,
    /// For each JSON string that the code is made of, where it starts in `code` and in the notebook.
    starts: Vec<(usize, usize)>,
}

pub(crate) fn problems(text: &str) -> Vec<Problem> {
    let mut problems = json::problems(text, json::Flavor::Strict);
    for cell in python_cells(text).unwrap_or_default() {
        let Some(problem) = python::cell_problem(&cell.code) else { continue };
        let passed = cell.starts.partition_point(|&(start, _)| start <= problem.at);
        if let Some(&(_, at)) = cell.starts[..passed].last() {
            let message = format!("in a code cell: {}", problem.message);
            problems.push(Problem { at, message, ..problem });
        }
    }
    problems.sort_by_key(|problem| problem.at);
    problems
}

/// All the Python that [`problems`] would parse.
pub(crate) fn code(text: &str) -> String {
    python_cells(text).unwrap_or_default().into_iter().map(|cell| cell.code + "\n").collect()
}

/// The code cells, or `None` if `text` is not a notebook for a Python kernel.
fn python_cells(text: &str) -> Option<Vec<Cell>> {
    let notebook: Object<'_> = serde_json::from_str(text).ok()?;
    let language = string_at(&notebook, &["metadata", "kernelspec", "language"])
        .or_else(|| string_at(&notebook, &["metadata", "language_info", "name"]))
        .or_else(|| string_at(&notebook, &["metadata", "kernelspec", "name"]));
    if language.is_some_and(|name| !name.to_lowercase().contains("python")) {
        return None;
    }
    let cells: Vec<&RawValue> = serde_json::from_str(notebook.get("cells")?.get()).ok()?;
    Some(cells.into_iter().filter_map(|cell| python_cell(text, cell)).collect())
}

fn python_cell(text: &str, cell: &RawValue) -> Option<Cell> {
    let fields: Object<'_> = serde_json::from_str(cell.get()).ok()?;
    let language = string_at(&fields, &["metadata", "vscode", "languageId"]);
    if string_at(&fields, &["cell_type"])? != "code"
        || language.is_some_and(|name| name != "python")
    {
        return None;
    }
    let source = *fields.get("source")?;
    let pieces = serde_json::from_str(source.get()).unwrap_or_else(|_| vec![source]);
    let mut cell = Cell { code: String::new(), starts: Vec::new() };
    for piece in pieces {
        cell.starts.push((cell.code.len(), piece.get().as_ptr().addr() - text.as_ptr().addr()));
        cell.code += &serde_json::from_str::<String>(piece.get()).ok()?;
    }
    Some(cell)
}

/// The string that `keys` lead to.
fn string_at(object: &Object<'_>, keys: &[&str]) -> Option<String> {
    let (key, rest) = keys.split_first()?;
    let value = object.get(*key)?.get();
    if rest.is_empty() {
        return serde_json::from_str(value).ok();
    }
    string_at(&serde_json::from_str(value).ok()?, rest)
}
