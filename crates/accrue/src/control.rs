//! Watching a run and stopping it, from another thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use crate::{Error, Report, Result};

/// Stops whatever statement a connection is running.
pub(crate) type Interrupt = dyn Fn() + Send + Sync;

/// What happens during a run, in order for each pipeline.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A pipeline starts a phase, of about `total` rows if that is known.
    #[allow(missing_docs)]
    Phase { pipeline: &'a str, phase: Phase, total: Option<u64> },
    /// The current phase has handled `rows` more rows.
    #[allow(missing_docs)]
    Progress { pipeline: &'a str, rows: u64 },
    /// Something that the user should know, which does not stop the run.
    #[allow(missing_docs)]
    Notice { pipeline: &'a str, text: &'a str },
    /// A pipeline has ended, in any way.
    Finished(&'a Report),
}

/// The phases of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Connecting, and waiting for another run on the same table to end.
    Connecting,
    /// Finding what changed.
    Comparing,
    /// Moving rows.
    Loading,
    /// Applying them to the target and committing.
    Writing,
}

/// A handle on runs: it receives their events and can cancel them. Clones share one state.
#[derive(Clone)]
pub struct Control {
    listener: Arc<dyn Fn(Event<'_>) + Send + Sync>,
    cancelled: Arc<AtomicBool>,
    interrupts: Arc<Mutex<Vec<Weak<Interrupt>>>>,
}

impl Default for Control {
    fn default() -> Self {
        Self::new(|_| {})
    }
}

impl Control {
    /// A handle that passes each event to `listener`, which may be called from several threads.
    pub fn new(listener: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), cancelled: Arc::default(), interrupts: Arc::default() }
    }

    /// Cancels the statements that are running and makes the run roll back.
    ///
    /// Returns once the run has let go of its connections, because a statement that starts just
    /// after a request to cancel needs another.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::SeqCst);
        loop {
            let known = self.interrupts.lock().unwrap_or_else(PoisonError::into_inner);
            let running: Vec<_> = known.iter().filter_map(Weak::upgrade).collect();
            drop(known);
            if running.is_empty() {
                return;
            }
            running.into_iter().for_each(|interrupt| interrupt());
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::SeqCst)
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// Has `cancel` call `interrupt` for as long as the caller keeps it.
    pub(crate) fn watch(&self, interrupt: &Arc<Interrupt>) {
        let mut known = self.interrupts.lock().unwrap_or_else(PoisonError::into_inner);
        known.retain(|weak| weak.strong_count() > 0);
        known.push(Arc::downgrade(interrupt));
    }

    pub(crate) fn sleep(&self, time: Duration) -> Result<()> {
        let end = Instant::now() + time;
        while Instant::now() < end {
            self.check()?;
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    pub(crate) fn emit(&self, event: Event<'_>) {
        (self.listener)(event);
    }
}

/// A [`Control`] as one pipeline sees it.
#[derive(Clone, Copy)]
pub(crate) struct Progress<'a> {
    pub control: &'a Control,
    pub pipeline: &'a str,
}

impl Progress<'_> {
    pub fn phase(&self, phase: Phase, total: Option<u64>) -> Result<()> {
        self.control.emit(Event::Phase { pipeline: self.pipeline, phase, total });
        self.control.check()
    }

    pub fn advance(&self, rows: usize) -> Result<()> {
        self.control.emit(Event::Progress { pipeline: self.pipeline, rows: rows as u64 });
        self.control.check()
    }

    pub fn notice(&self, text: &str) {
        self.control.emit(Event::Notice { pipeline: self.pipeline, text });
    }
}
