//! How one event is to be queued.

use crate::Error;
use std::time::Duration;

const LONGEST_DELAY: Duration = Duration::from_hours(3650 * 24);
/// With the function's name, a key has to fit an index entry of PostgreSQL.
const LONGEST_KEY: usize = 1024;

/// A delay and a key for [`invoke_with`](crate::Queue::invoke_with).
///
/// ```
/// # use {retry_host::InvokeOptions, std::time::Duration};
/// let options = InvokeOptions::new().delay(Duration::from_secs(60)).key("order-7");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct InvokeOptions {
    delay: Duration,
    key: Option<String>,
}

impl InvokeOptions {
    /// No delay and no key.
    pub fn new() -> Self {
        Self::default()
    }

    /// The event falls due after this, and its age starts then. The limit is 3,650 days.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// While this event waits or runs, no other with this key is added to its queue. A key has 1 to
    /// 1,024 bytes.
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    pub(super) fn checked(self) -> Result<(Duration, Option<Vec<u8>>), Error> {
        let Self { delay, key } = self;
        if delay > LONGEST_DELAY {
            return Err(Error::setting(format_args!(
                "a delay of {delay:?} is over the limit of 3,650 days; shorten it"
            )));
        }
        Ok((delay, key.as_deref().map(checked_key).transpose()?))
    }
}

pub(super) fn checked_key(key: &str) -> Result<Vec<u8>, Error> {
    match key.len() {
        0 => Err(Error::setting("the key is empty; give each event its own, or leave it out")),
        length if length > LONGEST_KEY => Err(Error::setting(format_args!(
            "the key has {length} bytes, over the limit of {LONGEST_KEY}; use a hash of it"
        ))),
        _ => Ok(key.into()),
    }
}
