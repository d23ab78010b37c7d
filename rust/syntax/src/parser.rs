//! Running tree-sitter within limits of time, memory and stack.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use tree_sitter::{
    Language, ParseOptions, ParseState, Parser, Query, QueryCursor, QueryCursorOptions,
    QueryCursorState, QueryMatch, StreamingIterator, Tree,
};

use crate::arena::{Arena, require_memory};
use crate::unparsed::{MAX_TREE_BYTES, Unparsed};

/// The memory that a tree may take: this much, and [`TREE_BYTES_PER_BYTE`] for each byte of text.
const MIN_TREE_BYTES: usize = 4 << 20;
/// Ordinary code takes about 30, and a table of one-digit numbers 200.
const TREE_BYTES_PER_BYTE: usize = 300;
/// The memory that must be left for the rest of the process while a text is parsed.
const SPARE_BYTES: usize = 16 << 20;
/// How much text the lexer gets at a time. One token can read to the end of the text, and only the
/// end of its input stops it.
const CHUNK_BYTES: usize = 16 << 10;
/// How often the caller is asked whether to stop.
const POLL_INTERVAL: Duration = Duration::from_millis(2);
/// A query looks no deeper into a tree. It counts depth in 16 bits.
const MAX_QUERY_DEPTH: u32 = 10_000;

/// Parses `text`, and calls `visit` with each match of `query`. It ends early if `stop` says so.
pub(crate) fn for_each_match(
    grammar: &Language,
    query: &Query,
    text: &[u8],
    stop: &dyn Fn() -> bool,
    mut visit: impl FnMut(&QueryMatch<'_, '_>) -> Result<(), Unparsed>,
) -> Result<Parsed, Unparsed> {
    let check = || Unparsed::if_told(stop);
    let tree_bytes = (MIN_TREE_BYTES + text.len() * TREE_BYTES_PER_BYTE).min(MAX_TREE_BYTES);
    // tree-sitter frees the stack of an ambiguous parse by recursion, with a frame for each node.
    // A node takes more than twice the memory of a frame, so this stack outlasts the arena.
    let stack_bytes = tree_bytes / 2;
    require_memory(tree_bytes + tree_bytes / 3 + stack_bytes + SPARE_BYTES)?;
    let mut arena = Arena::new(tree_bytes)?;
    let (tree, checked) = on_own_stack(stack_bytes, &check, {
        let arena = &mut arena;
        // SAFETY: only the tree leaves, and it is used and dropped in the `enter` below.
        move |halt| unsafe { arena.enter(|| parse(grammar, text, arena, halt)) }
    })?;

    let run_query = || {
        let tree = tree;
        checked?;
        let tree = tree.filter(|_| !arena.is_full()).ok_or(Unparsed::TooDense)?;
        let mut state = Ok(());
        let mut progress = |_: &QueryCursorState| {
            state = if arena.is_full() { Err(Unparsed::TooDense) } else { check() };
            if state.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let mut cursor = QueryCursor::new();
        cursor.set_max_start_depth(Some(MAX_QUERY_DEPTH));
        let options = QueryCursorOptions::new().progress_callback(&mut progress);
        let mut matches = cursor.matches_with_options(query, tree.root_node(), text, options);
        while let Some(found) = matches.next() {
            visit(found)?;
        }
        drop(matches);
        state
            .map(|()| if tree.root_node().has_error() { Parsed::WithErrors } else { Parsed::Clean })
    };
    // SAFETY: the tree and the cursor are dropped inside, and `visit` cannot keep a node.
    unsafe { arena.enter(run_query) }
}

/// Whether the grammar accepted all of a text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Parsed {
    Clean,
    WithErrors,
}

/// The tree of `text`. It is missing or partial if `halt` was set or the arena filled up.
fn parse(grammar: &Language, text: &[u8], arena: &Arena, halt: &AtomicBool) -> Option<Tree> {
    let must_end = || halt.load(Relaxed) || arena.is_full();
    let mut read = |at: usize, _| {
        let rest = text.get(at..).filter(|_| !must_end()).unwrap_or_default();
        &rest[..rest.len().min(CHUNK_BYTES)]
    };
    let mut progress = |_: &ParseState| {
        if must_end() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let mut parser = Parser::new();
    parser.set_language(grammar).ok()?;
    let options = ParseOptions::new().progress_callback(&mut progress);
    parser.parse_with_options(&mut read, None, Some(options))
}

/// Runs `work` on a thread with a stack of `stack_bytes`, while this thread polls `check`. The first
/// failure of that sets the flag that `work` is given, and is returned beside its result.
fn on_own_stack<T: Send>(
    stack_bytes: usize,
    check: &dyn Fn() -> Result<(), Unparsed>,
    work: impl FnOnce(&AtomicBool) -> T + Send,
) -> Result<(T, Result<(), Unparsed>), Unparsed> {
    let halt = &AtomicBool::new(false);
    let (running, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("toolroll-parse".into()).stack_size(stack_bytes);
        let worker = builder.spawn_scoped(scope, move || {
            let _running = running;
            work(halt)
        });
        let worker = worker.map_err(|_| Unparsed::NoMemory)?;
        let mut checked = Ok(());
        while checked.is_ok() && ended.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout)
        {
            checked = check();
        }
        halt.store(checked.is_err(), Relaxed);
        let result = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Ok((result, checked))
    })
}
