//! Collects what a real `metrics` recorder is given.

use metrics::LocalRecorderGuard;
use metrics_util::debugging::{DebugValue, DebuggingRecorder, Snapshotter};

/// This thread's metrics, until it is dropped.
pub struct Metrics {
    snapshotter: Snapshotter,
    _guard: LocalRecorderGuard<'static>,
}

impl Metrics {
    /// Starts recording.
    #[must_use]
    pub fn collect() -> Self {
        let recorder: &'static DebuggingRecorder = Box::leak(Box::default());
        Self {
            snapshotter: recorder.snapshotter(),
            _guard: metrics::set_default_local_recorder(recorder),
        }
    }

    /// The name and the unit of each recorded metric. One without a description has no unit here.
    #[must_use]
    pub fn units(&self) -> Vec<(String, Option<&'static str>)> {
        let recorded = self.snapshotter.snapshot().into_vec().into_iter();
        let units = recorded.map(|(key, unit, description, _)| {
            let is_described = description.is_some_and(|text| !text.is_empty());
            (key.key().name().to_owned(), unit.filter(|_| is_described).map(|unit| unit.as_str()))
        });
        units.collect()
    }

    /// `name label=value ..: value` for each metric, sorted.
    #[must_use]
    pub fn lines(&self) -> Vec<String> {
        let lines = self.snapshotter.snapshot().into_vec().into_iter().map(|(key, _, _, value)| {
            let labels: Vec<String> = key
                .key()
                .labels()
                .map(|label| format!("{}={}", label.key(), label.value()))
                .collect();
            let value = match value {
                DebugValue::Counter(count) => count.to_string(),
                DebugValue::Gauge(level) => level.to_string(),
                DebugValue::Histogram(values) => format!("{values:?}"),
            };
            format!("{} {}: {value}", key.key().name(), labels.join(" "))
        });
        let mut lines: Vec<String> = lines.collect();
        lines.sort();
        lines
    }
}
