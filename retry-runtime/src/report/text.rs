//! A failure in words.

#![allow(missing_docs, clippy::must_use_candidate, reason = "only `__private` exports this")]

use crate::class::chain::{Link, only_holds_a_class};
use std::any::Any;
use std::fmt::{self, Debug, Display, Write};

/// The most causes that are written. A chain of sources that forms a cycle would otherwise never
/// end.
const MOST_CAUSES: usize = 64;

/// A failure's text, which is formatted only if someone reads it. `Display` leaves the causes out.
#[derive(Clone, Copy)]
pub enum Text<'a> {
    /// An error, and its source if it has one.
    Display(&'a dyn Display, Option<Link<'a>>),
    /// An error without `Display`. Its fields were not written for a log, so a log leaves them out.
    Debug(&'a dyn Undisplayed),
    Plain(&'a str),
    Panic(&'a str),
    /// A value that the option `until` refused.
    Unsatisfied,
}

impl Text<'_> {
    /// An `Ok` value that was given a class.
    pub(crate) const CLASSIFIED_VALUE: Self = Self::Plain("the value was classified as a failure");

    pub(crate) const FAULT: Self = Self::Plain("a test has cut the attempt, or lost its reply");

    /// `message: cause: cause`
    pub fn with_causes(self) -> String {
        self.messages().join(": ")
    }

    /// The message, and then the causes. It leaves out marks, and a cause that the error above it has quoted.
    pub(crate) fn messages(self) -> Vec<String> {
        if let Self::Debug(error) = self {
            return vec![type_and_variant(error)];
        }
        let mut messages = vec![self.to_string()];
        let Self::Display(_, source) = self else { return messages };
        let mut causes = std::iter::successors(source, |&link| link.source())
            .filter(|link| !only_holds_a_class(*link));
        for cause in causes.by_ref().take(MOST_CAUSES).map(ToString::to_string) {
            if !messages.last().is_some_and(|above| quotes(above, &cause)) {
                messages.push(cause);
            }
        }
        messages.extend(causes.next().map(|_| "...".to_owned()));
        messages
    }
}

pub(crate) fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let literal = panic.downcast_ref::<&str>().copied();
    formatted.or(literal).unwrap_or("a panic without a message")
}

/// Whether `cause` stands in `message` as whole words.
pub(crate) fn quotes(message: &str, cause: &str) -> bool {
    cause.is_empty()
        || message.match_indices(cause).any(|(start, _)| {
            !message[..start].ends_with(char::is_alphanumeric)
                && !message[start + cause.len()..].starts_with(char::is_alphanumeric)
        })
}

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Display(error, _) => error.fmt(f),
            Self::Debug(error) => error.fmt(f),
            Self::Plain(text) => f.write_str(text),
            Self::Panic(message) => write!(f, "panicked: {message}"),
            Self::Unsatisfied => f.write_str("the value did not pass the `until` test"),
        }
    }
}

pub trait Undisplayed: Debug {
    fn type_name(&self) -> &'static str {
        std::any::type_name::<Self>()
    }
}

impl<E: Debug> Undisplayed for E {}

fn type_and_variant(error: &dyn Undisplayed) -> String {
    /// A derived `Debug` begins by writing the name of the struct or the variant. This ends it there.
    struct FirstWrite(String);

    impl Write for FirstWrite {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            if self.0.is_empty() {
                text.clone_into(&mut self.0);
            }
            Err(fmt::Error)
        }
    }

    let mut first = FirstWrite(String::new());
    let _ = write!(first, "{error:?}");
    let (path, word) = (error.type_name(), first.0);
    let is_variant = word.starts_with(char::is_uppercase)
        && word.chars().all(char::is_alphanumeric)
        && !quotes(path, &word);
    if is_variant { format!("{path}::{word}") } else { path.to_owned() }
}
