//! The outlines of recently parsed texts, by the hash of the text. All workspaces share them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use toolroll_syntax::{Language, Outline, Unparsed};
use xxhash_rust::xxh3::xxh3_128;

use crate::fork::PerProcess;
use crate::sync::lock;

/// The most memory that the outlines may hold.
const MAX_BYTES: usize = 32 << 20;
/// What an entry takes besides its outline.
const ENTRY_BYTES: usize = 128;

static CACHE: PerProcess<Mutex<Cache>> = PerProcess::new();

type Key = (&'static str, u128);
type Parsed = Result<Arc<Outline>, Unparsed>;

/// Two generations of entries. When the newer holds half of [`MAX_BYTES`], the older is dropped.
#[derive(Default)]
struct Cache {
    newer: HashMap<Key, Parsed>,
    newer_bytes: usize,
    older: HashMap<Key, Parsed>,
}

impl Cache {
    fn get(&mut self, key: Key) -> Option<Parsed> {
        if let Some(used_again) = self.older.remove(&key) {
            self.insert(key, used_again);
        }
        self.newer.get(&key).cloned()
    }

    fn insert(&mut self, key: Key, parsed: Parsed) {
        let bytes = ENTRY_BYTES + parsed.as_ref().map_or(0, |outline| outline.bytes());
        if bytes > MAX_BYTES / 2 {
            return;
        }
        if self.newer_bytes + bytes > MAX_BYTES / 2 {
            self.older = std::mem::take(&mut self.newer);
            self.newer_bytes = 0;
        }
        self.newer_bytes += bytes;
        self.newer.insert(key, parsed);
    }
}

fn key(language: &'static Language, text: &str) -> Key {
    (language.name, xxh3_128(text.as_bytes()))
}

/// The outline of `text`, or why it has none, if that is known.
pub(super) fn known(language: &'static Language, text: &str) -> Option<Parsed> {
    let key = key(language, text);
    lock(CACHE.get()).get(key)
}

/// The outline of `text`, which is parsed unless it is known.
pub(super) fn outline(language: &'static Language, text: &str, stop: &dyn Fn() -> bool) -> Parsed {
    known(language, text).unwrap_or_else(|| {
        let parsed = language.outline(text, stop).map(Arc::new);
        // These say nothing about the text. A slow text is remembered, so that it costs only once.
        if !matches!(parsed, Err(Unparsed::Stopped | Unparsed::NoMemory)) {
            let key = key(language, text);
            lock(CACHE.get()).insert(key, parsed.clone());
        }
        parsed
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stays_under_its_cap_and_keeps_what_is_in_use() {
        let mut cache = Cache::default();
        for hash in 0..3 * (MAX_BYTES / ENTRY_BYTES) as u128 {
            cache.insert(("", hash), Err(Unparsed::TooDeep));
            assert!(cache.get(("", 0)).is_some());
            assert!((cache.newer.len() + cache.older.len()) * ENTRY_BYTES <= MAX_BYTES);
        }
        assert!(cache.get(("", 1)).is_none());
    }
}
