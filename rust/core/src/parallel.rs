//! Parallel work with ordered results, which stops once the first results are enough.
//!
//! Tasks form a tree: each either splits into smaller tasks or gives results. Threads always take the
//! earliest waiting task, so the results are those of a depth-first run on one thread, and little
//! is done past the end of a page. Threads last for one call, since a fork would lose a global pool.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use crate::sync::lock;
use crate::{Code, Deadline, Error, Result};

/// The most threads that work on one call, the caller's included.
const MAX_THREADS: usize = 12;
/// How long the caller works alone. Work that ends sooner would not pay for starting threads.
const SOLO_TIME: Duration = Duration::from_micros(600);
/// How often an idle thread checks the deadline.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The result of one task.
pub(crate) enum TaskResult<T, I> {
    /// The tasks that take its place, in order.
    Split(Vec<T>),
    /// Its items, and their weight: how many results they count as.
    Done(Vec<I>, usize),
}

/// Work that [`run`] spreads over threads.
pub(crate) trait Work: Sync {
    /// One piece of the work.
    type Task: Send;
    /// One result.
    type Item: Send;
    /// What one thread keeps between tasks.
    type Local;

    /// Makes one thread's state.
    fn local(&self) -> Self::Local;

    /// Does one task. `check` fails once the work has stopped; the task may then fail or end early.
    fn perform(
        &self,
        local: &mut Self::Local,
        task: Self::Task,
        check: &dyn Fn() -> Result<()>,
    ) -> Result<TaskResult<Self::Task, Self::Item>>;
}

/// The result of [`run`].
pub(crate) struct Finished<I> {
    /// The items, in task order.
    pub items: Vec<I>,
    /// Whether the deadline cut them short.
    pub timed_out: bool,
}

/// A task's place in the order: its position among its siblings, at each level.
type Rank = Vec<u32>;

/// The tasks and results of one call, which its threads share under a lock.
struct Queue<W: Work> {
    /// The tasks that no thread has taken.
    waiting: BTreeMap<Rank, W::Task>,
    /// The tasks that threads are performing.
    running: Vec<Rank>,
    /// The items and weight of each finished task that is still wanted.
    done: BTreeMap<Rank, (Vec<W::Item>, usize)>,
    /// The sum of the weights in `done`.
    weight: usize,
    /// How many threads are waiting for a task.
    idle: usize,
    /// The error that stopped the work.
    failure: Option<Error>,
}

/// What the threads of one call share.
struct Pool<'a, W: Work> {
    /// What to do with each task.
    work: &'a W,
    /// The call's deadline and cancel flag.
    deadline: &'a Deadline<'a>,
    /// The weight at which the results are enough.
    need: usize,
    /// The tasks and results.
    queue: Mutex<Queue<W>>,
    /// Wakes idle threads when the queue changes.
    changed: Condvar,
    /// Set once the work has finished or failed.
    stopped: AtomicBool,
}

/// Runs `tasks` and all that they split into, earliest first, until the first results weigh `need`.
/// The caller works too; threads are started only for this call, and only if it takes a while.
pub(crate) fn run<W: Work>(
    work: &W,
    tasks: Vec<W::Task>,
    need: usize,
    deadline: &Deadline<'_>,
) -> Result<Finished<W::Item>> {
    let queue = Mutex::new(Queue {
        waiting: (0..).map(|at| vec![at]).zip(tasks).collect(),
        running: Vec::new(),
        done: BTreeMap::new(),
        weight: 0,
        idle: 0,
        failure: None,
    });
    let pool = Pool { work, deadline, need, queue, changed: Condvar::new(), stopped: false.into() };
    let help_from = deadline.elapsed() + SOLO_TIME;
    thread::scope(|scope| {
        let mut alone = true;
        let mut helpers = Vec::new();
        pool.work_until_done(&mut || {
            if alone && deadline.elapsed() >= help_from {
                alone = false;
                for _ in 1..thread_count() {
                    // Without the thread, the work is merely slower.
                    let helper = thread::Builder::new().name("toolroll-walk".into());
                    helpers.extend(helper.spawn_scoped(scope, || pool.work_until_done(&mut || ())));
                }
            }
        });
        // The scope would put a panic of its own in place of a helper's, and lose the message.
        for helper in helpers {
            helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    });
    let queue = pool.queue.into_inner().unwrap_or_else(PoisonError::into_inner);
    let timed_out = match queue.failure {
        Some(error) if error.code != Code::Timeout => return Err(error),
        failure => failure.is_some(),
    };
    let mut items = Vec::new();
    let count = queue.done.values().map(|(items, _)| items.len()).sum();
    items.try_reserve_exact(count).map_err(|_| Error::out_of_memory())?;
    items.extend(queue.done.into_values().flat_map(|(items, _)| items));
    Ok(Finished { items, timed_out })
}

/// How many threads to use.
fn thread_count() -> usize {
    // Cached, since asking reads several files. An atomic has no lock that a fork could leave held.
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    if COUNT.load(Relaxed) == 0 {
        COUNT.store(
            thread::available_parallelism().map_or(1, |n| n.get().min(MAX_THREADS)),
            Relaxed,
        );
    }
    COUNT.load(Relaxed)
}

impl<W: Work> Pool<'_, W> {
    /// One thread's loop: takes and performs tasks until none that is wanted is left.
    /// `on_backlog` is called before each task that leaves others waiting.
    fn work_until_done(&self, on_backlog: &mut dyn FnMut()) {
        let _on_exit = StopOnDrop(self);
        let mut local = self.work.local();
        let check = || {
            if self.stopped.load(Relaxed) {
                return Err(Code::Cancelled.because("The work is over."));
            }
            self.deadline.check()
        };
        let mut queue = lock(&self.queue);
        while !self.stopped.load(Relaxed) {
            let next = queue.take(self.need);
            if next.is_none() && !queue.running.iter().any(|rank| queue.wants(rank, self.need)) {
                break;
            }
            let Some((rank, task)) = next else {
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
            let interruption = check().err();
            queue = lock(&self.queue);
            let failure = queue.record(rank, outcome, self.need).err().or(interruption);
            self.fail(&mut queue, failure);
            if queue.idle > 0 {
                self.changed.notify_all();
            }
        }
    }

    /// Sleeps until the queue changes or it is time to check the deadline.
    fn wait<'q>(&'q self, mut queue: MutexGuard<'q, Queue<W>>) -> MutexGuard<'q, Queue<W>> {
        queue.idle += 1;
        drop(self.changed.wait_timeout(queue, POLL_INTERVAL));
        // Without the lock: the check may run the host's signal handlers.
        let interruption = self.deadline.check().err();
        queue = lock(&self.queue);
        queue.idle -= 1;
        self.fail(&mut queue, interruption);
        queue
    }

    /// Stops the work if there is a `failure`. Only the first is kept.
    fn fail(&self, queue: &mut Queue<W>, failure: Option<Error>) {
        if failure.is_some() && !self.stopped.swap(true, Relaxed) {
            queue.failure = failure;
        }
    }
}

/// Ends the work when one thread leaves it, also by a panic.
struct StopOnDrop<'a, 'b, W: Work>(&'a Pool<'b, W>);

impl<W: Work> Drop for StopOnDrop<'_, '_, W> {
    fn drop(&mut self) {
        let queue = lock(&self.0.queue);
        self.0.stopped.store(true, Relaxed);
        if queue.idle > 0 {
            self.0.changed.notify_all();
        }
    }
}

impl<W: Work> Queue<W> {
    /// Whether `rank` comes before the point where the results so far are enough.
    fn wants(&self, rank: &Rank, need: usize) -> bool {
        self.weight < need || self.done.last_key_value().is_some_and(|(last, _)| rank < last)
    }

    /// Takes the earliest waiting task, if it is wanted.
    fn take(&mut self, need: usize) -> Option<(Rank, W::Task)> {
        let (first, _) = self.waiting.first_key_value()?;
        if !self.wants(first, need) {
            return None;
        }
        let (rank, task) = self.waiting.pop_first()?;
        self.running.push(rank.clone());
        Some((rank, task))
    }

    /// Records the result of the task `rank`. If it is no longer wanted, even its error is dropped.
    fn record(
        &mut self,
        rank: Rank,
        outcome: Result<TaskResult<W::Task, W::Item>>,
        need: usize,
    ) -> Result<()> {
        self.running.retain(|running| *running != rank);
        match outcome {
            _ if !self.wants(&rank, need) => {}
            Err(error) => return Err(error),
            Ok(TaskResult::Split(tasks)) => {
                self.waiting.extend((0..).map(|at| [&rank[..], &[at]].concat()).zip(tasks));
            }
            Ok(TaskResult::Done(items, _)) if items.is_empty() => {}
            Ok(TaskResult::Done(items, weight)) => {
                self.weight += weight;
                self.done.insert(rank, (items, weight));
                // Drop the latest results for as long as those before them are enough.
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
        ) -> Result<TaskResult<Range<usize>, usize>> {
            self.0.fetch_add(1, Relaxed);
            thread::sleep(Duration::from_micros(
                fastrand::Rng::with_seed(task.start as u64).u64(..40),
            ));
            let middle = task.start + task.len() / 2;
            let items: Vec<usize> = task.clone().take(1).filter(|n| n % 3 == 0).collect();
            Ok(match task.len() {
                1 => TaskResult::Done(items.clone(), items.len()),
                _ => TaskResult::Split(vec![task.start..middle, middle..task.end]),
            })
        }
    }

    #[test]
    fn results_are_the_first_in_order_and_the_rest_is_never_done() {
        for need in [1, 7, 100] {
            let work = Thirds(0.into());
            let tasks = vec![0..500_000, 500_000..1_000_000];
            let finished = run(&work, tasks, need, &Deadline::new(Duration::MAX, None)).unwrap();
            assert_eq!(finished.items, (0..need).map(|n| n * 3).collect::<Vec<_>>());
            assert!(work.0.into_inner() < 50_000);
        }
    }

    /// Panics on any thread but the one that made it.
    struct Faulty(thread::ThreadId);

    impl Work for Faulty {
        type Task = ();
        type Item = ();
        type Local = ();

        fn local(&self) {}

        fn perform(
            &self,
            _: &mut (),
            _: (),
            _: &dyn Fn() -> Result<()>,
        ) -> Result<TaskResult<(), ()>> {
            assert!(thread::current().id() == self.0, "on a helper");
            thread::sleep(Duration::from_millis(1));
            Ok(TaskResult::Done(Vec::new(), 0))
        }
    }

    #[test]
    fn a_helpers_panic_reaches_the_caller_with_its_message() {
        if thread_count() > 1 {
            let work = Faulty(thread::current().id());
            let call =
                || run(&work, vec![(); 10_000], 1, &Deadline::new(Duration::MAX, None)).is_ok();
            let panic = std::panic::catch_unwind(call).unwrap_err();
            assert_eq!(panic.downcast_ref::<&str>(), Some(&"on a helper"));
        }
    }

    #[test]
    fn a_deadline_keeps_what_was_done() {
        let deadline = Deadline::new(Duration::from_millis(300), None);
        let tasks = vec![0..1, 1..1_000_000];
        let finished = run(&Thirds(0.into()), tasks, usize::MAX, &deadline).unwrap();
        assert!(finished.timed_out && finished.items[0] == 0 && finished.items.is_sorted());
    }
}
