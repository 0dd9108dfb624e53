//! Reads Azure's `retry` block, with the keys that Azure lacks.

use super::error::ConfigError;
use super::setting::{Entries, Setting};
use super::unknown;
use super::value::Value;
use crate::policy::validate::PolicyError;
use crate::{Jitter, RetryPolicy};
use serde::de::{self, Deserialize, Deserializer};
use std::time::Duration;

pub(super) const STRATEGY: &str = "strategy";
pub(super) const COUNT: &str = "maxRetryCount";
pub(super) const DELAY: &str = "delayInterval";
pub(super) const MINIMUM: &str = "minimumInterval";
pub(super) const MAXIMUM: &str = "maximumInterval";
pub(super) const DELAYS: &str = "delayIntervals";
pub(super) const MULTIPLIER: &str = "multiplier";
pub(super) const JITTER: &str = "jitter";
pub(super) const MAX_ELAPSED: &str = "maxElapsed";
pub(super) const MAX_RETRY_AFTER: &str = "maxRetryAfter";
pub(super) const KEYS: [&str; 10] = [
    STRATEGY,
    COUNT,
    DELAY,
    MINIMUM,
    MAXIMUM,
    DELAYS,
    MULTIPLIER,
    JITTER,
    MAX_ELAPSED,
    MAX_RETRY_AFTER,
];

pub(super) const FIXED: &str = "fixedDelay";
pub(super) const EXPONENTIAL: &str = "exponentialBackoff";
pub(super) const SCHEDULE: &str = "schedule";
pub(super) const LAMBDA: &str = "lambda";
pub(super) const UNLIMITED: &str = "unlimited";
pub(super) const JITTERS: [(&str, Jitter); 3] =
    [("none", Jitter::None), ("full", Jitter::Full), ("equal", Jitter::Equal)];

/// Reads Azure's `retry` block from any self-describing format. An unknown key is an error. Needs
/// the feature `serde`.
impl<'de> Deserialize<'de> for RetryPolicy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        read(&Value::deserialize(deserializer)?, false).map_err(de::Error::custom)
    }
}

/// In a file of Azure's, `%NAME%` is a variable and a foreign key is ignored.
pub(super) fn read(block: &Value, is_azure_file: bool) -> Result<RetryPolicy, ConfigError> {
    read_with(block, is_azure_file, is_azure_file)
}

pub(super) fn read_with(
    block: &Value,
    variables: bool,
    is_azure_file: bool,
) -> Result<RetryPolicy, ConfigError> {
    let Value::Map(entries) = block else {
        return Err(ConfigError::new(format_args!(
            r#"the retry block is {block}; write an object such as {{ "strategy": "fixedDelay", "maxRetryCount": 4, "delayInterval": "00:00:10" }}"#
        )));
    };
    let block = Entries { entries, variables };
    unknown::check(block, unknown::POLICY, &KEYS, is_azure_file)?;

    let mut policy = curve(block)?;
    if let Some(count) = block.get(COUNT)? {
        let number = count.value.integer().ok_or(PolicyError::COUNT);
        let counted = number.and_then(|number| policy.try_with_max_retry_count(number));
        policy = counted.map_err(|error| count.refuse(error))?;
    }
    if let Some(multiplier) = block.get(MULTIPLIER)? {
        let number = multiplier.value.number().ok_or(PolicyError::MULTIPLIER);
        let multiplied = number.and_then(|number| policy.try_with_multiplier(number));
        policy = multiplied.map_err(|error| multiplier.refuse(error))?;
    }
    if let Some(jitter) = block.get(JITTER)? {
        let known = JITTERS.iter().find(|(name, _)| jitter.value.is_named(name));
        let (_, known) =
            known.ok_or_else(|| jitter.refuse(r#"write "none", "full" or "equal""#))?;
        policy = policy.with_jitter(*known);
    }
    if let Some(limit) = block.get(MAX_ELAPSED)? {
        let unlimited = limit.value.is_named(UNLIMITED);
        policy =
            policy.with_max_elapsed(if unlimited { Duration::MAX } else { limit.interval()? });
    }
    if let Some(limit) = block.get(MAX_RETRY_AFTER)? {
        policy = policy.with_max_retry_after(limit.interval()?);
    }
    Ok(policy)
}

/// The strategy with its intervals. The caller sets the count.
fn curve(block: Entries<'_>) -> Result<RetryPolicy, ConfigError> {
    let written = block.get(STRATEGY)?;
    let strategy = match &written {
        None => EXPONENTIAL,
        Some(written) => [FIXED, EXPONENTIAL, SCHEDULE, LAMBDA]
            .into_iter()
            .find(|name| written.value.is_named(name))
            .ok_or_else(|| {
                written
                    .refuse(r#"write "fixedDelay", "exponentialBackoff", "schedule" or "lambda""#)
            })?,
    };
    let required = |key: &str, example: &str| -> Result<Setting<'_>, ConfigError> {
        let default =
            if written.is_none() { r#", which applies when "strategy" is absent,"# } else { "" };
        block.get(key)?.ok_or_else(|| {
            ConfigError::new(format_args!(
                r#""{key}" is missing: {strategy}{default} needs it, as in "{key}": {example}"#
            ))
        })
    };
    match strategy {
        FIXED => {
            required(COUNT, "4")?;
            let delay = required(DELAY, r#""00:00:10""#)?;
            RetryPolicy::try_fixed_delay(0, delay.interval()?).map_err(|error| delay.refuse(error))
        }
        EXPONENTIAL => {
            required(COUNT, "5")?;
            let minimum = required(MINIMUM, r#""00:00:04""#)?;
            let maximum = required(MAXIMUM, r#""00:15:00""#)?;
            RetryPolicy::try_exponential_backoff(0, minimum.interval()?, maximum.interval()?)
                .map_err(|error| maximum.refuse(error))
        }
        SCHEDULE => {
            let delays = required(DELAYS, r#"["10s", "1m"]"#)?;
            RetryPolicy::try_schedule(&delays.intervals()?).map_err(|error| delays.refuse(error))
        }
        _ => Ok(RetryPolicy::lambda()),
    }
}
