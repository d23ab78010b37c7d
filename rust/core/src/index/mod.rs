//! The in-process search index, which keeps a [tree](crate::tree) of the workspace up to date and
//! a signature for each block of each file.
//!
//! The index can only ever let a search skip work. [`crate::tree::freshness`] states when that is
//! safe, and docs/internals/index.md tells how the parts fit.
//!
//! | job | modules |
//! |---|---|
//! | serving a search | `subscription`, `handle`, `view`, `status` |
//! | signatures | `grams`, `signature`, `query`, `store`, `slab`, `arena` |
//! | learning of changes | `watcher`, `event`, `hard_links` |
//! | building | `background`, `build`, `refresh`, `stamps`, `indexer`, `pace` |
//! | keeping it for the next process | `snapshot`, `cache` |
//! | what they share | `key`, `state`, `shared`, `waker`, `memory`, `tree_stats` |

mod arena;
mod background;
mod build;
mod cache;
mod event;
mod grams;
mod handle;
mod hard_links;
mod indexer;
mod key;
mod memory;
mod pace;
mod query;
mod refresh;
mod shared;
mod signature;
mod slab;
mod snapshot;
mod stamps;
mod state;
mod status;
mod store;
mod subscription;
#[cfg(test)]
mod tests;
mod tree_stats;
mod view;
mod waker;
#[cfg_attr(not(target_os = "linux"), path = "no_watcher.rs")]
mod watcher;

pub use cache::Cache;
pub(crate) use query::Query;
pub use status::Status;
pub(crate) use store::Candidates;
pub(crate) use subscription::Subscription;
pub use subscription::{IndexMode, IndexSettings};
pub(crate) use view::IndexView;
