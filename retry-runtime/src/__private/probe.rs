//! Uses a trait if the user's type has it, and does without if not.
//!
//! A probe is a ladder of wrappers, each of which derefs to the next. Method lookup takes the
//! first rung whose bounds hold, which it can know because generated code has concrete types.

use crate::class::mark::marked_class;
use crate::{Classify, ErrorClass};
use std::error::Error;
use std::fmt::{self, Debug, Display};
use std::marker::PhantomData;
use std::ops::Deref;

pub struct First<'a, T>(Second<'a, T>);
pub struct Second<'a, T>(Third<'a, T>);
pub struct Third<'a, T>(Last<'a, T>);
pub struct Last<'a, T>(&'a T);

macro_rules! steps {
    ($($rung:ident => $next:ident),*) => {$(
        impl<'a, T> Deref for $rung<'a, T> {
            type Target = $next<'a, T>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    )*};
}

steps!(First => Second, Second => Third, Third => Last);

#[inline]
pub fn probe<T>(value: &T) -> First<'_, T> {
    First(Second(Third(Last(value))))
}

impl<'a, T> Last<'a, T> {
    #[inline]
    fn value(&self) -> &'a T {
        self.0
    }
}

// An error's class.

impl<E: Classify> First<'_, E> {
    pub fn retry_class(&self) -> ErrorClass {
        self.value().classify()
    }
}

impl<E: Error> Second<'_, E> {
    pub fn retry_class(&self) -> ErrorClass {
        marked_class(self.value()).unwrap_or(ErrorClass::Transient)
    }
}

impl<E: Deref<Target: Error>> Third<'_, E> {
    pub fn retry_class(&self) -> ErrorClass {
        marked_class(&**self.value()).unwrap_or(ErrorClass::Transient)
    }
}

impl<E> Last<'_, E> {
    pub fn retry_class(&self) -> ErrorClass {
        ErrorClass::Transient
    }
}

// An error's text.

/// A failure's text, which is formatted only if someone reads it.
#[derive(Clone, Copy)]
pub enum Text<'a> {
    Display(&'a dyn Display),
    Debug(&'a dyn Debug),
    Plain(&'a str),
    Panic(&'a str),
}

impl Text<'_> {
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

impl<'a, E: Display> First<'a, E> {
    pub fn retry_text(&self) -> Text<'a> {
        Text::Display(self.value())
    }
}

impl<'a, E: Debug> Second<'a, E> {
    pub fn retry_text(&self) -> Text<'a> {
        Text::Debug(self.value())
    }
}

impl<'a, E> Third<'a, E> {
    pub fn retry_text(&self) -> Text<'a> {
        Text::Plain(std::any::type_name::<E>())
    }
}

// An argument's spare.

/// A clone to restore an argument from. It is empty only in the last attempt.
pub struct Spare<T>(Option<T>);

/// Stands for the spare of an argument that is not `Clone`.
pub struct NoSpare<T>(PhantomData<fn() -> T>);

impl<T: Clone> First<'_, T> {
    #[inline]
    pub fn retry_spare(&self, needed: bool) -> Spare<T> {
        required_spare(self.value(), needed)
    }
}

impl<T> Second<'_, T> {
    #[inline]
    pub fn retry_spare(&self, _needed: bool) -> NoSpare<T> {
        NoSpare(PhantomData)
    }
}

impl<T> Spare<T> {
    #[inline]
    pub fn take(&mut self) -> Option<T> {
        self.0.take()
    }

    /// The borrow checker sees that this never returns, and so lets the body move the argument.
    pub fn kept(&self) -> ! {
        unreachable!("an attempt that is retried has a spare")
    }

    #[inline]
    pub fn restored(mut self) -> T {
        self.take().unwrap_or_else(|| self.kept())
    }
}

impl<T> NoSpare<T> {
    #[inline]
    pub fn take(&mut self) -> Option<T> {
        None
    }

    #[inline]
    pub fn kept(&self) {}
}

#[diagnostic::on_unimplemented(
    message = "this `mut` argument cannot be restored for a retry: `{Self}` is not `Clone`",
    label = "a retry would see the changes that the failed attempt made",
    note = "if that is what you want, name the argument in the attribute's `keep(..)`; otherwise make it `Clone`, or create it inside the body"
)]
pub trait Restorable {
    #[must_use]
    fn spare(&self) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Clone> Restorable for T {
    #[inline]
    fn spare(&self) -> Self {
        self.clone()
    }
}

#[inline]
pub fn required_spare<T: Restorable>(value: &T, needed: bool) -> Spare<T> {
    Spare(needed.then(|| value.spare()))
}
