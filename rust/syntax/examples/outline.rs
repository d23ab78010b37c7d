//! Prints the definitions of the files named on standard input, for working on a query.
//!
//! A row is path, kind, first line, line of the name, last line, qualified name and signature, with
//! tabs between. A `?` follows the kind of a prototype. A `!` follows that of a definition that a
//! search would miss, since the language's `sites` rule it out; set `SITES=1` to check for those.

use std::io::{self, Write};

use toolroll_syntax::{Kind, Language};

fn main() -> io::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    for path in io::stdin().lines() {
        let path = path?;
        let bytes = std::fs::read(&path)?;
        let text = String::from_utf8_lossy(&bytes);
        let name = path.rsplit('/').next().unwrap_or_default();
        let Some(language) = Language::of(name.as_bytes(), &bytes) else { continue };
        let outline = match language.outline(&text, &|| false) {
            Ok(outline) => outline,
            Err(reason) => {
                writeln!(io::stderr(), "{path}: {reason}")?;
                continue;
            }
        };
        let mut line_starts = vec![0];
        line_starts.extend(text.match_indices('\n').map(|(at, _)| at + 1));
        for found in outline.iter() {
            let start = line_starts[found.line as usize - 1];
            let line = text[start..].lines().next().unwrap_or_default();
            let places = line
                .match_indices(found.name)
                .map(|(at, name)| start + at..start + at + name.len());
            let is_missed = found.kind != Kind::Impl
                && std::env::var_os("SITES").is_some()
                && text.len() < 100_000
                && !language.may_define(&text, &places.collect::<Vec<_>>(), &|| false);
            let marks =
                ["?".repeat(found.is_prototype.into()), "!".repeat(is_missed.into())].concat();
            let lines = format!("{}\t{}\t{}", found.start_line, found.line, found.end_line);
            let (kind, name) = (found.kind.name(), found.qualified_name());
            writeln!(out, "{path}\t{kind}{marks}\t{lines}\t{name}\t{}", found.signature)?;
        }
    }
    Ok(())
}
