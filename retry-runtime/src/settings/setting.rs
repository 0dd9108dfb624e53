//! Finds one key among a map's entries, and reads its value.

use super::error::ConfigError;
use super::value::{Quoted, Value, same_name};
use crate::parse_interval;
use crate::policy::validate;
use std::borrow::Cow;
use std::fmt::Display;
use std::time::Duration;

/// The entries of a map.
#[derive(Clone, Copy)]
pub(super) struct Entries<'a> {
    pub entries: &'a [(String, Value)],
    /// Whether a value `"%NAME%"` stands for that environment variable.
    pub variables: bool,
}

impl<'a> Entries<'a> {
    /// The value of `name` in any spelling. A null counts as absent.
    pub(super) fn get(self, name: &str) -> Result<Option<Setting<'a>>, ConfigError> {
        let matching =
            |(key, value): &&(String, Value)| same_name(key, name) && *value != Value::Null;
        let mut found = self.entries.iter().filter(matching);
        let Some((key, value)) = found.next() else {
            return Ok(None);
        };
        if let Some((other_key, other)) = found.find(|(_, other)| other != value) {
            return Err(ConfigError::new(format_args!(
                "{} is {value}, but {} is {other}; keep one of them",
                Quoted(key),
                Quoted(other_key)
            )));
        }
        Setting::new(key, value, self.variables).map(Some)
    }

    /// The keys that are, or are not, among `names`.
    pub(super) fn keys_among(self, names: &[&str], among: bool) -> impl Iterator<Item = &'a str> {
        let keys = self.entries.iter().map(|(key, _)| key.as_str());
        keys.filter(move |key| names.iter().any(|name| same_name(key, name)) == among)
    }
}

pub(super) struct Setting<'a> {
    key: &'a str,
    pub value: Cow<'a, Value>,
    /// The variable that the value came from.
    variable: Option<&'a str>,
    variables: bool,
}

impl<'a> Setting<'a> {
    fn new(key: &'a str, value: &'a Value, variables: bool) -> Result<Self, ConfigError> {
        let mut setting = Self { key, value: Cow::Borrowed(value), variable: None, variables };
        if variables
            && let Value::Text(text) = value
            && let Some(name) =
                text.trim().strip_prefix('%').and_then(|rest| rest.strip_suffix('%'))
        {
            let text = std::env::var(name).map_err(|error| {
                setting
                    .refuse(format_args!("{error}; set {}, or write the value here", Quoted(name)))
            })?;
            setting.value = Cow::Owned(Value::Text(text));
            setting.variable = Some(name);
        }
        Ok(setting)
    }

    pub(super) fn refuse(&self, reason: impl Display) -> ConfigError {
        let (key, value) = (Quoted(self.key), &self.value);
        let origin = self.variable.map(|name| format!(" (from the variable {})", Quoted(name)));
        ConfigError::new(format_args!("{key} is {value}{}: {reason}", origin.unwrap_or_default()))
    }

    pub(super) fn interval(&self) -> Result<Duration, ConfigError> {
        match &*self.value {
            Value::Text(text) => parse_interval(text).map_err(|error| self.refuse(error)),
            Value::Map(entries) => self.node_interval(Entries { entries, variables: self.variables }),
            Value::Number(0.0) => Ok(Duration::ZERO),
            Value::Number(_) => Err(self.refuse(
                r#"a bare number is milliseconds in Node but days in host.json; write "00:00:10" or "10s""#,
            )),
            _ => Err(self.refuse(r#"write an interval such as "00:00:10" or "10s""#)),
        }
    }

    /// A list, or the comma-separated text that fits in an environment variable.
    pub(super) fn intervals(&self) -> Result<Vec<Duration>, ConfigError> {
        let item = |value: &Value| Setting::new(self.key, value, self.variables)?.interval();
        match &*self.value {
            Value::List(items) => items.iter().map(item).collect(),
            Value::Text(text) => {
                text.split(',').map(|part| item(&Value::Text(part.to_owned()))).collect()
            }
            _ => Err(self.refuse(r#"write a list of intervals such as ["10s", "1m"]"#)),
        }
    }

    fn node_interval(&self, parts: Entries<'_>) -> Result<Duration, ConfigError> {
        const UNITS: [&str; 4] = ["hours", "minutes", "seconds", "milliseconds"];
        const SECONDS: [f64; 4] = [3600.0, 60.0, 1.0, 0.001];
        // Ignoring a misspelt unit would silently shorten the wait.
        if parts.entries.is_empty() || parts.keys_among(&UNITS, false).next().is_some() {
            return Err(
                self.refuse("its keys must be among hours, minutes, seconds and milliseconds")
            );
        }
        let mut total = Duration::ZERO;
        for (unit, seconds) in UNITS.into_iter().zip(SECONDS) {
            let Some(part) = parts.get(unit)? else { continue };
            let length = part
                .value
                .number()
                .and_then(|count| Duration::try_from_secs_f64(count * seconds).ok());
            let length = length
                .ok_or_else(|| self.refuse(part.refuse("write a number from 0 up to 365 days")))?;
            total = total.saturating_add(length);
        }
        validate::interval(total).map_err(|error| self.refuse(error))
    }
}
