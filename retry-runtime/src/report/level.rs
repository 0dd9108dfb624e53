//! The highest log level that a call's events may have.

/// The highest level that events may have, for [`Retries::with_level`](crate::Retries::with_level).
/// An event above it is written at this level instead. The option `level` takes these as strings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LogLevel {
    /// No events.
    Off,
    /// Every event is at `TRACE`.
    Trace,
    /// At most `DEBUG`.
    Debug,
    /// At most `INFO`.
    Info,
    /// At most `WARN`.
    Warn,
    /// Every event keeps its own level. This is the default.
    Error,
}

impl LogLevel {
    pub(crate) fn at_most(self, highest: Self) -> Self {
        if self as u8 <= highest as u8 { self } else { highest }
    }
}
