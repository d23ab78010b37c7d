//! When a call must stop: at its timeout, on cancellation, or on Ctrl-C.
//!
//! Nothing here can stop a thread. Long loops call [`Deadline::check`], and return its error.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crate::{Code, Result};

/// How often the host is asked about Ctrl-C. Asking takes its interpreter lock.
const INTERRUPT_EVERY_MS: u64 = 50;

/// Asks the host whether the call was interrupted.
type Interrupt<'a> = &'a (dyn Fn() -> bool + Sync);

/// The timeout and the cancel flag of one call, shared by all its threads.
pub struct Deadline<'a> {
    /// When the call began.
    start: Instant,
    /// How long it may take.
    timeout: Duration,
    /// A flag that any thread may set to end it early.
    cancel: Option<&'a AtomicBool>,
    /// How to ask the host about Ctrl-C, and the only thread that may ask.
    interrupt: Option<(ThreadId, Interrupt<'a>)>,
    /// When to ask next, counted from `start`.
    next_interrupt_ms: AtomicU64,
    /// Whether the host has answered yes.
    interrupted: AtomicBool,
    /// The deadline of the whole call, if this is for a part of it.
    outer: Option<&'a Deadline<'a>>,
}

impl<'a> Deadline<'a> {
    /// A deadline `timeout` from now, which `cancel` brings forward.
    pub fn new(timeout: Duration, cancel: Option<&'a AtomicBool>) -> Self {
        Deadline {
            start: Instant::now(),
            timeout,
            cancel,
            interrupt: None,
            next_interrupt_ms: AtomicU64::new(INTERRUPT_EVERY_MS),
            interrupted: AtomicBool::new(false),
            outer: None,
        }
    }

    /// A deadline for a part of the call, which ends `timeout` from now or when this one does.
    pub(crate) fn within(&self, timeout: Duration) -> Deadline<'_> {
        Deadline { outer: Some(self), ..Deadline::new(timeout.min(self.time_left()), None) }
    }

    /// How long the call may still run.
    pub(crate) fn time_left(&self) -> Duration {
        self.timeout.saturating_sub(self.elapsed())
    }

    /// Asks `interrupt` now and then, on this thread only, whether to cancel. This is how Ctrl-C,
    /// which only the host's main thread can see, reaches the workers.
    pub fn interrupted_by(mut self, interrupt: Interrupt<'a>) -> Self {
        self.interrupt = Some((thread::current().id(), interrupt));
        self
    }

    /// How long the call has run.
    pub(crate) fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    /// Fails with `cancelled` or `timeout` once the call must stop.
    pub fn check(&self) -> Result<()> {
        if let Some(outer) = self.outer {
            outer.check()?;
        }
        let elapsed = self.elapsed();
        let ms = elapsed.as_millis() as u64;
        if let Some((owner, interrupt)) = self.interrupt
            && ms >= self.next_interrupt_ms.load(Relaxed)
            && thread::current().id() == owner
        {
            self.next_interrupt_ms.store(ms + INTERRUPT_EVERY_MS, Relaxed);
            if interrupt() {
                self.interrupted.store(true, Relaxed);
            }
        }
        if self.interrupted.load(Relaxed) || self.cancel.is_some_and(|flag| flag.load(Relaxed)) {
            return Err(Code::Cancelled.because("The call was cancelled."));
        }
        if elapsed >= self.timeout {
            let seconds = self.timeout.as_secs_f64();
            return Err(Code::Timeout.because(format!("Stopped after {seconds} s. Ask for less.")));
        }
        Ok(())
    }
}
