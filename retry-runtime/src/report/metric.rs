//! The metrics, each with its unit and its description.
//!
//! A recorder may be installed at any time, so a metric is described whenever it is recorded. Only
//! those of a profile's success are not, because that must take no lock.

use metrics::{Key, Label, Level, Metadata, Unit, with_recorder};
use std::time::Duration;

pub(crate) struct Metric(&'static str, Unit, &'static str);

pub(crate) const RETRIES: Metric =
    Metric("retry_retries_total", Unit::Count, "Retries that began their wait");
pub(crate) const HEDGES: Metric =
    Metric("retry_hedges_total", Unit::Count, "Attempts that began beside a slow one");
pub(crate) const RECOVERIES: Metric =
    Metric("retry_recoveries_total", Unit::Count, "Calls that succeeded after a retry");
pub(crate) const GIVE_UPS: Metric =
    Metric("retry_give_ups_total", Unit::Count, "Calls that ended without a success");
pub(crate) const DELAY: Metric =
    Metric("retry_delay_seconds", Unit::Seconds, "The wait ahead of a retry");
pub(crate) const CIRCUIT_CHANGES: Metric =
    Metric("retry_circuit_changes_total", Unit::Count, "The states that a breaker entered");
pub(crate) const CIRCUIT_OPEN: Metric =
    Metric("retry_circuit_open", Unit::Count, "The breakers that are open or half-open");
pub(crate) const CALLS: Metric =
    Metric("retry_calls_total", Unit::Count, "Calls through a profile that have ended");
pub(crate) const CALL_DURATION: Metric = Metric(
    "retry_call_duration_seconds",
    Unit::Seconds,
    "The time of a call through a profile, with all its waits",
);
pub(crate) const LIMITER_RATE: Metric = Metric(
    "retry_limiter_rate",
    Unit::CountPerSecond,
    "The rate at which a limiter and its keys pace, or 0 while they do not",
);
pub(crate) const LIMITER_WAIT: Metric = Metric(
    "retry_limiter_wait_seconds",
    Unit::Seconds,
    "The wait of an attempt that a limiter held back",
);

const METADATA: Metadata<'static> = Metadata::new("retry_runtime", Level::INFO, None);

impl Metric {
    pub(crate) fn counter(&self, labels: Vec<Label>) -> Key {
        metrics::describe_counter!(self.0, self.1, self.2);
        Key::from_parts(self.0, labels)
    }

    pub(crate) fn histogram(&self, labels: Vec<Label>) -> Key {
        metrics::describe_histogram!(self.0, self.1, self.2);
        Key::from_parts(self.0, labels)
    }

    pub(crate) fn set(&self, labels: Vec<Label>, value: f64) {
        metrics::describe_gauge!(self.0, self.1, self.2);
        metrics::gauge!(self.0, labels).set(value);
    }
}

pub(crate) fn count(key: &Key) {
    with_recorder(|recorder| recorder.register_counter(key, &METADATA)).increment(1);
}

pub(crate) fn record(key: &Key, length: Duration) {
    with_recorder(|recorder| recorder.register_histogram(key, &METADATA)).record(length);
}
