//! Where walks start, and how the results of several become one ordered list.

use std::sync::atomic::AtomicBool;

use super::{Coverage, Filter, Position, Report, Sieve, Task, Visited, Visitor, Walk, WalkEntry};
use crate::confine::Sandbox;
use crate::glob::Globs;
use crate::index::{Query, Snapshot, Subscription};
use crate::rules::Rules;
use crate::source::Kind;
use crate::tree::{Needle, Place, SkipDirs, below};
use crate::{Access, Budget, Code, GitEnvironment, Location, Result, name, parallel};

/// A file, or a folder and the pattern for what is below it. Entered even if it is ignored.
pub(crate) struct Start {
    pub location: Location,
    pattern: Globs,
}

impl Start {
    pub fn whole(location: Location) -> Start {
        Start { location, pattern: Globs::default() }
    }

    /// One start for each literal prefix of `pattern` that exists below `base`. With `folders`, an
    /// alternative without wildcards may name a folder, and stands for all that is in it.
    pub fn of_glob(
        sandbox: &Sandbox,
        base: &Location,
        pattern: &[u8],
        folders: bool,
    ) -> Result<Vec<Start>> {
        let branches = Globs::branches(pattern)?;
        let several = branches.len() > 1;
        let mut starts = Vec::new();
        for branch in branches {
            let is_wanted = |kind| match kind {
                Kind::Folder => folders || branch.rest.is_some(),
                _ => kind == Kind::File && branch.rest.is_none(),
            };
            let located = match &branch.prefix[..] {
                [] => Ok(base.clone()),
                prefix => sandbox.locate_from(&base.asked, prefix, Access::READ),
            };
            match located {
                Ok(location) if location.kind().is_some_and(is_wanted) => {
                    starts.push(Start { location, pattern: branch.rest.unwrap_or_default() });
                }
                Ok(_) => {}
                Err(error) if error.code == Code::NotADirectory => {}
                Err(error) if error.code == Code::Denied && several => {}
                Err(error) => return Err(error),
            }
        }
        Ok(starts)
    }

    pub fn has_pattern(&self) -> bool {
        !self.pattern.is_empty()
    }

    /// How results show `path`, which is absolute and below this start.
    pub(super) fn shown(&self, path: &[u8]) -> Vec<u8> {
        let rest = below(path, self.location.real.len());
        match &self.location.shown[..] {
            b"." => rest.to_vec(),
            b"/" => path.to_vec(),
            start => name::join(start, rest),
        }
    }
}

/// Everything that the walks of one call share.
pub(crate) struct Walker<'a> {
    pub sandbox: &'a Sandbox,
    pub skip_dirs: &'a SkipDirs,
    pub git: &'a GitEnvironment,
    /// `None` to scan, whatever index there is.
    pub index: Option<&'a Subscription>,
    /// What the content must hold. `None` if only names matter.
    pub query: Option<&'a dyn Fn() -> Query>,
    pub filter: Filter,
    pub budget: &'a Budget<'a>,
}

impl Walker<'_> {
    /// Visits what is at `starts` and gives, in path order, the first items that weigh `need`.
    pub fn run<V: Visitor>(
        &self,
        starts: &[Start],
        visitor: &V,
        need: usize,
    ) -> Result<(Vec<Visited<V::Item>>, Coverage)> {
        let (mut reports, mut coverage) = (Vec::new(), Coverage::default());
        let left_out = AtomicBool::new(false);
        for start in starts {
            let finished = match start.location.kind() {
                Some(Kind::File) => self.visit_named(&start.location, visitor),
                _ => self.walk(start, visitor, need, &left_out),
            }?;
            reports.extend(finished.items);
            coverage.timed_out = finished.timed_out;
            if coverage.timed_out {
                break;
            }
        }
        if starts.len() > 1 {
            reports.sort_by(|a, b| name::compare(&a.path, &b.path));
            reports.dedup_by(|a, b| a.path == b.path);
        }
        let (mut items, mut total) = (Vec::with_capacity(reports.len()), 0);
        for Visited { path, item, weight } in reports {
            match item {
                _ if total >= need => break,
                Ok(item) => items.push(Visited { path, item, weight }),
                Err(why) => {
                    coverage.skipped += 1;
                    coverage
                        .skip_reason
                        .get_or_insert_with(|| format!("{}: {why}", name::show(&path)));
                }
            }
            total += weight;
        }
        coverage.ignored = items.is_empty() && left_out.into_inner();
        Ok((items, coverage))
    }

    fn visit_named<V: Visitor>(
        &self,
        file: &Location,
        visitor: &V,
    ) -> Result<parallel::Finished<Report<V::Item>>> {
        let check = || self.budget.check();
        let visited = visitor.visit(&mut visitor.local(), &WalkEntry::named(file, &check));
        let timed_out = match check() {
            Err(error) if error.code != Code::Timeout => return Err(error),
            checked => checked.is_err(),
        };
        let found =
            visited.or_else(|error| if timed_out { Ok(None) } else { Err(file.error(&error)) })?;
        let report = |(item, weight)| Visited { path: file.shown.clone(), item: Ok(item), weight };
        Ok(parallel::Finished { items: found.map(report).into_iter().collect(), timed_out })
    }

    fn walk<V: Visitor>(
        &self,
        start: &Start,
        visitor: &V,
        need: usize,
        left_out: &AtomicBool,
    ) -> Result<parallel::Finished<Report<V::Item>>> {
        let began = self.budget.elapsed();
        let index = self.index.filter(|_| start.location.root() == self.sandbox.root());
        let (place, snapshot) = self.reach(&start.location, index)?;
        let snapshot = snapshot.as_ref();
        let needles = snapshot.and(self.query.is_none().then(|| start.pattern.needles())).flatten();
        let sieve = match (snapshot.and_then(|snapshot| snapshot.candidates.as_ref()), &needles) {
            (Some(candidates), _) => Sieve::Blocks(candidates),
            (_, Some(needles)) => {
                Sieve::Names(needles.iter().map(|text| Needle::new(text)).collect())
            }
            _ => Sieve::Nothing,
        };
        let Walker { sandbox, skip_dirs, filter, .. } = self;
        let (pattern, found_any) = (&start.pattern, false.into());
        let walk = Walk {
            visitor,
            sandbox,
            skip_dirs,
            start,
            pattern,
            filter,
            snapshot,
            sieve,
            need,
            left_out,
            found_any,
        };
        let position =
            Position { depth: 1, pattern: pattern.start(), filter: filter.globs.start() };
        let finished = parallel::run(&walk, vec![Task::Folder(place, position)], need, self.budget);
        if let Some(index) = index.filter(|_| snapshot.is_none() && !filter.scope.include_ignored) {
            index.note_scan(self.budget.elapsed() - began);
        }
        finished
    }

    /// Goes from the root's handle down to `folder`, gathering the rules on the way.
    fn reach(
        &self,
        folder: &Location,
        index: Option<&Subscription>,
    ) -> Result<(Place, Option<Snapshot>)> {
        let root = folder.open_root()?;
        let failed = |error| folder.error(&error);
        let rules = match root.descriptor() {
            Some(_) => Rules::above(&*self.sandbox.top, folder.root(), self.git).map_err(failed)?,
            None => Rules::none(folder.root()),
        };
        let snapshot = index.and_then(|index| index.snapshot(&*root, &rules, self.query));
        let mut place = Place {
            path: folder.root().to_vec(),
            via: (root, folder.root().len()),
            rules,
            known: snapshot.as_ref().map(|snapshot| snapshot.root.clone()),
            same_rules: snapshot.as_ref().is_some_and(|snapshot| snapshot.same_rules),
            vouched: snapshot.as_ref().is_some_and(|snapshot| snapshot.trusted),
        };
        for name in name::components(folder.within_root()) {
            place = place.pass(name).map_err(failed)?;
        }
        Ok((place, snapshot))
    }
}
