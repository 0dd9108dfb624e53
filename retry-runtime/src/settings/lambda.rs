//! Reads a Lambda function's event invoke config.

use super::document::{check_size, parse};
use super::error::ConfigError;
use super::setting::Entries;
use super::unknown;
use crate::RetryPolicy;
use std::ops::RangeInclusive;
use std::time::Duration;

const RETRIES: &str = "MaximumRetryAttempts";
const AGE: &str = "MaximumEventAgeInSeconds";
const KEYS: [&str; 5] = [RETRIES, AGE, "FunctionArn", "LastModified", "DestinationConfig"];

impl RetryPolicy {
    /// Reads what `aws lambda get-function-event-invoke-config` prints: [`lambda`](Self::lambda)
    /// with that count and maximum age. Needs the feature `json`.
    ///
    /// ```
    /// # use retry_runtime::RetryPolicy;
    /// let policy = RetryPolicy::from_lambda_json(r#"{ "MaximumRetryAttempts": 1 }"#)?;
    /// assert_eq!(policy, RetryPolicy::lambda().with_max_retry_count(1));
    /// # Ok::<(), retry_runtime::ConfigError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The text is not such a config, `MaximumRetryAttempts` is outside 0 to 2, or
    /// `MaximumEventAgeInSeconds` is outside 60 to 21600.
    pub fn from_lambda_json(text: &str) -> Result<Self, ConfigError> {
        check_size(text.len())?;
        let entries = parse(text)?;
        let config = Entries { entries: &entries, variables: true };
        if !entries.is_empty() && config.keys_among(&KEYS, true).next().is_none() {
            return Err(ConfigError::new(format_args!(
                "this is no event invoke config: it has none of the keys {KEYS:?}; pass what `aws lambda get-function-event-invoke-config` prints"
            )));
        }
        unknown::check(config, unknown::POLICY, &KEYS, true)?;
        let mut policy = Self::lambda();
        if let Some(count) = ranged(config, RETRIES, 0..=2)? {
            policy = policy.with_max_retry_count(count);
        }
        if let Some(seconds) = ranged(config, AGE, 60..=21_600)? {
            policy = policy.with_max_elapsed(Duration::from_secs(seconds.unsigned_abs()));
        }
        Ok(policy)
    }
}

fn ranged(
    config: Entries<'_>,
    key: &str,
    range: RangeInclusive<i64>,
) -> Result<Option<i64>, ConfigError> {
    let Some(setting) = config.get(key)? else {
        return Ok(None);
    };
    match setting.value.integer() {
        Some(number) if range.contains(&number) => Ok(Some(number)),
        _ => Err(setting.refuse(format_args!(
            "Lambda allows a whole number from {} to {}",
            range.start(),
            range.end()
        ))),
    }
}
