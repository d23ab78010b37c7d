//! Finds what denied links lead to, so that it is denied under its own name too.
//!
//! A file does not know which links lead to it, so they have to be looked for. Every call checks
//! the likely places: the roots' own entries, and the paths that rules spell out. The rest of the
//! tree is searched from the top down, within a budget, when the last search has grown old.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use super::matcher::{Extent, Matcher};
use super::path::{AbsPath, RealPath};
use super::resolve::resolve;
use super::spelling::fold;
use crate::error::is_vanishing;
use crate::source::{Folder, Kind, Purpose, Stat};
use crate::{name, sync};

/// The most entries that a search of the tree looks at, and a search of one likely folder.
const MAX_ENTRIES: usize = 20_000;
/// What opening a folder counts as, in entries: on a local disk, and on any other mount.
const LOCAL_FOLDER_COST: usize = 5;
const OTHER_FOLDER_COST: usize = 200;
/// How long a search of the tree is relied on.
const SEARCH_LIFETIME: Duration = Duration::from_secs(10);

/// The other names of denied files that one search found.
#[derive(Default)]
struct Found {
    /// The real paths that denied links lead to, by their folded form.
    targets: HashMap<Vec<u8>, Vec<RealPath>>,
    /// The device and inode of each denied file that has several hard links.
    hard_links: HashSet<(u64, u64)>,
}

/// The other names of denied files, as one call knows them.
#[derive(Clone, Default)]
pub(super) struct OtherNames {
    /// What the searches found, without those that found nothing.
    found: Vec<Arc<Found>>,
    /// For each path in a rule that goes through a link: where it leads, and the path itself.
    detours: Vec<(RealPath, AbsPath)>,
}

impl OtherNames {
    /// Whether the real `path` is denied under another name, or lies in a folder that is.
    pub fn denies(&self, matcher: &Matcher, path: &[u8], is_folder: bool) -> bool {
        if self.found.is_empty() && self.detours.is_empty() {
            return false;
        }
        let folded = fold(path);
        let is_below =
            |folder: &[u8]| name::below(folder, path).is_some() || matcher.may_ignore_case(path);
        let ends = memchr::memchr_iter(b'/', &folded).chain([folded.len()]);
        let mut targets = ends.flat_map(|end| {
            let folder = &folded[..end];
            self.found.iter().filter_map(move |found| found.targets.get(folder)).flatten()
        });
        targets.any(|target| is_below(target))
            || self.detours.iter().any(|(real, named)| {
                name::below(&fold(real), &folded).is_some() && {
                    let rest = name::components(path).skip(name::components(real).count());
                    let by_link = rest.fold(named.clone(), |above, part| above.join(part));
                    matcher.denies(&by_link, is_folder, Extent::WithFolders) && is_below(real)
                }
            })
    }

    /// Whether any denied file is known to have several hard links.
    pub fn has_hard_links(&self) -> bool {
        self.found.iter().any(|found| !found.hard_links.is_empty())
    }

    /// Whether `stat` is of a hard link to a denied file.
    pub fn is_hard_link(&self, stat: &Stat) -> bool {
        stat.aliased && self.found.iter().any(|found| found.hard_links.contains(&stat.identity))
    }
}

/// The last searches, which later calls reuse.
#[derive(Clone)]
struct LastSearch {
    /// The stamps of the likely folders; `None` if one changed too lately for its stamp to be proof.
    stamps: Option<Vec<u64>>,
    /// What was in the likely folders.
    near: Arc<Found>,
    /// What was in the tree, and when it was searched.
    tree: (Arc<Found>, Instant),
}

/// Searches for the other names of denied files.
pub(super) struct LinkFinder {
    /// The file system.
    top: Arc<dyn Folder>,
    /// The roots, the main one first.
    roots: Vec<RealPath>,
    /// The paths that rules spell out before their first wildcard.
    named: Vec<AbsPath>,
    /// The names of folders that are not searched.
    skip_dirs: Vec<Vec<u8>>,
    /// It is never waited for, since a fork could leave it locked. A call then searches anew.
    last: Mutex<Option<LastSearch>>,
}

impl LinkFinder {
    pub fn new(
        top: Arc<dyn Folder>,
        roots: Vec<RealPath>,
        mut named: Vec<AbsPath>,
        skip_dirs: Vec<Vec<u8>>,
    ) -> LinkFinder {
        named.sort_by(|a, b| a[..].cmp(b));
        named.dedup();
        LinkFinder { top, roots, named, skip_dirs, last: Mutex::new(None) }
    }

    /// The other names of the files that `matcher` denies.
    pub fn find(&self, matcher: &Matcher) -> io::Result<OtherNames> {
        if !self.top.may_have_links() {
            return Ok(OtherNames::default());
        }
        let now = SystemTime::now();
        let mut detours = Vec::new();
        let mut likely: Vec<(RealPath, Stat)> = Vec::new();
        for path in self.roots.iter().map(|root| &**root).chain(&self.named) {
            let resolved = resolve(&*self.top, &self.roots[0], path, true);
            let stat = what_is_at(&resolved.links, resolved.stat)?;
            if !resolved.links.is_empty() && !self.holds_a_root(&resolved.real) {
                detours.push((resolved.real.clone(), path.without_dot_dot()));
            }
            if let Some(stat) = stat.filter(|stat| stat.kind == Kind::Folder)
                && likely.iter().all(|(known, _)| *known != resolved.real)
            {
                likely.push((resolved.real, stat));
            }
        }
        let stamp = |(_, stat): &(RealPath, Stat)| stat.is_settled(now).then(|| stat.stamp());
        let stamps: Option<Vec<u64>> = likely.iter().map(stamp).collect();
        let search = |descend| {
            let starts = likely.iter().map(|(folder, _)| AbsPath::clone(folder));
            self.search(matcher, starts.collect(), descend).map(Arc::new)
        };

        let last = sync::try_lock(&self.last).and_then(|last| last.clone());
        let last = last.filter(|last| last.tree.1.elapsed() < SEARCH_LIFETIME);
        let tree = match &last {
            Some(last) => last.tree.clone(),
            None => (search(true)?, Instant::now()),
        };
        let near = match last {
            Some(last) if stamps.is_some() && last.stamps == stamps => last.near,
            _ => search(false)?,
        };
        let mut found = vec![near.clone(), tree.0.clone()];
        if let Some(mut last) = sync::try_lock(&self.last) {
            *last = Some(LastSearch { stamps, near, tree });
        }
        found.retain(|found| !(found.targets.is_empty() && found.hard_links.is_empty()));
        Ok(OtherNames { found, detours })
    }

    /// Searches the folders `starts`, or with `descend` those below them, the shallowest first.
    fn search(&self, matcher: &Matcher, starts: Vec<AbsPath>, descend: bool) -> io::Result<Found> {
        let mut found = Found::default();
        let mut queue = VecDeque::from(starts.clone());
        let mut spent = 0;
        while let Some(path) = queue.pop_front() {
            if !descend {
                spent = 0;
            } else if spent >= MAX_ENTRIES {
                break;
            }
            let Some(folder) = unless_out_of_reach(self.top.folder(&path, Purpose::List))? else {
                continue;
            };
            spent += if folder.is_local() { LOCAL_FOLDER_COST } else { OTHER_FOLDER_COST };
            let is_searched = descend != starts.contains(&path);
            let all_denied = is_searched && matcher.denies(&path, true, Extent::WithFolders);
            let listed = folder.entries(&mut |name, kind| {
                spent += 1;
                if spent > MAX_ENTRIES {
                    return Err(io::ErrorKind::QuotaExceeded.into());
                }
                let mut entry = path.clone();
                entry.push(name);
                let is_denied =
                    |as_folder| all_denied || matcher.denies(&entry, as_folder, Extent::Itself);
                let is_skipped =
                    || self.skip_dirs.iter().any(|each| each == name) || starts.contains(&entry);
                match kind {
                    Kind::Folder if descend && !is_skipped() => queue.push_back(entry),
                    Kind::Link if is_searched && (is_denied(false) || is_denied(true)) => {
                        let target = resolve(&*self.top, &self.roots[0], &entry, true);
                        let stat = what_is_at(&target.links, target.stat)?;
                        let is_folder = stat.is_some_and(|stat| stat.kind == Kind::Folder);
                        if is_denied(is_folder) && !self.holds_a_root(&target.real) {
                            found.hard_links.extend(stat.and_then(hard_link_id));
                            found.targets.entry(fold(&target.real)).or_default().push(target.real);
                        }
                    }
                    Kind::File if is_searched && is_denied(false) => {
                        let stat = unless_out_of_reach(folder.stat(name))?;
                        found.hard_links.extend(stat.and_then(hard_link_id));
                    }
                    _ => {}
                }
                Ok(())
            });
            if spent <= MAX_ENTRIES {
                unless_out_of_reach(listed)?;
            }
        }
        Ok(found)
    }

    /// Whether `path` is the main root or above it. A link there must not deny the whole workspace.
    fn holds_a_root(&self, path: &RealPath) -> bool {
        self.roots[0].relative_to(path).is_some()
    }
}

fn hard_link_id(stat: Stat) -> Option<(u64, u64)> {
    stat.aliased.then_some(stat.identity)
}

/// `None` for an error that says that a path is not there or not ours to open, so that no tool could
/// follow it either. Any other error is no answer, and fails the call.
fn unless_out_of_reach<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    use io::ErrorKind::{InvalidFilename, PermissionDenied};
    match result {
        Err(error) if is_vanishing(&error) => Ok(None),
        Err(error) if matches!(error.kind(), PermissionDenied | InvalidFilename) => Ok(None),
        result => result.map(Some),
    }
}

/// What a path that was resolved through `links` leads to. A backend may have links without saying
/// where they lead. Its error then has no number, and no tool can follow the link either.
fn what_is_at(links: &[AbsPath], stat: io::Result<Option<Stat>>) -> io::Result<Option<Stat>> {
    let is_own =
        |error: &io::Error| error.get_ref().is_some_and(|inner| inner.is::<crate::Error>());
    match stat {
        Err(error) if !links.is_empty() && error.raw_os_error().is_none() && !is_own(&error) => {
            Ok(None)
        }
        stat => Ok(unless_out_of_reach(stat)?.flatten()),
    }
}
