//! Finds the attempts that last too long, whether they still run, end late or are dropped late.

use crate::wait::platform::Instant;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// The attempts that may yet turn out slow, oldest first, each with what is needed to count it.
pub(super) struct Watched<T> {
    pub length: Option<Duration>,
    running: Mutex<VecDeque<(Arc<Entry>, T)>>,
}

struct Entry {
    due: Instant,
    /// Set by whichever comes first: the attempt's end, or the sweep that finds it overdue.
    is_settled: AtomicBool,
}

/// Held by a running attempt. If it is dropped in time, the attempt was not slow.
pub(super) struct Watch(Arc<Entry>);

impl Watch {
    pub(super) fn is_overdue(&self) -> bool {
        Instant::now() > self.0.due
    }

    /// Keeps the attempt from counting as slow.
    pub(super) fn excuse(self) {
        self.0.is_settled.store(true, Relaxed);
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if !self.is_overdue() {
            self.0.is_settled.store(true, Relaxed);
        }
    }
}

impl<T> Watched<T> {
    pub(super) const fn new(length: Option<Duration>) -> Self {
        Self { length, running: Mutex::new(VecDeque::new()) }
    }

    pub(super) fn watch(&self, ticket: impl FnOnce() -> T) -> Option<Watch> {
        let length = self.length?;
        let mut running = self.lock();
        let entry =
            Arc::new(Entry { due: Instant::now() + length, is_settled: AtomicBool::new(false) });
        running.push_back((Arc::clone(&entry), ticket()));
        Some(Watch(entry))
    }

    /// Takes the attempts that have become slow since the last sweep.
    pub(super) fn sweep(&self) -> Vec<T> {
        let mut slow = Vec::new();
        if self.length.is_none() {
            return slow;
        }
        let (mut running, now) = (self.lock(), Instant::now());
        while running
            .front()
            .is_some_and(|(entry, _)| entry.is_settled.load(Relaxed) || now > entry.due)
        {
            let first =
                running.pop_front().filter(|(entry, _)| !entry.is_settled.swap(true, Relaxed));
            slow.extend(first.map(|(_, ticket)| ticket));
        }
        slow
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<(Arc<Entry>, T)>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
