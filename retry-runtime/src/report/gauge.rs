//! A gauge that a profile and its keys add up to, since they all have the same labels.

use super::metric::Metric;
use metrics::Label;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

/// What one guard adds to the gauge, until it is dropped.
pub(crate) struct Part {
    sum: OnceLock<Arc<Mutex<Sum>>>,
    /// It changes only under the lock of the sum.
    value: Mutex<f64>,
}

#[derive(Default)]
struct Sum {
    total: f64,
    /// The parts that are not zero. Without any, the total is zero whatever rounding has left.
    parts: usize,
    /// Set once it has been reported.
    gauge: Option<(&'static Metric, Vec<Label>)>,
}

impl Part {
    pub(crate) const fn new() -> Self {
        Self { sum: OnceLock::new(), value: Mutex::new(0.0) }
    }

    /// Another part of the same gauge.
    pub(crate) fn sibling(&self) -> Self {
        Self { sum: Arc::clone(self.sum.get_or_init(Arc::default)).into(), value: Mutex::new(0.0) }
    }

    /// `value` is read under the lock, so that of two threads the later one has the last word.
    pub(crate) fn set(&self, metric: &'static Metric, label: Label, value: impl FnOnce() -> f64) {
        let mut sum = locked(self.sum.get_or_init(Arc::default));
        sum.gauge = Some((metric, vec![label]));
        let value = value();
        sum.replace(std::mem::replace(&mut locked(&self.value), value), value);
    }
}

impl Sum {
    fn replace(&mut self, old: f64, new: f64) {
        self.parts = self.parts + usize::from(new > 0.0) - usize::from(old > 0.0);
        self.total = if self.parts == 0 { 0.0 } else { self.total - old + new };
        if let Some((metric, labels)) = &self.gauge {
            metric.set(labels.clone(), self.total);
        }
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        let value = *locked(&self.value);
        if let Some(sum) = self.sum.get().filter(|_| value > 0.0) {
            locked(sum).replace(value, 0.0);
        }
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
