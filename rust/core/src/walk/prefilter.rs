//! Skipping files and whole subtrees that the index shows to have no result, without touching the
//! disk. [`Trust`] says whether the index may be asked; this module does the asking.

use crate::index::Candidates;
use crate::tree::{Entry, Known, Needle, Node, Trust, flag};

/// What a result must have, in a form that the index can test.
pub(super) enum Prefilter<'a> {
    /// Nothing can be ruled out.
    None,
    /// For a grep: only these blocks can match.
    Blocks(&'a Candidates),
    /// For a glob: a wanted file's name contains one of these.
    Names(Vec<Needle<'a>>),
}

impl Prefilter<'_> {
    /// Whether `entry`, in a folder with this `trust`, is sure to give no result.
    ///
    /// The index does not know what is inside ignored paths, so a subtree that has any is entered
    /// while `ignored_matter`.
    #[inline]
    pub fn rules_out(
        &self,
        entry: &Entry,
        trust: Trust,
        ignored_matter: impl Fn() -> bool,
    ) -> bool {
        match (&entry.known, self) {
            (&Known::File { first_block, block_count, aliased, .. }, Self::Blocks(candidates)) => {
                trust.covers_file(aliased)
                    && !candidates.any(first_block..first_block + block_count)
            }
            (Known::Folder(node), Self::Blocks(candidates)) => {
                let has_ignored = node.has_any(flag::IGNORED_FILE | flag::IGNORED_FOLDER);
                trust.covers_content_in(node)
                    && !(has_ignored && ignored_matter())
                    && !node.blocks.iter().any(|span| candidates.any(span))
            }
            (Known::Folder(node), Self::Names(needles)) => {
                // The names of ignored files are in the tree, so only ignored folders hide any.
                let has_ignored = node.has_any(flag::IGNORED_FOLDER);
                trust.covers_names_in(node)
                    && !(has_ignored && ignored_matter())
                    && !has_name_with(node, needles, &mut Vec::new())
            }
            _ => false,
        }
    }
}

/// Whether a name in or below `node` may contain one of `needles`.
fn has_name_with(node: &Node, needles: &[Needle<'_>], scratch: &mut Vec<u8>) -> bool {
    let mut possible =
        needles.iter().filter(|needle| needle.may_be_in(&node.file_names)).peekable();
    if possible.peek().is_none() {
        return false;
    }
    possible.any(|needle| needle.is_in(&node.names, scratch))
        || node.children().any(|child| has_name_with(child, needles, scratch))
}
