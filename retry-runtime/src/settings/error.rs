//! What is wrong with a setting, and where.

use std::fmt;
use std::path::PathBuf;

/// Why settings gave no policy. The message names the file, the key, the value and what is allowed.
///
/// ```
/// let error = retry_runtime::RetryPolicy::from_json(
///     r#"{ "strategy": "fixedDelay", "maxRetryCount": 4, "delayInterval": "10" }"#,
/// ).unwrap_err();
/// assert!(error.to_string().starts_with(r#""delayInterval" is "10": a number needs a unit"#));
/// ```
#[derive(Debug)]
pub struct ConfigError {
    pub(super) file: Option<PathBuf>,
    message: String,
}

impl ConfigError {
    pub(super) fn new(message: impl fmt::Display) -> Self {
        Self { file: None, message: message.to_string() }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{}: ", file.display())?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for ConfigError {}
