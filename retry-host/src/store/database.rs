//! What the two databases have in common. Both store times as microseconds since 1970.

use crate::{Error, ErrorKind};
use std::fmt::Display;
use std::time::Duration;

const SCHEMA_VERSION: i64 = 1;

pub(super) fn check_version(store: &str, version: i64) -> Result<(), Error> {
    if version == SCHEMA_VERSION {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::NewerSchema,
        format_args!(
            "{store} has schema version {version}, and this release of retry-host reads version {SCHEMA_VERSION}; upgrade retry-host"
        ),
    ))
}

pub(super) fn failed(store: &str, error: impl Display) -> Error {
    Error::new(
        ErrorKind::Storage,
        format_args!("{store} failed: {error}; check that it can be reached and written"),
    )
}

pub(super) fn micros(duration: Duration) -> i64 {
    i64::try_from(duration.as_micros()).unwrap_or(i64::MAX)
}

/// A negative span, from a clock that was set back or a row that is overdue, counts as none.
pub(super) fn span(micros: i64) -> Duration {
    Duration::from_micros(unsigned(micros))
}

pub(super) fn unsigned(count: i64) -> u64 {
    count.try_into().unwrap_or(0)
}

pub(super) fn signed(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
