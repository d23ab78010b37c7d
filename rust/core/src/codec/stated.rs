//! Encodings that a caller gave for a file, in place of the guess.

use std::collections::BTreeMap;
use std::ops::Bound;

use super::Encoding;
use crate::name;

/// An encoding that a caller gave for a file. A BOM outranks it.
#[derive(Clone, Copy)]
pub struct Stated {
    /// What the file is in.
    pub encoding: Encoding,
    /// Whether it holds even if the file is good UTF-8 text. One that is kept from an earlier call
    /// does so only if the file was such text then, so that it lapses when the file is converted.
    pub overrules_utf8: bool,
}

/// The encodings that a workspace keeps for later calls, by each file's real path.
#[derive(Clone, Default)]
pub(crate) struct StatedEncodings(BTreeMap<Vec<u8>, Stated>);

impl StatedEncodings {
    /// The encoding that is kept for the file at `real`.
    pub fn get(&self, real: &[u8]) -> Option<Stated> {
        self.0.get(real).copied()
    }

    /// Keeps `stated` for the file at `real`, or with `None` forgets what was kept.
    pub fn set(&mut self, real: &[u8], stated: Option<Stated>) {
        match stated {
            Some(stated) => self.0.insert(real.to_vec(), stated),
            None => self.0.remove(real),
        };
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether one is kept for the entry `name` of `folder`, or for a file below it.
    ///
    /// The index is shared, and holds a file's text as guessed, so it cannot rule such a file out.
    #[inline]
    pub fn has_any_at(&self, folder: &[u8], name: &[u8]) -> bool {
        if self.is_empty() {
            return false;
        }
        let mut path = name::join(folder, name);
        if self.0.contains_key(&path) {
            return true;
        }
        path.push(b'/');
        let mut from_here = self.0.range::<[u8], _>((Bound::Included(&path[..]), Bound::Unbounded));
        from_here.next().is_some_and(|(real, _)| real.starts_with(&path))
    }
}
