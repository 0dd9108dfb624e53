//! What the host itself can fail with.

use crate::runtime_private::{chain_class, scrubbed, with_causes};
use retry_runtime::{Classify, ErrorClass};
use std::fmt::{self, Display};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

/// Any error. Handlers, destinations and stream sources may return it.
///
/// ```
/// let error: retry_host::BoxError = "the disk is busy".into();
/// ```
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A failure of the host, not of a handler. The message names the cause and the fix.
///
/// It implements [`Classify`], so a retried function that returns it waits out a full queue or a
/// database restart, and stops on the rest, such as a wrong password. Its `source` is the
/// error of the database driver, or of a queue's source that could not be opened.
///
/// ```
/// let error = "every day".parse::<retry_host::TimerSchedule>().unwrap_err();
/// assert!(error.to_string().contains("six fields"));
/// ```
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    trouble: Trouble,
    source: Option<Arc<AssertUnwindSafe<BoxError>>>,
}

/// What is behind an [`ErrorKind::Storage`] or an [`ErrorKind::Source`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trouble {
    /// The store is away or busy. A write may or may not have been made.
    Outage,
    /// The store answered, and refused something in this transaction. Nothing was written.
    Refusal,
    /// The store cannot be opened until someone changes a password, a privilege or a file.
    Setup,
}

/// The kinds of [`Error`].
///
/// ```
/// use retry_host::{Error, ErrorKind};
///
/// fn status(error: &Error) -> u16 {
///     match error.kind() {
///         ErrorKind::PayloadTooLarge => 413,
///         ErrorKind::QueueFull => 429,
///         _ => 500,
///     }
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A name, schedule, zone, URL or other setting is not allowed.
    InvalidSetting,
    /// The event cannot be written as JSON, or would not read back from it.
    InvalidPayload,
    /// The event's JSON is over 1 MiB.
    PayloadTooLarge,
    /// The queue is at its capacity.
    QueueFull,
    /// The invoker has been shut down.
    ShutDown,
    /// A newer release wrote the database.
    NewerSchema,
    /// The database or a file could not be reached, read or written.
    Storage,
    /// A trigger's source could not be opened, or failed for good.
    Source,
    /// The database has not been migrated for this release, and was opened as it is.
    OlderSchema,
    /// The database is missing or has no tables, and was opened as it is.
    NoSchema,
    /// A dead letter was not redriven, because an event with its key waits or runs.
    KeyInUse,
    /// An event was not cancelled or run now, because a worker holds it.
    EventRunning,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), trouble: Trouble::Outage, source: None }
    }

    #[cfg(any(feature = "sqlite", feature = "postgres-own-tls"))]
    pub(crate) fn storage(trouble: Trouble, message: impl Display, source: BoxError) -> Self {
        let source = Some(Arc::new(AssertUnwindSafe(source)));
        Self { trouble, source, ..Self::new(ErrorKind::Storage, message) }
    }

    pub(crate) fn source_failed(function: &str, cause: &str) -> Self {
        let message = format!("the source of {function:?} failed for good: {cause}");
        Self { trouble: Trouble::Setup, ..Self::new(ErrorKind::Source, message) }
    }

    pub(crate) fn source_not_opened(function: &str, source: BoxError) -> Self {
        let is_permanent = chain_class(Some(&*source)) == Some(ErrorClass::Permanent);
        let message = format!("cannot open the source of {function:?}: {}", loggable(&*source));
        Self {
            trouble: if is_permanent { Trouble::Setup } else { Trouble::Outage },
            source: Some(Arc::new(AssertUnwindSafe(source))),
            ..Self::new(ErrorKind::Source, message)
        }
    }

    pub(crate) fn is_refusal(&self) -> bool {
        self.trouble == Trouble::Refusal
    }

    pub(crate) fn setting(message: impl Display) -> Self {
        Self::new(ErrorKind::InvalidSetting, message)
    }

    pub(crate) fn shut_down() -> Self {
        Self::new(ErrorKind::ShutDown, "it has been shut down; start a new one")
    }

    /// What went wrong, for a program.
    ///
    /// ```
    /// # use retry_host::{ErrorKind, TimerSchedule};
    /// assert_eq!("".parse::<TimerSchedule>().unwrap_err().kind(), ErrorKind::InvalidSetting);
    /// ```
    #[must_use]
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_ref().map(|source| &*source.0 as _)
    }
}

impl Classify for Error {
    fn classify(&self) -> ErrorClass {
        match self.kind {
            ErrorKind::QueueFull => ErrorClass::Throttled,
            ErrorKind::Storage | ErrorKind::Source if self.trouble != Trouble::Setup => {
                ErrorClass::Transient
            }
            _ => ErrorClass::Permanent,
        }
    }
}

retry_runtime::register_classify!(Error);

/// An error and its causes as the host logs them: on one line, with each URL cut to its scheme,
/// host and port. It is for a source or a destination whose client puts signed URLs in its errors.
///
/// ```
/// let error = std::io::Error::other("no answer from https://shop.example/orders?sig=SECRET");
/// assert_eq!(retry_host::loggable(&error), "no answer from https://shop.example");
/// ```
#[must_use]
pub fn loggable(error: &(dyn std::error::Error + 'static)) -> String {
    scrubbed(&with_causes(error))
}

/// Checks a function's name, which is used as a key in the store and as a label in metrics.
pub(crate) fn check_name(name: &str) -> Result<(), Error> {
    if name.is_empty() || name.len() > 256 || name.contains(char::is_control) {
        let shown: String = name.chars().take(60).collect();
        return Err(Error::setting(format_args!(
            "the name {shown:?} is not allowed; use 1 to 256 bytes without control characters"
        )));
    }
    Ok(())
}
