//! The Landlock rules and seccomp filters of the command sandbox.
//!
//! Both bind the calling thread and all that it starts, for good. So only the sandbox's own helper
//! process calls them, never the host. python/toolroll/shell/sandbox decides what they are given.
#![cfg(target_os = "linux")]

mod paths;
mod system_calls;

pub use paths::{PathRules, landlock_abi};
pub use system_calls::CallRules;

/// Why a restriction could not be applied. The process must then run no command.
pub type Error = Box<dyn std::error::Error + Send + Sync>;
