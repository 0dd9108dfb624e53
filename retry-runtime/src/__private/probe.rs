//! Uses a trait if the user's type has it, and does without if not.
//!
//! A probe is a ladder of wrappers, each of which derefs to the next. Method lookup takes the
//! first rung whose bounds hold, which it can know because generated code has concrete types.

use std::ops::Deref;

macro_rules! ladder {
    ($last:ident) => {
        pub struct $last<'a, T, const STATIC: bool = true>(&'a T);

        impl<'a, T, const STATIC: bool> $last<'a, T, STATIC> {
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
        pub struct $rung<'a, T, const STATIC: bool = true>($next<'a, T, STATIC>);

        impl<'a, T, const STATIC: bool> $rung<'a, T, STATIC> {
            #[inline]
            fn new(value: &'a T) -> Self {
                Self($next::new(value))
            }
        }

        impl<'a, T, const STATIC: bool> Deref for $rung<'a, T, STATIC> {
            type Target = $next<'a, T, STATIC>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }

        ladder!($next $($rest)*);
    };
}

ladder!(Rung0 Rung1 Rung2 Rung3 Rung4 Rung5 Rung6 Rung7 Rung8);

#[inline]
pub fn probe<T>(value: &T) -> Rung0<'_, T> {
    Rung0::new(value)
}

/// For a type that is written with a lifetime. Method lookup ignores lifetimes, so it would take a
/// rung that needs `'static` and then fail to compile.
#[inline]
pub fn probe_borrowed<T>(value: &T) -> Rung0<'_, T, false> {
    Rung0::new(value)
}
