//! Uses a trait if the user's type has it, and does without if not.
//!
//! A probe is a ladder of wrappers, each of which derefs to the next. Method lookup takes the
//! first rung whose bounds hold, which it can know because generated code has concrete types.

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

ladder!(Rung0 Rung1 Rung2 Rung3 Rung4 Rung5 Rung6 Rung7 Rung8 Rung9 Rung10);

#[inline]
pub fn probe<T>(value: &T) -> Rung0<'_, T> {
    Rung0::new(value)
}
