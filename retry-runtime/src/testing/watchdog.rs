//! Times a run, and notices one that does not end. It is a thread, so a paused clock does not stop it.

use super::reach::locked;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

pub(super) struct Watchdog {
    /// Dropping it ends the thread.
    running: Sender<()>,
    /// `None` where there are no threads, as on wasm.
    thread: Option<JoinHandle<Duration>>,
    alarm: Arc<Alarm>,
}

#[derive(Default)]
struct Alarm {
    has_rung: AtomicBool,
    waker: Mutex<Option<Waker>>,
}

impl Watchdog {
    /// `warn` runs at the limit, because a run that blocks its thread can be told nothing.
    pub(super) fn start(limit: Duration, warn: impl FnOnce() + Send + 'static) -> Self {
        let ((running, ended), alarm) = (mpsc::channel(), Arc::<Alarm>::default());
        let shared = Arc::clone(&alarm);
        let watch = move || {
            let start = Instant::now();
            if ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                warn();
                shared.has_rung.store(true, SeqCst);
                locked(&shared.waker).take().into_iter().for_each(Waker::wake);
            }
            start.elapsed()
        };
        Self { running, thread: thread::Builder::new().spawn(watch).ok(), alarm }
    }

    /// Whether the limit has passed. If not, `waker` is woken when it does.
    pub(super) fn has_rung(&self, waker: &Waker) -> bool {
        *locked(&self.alarm.waker) = Some(waker.clone());
        self.alarm.has_rung.load(SeqCst)
    }

    /// Returns how long the run has taken.
    pub(super) fn stop(self) -> Duration {
        drop(self.running);
        self.thread.and_then(|thread| thread.join().ok()).unwrap_or_default()
    }
}
