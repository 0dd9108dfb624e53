//! What a [probe](super::probe) finds out about an error: its class and its text.

use super::outcome::{Classifier, Describer, Failure};
use super::probe::NotElided;
use super::probe::{Rung0, Rung1, Rung2, Rung3, Rung4, Rung5, Rung6, Rung7, Rung8, Rung9, Rung10};
use crate::class::chain::{Link, chain_class, marked_class};
use crate::class::mark::{AsError, ErrorPointer};
use crate::class::registry::downcast;
use crate::report::text::Text;
use crate::{Classify, ErrorClass};
use std::borrow::Borrow;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::io;
use std::marker::PhantomData;
use std::ops::Deref;

/// Implements the probe's methods that find a class. Each row has a rung, the kinds of error type
/// that it serves, the bounds that it needs, and a closure that finds the class.
///
/// Method lookup ignores lifetimes, so for an error that borrows it would choose a rung that needs
/// `'static`, and then fail to compile. For a type that is written with a lifetime, generated code
/// therefore calls the `retry_borrowed_*` methods, which only rows of the kind `borrowed` have. A
/// row that needs `'static` is of the kind `static`, and is also passed over when the type elides a
/// lifetime.
macro_rules! classes {
    ($($rung:ident $kinds:tt $bounds:tt $class:expr;)*) => {$(
        classes!(@each $rung $kinds $bounds $class);
    )*};
    (@each $rung:ident [$($kind:ident)*] $bounds:tt $class:expr) => {$(
        classes!(@$kind $rung $bounds $class);
    )*};
    (@owned $($row:tt)*) => {
        classes!(@named Sized retry_class retry_field_class retry_classifier $($row)*);
    };
    (@static $($row:tt)*) => {
        classes!(@named NotElided retry_class retry_field_class retry_classifier $($row)*);
    };
    (@borrowed $($row:tt)*) => {
        classes!(@named Sized retry_borrowed_class retry_borrowed_field_class retry_borrowed_classifier $($row)*);
    };
    (
        @named $signature:ident $failure:ident $field:ident $result:ident
        $rung:ident [$($bounds:tt)*] $class:expr
    ) => {
        impl<E: $($bounds)*, U, S: $signature> $rung<'_, Failure<E, U>, S> {
            #[inline]
            pub fn $failure(&self) -> ErrorClass {
                let class: Classifier<E> = $class;
                self.value().error().and_then(class).unwrap_or(ErrorClass::Transient)
            }
        }

        impl<E: $($bounds)*> $rung<'_, E> {
            pub fn $field(&self) -> Option<ErrorClass> {
                let class: Classifier<E> = $class;
                class(self.value())
            }
        }

        impl<T, E: $($bounds)*, S: $signature> $rung<'_, Result<T, E>, S> {
            #[inline]
            pub fn $result(&self) -> Classifier<E> {
                $class
            }
        }
    };
}

// The class of the function's own error type comes before any mark. A pointer's target is not that
// type, so a mark among its sources comes first. The bounds of the second rows for `Rung5` and
// `Rung8` are met by anyhow and eyre, which are always `'static`, and by no box.
classes! {
    Rung0 [owned borrowed] [Classify] |error| Some(error.classify());
    Rung1 [owned borrowed] [Borrow<io::Error>] |error| chain_class(Some(error.borrow()));
    Rung2 [owned borrowed] [Deref<Target: Classify> + Error]
        |error| marked_class(error.source()).or_else(|| Some((**error).classify()));
    Rung3 [owned borrowed] [Deref<Target: Classify + Error>]
        |error| marked_class(error.source()).or_else(|| Some((**error).classify()));
    Rung4 [owned borrowed] [Deref<Target: Classify>] |error| Some((**error).classify());
    Rung5 [static] [Deref<Target: AsError>] |error| chain_class(Some(error.as_error()));
    Rung5 [borrowed] [AsRef<dyn Error> + AsRef<dyn Error + Send + Sync>]
        |error| chain_class(Some(error.as_ref()));
    Rung6 [owned borrowed] [Error] |error| chain_class(error.source());
    Rung7 [owned borrowed] [Deref<Target: Error>] |error| chain_class(error.source());
    Rung8 [static] [Deref<Target: Deref<Target: AsError>>] |error| chain_class(Some(error.as_error()));
    Rung8 [borrowed] [Deref<Target: AsRef<dyn Error> + AsRef<dyn Error + Send + Sync>>]
        |error| chain_class(Some(error.as_ref()));
    Rung9 [owned borrowed] [Sized] |_| None;
}

/// Implements the probe's methods that find an error's text, with one row for each rung.
macro_rules! texts {
    ($($rung:ident [$($bounds:tt)*] $text:expr;)*) => {$(
        impl<'a, E: $($bounds)*, U> $rung<'a, Failure<E, U>> {
            #[inline]
            pub fn retry_text(&self) -> Text<'a> {
                self.value().text($text)
            }
        }

        impl<T, E: $($bounds)*, S> $rung<'_, Result<T, E>, S> {
            #[inline]
            pub fn retry_describer(&self) -> Describer<E> {
                $text
            }
        }
    )*};
}

texts! {
    Rung0 [Error] |error| Text::Display(error, error.source());
    Rung1 [Display + Deref<Target: Error>] |error| Text::Display(error, error.source());
    Rung2 [Display] |error| Text::Display(error, None);
    Rung3 [Debug] |error| Text::Debug(error);
    Rung4 [Sized] |_| Text::Plain(std::any::type_name::<E>());
}

/// Reached only by a return type that is no `Result`, which `Outcome` has reported.
impl<R, S> Rung10<'_, R, S> {
    pub fn retry_classifier<E>(&self) -> Classifier<E> {
        |_| None
    }

    pub fn retry_borrowed_classifier<E>(&self) -> Classifier<E> {
        |_| None
    }

    pub fn retry_describer<E>(&self) -> Describer<E> {
        |_| Text::Plain("")
    }
}

// `#[derive(Classify)]` uses these two on a type that may or may not be an `Error`.

impl<'a, E: Error> Rung0<'a, E> {
    pub fn retry_source(&self) -> Option<Link<'a>> {
        self.value().source()
    }
}

impl<'a, E> Rung1<'a, E> {
    pub fn retry_source(&self) -> Option<Link<'a>> {
        None
    }
}

impl<E: Classify + Error + 'static> Rung0<'_, PhantomData<E>> {
    pub fn retry_downcast(&self, link: Link<'_>) -> Option<ErrorClass> {
        downcast::<E>(link)
    }
}

impl<E: ?Sized> Rung1<'_, PhantomData<E>> {
    pub fn retry_downcast(&self, _: Link<'_>) -> Option<ErrorClass> {
        None
    }
}

/// An error on its way to a ready-made classifier, which takes a `T`.
pub struct Argument<'a, T: ?Sized, E>(&'a E, PhantomData<T>);

impl<'a, T: ?Sized, E> Argument<'a, T, E> {
    #[inline]
    pub fn new(_classifier: &impl Fn(&T) -> ErrorClass, error: &'a E) -> Self {
        Self(error, PhantomData)
    }
}

impl<'a, T: Error, E: ErrorPointer> Rung0<'_, Argument<'a, T, E>> {
    /// Never compiles. It is here to give the mistake a message of its own.
    pub fn retry_argument(&self) -> &'a T
    where
        E: Holds<T>,
    {
        self.value().0.held()
    }
}

impl<'a, T: ?Sized, E> Rung1<'_, Argument<'a, T, E>> {
    #[inline]
    pub fn retry_argument(&self) -> &'a E {
        self.value().0
    }
}

#[diagnostic::on_unimplemented(
    message = "this classifier takes a `{T}`, but the error here is a `{Self}`",
    label = "to look inside the error, wrap the classifier: `classify::inside(..)`"
)]
pub trait Holds<T> {
    fn held(&self) -> &T;
}
