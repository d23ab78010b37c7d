//! Checking the stamp of every indexed file, which is the second half of a full refresh.
//!
//! It comes after all folders are watched, or a hard link made meanwhile in a new one could go
//! unnoticed.

use crate::parallel::{self, TaskResult, Work};
use crate::source::{Folder, Purpose};
use crate::tree::{Known, Node, freshness};
use crate::{Deadline, Result};

/// A thread takes folders until they have about this many entries.
const TASK_ENTRIES: usize = 256;

/// A folder's node, and its path from the root with a final slash, or empty.
type Place<'a> = (Vec<u8>, &'a Node);

/// The paths of the indexed files in `tree`, whose folder is `root`, that their stamps do not prove
/// unchanged. Those of each subtree are together.
pub(super) fn unproved_files(
    tree: &Node,
    root: &dyn Folder,
    deadline: &Deadline<'_>,
) -> Result<Vec<Vec<u8>>> {
    let mut tasks: Vec<Vec<Place<'_>>> = Vec::new();
    let mut room = 0;
    let mut waiting = vec![(Vec::new(), tree)];
    while let Some((prefix, node)) = waiting.pop() {
        waiting.extend(node.entries.iter().rev().filter_map(|entry| {
            let child = entry.folder()?;
            Some(([&prefix[..], node.name(entry), b"/"].concat(), &**child))
        }));
        match tasks.last_mut() {
            Some(task) if room > 0 => task.push((prefix, node)),
            _ => {
                tasks.push(vec![(prefix, node)]);
                room = TASK_ENTRIES;
            }
        }
        room = room.saturating_sub(node.entries.len());
    }
    let paths = parallel::run(&StampCheck { root }, tasks, usize::MAX, deadline)?.items;
    deadline.check()?;
    Ok(paths)
}

/// The parallel work of comparing stamps.
struct StampCheck<'a> {
    /// The folder from which paths start.
    root: &'a dyn Folder,
}

impl<'a> Work for StampCheck<'a> {
    type Task = Vec<Place<'a>>;
    type Item = Vec<u8>;
    type Local = ();

    fn local(&self) {}

    fn perform(
        &self,
        (): &mut (),
        places: Self::Task,
        check: &dyn Fn() -> Result<()>,
    ) -> Result<TaskResult<Self::Task, Vec<u8>>> {
        let mut unproved = Vec::new();
        for (prefix, node) in places {
            let path = prefix.strip_suffix(b"/").unwrap_or_default();
            // If it cannot be opened, none of its files is proved.
            let folder = self.root.folder(path, Purpose::Pass).ok();
            for (at, entry) in node.entries.iter().enumerate() {
                if at % TASK_ENTRIES == 0 {
                    check()?;
                }
                let Known::File { file, .. } = &entry.known else { continue };
                let stat = folder.as_ref().and_then(|folder| folder.stat(node.name(entry)).ok());
                if !stat.is_some_and(|stat| freshness::stamp_proves(file, &stat)) {
                    unproved.push([&prefix, node.name(entry)].concat());
                }
            }
        }
        Ok(TaskResult::Done(unproved, 0))
    }
}
