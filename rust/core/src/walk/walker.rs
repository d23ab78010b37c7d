//! The walker's entry point: it walks from each start, and makes one ordered list of the results.

use std::sync::atomic::AtomicBool;

use super::entry::WalkEntry;
use super::filter::Filter;
use super::page::Coverage;
use super::prefilter::Prefilter;
use super::start::Start;
use super::traversal::{Report, Traversal};
use super::visitor::{Visited, Visitor};
use crate::codec::StatedEncodings;
use crate::confine::Confinement;
use crate::index::{IndexView, Query, Subscription};
use crate::parallel::{self, Finished};
use crate::rules::Rules;
use crate::source::Kind;
use crate::tree::{Needle, OpenAncestor, PendingFolder, SkipDirs, Trust};
use crate::{Code, Deadline, GitEnvironment, Location, Result, name};

/// Everything that the walks of one call share.
pub(crate) struct Walker<'a> {
    /// The roots, and the paths that are denied.
    pub confinement: &'a Confinement,
    /// The folders that are left out by name.
    pub skip_dirs: &'a SkipDirs,
    /// Where git's global ignore rules are found.
    pub git: &'a GitEnvironment,
    /// The workspace's index; `None` to scan even if it has one.
    pub index: Option<&'a Subscription>,
    /// Plans what a file's content must contain, should there be an index to ask. `None` if only
    /// names matter.
    pub query: Option<&'a dyn Fn() -> Query>,
    /// The files that have a stated encoding. The index's answer does not hold for them.
    pub encodings: &'a StatedEncodings,
    /// Which entries are wanted.
    pub filter: Filter,
    /// The call's deadline and cancel flag.
    pub deadline: &'a Deadline<'a>,
}

impl Walker<'_> {
    /// Visits what is at `starts`. Gives, in path order, the first items whose weights add up to
    /// `need`, and an account of what was not looked at.
    pub fn run<V: Visitor>(
        &self,
        starts: &[Start],
        visitor: &V,
        need: usize,
    ) -> Result<(Vec<Visited<V::Item>>, Coverage)> {
        let mut reports = Vec::new();
        let mut coverage = Coverage::default();
        let saw_ignored = AtomicBool::new(false);
        for start in starts {
            let finished = match start.location.kind() {
                Some(Kind::File) => self.visit_named(&start.location, visitor)?,
                _ => self.walk(start, visitor, need, &saw_ignored)?,
            };
            reports.extend(finished.items);
            if finished.timed_out {
                coverage.timed_out = true;
                break;
            }
        }
        // Starts may overlap.
        if starts.len() > 1 {
            reports.sort_by(|a, b| name::compare(&a.path, &b.path));
            reports.dedup_by(|a, b| a.path == b.path);
        }
        let mut items = Vec::with_capacity(reports.len());
        let mut total = 0;
        for Visited { path, item, weight } in reports {
            if total >= need {
                break;
            }
            total += weight;
            match item {
                Ok(item) => items.push(Visited { path, item, weight }),
                Err(why) => {
                    coverage.skipped += 1;
                    if coverage.skip_reason.is_none() {
                        coverage.skip_reason = Some(format!("{}: {why}", name::show(&path)));
                    }
                }
            }
        }
        coverage.ignored = items.is_empty() && saw_ignored.into_inner();
        Ok((items, coverage))
    }

    /// Visits a start that is a file. No filter applies to it, and its failure fails the call.
    fn visit_named<V: Visitor>(
        &self,
        file: &Location,
        visitor: &V,
    ) -> Result<Finished<Report<V::Item>>> {
        let check = || self.deadline.check();
        let visited = visitor.visit(&mut visitor.local(), &WalkEntry::named(file, &check));
        let timed_out = match check() {
            Err(error) if error.code != Code::Timeout => return Err(error),
            checked => checked.is_err(),
        };
        let items = match visited {
            Ok(Some((item, weight))) => {
                vec![Visited { path: file.shown.clone(), item: Ok(item), weight }]
            }
            Err(error) if !timed_out => return Err(file.error(&error)),
            Ok(None) | Err(_) => Vec::new(),
        };
        Ok(Finished { items, timed_out })
    }

    /// Walks below a start that is a folder.
    fn walk<V: Visitor>(
        &self,
        start: &Start,
        visitor: &V,
        need: usize,
        saw_ignored: &AtomicBool,
    ) -> Result<Finished<Report<V::Item>>> {
        let began = self.deadline.elapsed();
        // Only the main root is indexed.
        let index = self.index.filter(|_| start.location.root() == self.confinement.root());
        let (start_folder, view) = self.reach(&start.location, index)?;
        let view = view.as_ref();
        let by_name = view.is_some() && self.query.is_none();
        let needles = if by_name { start.pattern.needles() } else { None };
        let candidates = view.and_then(|view| view.candidates.as_ref());
        let prefilter = if let Some(candidates) = candidates {
            Prefilter::Blocks(candidates)
        } else if let Some(needles) = &needles {
            Prefilter::Names(needles.iter().map(|text| Needle::new(text)).collect())
        } else {
            Prefilter::None
        };
        let traversal = Traversal {
            visitor,
            confinement: self.confinement,
            skip_dirs: self.skip_dirs,
            encodings: self.encodings,
            start,
            filter: &self.filter,
            view,
            prefilter,
            need,
            saw_ignored,
            found_any: AtomicBool::new(false),
        };
        let tasks = vec![traversal.first_task(start_folder)];
        let finished = parallel::run(&traversal, tasks, need, self.deadline);
        // A scan of ignored paths is no reason to start an index, which would not hold them.
        if let Some(index) = index
            && view.is_none()
            && !self.filter.scope.include_ignored
        {
            index.note_scan(self.deadline.elapsed() - began);
        }
        finished
    }

    /// Takes the index's view, and goes from the root's handle down to `folder`, gathering the
    /// ignore rules on the way.
    fn reach(
        &self,
        folder: &Location,
        index: Option<&Subscription>,
    ) -> Result<(PendingFolder, Option<IndexView>)> {
        let root = folder.open_root()?;
        let failed = |error| folder.error(&error);
        // Only on the disk are there rules above the root.
        let rules = match root.descriptor() {
            Some(_) => {
                Rules::above(&*self.confinement.top, folder.root(), self.git).map_err(failed)?
            }
            None => Rules::none(folder.root()),
        };
        let view = index.and_then(|index| index.view(&*root, &rules, self.query));
        let mut pending = PendingFolder {
            path: folder.root().to_vec(),
            ancestor: OpenAncestor { folder: root, path_len: folder.root().len() },
            rules,
            known: view.as_ref().map(|view| view.root.clone()),
            trust: view.as_ref().map_or(Trust::NONE, |view| view.trust),
        };
        for name in folder.within_root().names() {
            pending = pending.descend(name).map_err(failed)?;
        }
        Ok((pending, view))
    }
}
