//! Uses a trait if the user's type has it, and does without if not.
//!
//! A probe is a chain of wrapper types, `Choice0` to `Choice11`, each of which derefs to the next. A
//! method is defined on several choices with different bounds, and method lookup takes the first choice
//! whose bounds hold. This works because the types in generated code are concrete.

use std::marker::PhantomData;
use std::ops::Deref;

macro_rules! choices {
    ($last:ident) => {
        pub struct $last<'a, T, S = ()>(&'a T, PhantomData<S>);

        impl<'a, T, S> $last<'a, T, S> {
            #[inline]
            fn new(value: &'a T) -> Self {
                Self(value, PhantomData)
            }

            #[inline]
            pub(super) fn value(&self) -> &'a T {
                self.0
            }
        }
    };
    ($choice:ident $next:ident $($rest:ident)*) => {
        pub struct $choice<'a, T, S = ()>($next<'a, T, S>);

        impl<'a, T, S> $choice<'a, T, S> {
            #[inline]
            fn new(value: &'a T) -> Self {
                Self($next::new(value))
            }
        }

        impl<'a, T, S> Deref for $choice<'a, T, S> {
            type Target = $next<'a, T, S>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }

        choices!($next $($rest)*);
    };
}

choices!(Choice0 Choice1 Choice2 Choice3 Choice4 Choice5 Choice6 Choice7 Choice8 Choice9 Choice10 Choice11);

#[inline]
pub fn probe<T>(value: &T) -> Choice0<'_, T> {
    Choice0::new(value)
}

/// A probe that also knows the signature `S`, which is `fn(&()) -> R` with the result as written.
#[inline]
pub fn probe_as<S, T>(value: &T) -> Choice0<'_, T, S> {
    Choice0::new(value)
}

/// A signature whose error has no elided lifetime. If the error has one, as it may behind an alias,
/// its type depends on the argument's lifetime. Then no single `E` fits the impl below.
pub trait NotElided {}

impl NotElided for () {}
impl<S: for<'a> Fails<'a, Error = E>, E> NotElided for S {}

/// The error of a signature whose argument lives for `'a`.
pub trait Fails<'a> {
    type Error;
}

impl<'a, S: Fn(&'a ()) -> Result<T, E>, T, E> Fails<'a> for S {
    type Error = E;
}
