//! Marks carry a class through `Box<dyn Error>` and anyhow.

use crate::class::{Classify, ErrorClass};
use std::error::Error;
use std::ops::{Deref, DerefMut};
use std::time::Duration;
use std::{fmt, io};

type Shared = dyn Error + Send + Sync + 'static;
type SharedPointer = Box<dyn Deref<Target = Shared> + Send + Sync>;

/// Marks the error of a `Result` with a class that survives `?` into `Box<dyn Error>`,
/// `anyhow::Error`, `io::Error` or any error that keeps it as a source.
///
/// The error may be any `Error + Send + Sync`, a boxed error, an `anyhow::Error` or a string. Its
/// message stays as it was, and it stays in the source chain: look for it there, because `is` and
/// `downcast_ref` on the outer error no longer match it. The outermost mark counts. The methods'
/// type parameter is always inferred.
///
/// ```
/// use retry_runtime::{ClassifyExt, fixed_delay_retry};
///
/// #[fixed_delay_retry(4, "00:00:10")]
/// fn port(text: &str) -> anyhow::Result<u16> {
///     Ok(text.parse::<u16>().permanent()?)
/// }
///
/// assert_eq!(port("http").unwrap_err().to_string(), "invalid digit found in string");
/// ```
#[expect(clippy::missing_errors_doc, reason = "each returns the error that it was given")]
pub trait ClassifyExt<T, E>: Sized + Sealed {
    /// Marks the error with the class that `classify` gives it.
    ///
    /// ```
    /// # use retry_runtime::{ClassifyExt, ErrorClass, classify};
    /// let error = anyhow::Error::from(std::fs::read("no such file").classified_by(classify::io).unwrap_err());
    /// assert_eq!(classify::marked(&error), ErrorClass::Permanent);
    /// ```
    fn classified_by<Kind>(
        self,
        classify: impl FnOnce(&E) -> ErrorClass,
    ) -> Result<T, Marked<E::Pointer>>
    where
        E: Markable<Kind>;

    /// Marks the error with its own [`Classify`] class, for the few wrappers that would hide it.
    ///
    /// ```
    /// # use retry_runtime::{Classify, ClassifyExt, ErrorClass, classify};
    /// # #[derive(Debug, Classify)] #[classify(permanent)] struct Declined;
    /// # impl std::fmt::Display for Declined { fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result { f.write_str("declined") } }
    /// # impl std::error::Error for Declined {}
    /// fn charge() -> Result<(), Declined> { Err(Declined) }
    ///
    /// fn checkout() -> anyhow::Result<()> {
    ///     Ok(charge().classified()?)
    /// }
    ///
    /// assert_eq!(classify::marked(&checkout().unwrap_err()), ErrorClass::Permanent);
    /// ```
    fn classified<Kind>(self) -> Result<T, Marked<E::Pointer>>
    where
        E: Markable<Kind> + Classify,
    {
        self.classified_by(E::classify)
    }

    /// Marks the error [`Permanent`](ErrorClass::Permanent).
    ///
    /// ```
    /// # use retry_runtime::{ClassifyExt, ErrorClass, classify};
    /// let error = anyhow::Error::from(None::<&str>.ok_or("the name is missing").permanent().unwrap_err());
    /// assert_eq!(classify::marked(&error), ErrorClass::Permanent);
    /// ```
    fn permanent<Kind>(self) -> Result<T, Marked<E::Pointer>>
    where
        E: Markable<Kind>,
    {
        self.classified_by(|_| ErrorClass::Permanent)
    }

    /// Marks the error [`Overloaded`](ErrorClass::Overloaded).
    ///
    /// ```
    /// # use retry_runtime::{ClassifyExt, ErrorClass, classify};
    /// let error = anyhow::Error::from(Err::<(), _>(std::fmt::Error).overloaded().unwrap_err());
    /// assert_eq!(classify::marked(&error), ErrorClass::Overloaded);
    /// ```
    fn overloaded<Kind>(self) -> Result<T, Marked<E::Pointer>>
    where
        E: Markable<Kind>,
    {
        self.classified_by(|_| ErrorClass::Overloaded)
    }

    /// Marks the error [`Throttled`](ErrorClass::Throttled).
    ///
    /// ```
    /// # use retry_runtime::{ClassifyExt, ErrorClass, classify};
    /// let (queue, _receiver) = std::sync::mpsc::sync_channel(0);
    /// let error = anyhow::Error::from(queue.try_send(1).throttled().unwrap_err());
    /// assert_eq!(classify::marked(&error), ErrorClass::Throttled);
    /// ```
    fn throttled<Kind>(self) -> Result<T, Marked<E::Pointer>>
    where
        E: Markable<Kind>,
    {
        self.classified_by(|_| ErrorClass::Throttled)
    }

    /// Marks the error [`RetryAfter(wait)`](ErrorClass::RetryAfter).
    ///
    /// ```
    /// # use retry_runtime::{ClassifyExt, ErrorClass, classify};
    /// let (queue, _receiver) = std::sync::mpsc::sync_channel(0);
    /// let wait = std::time::Duration::from_secs(30);
    /// let error = anyhow::Error::from(queue.try_send(1).retry_after(wait).unwrap_err());
    /// assert_eq!(classify::marked(&error), ErrorClass::RetryAfter(wait));
    /// ```
    fn retry_after<Kind>(self, wait: Duration) -> Result<T, Marked<E::Pointer>>
    where
        E: Markable<Kind>,
    {
        self.classified_by(|_| ErrorClass::RetryAfter(wait))
    }
}

pub trait Sealed {}

impl<T, E> Sealed for Result<T, E> {}

impl<T, E> ClassifyExt<T, E> for Result<T, E> {
    fn classified_by<Kind>(
        self,
        classify: impl FnOnce(&E) -> ErrorClass,
    ) -> Result<T, Marked<E::Pointer>>
    where
        E: Markable<Kind>,
    {
        self.map_err(|error| {
            let class = classify(&error);
            Marked(Mark { class, error: error.into_pointer() })
        })
    }
}

/// An error with a [`ClassifyExt`] mark. It displays as the error inside. Write it without its
/// parameter, which differs only for a `Box<dyn Error>` that is not `Send`.
///
/// Its source is the mark, and the mark's source is the original error. The mark is a link of its
/// own because `#[error(transparent)]` and `io::Error::other` hide the error that they wrap, but
/// not that error's source.
///
/// ```
/// use retry_runtime::{ClassifyExt, Marked};
///
/// let error: Marked = "x".parse::<u8>().permanent().unwrap_err();
/// assert_eq!(error.to_string(), "invalid digit found in string");
/// ```
pub struct Marked<Pointer = SharedPointer>(Mark<Pointer>);

struct Mark<Pointer> {
    class: ErrorClass,
    error: Pointer,
}

impl<P: Deref<Target: AsError>> fmt::Display for Marked<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.0.error.as_error(), f)
    }
}

impl<P: Deref<Target: AsError>> fmt::Debug for Marked<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.0.error.as_error(), f)
    }
}

impl<P: Deref<Target: AsError> + 'static> Error for Marked<P> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.0)
    }
}

/// Lets `?` pass a mark on in a function that returns `io::Result`. An I/O error keeps its kind.
impl From<Marked> for io::Error {
    fn from(marked: Marked) -> Self {
        let kind = marked.0.error.as_error().downcast_ref().map(Self::kind);
        Self::new(kind.unwrap_or(io::ErrorKind::Other), marked)
    }
}

impl<P> Classify for Marked<P> {
    fn classify(&self) -> ErrorClass {
        self.0.class
    }
}

impl<P> fmt::Display for Mark<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "marked {:?}", self.class)
    }
}

impl<P> fmt::Debug for Mark<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<P: Deref<Target: AsError>> Error for Mark<P> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.error.as_error())
    }
}

/// The class of `link`, if it is a mark.
pub(crate) fn class_of_mark(link: &(dyn Error + 'static)) -> Option<ErrorClass> {
    let shared = link.downcast_ref::<Mark<SharedPointer>>().map(|mark| mark.class);
    shared.or_else(|| Some(link.downcast_ref::<Mark<Box<dyn Error>>>()?.class))
}

/// The error trait objects, and pointers to them.
pub trait AsError {
    fn as_error(&self) -> &(dyn Error + 'static);
}

macro_rules! as_error {
    ($($object:ty),*) => {$(
        impl AsError for $object {
            fn as_error(&self) -> &(dyn Error + 'static) {
                self
            }
        }
    )*};
}

as_error!(dyn Error, dyn Error + Send, Shared);

impl AsError for dyn Deref<Target = Shared> + Send + Sync {
    fn as_error(&self) -> &(dyn Error + 'static) {
        &**self
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `Box<dyn Error>` or an `anyhow::Error`",
    note = "for an error type of your own, use `#[derive(Classify)]`, with `#[classify(with = ..)]` on the variant that holds the other error"
)]
pub trait ErrorPointer {
    fn pointee(&self) -> &(dyn Error + 'static);
}

#[diagnostic::do_not_recommend]
impl<E: Deref<Target: AsError>> ErrorPointer for E {
    fn pointee(&self) -> &(dyn Error + 'static) {
        self.as_error()
    }
}

/// An error that can carry a mark. Each blanket impl has a `Kind` of its own, because rustc cannot
/// see that no type matches two of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot carry a mark",
    note = "mark an `Error + Send + Sync + 'static`, a boxed error, an `anyhow::Error` or a string; for your own error type, `#[derive(Classify)]` needs no other trait"
)]
pub trait Markable<Kind> {
    type Pointer;
    fn into_pointer(self) -> Self::Pointer;
}

pub enum Concrete {}
pub enum Pointed {}
pub enum Listed {}

impl<E: Error + Send + Sync + 'static> Markable<Concrete> for E {
    type Pointer = SharedPointer;
    fn into_pointer(self) -> SharedPointer {
        Box::new(Box::<Shared>::from(self))
    }
}

// anyhow's own conversion to a box would hide the original error from downcasts. `DerefMut`
// leaves out `Arc<dyn Error>`, which is an `Error` itself.
impl<E: DerefMut<Target = Shared> + Send + Sync + 'static> Markable<Pointed> for E {
    type Pointer = SharedPointer;
    fn into_pointer(self) -> SharedPointer {
        Box::new(self)
    }
}

impl Markable<Listed> for Box<dyn Error> {
    type Pointer = Self;
    fn into_pointer(self) -> Self {
        self
    }
}

impl Markable<Listed> for String {
    type Pointer = SharedPointer;
    fn into_pointer(self) -> SharedPointer {
        Box::new(Box::<Shared>::from(self))
    }
}

impl Markable<Listed> for &str {
    type Pointer = SharedPointer;
    fn into_pointer(self) -> SharedPointer {
        self.to_owned().into_pointer()
    }
}
