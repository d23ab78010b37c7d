//! The other spellings under which a file system may open a name.
//!
//! exFAT, SMB shares, a Mac's folders and casefold ext4 ignore case, and some ignore Unicode forms
//! or final dots too. Inode numbers cannot tell that two names are one file, since FUSE gives each
//! spelling its own. So [`fold`] finds the names that might be one, which is cheap, and only then is
//! the folder asked.

use std::borrow::Cow;
use std::io;

use unicode_normalization::UnicodeNormalization;

use crate::error::is_vanishing;
use crate::name;
use crate::source::{Folder, Purpose};

/// `path` in Unicode's composed form (NFC).
pub(super) fn compose(path: &[u8]) -> Cow<'_, [u8]> {
    if path.is_ascii() {
        return Cow::Borrowed(path);
    }
    Cow::Owned(map_text(path, |text| text.nfc().collect()))
}

/// `text` in lower case and composed form, without the invisible characters that HFS+ and ext4
/// pass over.
pub(super) fn fold_text(text: &str) -> String {
    let is_invisible = |character| {
        matches!(character, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}')
    };
    // By way of upper case, `ſ`, `ς` and `ß` meet `s`, `σ` and `ss`.
    text.nfd()
        .filter(|&character| !is_invisible(character))
        .flat_map(char::to_lowercase)
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
        .nfc()
        .collect()
}

/// A form of `path` that is the same for all its spellings: [`fold_text`], and without the dots
/// and spaces that FAT and Windows drop from the end of a name.
pub(super) fn fold(path: &[u8]) -> Vec<u8> {
    let lower = if path.is_ascii() { path.to_ascii_lowercase() } else { map_text(path, fold_text) };
    let mut folded = Vec::with_capacity(lower.len() + 1);
    for part in lower.split_inclusive(|&byte| byte == b'/') {
        let name = part.strip_suffix(b"/").unwrap_or(part);
        let last_kept = name.iter().rposition(|byte| !matches!(byte, b'.' | b' '));
        folded.extend_from_slice(last_kept.map_or(name, |last| &name[..=last]));
        folded.extend_from_slice(&part[name.len()..]);
    }
    folded
}

/// `bytes` with `change` applied to each run of valid UTF-8.
fn map_text(bytes: &[u8], change: impl Fn(&str) -> String) -> Vec<u8> {
    let mut changed = Vec::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        changed.extend_from_slice(change(chunk.valid()).as_bytes());
        changed.extend_from_slice(chunk.invalid());
    }
    changed
}

/// Whether some folder on the way from `root` to `path` ignores case. `None` if there is no telling:
/// the system gave an error, or the mount holds no name to try.
pub(super) fn ignores_case(top: &dyn Folder, root: &[u8], path: &[u8]) -> Option<bool> {
    let mut answer = None;
    let mut device_above = None;
    for (folder, next) in steps(root, path) {
        let opened = match top.folder(folder, Purpose::Pass) {
            Err(error) if is_vanishing(&error) => break,
            opened => opened.ok()?,
        };
        let device = Some(opened.stat(b".").ok()?.identity.0);
        answer = match try_other_case(&*opened, next).ok()? {
            Some(true) => return Some(true),
            Some(false) => Some(false),
            None if has_casefold_flag(&*opened) => return Some(true),
            None if opened.is_local() => Some(false),
            None => answer.filter(|_| device == device_above),
        };
        device_above = device;
    }
    answer
}

/// Whether the absolute paths `a` and `b` name one entry, or would once it is made.
pub(super) fn is_same_entry(top: &dyn Folder, root: &[u8], a: &[u8], b: &[u8]) -> io::Result<bool> {
    if fold(a) != fold(b) {
        return Ok(false);
    }
    for ((folder, one), other) in steps(b"", a).zip(name::components(b)) {
        if one == other {
            continue;
        }
        let found = match top.folder(folder, Purpose::Pass) {
            Ok(opened) => (exists(&*opened, one)?, exists(&*opened, other)?),
            Err(error) if is_vanishing(&error) => (false, false),
            Err(error) => return Err(error),
        };
        let is_same = match found {
            (true, true) => !lists_both(&*top.folder(folder, Purpose::Pass)?, one, other)?,
            (false, false) => {
                one.eq_ignore_ascii_case(other) && ignores_case(top, root, a) == Some(true)
            }
            _ => false,
        };
        if !is_same {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The absolute `path` with each name below `root` as its folder lists it. A folder is listed only
/// if the name opens in another spelling too.
pub(super) fn as_stored(top: &dyn Folder, root: &[u8], path: &[u8]) -> io::Result<Vec<u8>> {
    let mut stored = root.to_vec();
    for (folder, next) in steps(root, path) {
        let listed = match top.folder(folder, Purpose::Pass) {
            Err(error) if is_vanishing(&error) => None,
            opened => listed_name(&*opened?, next)?,
        };
        stored = name::join(&stored, listed.as_deref().unwrap_or(next));
    }
    Ok(stored)
}

/// The name under which `folder` lists what `name` opens, if that is another spelling.
fn listed_name(folder: &dyn Folder, name: &[u8]) -> io::Result<Option<Vec<u8>>> {
    let decomposed = map_text(name, |text| text.nfd().collect());
    let others = [in_other_case(name), Some(compose(name).into_owned()), Some(decomposed)];
    for other in others.into_iter().flatten().filter(|other| other != name) {
        if folder.stat(&other).is_ok() && exists(folder, name)? {
            let mut names = names(folder)?;
            if names.iter().any(|listed| listed == name) {
                break;
            }
            let folded = fold(name);
            names.retain(|listed| fold(listed) == folded);
            return Ok(if names.len() == 1 { names.pop() } else { None });
        }
    }
    Ok(None)
}

/// Whether `path` exists only by a name that its folder does not list, such as FAT's `SECRET~1` or
/// NTFS's `secret::$DATA`. No pattern could be held against the file's own name then.
pub(super) fn has_unlisted_name(top: &dyn Folder, root: &[u8], path: &[u8]) -> io::Result<bool> {
    for (folder, next) in steps(root, path) {
        if !next.iter().any(|byte| matches!(byte, b'~' | b':')) {
            continue;
        }
        let opened = match top.folder(folder, Purpose::Pass) {
            Err(error) if is_vanishing(&error) => break,
            opened => opened?,
        };
        if !opened.is_local() && exists(&*opened, next)? {
            let folded = fold(next);
            if !names(&*opened)?.iter().any(|listed| fold(listed) == folded) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Each folder from `root` down to the absolute `path`, with the name that follows it.
fn steps<'a>(root: &[u8], path: &'a [u8]) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
    let start = if name::below(root, path).is_some() { root.len() } else { 0 };
    let slashes = memchr::memchr_iter(b'/', path).filter(move |&at| at >= start);
    slashes.filter_map(|at| Some((&path[..at], name::components(&path[at..]).next()?)))
}

/// Whether an entry of `folder` opens in another case too: `first` if it will do, or else any.
/// `None` if no entry has a letter.
fn try_other_case(folder: &dyn Folder, first: &[u8]) -> io::Result<Option<bool>> {
    let pair = |name: Vec<u8>| Some((in_other_case(&name)?, name));
    let pair = match pair(first.to_vec()) {
        Some(pair) if exists(folder, first)? => Some(pair),
        _ => names(folder)?.into_iter().find_map(pair),
    };
    let Some((other, name)) = pair else { return Ok(None) };
    Ok(Some(exists(folder, &other)? && !lists_both(folder, &name, &other)?))
}

/// `name` with one letter in the other case. An ASCII letter is preferred, since some file systems
/// know no others.
fn in_other_case(name: &[u8]) -> Option<Vec<u8>> {
    if let Some(at) = name.iter().position(u8::is_ascii_alphabetic) {
        let mut other = name.to_vec();
        other[at] ^= b'a' ^ b'A';
        return Some(other);
    }
    let text = str::from_utf8(name).ok()?;
    let cases = [text.to_lowercase(), text.to_uppercase()];
    let is_usable = |other: &String| other != text && other.chars().count() == text.chars().count();
    cases.into_iter().find(is_usable).map(String::into_bytes)
}

/// Whether `folder` has the flag by which ext4, F2FS and tmpfs ignore case.
#[cfg(target_os = "linux")]
fn has_casefold_flag(folder: &dyn Folder) -> bool {
    const FS_CASEFOLD_FL: u32 = 0x4000_0000;
    let listable = folder.folder(b"", Purpose::List).ok();
    let flags = listable.and_then(|folder| rustix::fs::ioctl_getflags(folder.descriptor()?).ok());
    flags.is_some_and(|flags| flags.bits() & FS_CASEFOLD_FL != 0)
}

#[cfg(not(target_os = "linux"))]
fn has_casefold_flag(_: &dyn Folder) -> bool {
    false
}

fn exists(folder: &dyn Folder, name: &[u8]) -> io::Result<bool> {
    match folder.stat(name) {
        Ok(_) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}

fn lists_both(folder: &dyn Folder, a: &[u8], b: &[u8]) -> io::Result<bool> {
    Ok(names(folder)?.iter().filter(|name| *name == a || *name == b).count() == 2)
}

fn names(folder: &dyn Folder) -> io::Result<Vec<Vec<u8>>> {
    let mut names = Vec::new();
    folder.folder(b"", Purpose::List)?.entries(&mut |name, _| {
        names.push(name.to_vec());
        Ok(())
    })?;
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_spellings_fold_alike() {
        for (a, b) in [
            ("/a/.ENV", "/A/.env"),
            ("CAFÉ", "cafe\u{301}"),
            ("\u{17f}ecret.\u{212a}ey", "SECRET.KEY"),
            ("Straße", "STRASSE"),
            ("ΟΔΟΣ", "οδος"),
            (".g\u{200c}it./x. ", ".git/x"),
        ] {
            assert_eq!(fold(a.as_bytes()), fold(b.as_bytes()), "{a}");
        }
        assert_eq!(fold(b"/../.../A\xff"), b"/../.../a\xff");
    }
}
