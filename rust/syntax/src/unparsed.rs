//! The limits on parsing one text, and the error for a text that is past one.

use std::time::Duration;

/// The longest text that is parsed.
pub const MAX_SOURCE_BYTES: usize = 8 << 20;
/// The longest that one text is parsed for.
pub(crate) const MAX_TIME: Duration = Duration::from_secs(5);
/// The most memory that one syntax tree may take.
pub(crate) const MAX_TREE_BYTES: usize = 256 << 20;
/// The most definitions in one text.
pub(crate) const MAX_DEFINITIONS: usize = 200_000;
/// The most definitions that may enclose one another.
pub(crate) const MAX_NESTING: usize = 100;

/// Why a text was not parsed. The message is a few words, for a notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unparsed {
    #[error("over {} MiB", MAX_SOURCE_BYTES >> 20)]
    TooLarge,
    #[error("nested too deeply")]
    TooDeep,
    /// Its tree would take more memory than a text of its length is allowed.
    #[error("too dense to parse")]
    TooDense,
    #[error("not parsed within {} s", MAX_TIME.as_secs())]
    TooSlow,
    /// The process cannot spare the memory, or a thread, just now.
    #[error("not enough memory")]
    NoMemory,
    /// The caller asked to stop.
    #[error("stopped")]
    Stopped,
}

impl Unparsed {
    /// Fails with `Stopped` if `stop` says so.
    pub(crate) fn if_told(stop: &dyn Fn() -> bool) -> Result<(), Unparsed> {
        if stop() { Err(Unparsed::Stopped) } else { Ok(()) }
    }
}
