//! Finds the attempts that last too long, whether they still run, end late or are dropped late.

use crate::time::platform::Instant;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// The attempts that may yet turn out slow, each with what is needed to count it.
pub(super) struct Watched<T> {
    /// The threshold in nanoseconds, or zero for none.
    length: AtomicU64,
    running: Mutex<Running<T>>,
}

struct Running<T> {
    /// The oldest attempt's number. The others follow it, and the numbers wrap.
    first: u32,
    attempts: VecDeque<(Arc<Entry>, T)>,
}

struct Entry {
    due: Instant,
    /// Set by whichever comes first: the attempt's end, or the sweep that finds it overdue.
    is_settled: AtomicBool,
}

/// Held by a running attempt. If it is dropped in time, the attempt was not slow.
pub(super) struct Watch {
    pub number: u32,
    entry: Arc<Entry>,
}

impl Watch {
    /// Ends the watch, unless the attempt is for a sweep to count.
    pub(super) fn ends_in_time(&self) -> bool {
        Instant::now() <= self.entry.due && !self.entry.is_settled.swap(true, Relaxed)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.ends_in_time();
    }
}

impl<T> Watched<T> {
    pub(super) const fn new() -> Self {
        Self {
            length: AtomicU64::new(0),
            running: Mutex::new(Running { first: 0, attempts: VecDeque::new() }),
        }
    }

    #[expect(clippy::cast_possible_truncation, reason = "a threshold is at most 365 days")]
    pub(super) const fn set_length(&mut self, length: Duration) {
        self.length = AtomicU64::new(length.as_nanos() as u64);
    }

    pub(super) fn take_length_of(&self, other: &Self) {
        self.length.store(other.length.load(Relaxed), Relaxed);
    }

    #[inline]
    pub(super) fn length(&self) -> Option<Duration> {
        Some(self.length.load(Relaxed)).filter(|nanos| *nanos > 0).map(Duration::from_nanos)
    }

    #[expect(clippy::cast_possible_truncation, reason = "the numbers wrap")]
    pub(super) fn watch(&self, permit: impl FnOnce() -> T) -> Option<Watch> {
        let length = self.length()?;
        let mut running = self.lock();
        let entry =
            Arc::new(Entry { due: Instant::now() + length, is_settled: AtomicBool::new(false) });
        let number = running.first.wrapping_add(running.attempts.len() as u32);
        running.attempts.push_back((Arc::clone(&entry), permit()));
        Some(Watch { number, entry })
    }

    /// Keeps an attempt from counting as slow.
    pub(super) fn excuse(&self, number: u32) {
        let Some(running) = self.length().map(|_| self.lock()) else { return };
        if let Some((entry, _)) = running.attempts.get(number.wrapping_sub(running.first) as usize)
        {
            entry.is_settled.store(true, Relaxed);
        }
    }

    /// Takes the attempts that have become slow since the last sweep.
    pub(super) fn sweep(&self) -> Vec<T> {
        let mut slow = Vec::new();
        if self.length().is_none() {
            return slow;
        }
        let (mut running, now) = (self.lock(), Instant::now());
        while running
            .attempts
            .front()
            .is_some_and(|(entry, _)| entry.is_settled.load(Relaxed) || now > entry.due)
        {
            let first = running
                .attempts
                .pop_front()
                .filter(|(entry, _)| !entry.is_settled.swap(true, Relaxed));
            running.first = running.first.wrapping_add(1);
            slow.extend(first.map(|(_, permit)| permit));
        }
        slow
    }

    fn lock(&self) -> MutexGuard<'_, Running<T>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
