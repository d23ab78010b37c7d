//! The outline of one file.

use std::collections::HashSet;

use toolroll_syntax::{Kind, Language, Outline, Unparsed};

use super::cache;
use super::results::{Definition, DefinitionPage};
use super::source_file::SourceFile;
use crate::walk::WalkEntry;
use crate::{Access, Code, Deadline, Engine, EscapedPath, Result, source};

/// The most text that the names and signatures of one outline may take.
const MAX_RESULT_BYTES: usize = 64 << 20;

impl Engine {
    /// The definitions in the file at `path`, in order.
    pub fn outline(&self, path: &EscapedPath, deadline: &Deadline<'_>) -> Result<DefinitionPage> {
        let file = self.locate(path, Access::READ)?;
        file.require(source::Kind::File)?;
        let check = || deadline.check();
        let source = self.source_file(&WalkEntry::named(&file, &check));
        let parsed = match source.map_err(|error| file.error(&error))? {
            SourceFile::Text(language, text) => {
                cache::outline(language, &text, &|| check().is_err())
            }
            SourceFile::Refused(reason) => Err(reason),
            SourceFile::Other => {
                crate::read::require_text(&file)?;
                let names: Vec<_> = Language::all().iter().map(|language| language.name).collect();
                return Err(Code::InvalidInput.because(format!(
                    "{} is in none of the languages that are parsed: {}. Use plain grep or read.",
                    file.path(),
                    names.join(", ")
                )));
            }
        };
        check()?;
        let refused = |reason: Unparsed| {
            let path = file.path();
            Code::TooLarge
                .because(format!("{path} was not parsed: {reason}. Use plain grep or read."))
        };
        let outline = parsed.map_err(refused)?;
        let mut page = DefinitionPage { has_errors: outline.has_errors, ..Default::default() };
        let mut bytes = 0;
        for found in without_repeated_prototypes(&outline) {
            let definition = Definition::new(&file.shown, &found);
            bytes += definition.qualified_name.len() + definition.signature.len();
            if bytes > MAX_RESULT_BYTES {
                return Err(refused(Unparsed::TooDense));
            }
            Definition::push(&mut page.definitions, definition)
                .map_err(|error| file.error(&error))?;
        }
        Ok(page)
    }
}

/// The definitions, but for a prototype whose body is beside it. One in a class whose body is
/// outside the class stays, since it is part of the class's outline.
fn without_repeated_prototypes(
    outline: &Outline,
) -> impl Iterator<Item = toolroll_syntax::Definition<'_>> {
    let place = |found: &toolroll_syntax::Definition<'_>| (found.depth, found.qualified_name());
    let prototypes: HashSet<_> =
        outline.iter().filter(|found| found.is_prototype).map(|found| found.name).collect();
    let bodies: HashSet<_> = outline
        .iter()
        .filter(|found| !found.is_prototype && prototypes.contains(found.name))
        .filter(|found| !matches!(found.kind, Kind::Impl | Kind::Macro | Kind::Struct))
        .map(|found| place(&found))
        .collect();
    outline.iter().filter(move |found| {
        // Among members, it may be another overload that has the body.
        !found.is_prototype || found.kind == Kind::Method || !bodies.contains(&place(found))
    })
}
