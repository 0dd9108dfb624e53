//! What a [probe](super::probe) finds out about an error: its class and its text.

use super::probe::NotElided;
use super::probe::{
    Choice0, Choice1, Choice2, Choice3, Choice4, Choice5, Choice6, Choice7, Choice8, Choice9,
    Choice10, Choice11,
};
use crate::call::failure::{Classifier, Describer};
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

/// Implements the probe's methods that find a class. Each row has a choice, the kinds of error type
/// that it serves, the bounds that it needs, and a closure that finds the class.
///
/// Method lookup ignores lifetimes, so for an error that borrows it would choose a choice that needs
/// `'static`, and then fail to compile. For a type that is written with a lifetime, generated code
/// therefore calls the `retry_borrowed_*` methods, which only rows of the kind `borrowed` have. A
/// row that needs `'static` is of the kind `static`, and is also passed over when the type elides a
/// lifetime.
///
/// Nor can lookup tell whether a type parameter is `'static`. Where the function says so, generated
/// code calls `retry_bounded_classifier`, which also has the rows of the kind `bounded`. A parameter of
/// an `impl` looks like any other name, so the row of the kind `concrete` asks for auto traits, which
/// nearly every real error has and nearly no parameter.
macro_rules! classes {
    ($($choice:ident $kinds:tt $bounds:tt $class:expr;)*) => {$(
        classes!(@each $choice $kinds $bounds $class);
    )*};
    (@each $choice:ident [$($kind:ident)*] $bounds:tt $class:expr) => {$(
        classes!(@$kind $choice $bounds $class);
    )*};
    (@owned $($row:tt)*) => {
        classes!(@named Sized [retry_field_class] retry_classifier $($row)*);
        classes!(@bounded $($row)*);
    };
    (@static $($row:tt)*) => {
        classes!(@concrete $($row)*);
        classes!(@bounded $($row)*);
    };
    (@concrete $($row:tt)*) => {
        classes!(@named NotElided [retry_field_class] retry_classifier $($row)*);
    };
    (@bounded $($row:tt)*) => {
        classes!(@named Sized [] retry_bounded_classifier $($row)*);
    };
    (@borrowed $($row:tt)*) => {
        classes!(@named Sized [retry_borrowed_field_class] retry_borrowed_classifier $($row)*);
    };
    (
        @named $signature:ident [$($field:ident)?] $result:ident
        $choice:ident [$($bounds:tt)*] $class:expr
    ) => {
        impl<E: $($bounds)*> $choice<'_, E> {$(
            pub fn $field(&self) -> Option<ErrorClass> {
                let class: Classifier<E> = $class;
                class(self.value())
            }
        )?}

        impl<T, E: $($bounds)*, S: $signature> $choice<'_, Result<T, E>, S> {
            #[inline]
            pub fn $result(&self) -> Classifier<E> {
                $class
            }
        }
    };
}

// The class of the function's own error type comes before any mark. A pointer's target is not that
// type, so a mark among its sources comes first. The bounds of the second rows for `Choice5` and
// `Choice9` are met by anyhow and eyre, which are always `'static`, and by no box.
classes! {
    Choice0 [owned borrowed] [Classify] |error| Some(error.classify());
    Choice1 [owned borrowed] [Borrow<io::Error>] |error| chain_class(Some(error.borrow()));
    Choice2 [owned borrowed] [Deref<Target: Classify> + Error]
        |error| marked_class(error.source()).or_else(|| Some((**error).classify()));
    Choice3 [owned borrowed] [Deref<Target: Classify + Error>]
        |error| marked_class(error.source()).or_else(|| Some((**error).classify()));
    Choice4 [owned borrowed] [Deref<Target: Classify>] |error| Some((**error).classify());
    Choice5 [static] [Deref<Target: AsError>] |error| chain_class(Some(error.as_error()));
    Choice5 [borrowed] [AsRef<dyn Error> + AsRef<dyn Error + Send + Sync>]
        |error| chain_class(Some(error.as_ref()));
    Choice6 [concrete] [Error + Send + Sync + Unpin + 'static] |error| chain_class(Some(error));
    Choice6 [bounded] [Error + 'static] |error| chain_class(Some(error));
    Choice7 [owned borrowed] [Error] |error| chain_class(error.source());
    Choice8 [owned borrowed] [Deref<Target: Error>] |error| chain_class(error.source());
    Choice9 [static] [Deref<Target: Deref<Target: AsError>>] |error| chain_class(Some(error.as_error()));
    Choice9 [borrowed] [Deref<Target: AsRef<dyn Error> + AsRef<dyn Error + Send + Sync>>]
        |error| chain_class(Some(error.as_ref()));
    Choice10 [owned borrowed] [Sized] |_| None;
}

/// Implements the probe's methods that find an error's text, with one row for each choice.
macro_rules! texts {
    ($($choice:ident [$($bounds:tt)*] $text:expr;)*) => {$(
        impl<T, E: $($bounds)*, S> $choice<'_, Result<T, E>, S> {
            #[inline]
            pub fn retry_describer(&self) -> Describer<E> {
                $text
            }
        }
    )*};
}

texts! {
    Choice0 [Error] |error| Text::Display(error, error.source());
    Choice1 [Display + Deref<Target: Error>] |error| Text::Display(error, error.source());
    Choice2 [Display] |error| Text::Display(error, None);
    Choice3 [Debug] |error| Text::Debug(error);
    Choice4 [Sized] |_| Text::Plain(std::any::type_name::<E>());
}

/// Reached only by a return type that is no `Result`, which `Outcome` has reported.
impl<R, S> Choice11<'_, R, S> {
    pub fn retry_classifier<E>(&self) -> Classifier<E> {
        |_| None
    }

    pub fn retry_borrowed_classifier<E>(&self) -> Classifier<E> {
        |_| None
    }

    pub fn retry_bounded_classifier<E>(&self) -> Classifier<E> {
        |_| None
    }

    pub fn retry_describer<E>(&self) -> Describer<E> {
        |_| Text::Plain("")
    }
}

// `#[derive(Classify)]` uses these two on a type that may or may not be an `Error`.

impl<'a, E: Error> Choice0<'a, E> {
    pub fn retry_source(&self) -> Option<Link<'a>> {
        self.value().source()
    }
}

impl<'a, E> Choice1<'a, E> {
    pub fn retry_source(&self) -> Option<Link<'a>> {
        None
    }
}

impl<E: Classify + Error + 'static> Choice0<'_, PhantomData<E>> {
    pub fn retry_downcast(&self, link: Link<'_>) -> Option<ErrorClass> {
        downcast::<E>(link)
    }
}

impl<E: ?Sized> Choice1<'_, PhantomData<E>> {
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

impl<'a, T: Error, E: ErrorPointer> Choice0<'_, Argument<'a, T, E>> {
    /// Never compiles. It is here to give the mistake a message of its own.
    pub fn retry_argument(&self) -> &'a T
    where
        E: Holds<T>,
    {
        self.value().0.held()
    }
}

impl<'a, T: ?Sized, E> Choice1<'_, Argument<'a, T, E>> {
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
