//! Parallel work with ordered results, which stops once the first results are enough.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use crate::sync::lock;
use crate::{Budget, Code, Error, Result};

const MAX_THREADS: usize = 12;
/// Work that is over sooner would not pay for starting threads.
const ALONE: Duration = Duration::from_micros(600);
const WAIT: Duration = Duration::from_millis(10);

/// What a task comes to: the tasks that take its place, in order, or results and their weight.
pub(crate) enum Outcome<T, I> {
    Split(Vec<T>),
    Done(Vec<I>, usize),
}

/// Work that [`run`] spreads over threads.
pub(crate) trait Work: Sync {
    type Task: Send;
    type Item: Send;
    /// What one thread keeps between tasks.
    type Local;

    fn local(&self) -> Self::Local;

    /// `check` fails once the outcome is no longer wanted. A task may then fail too, or end early.
    fn perform(
        &self,
        local: &mut Self::Local,
        task: Self::Task,
        check: &dyn Fn() -> Result<()>,
    ) -> Result<Outcome<Self::Task, Self::Item>>;
}

/// Results in order, and whether the deadline cut them short.
pub(crate) struct Finished<I> {
    pub items: Vec<I>,
    pub timed_out: bool,
}

/// A task's place in the order: its position among its siblings, at each level.
type Key = Vec<u32>;

struct Queue<W: Work> {
    waiting: BTreeMap<Key, W::Task>,
    running: Vec<Key>,
    done: BTreeMap<Key, (Vec<W::Item>, usize)>,
    weight: usize,
    idle: usize,
    failure: Option<Error>,
}

struct Crew<'a, W: Work> {
    work: &'a W,
    budget: &'a Budget<'a>,
    need: usize,
    queue: Mutex<Queue<W>>,
    changed: Condvar,
    over: AtomicBool,
}

/// Runs `tasks` and all that they split into, earliest first, until the first results weigh `need`.
/// The caller works too; threads are started only for this call, and only if it takes a while.
pub(crate) fn run<W: Work>(
    work: &W,
    tasks: Vec<W::Task>,
    need: usize,
    budget: &Budget<'_>,
) -> Result<Finished<W::Item>> {
    let waiting = (0..).map(|at| vec![at]).zip(tasks).collect();
    let (running, done) = (Vec::new(), BTreeMap::new());
    let queue = Mutex::new(Queue { waiting, running, done, weight: 0, idle: 0, failure: None });
    let crew = Crew { work, budget, need, queue, changed: Condvar::new(), over: false.into() };
    let help_from = budget.elapsed() + ALONE;
    thread::scope(|scope| {
        let mut alone = true;
        crew.serve(&mut || {
            if alone && budget.elapsed() >= help_from {
                alone = false;
                for _ in 1..threads() {
                    // Without the thread, the work is merely slower.
                    let helper = thread::Builder::new().name("toolroll-walk".into());
                    _ = helper.spawn_scoped(scope, || crew.serve(&mut || ()));
                }
            }
        });
    });
    let queue = crew.queue.into_inner().unwrap_or_else(PoisonError::into_inner);
    let timed_out = match queue.failure {
        Some(error) if error.code != Code::Timeout => return Err(error),
        failure => failure.is_some(),
    };
    Ok(Finished {
        items: queue.done.into_values().flat_map(|(items, _)| items).collect(),
        timed_out,
    })
}

fn threads() -> usize {
    // Asking reads several files.
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    if COUNT.load(Relaxed) == 0 {
        COUNT.store(
            thread::available_parallelism().map_or(1, |n| n.get().min(MAX_THREADS)),
            Relaxed,
        );
    }
    COUNT.load(Relaxed)
}

impl<W: Work> Crew<'_, W> {
    /// `on_backlog` is called before each task that leaves others waiting.
    fn serve(&self, on_backlog: &mut dyn FnMut()) {
        let _on_exit = Dismiss(self);
        let mut local = self.work.local();
        let check = || match self.over.load(Relaxed) {
            true => Err(Code::Cancelled.because("The work is over.")),
            false => self.budget.check(),
        };
        let mut queue = lock(&self.queue);
        while !self.over.load(Relaxed) {
            let next = queue.take(self.need);
            if next.is_none() && !queue.running.iter().any(|key| queue.wants(key, self.need)) {
                break;
            }
            let Some((key, task)) = next else {
                queue = self.wait(queue);
                continue;
            };
            let backlog = !queue.waiting.is_empty();
            drop(queue);
            if backlog {
                on_backlog();
            }
            let outcome = check().and_then(|()| self.work.perform(&mut local, task, &check));
            // A task that saw the deadline may have kept what it had: the result is incomplete.
            let stopped = check().err();
            queue = lock(&self.queue);
            let failure = queue.record(key, outcome, self.need).err().or(stopped);
            self.fail(&mut queue, failure);
            if queue.idle > 0 {
                self.changed.notify_all();
            }
        }
    }

    fn wait<'q>(&'q self, mut queue: MutexGuard<'q, Queue<W>>) -> MutexGuard<'q, Queue<W>> {
        queue.idle += 1;
        drop(self.changed.wait_timeout(queue, WAIT));
        // Without the lock: the check may run the host's signal handlers.
        let stopped = self.budget.check().err();
        queue = lock(&self.queue);
        queue.idle -= 1;
        self.fail(&mut queue, stopped);
        queue
    }

    fn fail(&self, queue: &mut Queue<W>, failure: Option<Error>) {
        if failure.is_some() && !self.over.swap(true, Relaxed) {
            queue.failure = failure;
        }
    }
}

/// Ends the work when one thread leaves it, also by a panic.
struct Dismiss<'a, 'b, W: Work>(&'a Crew<'b, W>);

impl<W: Work> Drop for Dismiss<'_, '_, W> {
    fn drop(&mut self) {
        let queue = lock(&self.0.queue);
        self.0.over.store(true, Relaxed);
        if queue.idle > 0 {
            self.0.changed.notify_all();
        }
    }
}

impl<W: Work> Queue<W> {
    /// Whether `key` comes before the point where the results so far are enough.
    fn wants(&self, key: &Key, need: usize) -> bool {
        self.weight < need || self.done.last_key_value().is_some_and(|(last, _)| key < last)
    }

    fn take(&mut self, need: usize) -> Option<(Key, W::Task)> {
        self.waiting.first_key_value().filter(|(key, _)| self.wants(key, need))?;
        let (key, task) = self.waiting.pop_first()?;
        self.running.push(key.clone());
        Some((key, task))
    }

    fn record(
        &mut self,
        key: Key,
        outcome: Result<Outcome<W::Task, W::Item>>,
        need: usize,
    ) -> Result<()> {
        self.running.retain(|running| *running != key);
        match outcome {
            _ if !self.wants(&key, need) => {}
            Err(error) => return Err(error),
            Ok(Outcome::Split(tasks)) => {
                self.waiting.extend((0..).map(|at| [&key[..], &[at]].concat()).zip(tasks));
            }
            Ok(Outcome::Done(items, _)) if items.is_empty() => {}
            Ok(Outcome::Done(items, weight)) => {
                self.weight += weight;
                self.done.insert(key, (items, weight));
                while let Some(last) = self.done.last_entry()
                    && self.weight - last.get().1 >= need
                {
                    self.weight -= last.remove().1;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    /// Splits ranges down to single numbers, at uneven speed, and keeps the multiples of three.
    struct Thirds(AtomicUsize);

    impl Work for Thirds {
        type Task = Range<usize>;
        type Item = usize;
        type Local = ();

        fn local(&self) {}

        fn perform(
            &self,
            _: &mut (),
            task: Range<usize>,
            _: &dyn Fn() -> Result<()>,
        ) -> Result<Outcome<Range<usize>, usize>> {
            self.0.fetch_add(1, Relaxed);
            thread::sleep(Duration::from_micros(
                fastrand::Rng::with_seed(task.start as u64).u64(..40),
            ));
            let middle = task.start + task.len() / 2;
            let items: Vec<usize> = task.clone().take(1).filter(|n| n % 3 == 0).collect();
            Ok(match task.len() {
                1 => Outcome::Done(items.clone(), items.len()),
                _ => Outcome::Split(vec![task.start..middle, middle..task.end]),
            })
        }
    }

    #[test]
    fn results_are_the_first_in_order_and_the_rest_is_never_done() {
        for need in [1, 7, 100] {
            let work = Thirds(0.into());
            let tasks = vec![0..500_000, 500_000..1_000_000];
            let finished = run(&work, tasks, need, &Budget::new(Duration::MAX, None)).unwrap();
            assert_eq!(finished.items, (0..need).map(|n| n * 3).collect::<Vec<_>>());
            assert!(work.0.into_inner() < 50_000);
        }
    }

    #[test]
    fn a_deadline_keeps_what_was_done() {
        let budget = Budget::new(Duration::from_millis(300), None);
        let tasks = vec![0..1, 1..1_000_000];
        let finished = run(&Thirds(0.into()), tasks, usize::MAX, &budget).unwrap();
        assert!(finished.timed_out && finished.items[0] == 0 && finished.items.is_sorted());
    }
}
