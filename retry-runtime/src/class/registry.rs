//! The list of the program's `Classify` types.
//!
//! A `dyn Error` can only be asked whether it is one given type. So each type adds a function that
//! tests for it to a list before `main` starts, and a failed attempt goes through the list.

#![allow(missing_docs, clippy::must_use_candidate, reason = "only `__private` exports this")]

use super::chain::pointee;
use super::{Classify, ErrorClass};
use std::any::TypeId;
use std::error::Error;

type Finder = fn(&(dyn Error + 'static)) -> Option<ErrorClass>;

pub struct Registered {
    id: fn() -> TypeId,
    find: Finder,
}

inventory::collect!(Registered);

impl Registered {
    pub const fn new<T: ?Sized + 'static>(find: Finder) -> Self {
        Self { id: TypeId::of::<T>, find }
    }

    pub const fn of<T: Classify + Error + 'static>() -> Self {
        Self::new::<T>(downcast::<T>)
    }

    pub fn has<T: 'static>() -> bool {
        inventory::iter::<Self>().any(|known| (known.id)() == TypeId::of::<T>())
    }
}

/// The class of `link`, if it is a `T` or points to one.
pub(crate) fn downcast<T: Classify + Error + 'static>(
    link: &(dyn Error + 'static),
) -> Option<ErrorClass> {
    link.downcast_ref::<T>().or_else(|| pointee(link)).map(T::classify)
}

/// The class of `link`, if its type is on the list.
pub fn class_of_type(link: &(dyn Error + 'static)) -> Option<ErrorClass> {
    inventory::iter::<Registered>().find_map(|known| (known.find)(link))
}

/// Makes an error type's [`Classify`](trait@Classify) visible through anyhow, eyre and boxes, and to
/// `retry-host`.
///
/// [Deriving](macro@crate::Classify) does this by itself for a type without generics. Use this macro
/// for an impl that you wrote, and for each form of a generic type, as in `ApiError<Body>`.
///
/// ```
/// use retry_runtime::{Classify, ErrorClass, classify, register_classify};
///
/// #[derive(Debug)]
/// struct Status(u16);
/// # impl std::fmt::Display for Status { fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result { self.0.fmt(f) } }
/// impl std::error::Error for Status {}
///
/// impl Classify for Status {
///     fn classify(&self) -> ErrorClass {
///         classify::http(self.0, None)
///     }
/// }
///
/// register_classify!(Status);
///
/// assert_eq!(classify::marked(&anyhow::Error::from(Status(404))), ErrorClass::Permanent);
/// ```
#[macro_export]
macro_rules! register_classify {
    ($($error:ty),+ $(,)?) => {$(
        $crate::__private::submit!($crate::__private::Registered::of::<$error>());
    )+};
}
