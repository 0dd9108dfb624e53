//! Uses a trait if the user's type has it, and does without if not.
//!
//! A probe is a ladder of wrappers, each of which derefs to the next. Method lookup takes the
//! first rung whose bounds hold, which it can know because generated code has concrete types.

use super::outcome::Failure;
use crate::call::text::Text;
use crate::class::mark::marked_class;
use crate::{Classify, ErrorClass};
use std::error::Error;
use std::fmt::{Debug, Display};
use std::ops::Deref;

macro_rules! ladder {
    ($last:ident) => {
        pub struct $last<'a, T>(&'a T);

        impl<'a, T> $last<'a, T> {
            #[inline]
            fn new(value: &'a T) -> Self {
                Self(value)
            }

            #[inline]
            pub(super) fn value(&self) -> &'a T {
                self.0
            }
        }
    };
    ($rung:ident $next:ident $($rest:ident)*) => {
        pub struct $rung<'a, T>($next<'a, T>);

        impl<'a, T> $rung<'a, T> {
            #[inline]
            fn new(value: &'a T) -> Self {
                Self($next::new(value))
            }
        }

        impl<'a, T> Deref for $rung<'a, T> {
            type Target = $next<'a, T>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }

        ladder!($next $($rest)*);
    };
}

ladder!(Rung0 Rung1 Rung2 Rung3);

#[inline]
pub fn probe<T>(value: &T) -> Rung0<'_, T> {
    Rung0::new(value)
}

/// Each row is a rung, the bounds that it needs, and how it finds an error's class.
macro_rules! classes {
    ($($rung:ident [$($bounds:tt)*] $class:expr;)*) => {$(
        impl<E: $($bounds)*, U> $rung<'_, Failure<E, U>> {
            #[inline]
            pub fn retry_class(&self) -> ErrorClass {
                let class: fn(&E) -> Option<ErrorClass> = $class;
                self.value().error().and_then(class).unwrap_or(ErrorClass::Transient)
            }
        }
    )*};
}

classes! {
    Rung0 [Classify] |error| Some(error.classify());
    Rung1 [Error] marked_class;
    Rung2 [Deref<Target: Error>] |error| marked_class(&**error);
    Rung3 [Sized] |_| None;
}

/// The same for an error's text.
macro_rules! texts {
    ($($rung:ident [$($bounds:tt)*] $text:expr;)*) => {$(
        impl<'a, E: $($bounds)*, U> $rung<'a, Failure<E, U>> {
            #[inline]
            pub fn retry_text(&self) -> Text<'a> {
                self.value().text($text)
            }
        }
    )*};
}

texts! {
    Rung0 [Display] |error| Text::Display(error);
    Rung1 [Debug] |error| Text::Debug(error);
    Rung2 [Sized] |_| Text::Plain(std::any::type_name::<E>());
}
