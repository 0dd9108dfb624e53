//! Reads and writes a profile's settings.

use super::error::ConfigError;
use super::setting::{Entries, Setting};
use super::value::Value;
use super::{block, unknown};
use crate::policy::interval::Written;
use crate::profile::MOST_KEYS;
use crate::profile::settings::Settings;
use crate::{CircuitBreaker, Limiter, RetryBudget, RetryProfile};
use serde::de::{self, Deserialize, Deserializer};
use serde::ser::{Serialize, SerializeMap, Serializer};
use std::time::Duration;

const KEYS: [&str; 9] =
    ["name", "base", "retry", "timeout", "deadline", "budget", "breaker", "limiter", "max_keys"];
const BUDGET: [&str; 2] = ["capacity", "refill_per_success"];
const BREAKER: [&str; 5] =
    ["failure_ratio", "minimum_attempts", "minimum_duration", "break_duration", "slow_threshold"];
const LIMITER: [&str; 3] = ["max_rate", "burst", "max_concurrency"];

/// The policy of `RetryProfile::standard`.
const STANDARD_RETRY: [(&str, &str); 5] = [
    (block::COUNT, "6"),
    (block::MINIMUM, "500ms"),
    (block::MAXIMUM, "10s"),
    (block::MULTIPLIER, "2"),
    (block::JITTER, "equal"),
];

/// Reads a profile from any self-describing format. A bad value or an unknown key is an error that
/// names it. Needs the feature `serde`.
impl<'de> Deserialize<'de> for RetryProfile {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        read(&Value::deserialize(deserializer)?, false).map_err(de::Error::custom)
    }
}

/// With `variables`, a value `%NAME%` is that environment variable.
pub(super) fn read(value: &Value, variables: bool) -> Result<RetryProfile, ConfigError> {
    let settings = section(value, "a profile", &KEYS, variables)?;
    let required = |key: &str, example: &str| {
        let missing = || {
            ConfigError::new(format_args!(
                r#""{key}" is missing: a profile needs it, as in "{key}": {example}"#
            ))
        };
        settings.get(key)?.ok_or_else(missing)
    };
    let name = required("name", r#""orders""#)?;
    let Value::Text(name) = &*name.value else {
        return Err(name.refuse(r#"write a text, such as "orders""#));
    };
    let base = match settings.get("base")? {
        Some(base) if base.value.is_named("standard") => standard(settings)?,
        Some(base) => return Err(base.refuse(r#"write "standard", or leave the key out"#)),
        None => {
            let example =
                r#"{ "strategy": "fixedDelay", "maxRetryCount": 4, "delayInterval": "1s" }"#;
            let example = &format!(
                r#"{example}. To start from the standard profile, add "base": "standard""#
            );
            RetryProfile::new(
                "",
                block::read_with(&required("retry", example)?.value, variables, false)?,
            )
        }
    };
    // The base's guards are left behind, because the settings may turn them off.
    let Settings { policy, timeout, deadline, .. } = base.settings();
    let mut profile = RetryProfile::new("", policy).with_timeout(timeout).with_deadline(deadline);
    profile = set(profile, settings, "timeout", limit, RetryProfile::with_timeout)?;
    profile = set(profile, settings, "deadline", limit, RetryProfile::with_deadline)?;
    profile = set(profile, settings, "max_keys", count, |profile, keys| {
        profile.with_max_keys(keys as usize)
    })?;
    if let Some(part) = guard(settings, "budget", base.budget().is_some())? {
        profile = profile.with_budget(budget(&part, variables)?);
    }
    if let Some(part) = guard(settings, "breaker", base.breaker().is_some())? {
        let base = base.breaker().map_or_else(CircuitBreaker::new, CircuitBreaker::fresh);
        profile = profile.with_breaker(breaker(base, &part, variables)?);
    }
    if let Some(part) = guard(settings, "limiter", base.limiter().is_some())? {
        profile = profile.with_limiter(limiter(&part, variables)?);
    }
    Ok(profile.with_owned_name(name))
}

/// The settings of the guard `key`, or `None` if it is off.
fn guard(settings: Entries<'_>, key: &str, is_in_base: bool) -> Result<Option<Value>, ConfigError> {
    let is_on = match settings.get(key)? {
        Some(setting) => match setting.value.switch() {
            Some(is_on) => is_on,
            None => return Ok(Some(setting.value.into_owned())),
        },
        // YAML reads a bare `breaker:` as null, where TOML reads a bare `[breaker]` as an empty object.
        None if settings.keys_among(&[key], true).next().is_some() => {
            return Err(ConfigError::new(format_args!(
                r#""{key}" has no value: write {{}} to turn it on with its defaults, or false to turn it off"#
            )));
        }
        None => is_in_base,
    };
    Ok(is_on.then(|| Value::Map(Vec::new())))
}

/// The standard profile, with what `retry` changes. Another strategy takes nothing from its policy.
fn standard(settings: Entries<'_>) -> Result<RetryProfile, ConfigError> {
    let profile = RetryProfile::standard("");
    let Some(retry) = settings.get("retry")? else { return Ok(profile) };
    let mut retry = retry.value.into_owned();
    if let Value::Map(entries) = &mut retry {
        let given = Entries { entries, ..settings };
        if given.get(block::STRATEGY)?.is_none_or(|it| it.value.is_named(block::EXPONENTIAL)) {
            let is_absent = |(key, _): &&(&str, &str)| matches!(given.get(key), Ok(None));
            let absent = STANDARD_RETRY.iter().filter(is_absent);
            let absent: Vec<_> =
                absent.map(|&(key, value)| (key.into(), Value::Text(value.into()))).collect();
            entries.extend(absent);
        }
    }
    Ok(profile.with_policy(block::read_with(&retry, settings.variables, false)?))
}

fn budget(part: &Value, variables: bool) -> Result<RetryBudget, ConfigError> {
    let settings = section(part, "a budget", &BUDGET, variables)?;
    let tokens = |of: &Setting<'_>| {
        let whole = of.value.integer().and_then(|whole| u32::try_from(whole).ok());
        whole.ok_or_else(|| of.refuse("write a whole number from 0 to 4294967295, such as 20"))
    };
    let refill = |of: &Setting<'_>| {
        number(
            of,
            |refill| refill >= 0.0,
            "zero or more, such as 0.1 for one retry per ten successes",
        )
    };
    let capacity = set(20, settings, "capacity", tokens, |_, tokens| tokens)?;
    Ok(RetryBudget::new(
        capacity,
        set(0.1, settings, "refill_per_success", refill, |_, refill| refill)?,
    ))
}

fn breaker(
    base: CircuitBreaker,
    part: &Value,
    variables: bool,
) -> Result<CircuitBreaker, ConfigError> {
    let settings = section(part, "a breaker", &BREAKER, variables)?;
    let ratio = |of: &Setting<'_>| {
        number(of, |ratio| ratio > 0.0 && ratio <= 1.0, "above 0 and at most 1, such as 0.5")
    };
    let mut breaker =
        set(base, settings, "failure_ratio", ratio, CircuitBreaker::with_failure_ratio)?;
    breaker =
        set(breaker, settings, "minimum_attempts", count, CircuitBreaker::with_minimum_attempts)?;
    breaker = set(
        breaker,
        settings,
        "minimum_duration",
        length_or_zero,
        CircuitBreaker::with_minimum_duration,
    )?;
    breaker =
        set(breaker, settings, "break_duration", length, CircuitBreaker::with_break_duration)?;
    set(breaker, settings, "slow_threshold", length, CircuitBreaker::with_slow_threshold)
}

fn limiter(part: &Value, variables: bool) -> Result<Limiter, ConfigError> {
    let settings = section(part, "a limiter", &LIMITER, variables)?;
    let rate = |of: &Setting<'_>| {
        number(of, Limiter::is_rate, "of attempts in a second, such as 50, and at least one a day")
    };
    let limiter = set(Limiter::new(), settings, "max_rate", rate, Limiter::with_max_rate)?;
    let burst = |of: &Setting<'_>| match limiter.settings().max_rate {
        Some(_) => count(of),
        None => Err(of.refuse(
            r#"a burst saves up the turns of a known rate; add "max_rate", or leave the key out"#,
        )),
    };
    let burst = set(1, settings, "burst", burst, |_, burst| burst)?;
    set(limiter.with_burst(burst), settings, "max_concurrency", count, |limiter, most| {
        limiter.with_max_concurrency(most as usize)
    })
}

/// The entries of an object that has only these keys.
fn section<'a>(
    value: &'a Value,
    what: &str,
    keys: &[&str],
    variables: bool,
) -> Result<Entries<'a>, ConfigError> {
    let Value::Map(entries) = value else {
        let keys = keys.join(", ");
        return Err(ConfigError::new(format_args!(
            "{what} is {value} here; write an object, whose keys are {keys}"
        )));
    };
    let entries = Entries { entries, variables };
    unknown::check(entries, what, keys, false).map(|()| entries)
}

/// `target`, with the setting `key` if that is there.
fn set<T, V>(
    target: T,
    settings: Entries<'_>,
    key: &str,
    read: impl FnOnce(&Setting<'_>) -> Result<V, ConfigError>,
    with: impl FnOnce(T, V) -> T,
) -> Result<T, ConfigError> {
    let Some(setting) = settings.get(key)? else { return Ok(target) };
    Ok(with(target, read(&setting)?))
}

fn number(
    setting: &Setting<'_>,
    is_allowed: fn(f64) -> bool,
    allowed: &str,
) -> Result<f64, ConfigError> {
    let number = setting.value.number().filter(|number| number.is_finite() && is_allowed(*number));
    number.ok_or_else(|| setting.refuse(format_args!("write a number {allowed}")))
}

fn count(setting: &Setting<'_>) -> Result<u32, ConfigError> {
    let count = setting
        .value
        .integer()
        .and_then(|whole| u32::try_from(whole).ok())
        .filter(|count| *count > 0);
    count.ok_or_else(|| setting.refuse("write a whole number from 1 to 4294967295"))
}

fn limit(setting: &Setting<'_>) -> Result<Duration, ConfigError> {
    if setting.value.switch() == Some(false) {
        return Ok(Duration::MAX);
    }
    let length = Some(setting.interval()?).filter(|length| !length.is_zero());
    length.ok_or_else(|| {
        setting.refuse(r#"write a time above zero, such as "10s", or false for no limit"#)
    })
}

fn length_or_zero(setting: &Setting<'_>) -> Result<Duration, ConfigError> {
    setting.interval()
}

fn length(setting: &Setting<'_>) -> Result<Duration, ConfigError> {
    let length = Some(setting.interval()?).filter(|length| !length.is_zero());
    length.ok_or_else(|| {
        setting.refuse(r#"write a time above zero, such as "10s", or leave the key out"#)
    })
}

/// Writes the settings, and nothing of what the profile has seen. Needs the feature `serde`.
impl Serialize for RetryProfile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        let limit = |length| (length != Duration::MAX).then_some(Written(length));
        let settings = self.settings();
        map.serialize_entry("name", self.name())?;
        map.serialize_entry("retry", &settings.policy)?;
        optional(&mut map, "timeout", limit(settings.timeout))?;
        optional(&mut map, "deadline", limit(settings.deadline))?;
        optional(&mut map, "budget", self.budget().map(Part))?;
        optional(&mut map, "breaker", self.breaker().map(Part))?;
        optional(&mut map, "limiter", self.limiter().map(Part))?;
        optional(&mut map, "max_keys", Some(settings.most_keys).filter(|keys| *keys != MOST_KEYS))?;
        map.end()
    }
}

fn optional<M: SerializeMap>(
    map: &mut M,
    key: &str,
    value: Option<impl Serialize>,
) -> Result<(), M::Error> {
    value.map_or(Ok(()), |value| map.serialize_entry(key, &value))
}

struct Part<'a, T>(&'a T);

impl Serialize for Part<'_, RetryBudget> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut map, (capacity, refill)) = (serializer.serialize_map(None)?, self.0.settings());
        map.serialize_entry("capacity", &capacity)?;
        map.serialize_entry("refill_per_success", &refill)?;
        map.end()
    }
}

impl Serialize for Part<'_, CircuitBreaker> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut map, (settings, slow)) = (serializer.serialize_map(None)?, self.0.settings());
        optional(&mut map, "failure_ratio", settings.failure_ratio)?;
        map.serialize_entry("minimum_attempts", &settings.minimum_attempts)?;
        let minimum_duration = Some(settings.minimum_duration).filter(|it| !it.is_zero());
        optional(&mut map, "minimum_duration", minimum_duration.map(Written))?;
        map.serialize_entry("break_duration", &Written(settings.break_duration))?;
        optional(&mut map, "slow_threshold", slow.map(Written))?;
        map.end()
    }
}

impl Serialize for Part<'_, Limiter> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        let settings = self.0.settings();
        optional(&mut map, "max_rate", settings.max_rate)?;
        optional(
            &mut map,
            "burst",
            settings.max_rate.map(|_| settings.burst).filter(|it| *it > 1),
        )?;
        optional(&mut map, "max_concurrency", settings.max_concurrency)?;
        map.end()
    }
}
