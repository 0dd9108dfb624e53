//! Uses a trait if the user's type has it, and does without if not.
//!
//! A probe is a chain of wrapper types, `Rung0` to `Rung10`, each of which derefs to the next. A
//! method is defined on several rungs with different bounds, and method lookup takes the first rung
//! whose bounds hold. This works because the types in generated code are concrete.

use std::marker::PhantomData;
use std::ops::Deref;

macro_rules! ladder {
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
    ($rung:ident $next:ident $($rest:ident)*) => {
        pub struct $rung<'a, T, S = ()>($next<'a, T, S>);

        impl<'a, T, S> $rung<'a, T, S> {
            #[inline]
            fn new(value: &'a T) -> Self {
                Self($next::new(value))
            }
        }

        impl<'a, T, S> Deref for $rung<'a, T, S> {
            type Target = $next<'a, T, S>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }

        ladder!($next $($rest)*);
    };
}

ladder!(Rung0 Rung1 Rung2 Rung3 Rung4 Rung5 Rung6 Rung7 Rung8 Rung9 Rung10);

#[inline]
pub fn probe<T>(value: &T) -> Rung0<'_, T> {
    Rung0::new(value)
}

/// A probe that also knows the signature `S`, which is `fn(&()) -> R` with the result as written.
#[inline]
pub fn probe_as<S, T>(value: &T) -> Rung0<'_, T, S> {
    Rung0::new(value)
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
