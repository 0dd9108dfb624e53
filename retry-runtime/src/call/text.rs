//! A failure in words.

#![allow(missing_docs, clippy::must_use_candidate, reason = "only `__private` exports this")]

use std::fmt::{self, Debug, Display};

/// A failure's text, which is formatted only if someone reads it.
#[derive(Clone, Copy)]
pub enum Text<'a> {
    Display(&'a dyn Display),
    Debug(&'a dyn Debug),
    Plain(&'a str),
    Panic(&'a str),
}

impl Text<'_> {
    /// `to_string`, for generated code that may have no prelude.
    pub fn owned(self) -> String {
        self.to_string()
    }
}

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Display(error) => error.fmt(f),
            Self::Debug(error) => error.fmt(f),
            Self::Plain(text) => f.write_str(text),
            Self::Panic(message) => write!(f, "panicked: {message}"),
        }
    }
}
