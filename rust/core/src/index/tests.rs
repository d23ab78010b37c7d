//! The index's soundness where Python cannot reach: the gram filter, and races pinned in place.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use grep_matcher::Matcher;

use super::handle::Index;
use super::key::IndexKey;
use super::query::Query;
use super::shared::Shared;
use super::signature::{SignatureMaker, WIDE};
use super::store::{Candidates, Store};
use crate::source::{Disk, Purpose};
use crate::sync::lock;
use crate::tree::{IndexedFile, Known, SkipDirs, freshness};
use crate::{Deadline, GitEnvironment};

const TEXT: [&str; 26] = [
    "Stat",
    "ABCD",
    "\u{212a}ey",
    "v2",
    "4.5",
    "\0",
    "abc",
    "abcdef",
    "DEF",
    "k",
    "K",
    "\u{212a}",
    "s",
    "\u{17f}",
    "é",
    "É",
    "_",
    "1",
    " ",
    "(",
    "\n",
    "task_struct",
    "ß",
    "x",
    "\r\n",
    "ab",
];
const SYNTAX: [&str; 26] = [
    "(?-i:",
    "[Ss]",
    "[K\u{212a}]",
    "[S\u{17f}A]",
    "(",
    "(?:",
    "(?i:",
    ")",
    ")",
    ")",
    "|",
    "?",
    "*",
    "+",
    "{2}",
    "{1,3}",
    "[ab]",
    "[ks]",
    "[^a]",
    ".",
    r"\w",
    r"\b",
    r"\s",
    "(?-u:\\xc5)",
    "(?m:^)",
    "[É1_]",
];

#[test]
fn whatever_a_regex_matches_passes_the_gram_filter() {
    let mut random = fastrand::Rng::with_seed(6);
    let (mut maker, mut matched, mut ruled_out) = (SignatureMaker::new(), 0, 0);
    for _ in 0..crate::fuzz_rounds(12) {
        let mut words =
            |most| (0..random.usize(1..most)).map(|_| TEXT[random.usize(..TEXT.len())]).collect();
        let texts: Vec<String> = (0..300).map(|_| words(14)).collect();
        // One block a line: the most that a match can be spread over.
        let mut lines = |text: &String| {
            text.split_inclusive('\n').map(|l| maker.signature(l.as_bytes())).collect()
        };
        let signatures: Vec<Vec<_>> = texts.iter().map(&mut lines).collect();
        let mut store = Store::default();
        let blocks =
            store.insert(&signatures.iter().map(|s| &s[..]).collect::<Vec<_>>(), usize::MAX);
        for _ in 0..400 {
            let mut pattern = if random.bool() { "(?i)" } else { "" }.to_owned();
            for _ in 0..random.usize(1..8) {
                match random.u8(..5) {
                    0..3 => pattern += &regex_syntax::escape(TEXT[random.usize(..TEXT.len())]),
                    _ => pattern += SYNTAX[random.usize(..SYNTAX.len())],
                }
            }
            let Ok(hir) = regex_syntax::ParserBuilder::new().utf8(false).build().parse(&pattern)
            else {
                continue;
            };
            let regex = grep_regex::RegexMatcher::new(&pattern).unwrap();
            let [by_line, by_file] =
                [false, true].map(|spans| store.probe(&Query::plan(&hir, spans)));
            let passes =
                |found: &Option<Candidates>, blocks| found.as_ref().is_none_or(|f| f.any(blocks));
            for (text, blocks) in texts.iter().zip(blocks.iter().flatten()) {
                let is_match = regex.is_match(text.as_bytes()).unwrap();
                assert!(!is_match || passes(&by_file, blocks.clone()), "{pattern:?} in {text:?}");
                for (line, block) in text.split('\n').zip(blocks.clone()) {
                    let is_match = regex.is_match(line.as_bytes()).unwrap();
                    assert!(
                        !is_match || passes(&by_line, block..block + 1),
                        "{pattern:?} in {line:?}"
                    );
                }
                matched += usize::from(is_match && by_file.is_some());
                ruled_out += usize::from(!passes(&by_file, blocks.clone()));
            }
        }
    }
    assert!(matched > 5000 && ruled_out > 100_000, "{matched} {ruled_out}");
}

/// Random text in which every kind of gram is common.
fn mixed_text(random: &mut fastrand::Rng, len: usize) -> Vec<u8> {
    let alphabets: [&[u8]; 5] =
        [b"abcdefghijkl", b"mnopqrstuvwxyz", b"ABCDEFGHKS", b"0123", b"_ .("];
    let mut text = Vec::new();
    while text.len() < len {
        let alphabet = alphabets[random.usize(..alphabets.len())];
        text.extend((0..random.usize(1..6)).map(|_| alphabet[random.usize(..alphabet.len())]));
    }
    text
}

#[test]
fn any_part_of_a_block_of_any_size_passes_and_other_text_seldom_does() {
    let (mut random, mut maker) = (fastrand::Rng::with_seed(7), SignatureMaker::new());
    let plan = |text: &[u8], ignore_case| {
        let pattern = regex_syntax::escape(str::from_utf8(text).unwrap());
        let mut parser = regex_syntax::ParserBuilder::new().case_insensitive(ignore_case).build();
        Query::plan(&parser.parse(&pattern).unwrap(), false)
    };
    for len in [60, 64, 4096, 4200, 9000, 15_000, 120_000, 1_000_000] {
        let text = mixed_text(&mut random, len);
        let signature = maker.signature(&text);
        assert_eq!(signature.class == WIDE, len > 100_000, "{len}");
        let mut store = Store::default();
        let blocks = store.insert(&[&[signature]], usize::MAX).remove(0).unwrap();
        let passes = |query| store.probe(&query).is_none_or(|found| found.any(blocks.clone()));
        // Text is hashed in stretches and lanes, so the places around their ends are all tried.
        let ends = (0..80).chain(500..520).chain(4070..4110).chain(text.len() - 20..text.len());
        let anywhere: Vec<usize> = (0..300).map(|_| random.usize(..text.len())).collect();
        for start in ends.chain(anywhere).filter(|&start| start < text.len()) {
            let longest = if random.bool() { 12 } else { 300 };
            let part = &text[start..text.len().min(start + random.usize(3..longest))];
            assert!(passes(plan(part, false)), "{len} {start}");
            assert!(passes(plan(&part.to_ascii_uppercase(), true)), "{len} {start}");
            let swapped = String::from_utf8(part.to_ascii_uppercase()).unwrap();
            assert!(passes(Query::ignoring_case(&swapped)), "{len} {start}");
        }
        let strangers = (0..200).filter(|_| passes(plan(&mixed_text(&mut random, 60), false)));
        assert!(strangers.count() < 20, "{len}");
    }
}

#[test]
fn case_rules_out_a_block_unless_it_is_ignored() {
    let mut store = Store::default();
    let signature = SignatureMaker::new().signature(b"session_state sessionstate todo");
    let blocks = store.insert(&[&[signature]], usize::MAX).remove(0).unwrap();
    let passes = |pattern| {
        let query = Query::plan(&regex_syntax::parse(pattern).unwrap(), false);
        store.probe(&query).unwrap().any(blocks.clone())
    };
    assert!(!passes("SessionState") && !passes("SESSION_STATE"));
    assert!(passes("(?i)SessionState") && passes("[Ss]ession[Ss]tate"));
}

#[test]
fn a_released_wide_signature_gives_its_memory_back() {
    let (mut store, mut maker) = (Store::default(), SignatureMaker::new());
    let text = mixed_text(&mut fastrand::Rng::with_seed(8), 300_000);
    let file = [maker.signature(&text)];
    assert_eq!(store.insert(&[&file], 1000), [None]);
    let blocks = store.insert(&[&file], usize::MAX).remove(0).unwrap();
    assert_eq!(store.bytes, file[0].bits.len() * 8);
    lock(&store.released).push(blocks.clone());
    store.insert(&[], usize::MAX);
    let query = Query::plan(&regex_syntax::hir::Hir::literal(&text[..20]), false);
    assert!(store.bytes == 0 && !store.probe(&query).unwrap().any(blocks));
}

#[test]
fn released_columns_are_reused_without_a_trace() {
    let (mut store, mut maker) = (Store::default(), SignatureMaker::new());
    let query = |text: &str| Query::plan(&regex_syntax::hir::Hir::literal(text.as_bytes()), false);
    let mut bytes = None;
    for round in 0..200 {
        let text = format!("generation_{round:03}_{round:03}");
        let blocks =
            store.insert(&[&[maker.signature(text.as_bytes())]], usize::MAX).remove(0).unwrap();
        assert!(store.probe(&query(&text)).unwrap().any(blocks.clone()));
        assert!(!store.probe(&query("generation_999_xyz")).unwrap().any(blocks.clone()));
        assert_eq!(*bytes.get_or_insert(store.bytes), store.bytes);
        lock(&store.released).push(blocks);
    }
}

/// An index without its background thread, so that a test decides when things happen.
fn without_thread(root: &Path, watch: bool, clock: fn() -> SystemTime) -> Index {
    let root = root.canonicalize().unwrap().as_os_str().as_bytes().to_vec();
    let (skip_dirs, git) = (SkipDirs(Vec::new()), GitEnvironment::default());
    let key = IndexKey {
        root,
        skip_dirs,
        git,
        watch,
        memory_bytes: usize::MAX,
        watches: usize::MAX,
        cache: None,
    };
    Index { shared: Shared::new(key, clock).unwrap(), thread: None }
}

fn warm(index: &Index) {
    index.warm(&Deadline::new(Duration::MAX, None), &|_, _| Ok(())).unwrap();
}

fn indexed_file(index: &Index, name: &str) -> Option<Arc<IndexedFile>> {
    let root = index.shared.update(|state| {
        state.apply_events(&index.shared.key);
        state.tree.clone().unwrap().root
    });
    match &root.entries[root.position(name.as_bytes()).unwrap()].known {
        Known::File { file, .. } => Some(file.clone()),
        _ => None,
    }
}

#[test]
fn a_stamp_taken_just_after_a_write_proves_nothing() {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join("a"), "text").unwrap();
    let later: fn() -> SystemTime = || SystemTime::now() + Duration::from_secs(3);
    for (clock, proves) in [(SystemTime::now as fn() -> _, false), (later, true)] {
        let index = without_thread(root.path(), false, clock);
        warm(&index);
        let stat =
            Disk::top().folder(&index.shared.key.root, Purpose::Pass).unwrap().stat(b"a").unwrap();
        assert_eq!(freshness::stamp_proves(&indexed_file(&index, "a").unwrap(), &stat), proves);
        assert_eq!(lock(&index.shared.state).tree.as_ref().unwrap().root.stamp.is_some(), proves);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_signature_is_not_published_if_its_file_was_written_meanwhile() {
    use std::sync::OnceLock;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    static INDEX: OnceLock<Index> = OnceLock::new();
    static TICKS: AtomicUsize = AtomicUsize::new(0);
    // The builder reads the clock for the folder, then before each file. So at the third reading
    // `a` has been read, and here a writer and a search get in before it is published.
    fn meddling_clock() -> SystemTime {
        if TICKS.fetch_add(1, SeqCst) == 2 {
            let shared = &INDEX.get().unwrap().shared;
            fs::write(Path::new(std::ffi::OsStr::from_bytes(&shared.key.root)).join("a"), "new")
                .unwrap();
            lock(&shared.state).apply_events(&shared.key);
        }
        SystemTime::now()
    }
    let root = tempfile::tempdir().unwrap();
    ["a", "b"].iter().for_each(|name| fs::write(root.path().join(name), "old").unwrap());
    let index = INDEX.get_or_init(|| without_thread(root.path(), true, meddling_clock));
    warm(index);
    assert!(indexed_file(index, "a").is_none() && indexed_file(index, "b").is_some());
}

#[test]
fn an_index_is_not_used_after_a_panic_under_either_lock() {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join("a"), "text").unwrap();
    let interruptions: [fn(&Index); 2] = [
        |index| index.shared.update(|_| panic!("while events are applied")),
        |index| _ = index.warm(&Deadline::new(Duration::MAX, None), &|_, _| panic!("in a round")),
    ];
    for interrupt in interruptions {
        let index = without_thread(root.path(), true, SystemTime::now);
        let path = &index.shared.key.root;
        let folder = Disk::top().folder(path, Purpose::Pass).unwrap();
        let has_view = || index.view(&*folder, &crate::rules::Rules::none(path), None).is_some();
        warm(&index);
        assert!(has_view());
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| interrupt(&index))).unwrap_err();
        assert!(!has_view());
        assert_eq!(super::Status::of(&index.shared).mode, "scan");
    }
}
