//! Gives each build of the core an identity, so that it loads only the index snapshots that the same
//! code wrote. A format number could be forgotten when grams, decoding or ignore rules change.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    (env::var("TARGET").ok(), env::var("CARGO_PKG_VERSION").ok()).hash(&mut hasher);
    for input in ["src", "../../Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
        hash_files(Path::new(input), &mut hasher)?;
    }
    println!("cargo::rustc-env=TOOLROLL_BUILD={:016x}", hasher.finish());
    Ok(())
}

/// Hashes the file at `path`, or all the files below it.
fn hash_files(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        fs::read(path)?.hash(hasher);
        return Ok(());
    }
    let paths = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    paths.iter().try_for_each(|path| hash_files(path, hasher))
}
