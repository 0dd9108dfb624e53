//! Reads a whole `function.json` or `host.json`, or a profile's file.

use super::error::ConfigError;
use super::setting::Entries;
use super::value::Value;
use super::{block, profile};
use crate::{RetryPolicy, RetryProfile};
use std::fs::File;
use std::io::Read;
use std::path::Path;

const LARGEST: usize = 1 << 20;

impl RetryPolicy {
    /// Reads the `retry` block of a `function.json` or `host.json`, or the block alone, in the C#,
    /// Python or Node spelling. Needs the feature `json`.
    ///
    /// Comments and trailing commas are fine. A value `"%NAME%"` is read from that environment
    /// variable. An unknown key in the block is an error if it resembles a setting, and is otherwise
    /// ignored with a warning event.
    ///
    /// ```
    /// # use {retry_runtime::RetryPolicy, std::time::Duration};
    /// let policy = RetryPolicy::from_json(
    ///     r#"{ "retry": { "strategy": "fixedDelay", "maxRetryCount": 4, "delayInterval": "00:00:10" } }"#,
    /// )?;
    /// assert_eq!(policy, RetryPolicy::fixed_delay(4, Duration::from_secs(10)));
    /// # Ok::<(), retry_runtime::ConfigError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The text is not JSON5, is over 1 MiB or 64 levels deep, has no retry block, or has a value
    /// that is not allowed.
    pub fn from_json(text: &str) -> Result<Self, ConfigError> {
        check_size(text.len())?;
        read(text)
    }

    /// [`from_json`](Self::from_json) for a file in UTF-8, or in UTF-16 with a byte order mark.
    /// Needs the feature `json`.
    ///
    /// ```
    /// let error = retry_runtime::RetryPolicy::from_file("missing/function.json").unwrap_err();
    /// assert!(error.to_string().contains("missing/function.json"));
    /// ```
    ///
    /// # Errors
    ///
    /// The file cannot be read, or [`from_json`](Self::from_json) refuses its text.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        read_file(path.as_ref(), read)
    }
}

impl RetryProfile {
    /// Reads a profile's settings. Comments and trailing commas are fine, and a value `"%NAME%"` is
    /// read from that environment variable. Needs the feature `json`.
    ///
    /// ```
    /// let profile = retry_runtime::RetryProfile::from_json(r#"{
    ///     "name": "orders",
    ///     "retry": { "strategy": "fixedDelay", "maxRetryCount": 4, "delayInterval": "1s" },
    ///     "timeout": "2s", "breaker": { "failure_ratio": 0.5 }, "limiter": {},
    /// }"#)?;
    /// assert!(profile.breaker().is_some() && profile.budget().is_none());
    /// # Ok::<(), retry_runtime::ConfigError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The text is not JSON5, is over 1 MiB or 64 levels deep, or has an unknown key or a value that
    /// is not allowed.
    pub fn from_json(text: &str) -> Result<Self, ConfigError> {
        check_size(text.len())?;
        read_profile(text)
    }

    /// [`from_json`](Self::from_json) for a file in UTF-8, or in UTF-16 with a byte order mark.
    /// Needs the feature `json`.
    ///
    /// # Errors
    ///
    /// The file cannot be read, or [`from_json`](Self::from_json) refuses its text.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        read_file(path.as_ref(), read_profile)
    }
}

fn read_profile(text: &str) -> Result<RetryProfile, ConfigError> {
    profile::read(&Value::Map(parse(text)?), true)
}

fn read_file<T>(path: &Path, read: fn(&str) -> Result<T, ConfigError>) -> Result<T, ConfigError> {
    text_of(path).and_then(|text| read(&text)).map_err(|mut error| {
        error.file = Some(path.to_owned());
        error
    })
}

fn text_of(path: &Path) -> Result<String, ConfigError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(LARGEST as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| ConfigError::new(format_args!("cannot read the file: {error}")))?;
    check_size(bytes.len())?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn read(text: &str) -> Result<RetryPolicy, ConfigError> {
    let entries = parse(text)?;
    // The block's own values are expanded when they are read.
    let document = Entries { entries: &entries, variables: false };
    if let Some(retry) = document.get("retry")? {
        block::read(&retry.value, true)
    } else if document.keys_among(&block::KEYS, true).next().is_some() {
        block::read(&Value::Map(entries), true)
    } else {
        Err(ConfigError::new(
            r#"there is no "retry" block at the top level; add one such as "retry": { "strategy": "fixedDelay", "maxRetryCount": 4, "delayInterval": "00:00:10" }"#,
        ))
    }
}

pub(super) fn check_size(bytes: usize) -> Result<(), ConfigError> {
    if bytes > LARGEST {
        return Err(ConfigError::new("the document is over 1 MiB; pass the retry settings alone"));
    }
    Ok(())
}

/// The entries of the document's top-level object.
pub(super) fn parse(text: &str) -> Result<Vec<(String, Value)>, ConfigError> {
    match json5::from_str(text) {
        Ok(Value::Map(entries)) => Ok(entries),
        Ok(other) => Err(ConfigError::new(format_args!(
            "the document is {other}; it must be one JSON object, in braces"
        ))),
        Err(error) => Err(ConfigError::new(format_args!(
            "cannot read the JSON: {error}; the document must be one object, in UTF-8 or in UTF-16 with a byte order mark"
        ))),
    }
}
