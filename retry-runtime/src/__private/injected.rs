//! What a [probe](super::probe) finds out for `Fault::error`: whether the error type is `'static`.
//!
//! Method lookup ignores lifetimes. If it chose a row that needs `'static` for a type that borrows, the
//! user's function would not compile. So generated code calls the method for what the signature shows,
//! and each method has only the rows that are safe there.
//!
//! | method | the error is written as |
//! |---|---|
//! | `retry_named_result` | a plain name |
//! | `retry_bounded_result` | a parameter with the bound `'static` |
//! | `retry_borrowed_result` | a type with a lifetime, or an associated type |
//! | `retry_unknown_result` | anything else, or not at all |

use super::made::Owned;
use super::probe::{Choice0, Choice1, Choice2, Choice3, Choice4, Choice5, Choice6, NotElided};
use crate::Classify;
use crate::call::trial::body::InjectedError;
use crate::class::mark::AsError;
use std::borrow::Borrow;
use std::error::Error;
use std::io;
use std::ops::Deref;

/// Each row has a choice, the methods that it serves, its bounds for the error and for the signature, and
/// what it then does.
macro_rules! rows {
    ($($choice:ident [$($method:ident)*] [$($bounds:tt)*] $signature:ident $action:ident;)*) => {$(
        impl<T, E: $($bounds)*, S: $signature> $choice<'_, InjectedError<Result<T, E>>, S> {$(
            pub fn $method(&self) -> Result<T, E> {
                self.value().$action()
            }
        )*}
    )*};
}

// Nearly every real error is `Unpin`, and nearly no parameter of an `impl` has that bound.
//
// The rows that refuse come ahead of the bounds of the row for `Choice4`. So that row gets only the types
// of which the probe for a class demands `'static` too.
rows! {
    Choice0 [retry_named_result retry_unknown_result retry_borrowed_result] [Owned] Sized result;
    Choice0 [retry_bounded_result] ['static] Sized result;
    Choice1 [retry_named_result] [Unpin + 'static] NotElided result;
    Choice1 [retry_unknown_result] [Classify] Sized refuse;
    Choice2 [retry_unknown_result] [Borrow<io::Error>] Sized refuse;
    Choice3 [retry_unknown_result] [Deref<Target: Classify>] Sized refuse;
    Choice4 [retry_unknown_result] [Error + Send + Sync + Unpin + 'static] NotElided result;
    Choice5 [retry_unknown_result] [Deref<Target: AsError> + 'static] NotElided result;
    // anyhow and eyre meet these bounds, and no box does.
    Choice5 [retry_borrowed_result] [AsRef<dyn Error> + AsRef<dyn Error + Send + Sync> + 'static] Sized result;
}

macro_rules! last_row {
    ($($method:ident)*) => {
        impl<R, S> Choice6<'_, InjectedError<R>, S> {$(
            pub fn $method(&self) -> R {
                self.value().refuse()
            }
        )*}
    };
}

last_row!(retry_named_result retry_bounded_result retry_borrowed_result retry_unknown_result);
