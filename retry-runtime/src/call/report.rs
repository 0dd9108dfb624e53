//! Tells operators about retries, through `tracing` and `metrics`.

#![cfg_attr(not(feature = "tracing"), expect(unused_variables))]

use crate::__private::{Site, Text};
use crate::call::decision::{Counts, StopReason};
use crate::policy::RetryPolicy;
use std::time::Duration;

#[cfg(feature = "metrics")]
fn labels(site: &Site) -> Vec<metrics::Label> {
    vec![
        metrics::Label::from_static_parts("function", site.function),
        metrics::Label::from_static_parts("module", site.module),
    ]
}

// The error goes in as a string value: subscribers escape those, so its text cannot forge a line.
pub(crate) fn retrying(
    site: &Site,
    policy: &RetryPolicy,
    counts: Counts,
    delay: Duration,
    error: Text<'_>,
) {
    #[cfg(feature = "tracing")]
    tracing::warn!(
        target: "retry_runtime",
        function = site.function,
        module = site.module,
        retry_count = counts.retries,
        throttle_count = counts.throttles,
        max_retry_count = policy.max_retry_count.map_or(-1, i64::from),
        delay_ms = u64::try_from(delay.as_millis()).unwrap_or(u64::MAX),
        error = error.to_string(),
        "retrying"
    );
    #[cfg(feature = "metrics")]
    {
        metrics::counter!("retry_retries_total", labels(site)).increment(1);
        metrics::histogram!("retry_delay_seconds", labels(site)).record(delay);
    }
}

#[cold]
#[inline(never)]
#[expect(
    clippy::trivially_copy_pass_by_ref,
    reason = "by value, every success would load both counts"
)]
pub(crate) fn recovered(site: &Site, counts: &Counts) {
    #[cfg(feature = "tracing")]
    tracing::info!(
        target: "retry_runtime",
        function = site.function,
        module = site.module,
        retry_count = counts.retries,
        throttle_count = counts.throttles,
        "recovered"
    );
    #[cfg(feature = "metrics")]
    metrics::counter!("retry_recoveries_total", labels(site)).increment(1);
}

pub(crate) fn gave_up(
    site: &Site,
    policy: &RetryPolicy,
    counts: Counts,
    reason: StopReason,
    error: Text<'_>,
) {
    #[cfg(feature = "tracing")]
    {
        // A level must be a constant.
        macro_rules! event {
            ($level:ident) => {
                tracing::$level!(
                    target: "retry_runtime",
                    function = site.function,
                    module = site.module,
                    retry_count = counts.retries,
                    throttle_count = counts.throttles,
                    max_retry_count = policy.max_retry_count.map_or(-1, i64::from),
                    reason = reason.name(),
                    error = error.to_string(),
                    "gave up"
                )
            };
        }
        match reason {
            // The program asked for these stops, and a routine "not found" must not page anyone.
            StopReason::Permanent | StopReason::Cancelled => event!(warn),
            _ => event!(error),
        }
    }
    #[cfg(feature = "metrics")]
    {
        let mut labels = labels(site);
        labels.push(metrics::Label::from_static_parts("reason", reason.name()));
        metrics::counter!("retry_give_ups_total", labels).increment(1);
    }
}
