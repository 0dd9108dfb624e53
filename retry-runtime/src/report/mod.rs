//! Tells operators about retries, through `tracing` and `metrics`.

#![cfg_attr(not(feature = "tracing"), allow(dead_code, unused_variables, clippy::unused_self))]

#[cfg(feature = "metrics")]
pub(crate) mod gauge;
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
use level::LogLevel;
#[cfg(any(feature = "tracing", feature = "metrics"))]
use scrub::scrubbed;
use site::Site;
use std::time::Duration;
use text::Text;

/// Writes the events and metrics of one call.
#[derive(Clone, Copy)]
pub(crate) struct Report<'a> {
    pub site: Site,
    /// The option `name`.
    pub name: Option<&'a str>,
    pub profile: Option<&'a str>,
    /// The failure ahead of the latest attempt, if the call has kept it.
    pub previous_error: Option<&'a [String]>,
}

/// Why a call has given up.
#[derive(Clone, Copy)]
pub(crate) struct Stop<'a> {
    pub reason: StopReason,
    /// The function that made the attempt the last.
    pub stopped_by: Option<&'a Site>,
    /// Whether the error's class has overruled `retry_if`.
    pub is_overruled: bool,
    /// Whether a retry was reported, which `on_retry` has then called off.
    pub is_aborted: bool,
    /// Whether the last attempt was cut or refused, so that its error tells nothing of the server.
    pub is_cut: bool,
}

const OVERRULED: &str = "`retry_if` allowed a retry, but the error's class is permanent; to retry this error, give it another class with the option `classify`";

impl Report<'_> {
    /// Keeps the end of a call that has had no real failure out of the `INFO` log.
    pub(crate) fn quiet_if(mut self, is_routine: bool) -> Self {
        if is_routine {
            self.site.level = self.site.level.at_most(LogLevel::Debug);
        }
        self
    }

    /// The value of the field and the label `function`.
    #[cfg(any(feature = "tracing", feature = "metrics"))]
    fn label(&self) -> String {
        scrubbed(self.name.unwrap_or_else(|| self.site.function()))
    }

    #[cfg(feature = "metrics")]
    fn labels(self) -> Vec<metrics::Label> {
        let mut labels = vec![
            metrics::Label::new("function", self.label()),
            metrics::Label::from_static_parts("module", self.site.module),
        ];
        labels.extend(self.site.owner().map(|owner| metrics::Label::new("type", owner)));
        labels.extend(
            self.profile.map(scrubbed).map(|profile| metrics::Label::new("profile", profile)),
        );
        labels
    }
}

/// An event with the fields that all of them have. `tracing` needs each level to be a constant.
macro_rules! event {
    ($level:expr, $report:ident, $counts:ident, $($fields:tt)*) => {{
        #[cfg(feature = "tracing")]
        match $level.at_most($report.site.level) {
            LogLevel::Error => event!(@error, $report, $counts, $($fields)*),
            LogLevel::Warn => event!(@warn, $report, $counts, $($fields)*),
            LogLevel::Info => event!(@info, $report, $counts, $($fields)*),
            LogLevel::Debug => event!(@debug, $report, $counts, $($fields)*),
            LogLevel::Trace => event!(@trace, $report, $counts, $($fields)*),
            LogLevel::Off => {}
        }
    }};
    (@$level:ident, $report:ident, $counts:ident, $($fields:tt)*) => {
        tracing::$level!(
            target: "retry_runtime",
            function = $report.label(),
            "type" = $report.site.owner(),
            module = $report.site.module,
            profile = $report.profile.map(scrubbed),
            retry_count = $counts.retries,
            throttle_count = $counts.throttles,
            $($fields)*
        )
    };
}

impl Report<'_> {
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
            error = logged(&error.messages()),
            "one of two attempts failed"
        );
    }
}

/// Each message is scrubbed by itself, or a cause would look like the value of the word ahead of it.
#[cfg(feature = "tracing")]
fn logged(messages: &[String]) -> String {
    messages.iter().map(|message| scrubbed(message)).collect::<Vec<_>>().join(": ")
}

/// The level of a failure after which the call goes on.
#[cfg(feature = "tracing")]
fn level_of(error: Text<'_>) -> LogLevel {
    if let Text::Unsatisfied = error { LogLevel::Debug } else { LogLevel::Warn }
}

impl Report<'_> {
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
            error = logged(&error.messages()),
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
        Stop { reason, stopped_by, is_overruled, is_aborted, is_cut }: Stop<'_>,
        error: Text<'_>,
    ) {
        event!(
            match reason {
                // A routine "not found" is the caller's to report.
                StopReason::Permanent if counts.total() == 0 && !is_overruled && !is_aborted =>
                    LogLevel::Debug,
                StopReason::Permanent | StopReason::Cancelled | StopReason::NotRepeatable =>
                    LogLevel::Warn,
                _ => LogLevel::Error,
            },
            self,
            counts,
            max_retry_count = policy.max_retry_count.map_or(-1, i64::from),
            reason = reason.name(),
            stopped_by = stopped_by.map(Site::function),
            note = is_overruled.then_some(OVERRULED),
            error = logged(&error.messages()),
            previous_error = self.previous_error.filter(|_| is_cut).map(logged),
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
