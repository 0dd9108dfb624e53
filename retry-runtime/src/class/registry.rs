//! The list of the program's `Classify` types.
//!
//! A `dyn Error` can only be asked whether it is one given type. So each type adds a function that
//! tests for it to a list before `main` starts, and a failed attempt goes through the list.

#![allow(missing_docs, clippy::must_use_candidate, reason = "only `__private` exports this")]

use super::{Classify, ErrorClass};
use std::any::TypeId;
use std::cell::Cell;
use std::error::Error;
use std::sync::Arc;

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

/// The `T` that `link` points to, if it is a `Box` or an `Arc` of one.
pub(super) fn pointee<'a, T: Error + 'static>(link: &'a (dyn Error + 'static)) -> Option<&'a T> {
    let boxed = link.downcast_ref::<Box<T>>().map(AsRef::as_ref);
    boxed.or_else(|| link.downcast_ref::<Arc<T>>().map(AsRef::as_ref))
}

/// The class of `link`, if its type is on the list.
pub fn class_of_type(link: &(dyn Error + 'static)) -> Option<ErrorClass> {
    let _search = Search::enter()?;
    inventory::iter::<Registered>().find_map(|known| (known.find)(link))
}

/// A search of the list that is under way. A type may ask for the class of its source, and that
/// may be the same error again, so searches nest only so deep.
struct Search;

thread_local! {
    static DEPTH: Cell<u8> = const { Cell::new(0) };
}

impl Search {
    const DEEPEST: u8 = 64;

    fn enter() -> Option<Self> {
        (DEPTH.get() < Self::DEEPEST).then(|| {
            DEPTH.set(DEPTH.get() + 1);
            Self
        })
    }
}

impl Drop for Search {
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
    }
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
