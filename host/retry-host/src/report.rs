//! Tells operators what the host does, through `tracing` and `metrics`.
//!
//! Text from outside is scrubbed as in the attributes' events.

#![cfg_attr(not(all(feature = "tracing", feature = "metrics")), allow(unused_variables))]

use crate::Condition;
#[cfg(feature = "tracing")]
use crate::runtime_private::scrubbed;
use std::time::Duration;

macro_rules! event {
    ($level:ident, $($fields:tt)*) => {
        #[cfg(feature = "tracing")]
        tracing::$level!(target: "retry_host", $($fields)*);
    };
}

macro_rules! count {
    ($name:literal, $by:expr, $function:ident $($labels:tt)*) => {
        #[cfg(feature = "metrics")]
        metrics::counter!($name, "function" => $function.to_owned() $($labels)*).increment($by);
    };
}

/// What a failure concerns: an event, a stream's partition or, for a timer, neither.
#[derive(Clone, Copy, Default)]
#[cfg_attr(not(feature = "tracing"), expect(dead_code))]
pub(crate) struct Subject<'a> {
    pub request_id: Option<&'a str>,
    pub partition: Option<&'a str>,
}

impl<'a> Subject<'a> {
    pub(crate) fn event(request_id: &'a str) -> Self {
        Self { request_id: Some(request_id), partition: None }
    }
}

/// Gives the recorder each metric's unit and description. A recorder may be installed at any time,
/// so whatever records metrics calls this as it starts.
pub(crate) fn describe_metrics() {
    #[cfg(feature = "metrics")]
    {
        use metrics::Unit::{Count, Seconds};

        for (name, description) in [
            ("retry_host_events_received_total", "Events accepted or read, and timer runs"),
            ("retry_host_events_dropped_total", "Events that failed for good"),
            ("retry_host_events_skipped_total", "Events that were dropped unread"),
            ("retry_host_errors_total", "Failed calls of the handler, without throttles"),
            ("retry_host_throttles_total", "Throttled calls of the handler"),
            ("retry_host_dead_letter_errors_total", "Failed writes of a dead letter"),
            ("retry_host_destination_failures_total", "Failed deliveries of a record"),
            ("retry_host_backend_errors_total", "Failures of a store or a trigger's source"),
        ] {
            metrics::describe_counter!(name, Count, description);
        }
        for (name, unit, description) in [
            ("retry_host_events_waiting", Count, "Events that no worker holds"),
            ("retry_host_events_running", Count, "Events that workers hold"),
            ("retry_host_records_undelivered", Count, "Records that wait for a destination"),
            ("retry_host_dead_letters", Count, "Dead letters in the store"),
            ("retry_host_oldest_event_age_seconds", Seconds, "The age of a queue's oldest event"),
            ("retry_host_paused", Count, "1 while a queue is paused, and otherwise 0"),
        ] {
            metrics::describe_gauge!(name, unit, description);
        }
        metrics::describe_histogram!(
            "retry_host_event_age_seconds",
            Seconds,
            "An event's age at each attempt"
        );
    }
}

pub(crate) fn received(function: &str, events: usize) {
    count!("retry_host_events_received_total", events as u64, function);
}

pub(crate) fn invoking(function: &str, age: Duration) {
    #[cfg(feature = "metrics")]
    metrics::histogram!("retry_host_event_age_seconds", "function" => function.to_owned())
        .record(age);
}

pub(crate) fn attempt_failed(function: &str, throttled: bool) {
    if throttled {
        count!("retry_host_throttles_total", 1, function);
    } else {
        count!("retry_host_errors_total", 1, function);
    }
}

pub(crate) fn retrying(
    function: &str,
    request_id: &str,
    (retry_count, throttle_count): (u32, u32),
    delay: Duration,
    error: &str,
) {
    event!(
        warn,
        function,
        request_id = scrubbed(request_id),
        retry_count,
        throttle_count,
        delay_ms = u64::try_from(delay.as_millis()).unwrap_or(u64::MAX),
        error = scrubbed(error),
        "retrying"
    );
}

pub(crate) fn waiting_for_a_guard(
    function: &str,
    subject: Subject<'_>,
    delay: Duration,
    error: &str,
) {
    event!(
        warn,
        function,
        partition = subject.partition.map(scrubbed),
        delay_ms = u64::try_from(delay.as_millis()).unwrap_or(u64::MAX),
        error = scrubbed(error),
        "waiting for a breaker or a limiter"
    );
}

pub(crate) fn wait_cut(function: &str, request_id: &str, asked: Duration) {
    event!(
        warn,
        function,
        request_id = scrubbed(request_id),
        asked_s = asked.as_secs(),
        "the wait was cut to the broker's longest"
    );
}

pub(crate) fn retries_lowered(function: &str, delivery_limit: u32) {
    event!(warn, function, delivery_limit, "the queue allows fewer deliveries than the policy");
}

pub(crate) fn recovered(
    function: &str,
    request_id: &str,
    (retry_count, throttle_count): (u32, u32),
) {
    event!(
        info,
        function,
        request_id = scrubbed(request_id),
        retry_count,
        throttle_count,
        "recovered"
    );
}

pub(crate) fn gave_up(
    function: &str,
    subject: Subject<'_>,
    events: usize,
    condition: Condition,
    error: &str,
) {
    event!(
        error,
        function,
        request_id = subject.request_id.map(scrubbed),
        partition = subject.partition.map(scrubbed),
        condition = condition.to_string(),
        error = scrubbed(error),
        "gave up"
    );
    count!("retry_host_events_dropped_total", events as u64, function, "condition" => condition.to_string());
}

pub(crate) fn delivery_failed(function: &str, subject: Subject<'_>, error: &str) {
    event!(
        warn,
        function,
        request_id = subject.request_id.map(scrubbed),
        partition = subject.partition.map(scrubbed),
        error = scrubbed(error),
        "a delivery failed"
    );
    count!("retry_host_destination_failures_total", 1, function);
}

pub(crate) fn event_too_large(function: &str, subject: Subject<'_>, event: &str, error: &str) {
    event!(
        error,
        function,
        partition = subject.partition.map(scrubbed),
        event = scrubbed(event),
        error = scrubbed(error),
        "an event is too large for the destination, so its partition waits"
    );
    count!("retry_host_destination_failures_total", 1, function);
}

pub(crate) fn dead_letters_failed(function: &str, letters: usize) {
    if letters > 0 {
        count!("retry_host_dead_letter_errors_total", letters as u64, function);
    }
}

/// The store or a trigger's source failed at `action`.
pub(crate) fn backend_failed(
    function: &str,
    subject: Subject<'_>,
    action: &'static str,
    error: &str,
) {
    event!(
        warn,
        function,
        request_id = subject.request_id.map(scrubbed),
        partition = subject.partition.map(scrubbed),
        action,
        error = scrubbed(error),
        "the backend failed"
    );
    count!("retry_host_backend_errors_total", 1, function, "action" => action);
}

/// A process that shared the store stopped sending heartbeats, and its claims were put back.
#[cfg(any(feature = "sqlite", feature = "postgres-own-tls"))]
pub(crate) fn process_lost(store: &str, claims: u64) {
    event!(warn, store, claims, "a worker was lost");
}

/// The counts are those of waiting events, running events, records and dead letters.
pub(crate) fn levels(
    function: &str,
    counts: [u64; 4],
    oldest_age: Option<Duration>,
    is_paused: bool,
) {
    #[cfg(feature = "metrics")]
    {
        #[expect(clippy::cast_precision_loss, reason = "no queue has 2^53 rows")]
        let [waiting, running, records, letters] = counts.map(|count| count as f64);
        for (name, level) in [
            ("retry_host_events_waiting", waiting),
            ("retry_host_events_running", running),
            ("retry_host_records_undelivered", records),
            ("retry_host_dead_letters", letters),
            ("retry_host_oldest_event_age_seconds", oldest_age.unwrap_or_default().as_secs_f64()),
            ("retry_host_paused", f64::from(is_paused)),
        ] {
            metrics::gauge!(name, "function" => function.to_owned()).set(level);
        }
    }
}

pub(crate) fn dead_letters_expired(function: &str, letters: u64) {
    event!(info, function, letters, "deleted old dead letters");
}

pub(crate) fn records_dropped(function: &str, records: u64, cause: &'static str) {
    if records > 0 {
        event!(error, function, records, cause, "a timer's failure records were dropped");
    }
}

pub(crate) fn run_overran(function: &str, running_for: Duration) {
    event!(warn, function, running_for_s = running_for.as_secs(), "a run holds the schedule up");
}

pub(crate) fn clock_set_back(function: &str) {
    event!(warn, function, "the clock has been set back");
}

pub(crate) fn events_skipped(function: &str, subject: Subject<'_>, events: u64) {
    event!(
        error,
        function,
        partition = subject.partition.map(scrubbed),
        events,
        "events were dropped unread"
    );
    count!("retry_host_events_skipped_total", events, function);
}

#[cfg(feature = "kafka")]
pub(crate) fn last_commit_failed(topics: &str, error: &str) {
    event!(
        warn,
        topics,
        error = scrubbed(error),
        "the last commit failed, so events will come again"
    );
}

pub(crate) fn running_alone(function: &str, request_id: &str, lapses: u32) {
    event!(warn, function, request_id = scrubbed(request_id), lapses, "running alone");
}

pub(crate) fn success_too_late(function: &str, request_id: &str) {
    event!(warn, function, request_id, "a success came too late to count");
}

pub(crate) fn left_to_others(function: &str, request_id: &str, error: &str) {
    event!(debug, function, request_id, error = scrubbed(error), "left to another worker");
}

pub(crate) fn records_without_destination(function: &str, destination: &str) {
    event!(warn, function, destination, "records wait for a destination that is not set");
}
