//! Tells operators about retries, through `tracing` and `metrics`.

#![cfg_attr(not(feature = "tracing"), expect(unused_variables))]

pub(crate) mod level;
#[cfg(feature = "metrics")]
pub(crate) mod metric;
pub(crate) mod name;
pub(crate) mod scrub;
pub(crate) mod site;
pub(crate) mod text;

use crate::policy::RetryPolicy;
use crate::policy::decision::Counts;
use crate::policy::reason::StopReason;
#[cfg(feature = "tracing")]
use level::LogLevel;
#[cfg(feature = "tracing")]
use scrub::scrubbed;
use site::Site;
use std::time::Duration;
use text::Text;

#[cfg(feature = "metrics")]
impl Site<'_> {
    fn labels(self) -> Vec<metrics::Label> {
        let mut labels = vec![
            metrics::Label::new("function", self.label()),
            metrics::Label::from_static_parts("module", self.module),
        ];
        labels.extend(self.owner().map(|owner| metrics::Label::new("type", owner)));
        labels.extend(self.profile().map(|profile| metrics::Label::new("profile", profile)));
        labels
    }
}

/// An event with the fields that all of them have. `tracing` needs each level to be a constant.
macro_rules! event {
    ($level:expr, $site:ident, $counts:ident, $($fields:tt)*) => {{
        #[cfg(feature = "tracing")]
        match $level.at_most($site.level) {
            LogLevel::Error => event!(@error, $site, $counts, $($fields)*),
            LogLevel::Warn => event!(@warn, $site, $counts, $($fields)*),
            LogLevel::Info => event!(@info, $site, $counts, $($fields)*),
            LogLevel::Debug => event!(@debug, $site, $counts, $($fields)*),
            LogLevel::Trace => event!(@trace, $site, $counts, $($fields)*),
            LogLevel::Off => {}
        }
    }};
    (@$level:ident, $site:ident, $counts:ident, $($fields:tt)*) => {
        tracing::$level!(
            target: "retry_runtime",
            function = $site.label(),
            "type" = $site.owner(),
            module = $site.module,
            profile = $site.profile(),
            retry_count = $counts.retries,
            throttle_count = $counts.throttles,
            $($fields)*
        )
    };
}

#[cfg_attr(not(feature = "tracing"), allow(clippy::unused_self))]
impl Site<'_> {
    pub(crate) fn hedging(self, counts: Counts) {
        event!(LogLevel::Debug, self, counts, "hedging");
        #[cfg(feature = "metrics")]
        metric::count(&metric::HEDGES.counter(self.labels()));
    }

    pub(crate) fn outlived(self, counts: Counts, error: Text<'_>) {
        event!(
            level_of(error),
            self,
            counts,
            error = scrubbed(&error.with_causes()),
            "one of two attempts failed"
        );
    }
}

/// The level of a failure after which the call goes on.
#[cfg(feature = "tracing")]
fn level_of(error: Text<'_>) -> LogLevel {
    if let Text::Unsatisfied = error { LogLevel::Debug } else { LogLevel::Warn }
}

#[cfg_attr(not(feature = "tracing"), allow(clippy::unused_self))]
impl Site<'_> {
    #[inline]
    pub(crate) fn retrying(
        self,
        policy: &RetryPolicy,
        counts: Counts,
        delay: Duration,
        error: Text<'_>,
    ) {
        event!(
            level_of(error),
            self,
            counts,
            max_retry_count = policy.max_retry_count.map_or(-1, i64::from),
            delay_ms = u64::try_from(delay.as_millis()).unwrap_or(u64::MAX),
            error = scrubbed(&error.with_causes()),
            "retrying"
        );
        #[cfg(feature = "metrics")]
        {
            metric::count(&metric::RETRIES.counter(self.labels()));
            metric::record(&metric::DELAY.histogram(self.labels()), delay);
        }
    }

    pub(crate) fn recovered(self, counts: Counts) {
        event!(LogLevel::Info, self, counts, "recovered");
        #[cfg(feature = "metrics")]
        metric::count(&metric::RECOVERIES.counter(self.labels()));
    }

    pub(crate) fn gave_up(
        self,
        policy: &RetryPolicy,
        counts: Counts,
        reason: StopReason,
        error: Text<'_>,
    ) {
        event!(
            match reason {
                // A routine "not found" is the caller's to report.
                StopReason::Permanent if counts.total() == 0 => LogLevel::Debug,
                StopReason::Permanent | StopReason::Cancelled => LogLevel::Warn,
                _ => LogLevel::Error,
            },
            self,
            counts,
            max_retry_count = policy.max_retry_count.map_or(-1, i64::from),
            reason = reason.name(),
            error = scrubbed(&error.with_causes()),
            "gave up"
        );
        #[cfg(feature = "metrics")]
        {
            let mut labels = self.labels();
            labels.push(metrics::Label::from_static_parts("reason", reason.name()));
            metric::count(&metric::GIVE_UPS.counter(labels));
        }
    }
}
