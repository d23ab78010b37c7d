//! ripgrep's file types, under its own names and the others that people use for them.

use ignore::types::{Types, TypesBuilder};

use crate::{Code, Result};

/// Names of languages that are neither a type of ripgrep's nor an extension.
const OTHER_NAMES: [(&str, &str); 7] = [
    ("c#", "csharp"),
    ("c++", "cpp"),
    ("dockerfile", "docker"),
    ("golang", "go"),
    ("javascript", "js"),
    ("makefile", "make"),
    ("shell", "sh"),
];

/// The matcher for files of any of the types `names`. An extension that some type has, such as
/// `tsx` or `rs`, stands for the files that have it.
pub(super) fn select(names: &[String]) -> Result<Types> {
    let mut builder = TypesBuilder::new();
    builder.add_defaults();
    for name in names {
        builder.select(name);
    }
    // Listing the definitions costs as much as an indexed search, so it is done only if need be.
    if let Ok(types) = builder.build() {
        return Ok(types);
    }
    let known = builder.definitions();
    let mut builder = TypesBuilder::new();
    builder.add_defaults();
    for given in names.iter().flat_map(|name| name.split(',')) {
        let name = given.trim().trim_start_matches(['*', '.']).to_lowercase();
        let other = OTHER_NAMES.iter().find(|(other, _)| *other == name);
        let name = other.map_or(&*name, |(_, own)| own);
        if !known.iter().any(|kind| kind.name() == name) {
            let glob = format!("*.{name}");
            let is_extension = known.iter().any(|kind| kind.globs().contains(&glob));
            if !is_extension || builder.add(name, &glob).is_err() {
                let given: String = given.chars().take(40).collect();
                let message = format!("unrecognized file type: {given}. Use a glob instead.");
                return Err(Code::InvalidInput.because(message));
            }
        }
        builder.select(name);
    }
    builder.build().map_err(|error| Code::InvalidInput.because(error.to_string()))
}
