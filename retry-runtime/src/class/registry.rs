//! The list of the program's types that have a class.
//!
//! A `dyn Error` can only be asked whether it is one given type. So each type adds a function that
//! tests for it to a list before `main` starts, and a failed attempt goes through the list.

#![allow(missing_docs, clippy::must_use_candidate, reason = "only `__private` exports this")]

use super::{Classify, ErrorClass};
use crate::time::limits::TimedOut;
use std::any::{Any, TypeId};
use std::cell::Cell;
use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

type Finder = fn(&(dyn Error + 'static)) -> Option<ErrorClass>;

/// Makes the type's error for a timeout, if it has a conversion.
type Converter = fn(TimedOut) -> Option<Box<dyn Any>>;

pub struct Registered {
    id: fn() -> TypeId,
    find: Finder,
    timed_out: Converter,
}

inventory::collect!(Registered);

impl Registered {
    pub const fn new<T: ?Sized + 'static>(find: Finder) -> Self {
        Self { id: TypeId::of::<T>, find, timed_out: |_| None }
    }

    #[must_use]
    pub const fn converting(self, timed_out: Converter) -> Self {
        Self { timed_out, ..self }
    }

    /// `T::from(error)`, for generic code that cannot ask for that bound.
    pub fn timed_out<T: 'static>(error: TimedOut) -> Option<T> {
        let own = inventory::iter::<Self>().filter(|known| (known.id)() == TypeId::of::<T>());
        let mut made = own
            .filter_map(|known| (known.timed_out)(error))
            .chain([Box::new(io::Error::from(error)) as _]);
        made.find_map(|made: Box<dyn Any>| made.downcast().ok()).map(|made| *made)
    }

    pub const fn of<T: Classify + Error + 'static>() -> Self {
        Self::new::<T>(downcast::<T>)
    }

    /// What `classify` makes of `link`, if that is a `T` or points to one.
    pub fn apply<T: Error + 'static>(
        link: &(dyn Error + 'static),
        classify: impl FnOnce(&T) -> ErrorClass,
    ) -> Option<ErrorClass> {
        link.downcast_ref::<T>().or_else(|| pointee(link)).map(classify)
    }

    pub fn has<T: 'static>() -> bool {
        inventory::iter::<Self>().any(|known| (known.id)() == TypeId::of::<T>())
    }
}

/// The class of `link`, if it is a `T` or points to one.
pub(crate) fn downcast<T: Classify + Error + 'static>(
    link: &(dyn Error + 'static),
) -> Option<ErrorClass> {
    Registered::apply(link, T::classify)
}

/// The `T` that `link` points to, if it is a `Box` or an `Arc` of one.
pub(super) fn pointee<'a, T: Error + 'static>(link: &'a (dyn Error + 'static)) -> Option<&'a T> {
    let boxed = link.downcast_ref::<Box<T>>().map(AsRef::as_ref);
    boxed.or_else(|| link.downcast_ref::<Arc<T>>().map(AsRef::as_ref))
}

/// The class of `link`, if its type is on the list.
pub fn class_of_type(link: &(dyn Error + 'static)) -> Option<ErrorClass> {
    let _search = Search::enter()?;
    inventory::iter::<Registered>().filter_map(|known| (known.find)(link)).max_by_key(caution)
}

/// The list is in the order of linking, which must not choose between two entries for one type.
fn caution(class: &ErrorClass) -> (u8, Duration) {
    match *class {
        ErrorClass::Transient => (0, Duration::ZERO),
        ErrorClass::Overloaded => (1, Duration::ZERO),
        ErrorClass::Throttled => (2, Duration::ZERO),
        ErrorClass::RetryAfter(wait) => (3, wait),
        ErrorClass::Permanent => (4, Duration::ZERO),
    }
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

/// Gives an error type a class wherever it is the error or one of its sources: in anyhow, eyre and
/// boxes too, and in `retry-host`. Write it once, anywhere in the program.
///
/// `Type => function` is for another crate's error, which it leaves as it is.
///
/// ```standalone_crate
/// use retry_runtime::{classify, fixed_delay_retry, register_classify};
///
/// register_classify!(std::io::Error => classify::io);
///
/// #[fixed_delay_retry(4, "00:00:10")]
/// fn load(path: &str) -> anyhow::Result<String> {
///     Ok(std::fs::read_to_string(path)?)
/// }
///
/// assert!(load("no such file").is_err()); // at once
/// ```
///
/// It holds for the whole program, so leave it to the binary. If a type is registered twice, the
/// more cautious class counts: `Permanent`, then the longer `RetryAfter`, then `Throttled`.
///
/// A type alone registers its own [`Classify`](trait@Classify). [Deriving](macro@crate::Classify)
/// does that for a type without generics, which leaves an impl that you wrote, and each form of a
/// generic type.
///
/// ```
/// use retry_runtime::{Classify, ErrorClass, classify, register_classify};
///
/// #[derive(Debug, Classify)]
/// #[classify(permanent)]
/// struct Refused<Body>(Body);
/// # impl<B> std::fmt::Display for Refused<B> { fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result { f.write_str("refused") } }
/// impl std::error::Error for Refused<u16> {}
///
/// register_classify!(Refused<u16>);
///
/// assert_eq!(classify::marked(&anyhow::Error::from(Refused(404))), ErrorClass::Permanent);
/// ```
#[macro_export]
macro_rules! register_classify {
    (@submit $error:ty, $registered:expr) => {
        $crate::__private::submit!($registered.converting(|error| {
            $crate::__private::probe(&::core::marker::PhantomData::<$error>).retry_timed_out(error)
        }));
    };
    (@one $error:ty) => {
        $crate::register_classify!(@submit $error, $crate::__private::Registered::of::<$error>());
    };
    (@one $error:ty => $classify:expr) => {
        $crate::register_classify!(@submit $error, $crate::__private::Registered::new::<$error>(|link| {
            $crate::__private::Registered::apply::<$error>(link, $classify)
        }));
        // The inherent constant exists only for a type with a `Classify`, and then hides the trait's.
        #[allow(dead_code)]
        const _: () = {
            struct Registering<T>(T);
            impl<T: $crate::Classify> Registering<T> {
                const HAS_A_CLASS: bool = true;
            }
            trait Unclassified {
                const HAS_A_CLASS: bool = false;
            }
            impl<T> Unclassified for Registering<T> {}
            ::core::assert!(
                !Registering::<$error>::HAS_A_CLASS,
                "this type has a `Classify` of its own; remove `=> ..`, or give the function to the option `classify`"
            );
        };
    };
    ($($error:ty $(=> $classify:expr)?),+ $(,)?) => {$(
        $crate::register_classify!(@one $error $(=> $classify)?);
    )+};
}
