//! A limiter's state behind its lock, with its clock and its reports.

use super::Limiter;
use super::queue::Queue;
use crate::report::name::Name;
#[cfg(feature = "metrics")]
use crate::report::{gauge::Part, metric};
use crate::time::platform::Instant;
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::Duration;

pub(super) struct Shared {
    #[cfg_attr(not(any(feature = "tracing", feature = "metrics")), expect(dead_code))]
    name: Name,
    #[cfg(feature = "metrics")]
    gauge: Part,
    is_idle: AtomicBool,
    queue: Mutex<(Queue, Clock)>,
}

/// It only goes forward, also where a static limiter meets the paused clocks of several tests.
struct Clock {
    read_at: Instant,
    elapsed: Duration,
}

impl Clock {
    fn now(&mut self) -> f64 {
        let earlier = mem::replace(&mut self.read_at, Instant::now());
        self.elapsed += self.read_at.saturating_duration_since(earlier);
        self.elapsed.as_secs_f64()
    }
}

impl Shared {
    pub(super) fn new(limiter: &Limiter) -> Self {
        let settings = limiter.settings;
        let queue = Mutex::new((
            Queue::new(settings),
            Clock { read_at: Instant::now(), elapsed: Duration::ZERO },
        ));
        Self {
            name: limiter.name.clone(),
            #[cfg(feature = "metrics")]
            gauge: limiter.gauge.sibling(),
            is_idle: settings.is_unlimited().into(),
            queue,
        }
    }

    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.is_idle.load(Relaxed)
    }

    fn lock(&self) -> MutexGuard<'_, (Queue, Clock)> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the queue at the present time. Then it wakes and reports, outside the lock.
    pub(super) fn update<R>(&self, change: impl FnOnce(&mut Queue, f64) -> R) -> R {
        let mut guard = self.lock();
        let (queue, clock) = &mut *guard;
        let now = clock.now();
        let before = queue.pacer.rate();
        queue.advance(now);
        let result = change(queue, now);
        queue.advance(now);
        queue.call_first(now, None);
        self.is_idle.store(queue.is_idle(), Relaxed);
        let (after, woken) = (queue.pacer.rate(), mem::take(&mut queue.line.woken));
        drop(guard);
        woken.into_iter().for_each(Waker::wake);
        if before != after {
            self.report_rate(before.is_some(), after);
        }
        result
    }

    #[cfg_attr(not(feature = "tracing"), allow(unused_variables, clippy::unused_self))]
    fn report_rate(&self, was_pacing: bool, rate: Option<f64>) {
        #[cfg(feature = "tracing")]
        match rate {
            Some(_) if was_pacing => {}
            Some(_) => {
                tracing::warn!(target: "retry_runtime", limiter = self.name.scrubbed(), "pacing");
            }
            None => {
                tracing::info!(target: "retry_runtime", limiter = self.name.scrubbed(), "stopped pacing");
            }
        }
        #[cfg(feature = "metrics")]
        self.gauge
            .set(&metric::LIMITER_RATE, self.label(), || self.lock().0.pacer.rate().unwrap_or(0.0));
    }

    #[cfg_attr(not(feature = "metrics"), expect(unused_variables, clippy::unused_self))]
    pub(super) fn report_wait(&self, wait: Duration) {
        #[cfg(feature = "metrics")]
        metric::record(&metric::LIMITER_WAIT.histogram(vec![self.label()]), wait);
    }

    #[cfg(feature = "metrics")]
    fn label(&self) -> metrics::Label {
        metrics::Label::new("limiter", self.name.scrubbed())
    }
}
