//! Why a text is not an interval, and what to write instead.

use std::fmt;

/// Why [`parse_interval`](crate::parse_interval) refused its input. The message shows what to write.
///
/// ```
/// let error = retry_runtime::parse_interval("24:00:00").unwrap_err();
/// assert!(error.to_string().contains("1.00:00:00"));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntervalError(pub(super) Mistake);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mistake {
    Empty,
    Negative,
    Malformed,
    NoUnit,
    UnitOrder,
    TwoFields,
    FourFields,
    Hours,
    Sixty,
    TooPrecise,
    TooLong,
    CapitalM,
    MonthsOrYears,
    IsoMonth,
    IsoMalformed,
    AppSetting,
}

impl IntervalError {
    pub(crate) const TOO_LONG: Self = Self(Mistake::TooLong);

    pub(crate) const fn message(self) -> &'static str {
        match self.0 {
            Mistake::Empty => {
                r#"the interval is empty; write "00:00:10" or "10s", or "0" for no wait"#
            }
            Mistake::Negative => r#"an interval cannot be negative; write "0" for no wait"#,
            Mistake::Malformed => {
                r#"not an interval; write [d.]hh:mm:ss[.fff] as in "00:00:10", numbers with the units w, d, h, m, s, ms, us and ns or their names as in "1m30s" and "10 seconds", or ISO 8601 as in "PT10S""#
            }
            Mistake::NoUnit => {
                r#"a number needs a unit (.NET reads "10" as 10 days); write "10s", "10ms" or "00:00:10""#
            }
            Mistake::UnitOrder => r#"write each unit once, the largest first, as in "1h30m15s""#,
            Mistake::TwoFields => {
                r#"two fields are ambiguous (.NET reads "00:10" as 10 minutes); write all three: "00:10:00" for minutes, "00:00:10" for seconds"#
            }
            Mistake::FourFields => {
                r#"too many fields (.NET reads "00:00:00:50" as 50 seconds); write "00:00:00.050" for milliseconds, "1.00:00:00" for days"#
            }
            Mistake::Hours => {
                r#"hours stop at 23 (.NET reads "24:00:00" as 24 days); write "1.00:00:00" or "24h""#
            }
            Mistake::Sixty => r#"minutes and seconds stop at 59; write "00:01:30" or "90s""#,
            Mistake::TooPrecise => {
                "too many decimals; write at most 7 in hh:mm:ss.fffffff, or 9 before a unit"
            }
            Mistake::TooLong => r#"an interval is at most 365 days; write "365d" or less"#,
            Mistake::CapitalM => r#"a capital M may mean minutes or months; write "1m" or "1min""#,
            Mistake::MonthsOrYears => r#"months and years vary in length; write days, as in "30d""#,
            Mistake::IsoMonth => {
                r#"an M with no T before it is a month, and months vary in length; write "PT1M" for a minute, or "P30D""#
            }
            Mistake::IsoMalformed => {
                r#"not an ISO 8601 duration; write P, then weeks and days, with T before hours, minutes and seconds, as in "PT10S" or "P1DT12H""#
            }
            Mistake::AppSetting => {
                r#""%NAME%" is read only at run time, as a whole value in a policy's JSON; load the policy with `RetryPolicy::from_file` or `from_json`, and use `#[retry(policy)]`"#
            }
        }
    }
}

impl fmt::Display for IntervalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for IntervalError {}
