//! The walker's entry point: it walks from each start, and makes one ordered list of the results.

use std::sync::Arc;

use super::entry::WalkEntry;
use super::filter::{Filter, Scope};
use super::page::Coverage;
use super::prefilter::Prefilter;
use super::seen::{self, Seen};
use super::start::Start;
use super::traversal::{Notes, Report, Traversal};
use super::visitor::{FileFinder, Visited, Visitor};
use crate::codec::StatedEncodings;
use crate::confine::Confinement;
use crate::index::{IndexView, Query, Subscription};
use crate::parallel::{self, Finished};
use crate::rules::{LongRule, Rules};
use crate::source::Kind;
use crate::sync::lock;
use crate::tree::{Needle, OpenAncestor, PendingFolder, SkipDirs, Trust};
use crate::{Access, Code, Deadline, Error, GitEnvironment, Location, Result, name};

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

/// What the walks of one call gave.
pub(crate) struct Walked<T> {
    /// The items, in path order.
    pub items: Vec<Visited<T>>,
    /// What was not looked at.
    pub coverage: Coverage,
    /// What was noticed on the way.
    pub seen: Seen,
}

/// Which of the ignore rules from above a start a walk drops.
#[derive(Clone, Copy, PartialEq)]
enum Dropped {
    None,
    AboveRoot,
    AboveStart,
}

/// What the walk from one start gave.
struct Pass<T> {
    /// Its reports.
    finished: Finished<Report<T>>,
    /// What it noticed.
    seen: Seen,
    /// Whether it is known that some file below the start is not ignored.
    saw_a_file: bool,
    /// Whether rules from above were dropped.
    rules_dropped: bool,
    /// Whether the start is an ignored folder, or in one.
    starts_ignored: bool,
    /// An ignore rule that was passed over.
    long_rule: Option<Arc<LongRule>>,
}

/// A start folder, ready to be listed.
struct Reached {
    /// The folder.
    folder: PendingFolder,
    /// What the index knows; `None` for a scan.
    view: Option<IndexView>,
    /// Whether it is an ignored folder, or in one.
    is_ignored: bool,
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
        let walked = self.run_noting(starts, visitor, need)?;
        Ok((walked.items, walked.coverage))
    }

    /// [`Walker::run`], which also gives what was noticed on the way.
    pub fn run_noting<V: Visitor>(
        &self,
        starts: &[Start],
        visitor: &V,
        need: usize,
    ) -> Result<Walked<V::Item>> {
        let mut reports = Vec::new();
        let mut coverage = Coverage::default();
        let mut seen = Seen::default();
        for start in starts {
            let finished = if start.location.kind() == Some(Kind::File) {
                seen.visited = true;
                self.visit_named(&start.location, visitor)?
            } else {
                let pass = self.walk_past_blanket_rules(start, visitor, need)?;
                coverage.rules_dropped |= pass.rules_dropped;
                coverage.ignored |= pass.starts_ignored && pass.seen.ignored;
                if let (None, Some(rule)) = (&coverage.bad_rule, &pass.long_rule) {
                    coverage.bad_rule = Some(self.place_of(rule));
                }
                seen.add(pass.seen);
                pass.finished
            };
            reports.try_reserve(finished.items.len()).map_err(|_| Error::out_of_memory())?;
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
        let mut items = Vec::new();
        items.try_reserve_exact(reports.len()).map_err(|_| Error::out_of_memory())?;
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
        coverage.ignored |= items.is_empty() && seen.ignored;
        Ok(Walked { items, coverage, seen })
    }

    /// Where `rule` is, as far as that may be told.
    fn place_of(&self, rule: &LongRule) -> String {
        let folder = self.confinement.root();
        let file = match self.confinement.locate_from(folder, &rule.path, Access::READ) {
            Ok(file) => file.path(),
            Err(_) => "an ignore file".to_owned(),
        };
        format!("line {} of {file}", rule.line)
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

    /// Walks below a start that is a folder. If the rules from above it hide every file there, it
    /// walks again without them: first without those from above the root, then without any.
    fn walk_past_blanket_rules<V: Visitor>(
        &self,
        start: &Start,
        visitor: &V,
        need: usize,
    ) -> Result<Pass<V::Item>> {
        let pass = self.walk_or_build(start, visitor, need)?;
        if pass.saw_a_file || !pass.seen.ignored || pass.finished.timed_out {
            return Ok(pass);
        }
        let scope = Scope { include_hidden: true, include_ignored: false };
        let filter = Filter { entry_budget: self.filter.entry_budget, ..Filter::new(scope) };
        let finder = Walker { filter, query: None, ..*self };
        let whole = Start::whole(start.location.clone());
        for dropped in [Dropped::None, Dropped::AboveRoot, Dropped::AboveStart] {
            let first = finder.walk(&whole, &FileFinder { with_times: false }, 1, dropped)?;
            if first.saw_a_file && dropped != Dropped::None {
                return self.walk(start, visitor, need, dropped);
            }
            if first.saw_a_file || first.finished.timed_out {
                break;
            }
        }
        Ok(pass)
    }

    /// Walks below a start that is a folder. If a search of contents proves slow for want of an
    /// index, it loads or builds some of that, and starts again.
    fn walk_or_build<V: Visitor>(
        &self,
        start: &Start,
        visitor: &V,
        need: usize,
    ) -> Result<Pass<V::Item>> {
        let whole_tree = start.location.within_root().names().next().is_none();
        if let Some(index) = self.index_for(start)
            && self.query.is_some()
            && self.would_gain_from_index()
            && let Some(contribution) = index.contribution(whole_tree, self.deadline)
        {
            let deadline = &self.deadline.within(contribution.trial);
            let trial = Walker { filter: self.filter.clone(), deadline, ..*self };
            let pass = trial.walk(start, visitor, need, Dropped::None)?;
            if !pass.finished.timed_out || self.deadline.time_left().is_zero() {
                return Ok(pass);
            }
            index.contribute(contribution, self.deadline);
        }
        self.walk(start, visitor, need, Dropped::None)
    }

    /// The index, if `start` is in the main root. No other is indexed.
    fn index_for(&self, start: &Start) -> Option<&Subscription> {
        self.index.filter(|_| start.location.root() == self.confinement.root())
    }

    /// Whether this walk's slowness is a reason to build an index. That would hold no ignored paths,
    /// and a walk with a budget is only a side task.
    fn would_gain_from_index(&self) -> bool {
        !self.filter.scope.include_ignored && self.filter.entry_budget.is_none()
    }

    /// Walks once below a start that is a folder.
    fn walk<V: Visitor>(
        &self,
        start: &Start,
        visitor: &V,
        need: usize,
        dropped: Dropped,
    ) -> Result<Pass<V::Item>> {
        let began = self.deadline.elapsed();
        // Only what the rules admit is indexed.
        let index = self.index_for(start).filter(|_| dropped == Dropped::None);
        let Reached { folder: start_folder, view: index_view, is_ignored } =
            self.reach(&start.location, index, dropped)?;
        let known = start_folder.known.clone();
        let rules_dropped = dropped != Dropped::None
            || (start_folder.rules.dropped_some && !self.filter.scope.include_ignored);
        let view = index_view.as_ref();
        let by_name = view.is_some() && self.query.is_none();
        let needles = if by_name {
            start.pattern.needles().or_else(|| self.filter.globs.needles())
        } else {
            None
        };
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
            notes: Notes::default(),
        };
        let tasks = vec![traversal.first_task(start_folder)];
        let finished = parallel::run(&traversal, tasks, need, self.deadline);
        if let Some(index) = index.filter(|_| self.would_gain_from_index()) {
            index.note_walk(self.deadline.elapsed() - began);
        }
        let finished = finished?;
        let notes = traversal.notes;
        let seen = Seen {
            ignored: notes.ignored.into_inner(),
            hidden: notes.hidden.into_inner(),
            index: index_view,
            visited: notes.visited.into_inner(),
            entries_read: notes.entries_read.into_inner(),
            entries_known: match known {
                Some(node) if finished.items.is_empty() => seen::count_entries(&node),
                _ => 0,
            },
            links: std::mem::take(&mut lock(&notes.links)),
            look_alikes: std::mem::take(&mut lock(&notes.look_alikes)),
        };
        Ok(Pass {
            finished,
            saw_a_file: seen.visited || notes.ruled_out_a_file.into_inner(),
            seen,
            rules_dropped,
            starts_ignored: is_ignored,
            long_rule: notes.long_rule.into_inner(),
        })
    }

    /// Takes the index's view, and goes from the root's handle down to `folder`, gathering the
    /// ignore rules on the way.
    fn reach(
        &self,
        folder: &Location,
        index: Option<&Subscription>,
        dropped: Dropped,
    ) -> Result<Reached> {
        let root = folder.open_root()?;
        let failed = |error| folder.error(&error);
        // Only on the disk are there rules above the root.
        let rules = match root.descriptor() {
            Some(_) => {
                Rules::above(&*self.confinement.top, folder.root(), self.git).map_err(failed)?
            }
            None => Rules::none(folder.root()),
        };
        let rules = if dropped == Dropped::None { rules } else { rules.lifted(folder.root()) };
        let view = index.and_then(|index| index.view(&*root, &rules, self.query));
        let mut pending = PendingFolder {
            path: folder.root().to_vec(),
            ancestor: OpenAncestor { folder: root, path_len: folder.root().len() },
            rules,
            known: view.as_ref().map(|view| view.root.clone()),
            trust: view.as_ref().map_or(Trust::NONE, |view| view.trust),
        };
        let mut is_ignored = false;
        for name in folder.within_root().names() {
            pending = pending.descend(name).map_err(failed)?;
            // The index holds no ignored folder, and asking the rules would compile them.
            let is_indexed = pending.known.is_some() && pending.trust.same_rules();
            is_ignored = is_ignored
                || (!is_indexed && self.skip_dirs.ignores(&pending.rules, &pending.path, true));
        }
        if dropped == Dropped::AboveStart {
            pending.rules = pending.rules.lifted(folder.root());
        }
        Ok(Reached { folder: pending, view, is_ignored })
    }
}
