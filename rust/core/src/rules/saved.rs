//! Ignore rules in an index snapshot, for the next process to compare with those on the disk.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::Arc;

use super::Rules;
use super::files::{RuleFiles, RuleKind};
use crate::wire::{Decoder, Encoder, corrupt};

/// Every kind of ignore file, in the order of their numbers.
const KINDS: [RuleKind; 5] = [
    RuleKind::RgIgnore,
    RuleKind::Ignore,
    RuleKind::GitIgnore,
    RuleKind::GitExclude,
    RuleKind::GitGlobal,
];

impl Rules {
    /// A hash of all that decides what these rules ignore.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.levels().for_each(|level| (level.base, &level.files).hash(&mut hasher));
        hasher.finish()
    }

    /// Saves what a folder adds to the rules above it. Its absolute path has `path_len` bytes.
    pub fn save_own(&self, path_len: usize, output: &mut Encoder) {
        let none = RuleFiles::default();
        let files =
            if self.parent.is_some() && self.base == path_len { &self.files } else { &none };
        output.flag(files.is_repository);
        output.count(files.texts.len());
        for (kind, text) in &files.texts {
            output.put(*kind as u8);
            output.bytes(text);
        }
    }

    /// The rules of the folder at `path`, which is below these, from what [`Self::save_own`] saved.
    pub fn load_own(
        self: &Arc<Self>,
        path: &[u8],
        input: &mut Decoder<'_>,
    ) -> io::Result<Arc<Rules>> {
        let mut files = RuleFiles { is_repository: input.flag()?, texts: Vec::new() };
        for _ in 0..input.count()? {
            let kind = KINDS.get(usize::from(input.get::<u8>()?)).ok_or_else(corrupt)?;
            files.texts.push((*kind, input.bytes()?.to_vec()));
        }
        Ok(self.with(path, files))
    }
}
