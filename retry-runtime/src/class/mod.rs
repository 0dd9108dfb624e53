//! What an error says about retrying.

pub(crate) mod carrier;
pub(crate) mod chain;
pub(crate) mod mark;
pub(crate) mod registry;

use std::time::Duration;

/// What a failure means for the next attempt.
///
/// An error's class is the first of: the `classify` option, the [`Classify`] of the function's own
/// error type, the outermost [mark](crate::ClassifyExt) in its source chain, the outermost
/// `Classify` type in that chain, and `Transient`.
///
/// ```
/// use retry_runtime::{ErrorClass, classify};
///
/// assert_eq!(classify::http(404, None), ErrorClass::Permanent);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorClass {
    /// Retry after the policy's delay.
    Transient,
    /// The other side has no room for the request, as with a 503. Only a [`Limiter`](crate::Limiter)
    /// tells it from `Transient`.
    Overloaded,
    /// The other side asks for fewer requests, as with a 429. Like `Transient`, except to a limiter and under
    /// [`RetryPolicy::lambda`](crate::RetryPolicy::lambda), where it uses up no retry.
    Throttled,
    /// A throttle with a hint: wait the longer of this and the policy's delay.
    RetryAfter(Duration),
    /// Do not retry.
    Permanent,
}

/// An error type that knows its own [`ErrorClass`]. It can be [derived](macro@crate::Classify).
///
/// A derived class is also found inside anyhow, eyre and boxed errors. An impl that you write is seen
/// on the function's own error type, and inside others once you
/// [register](crate::register_classify) it.
///
/// ```
/// use retry_runtime::{Classify, ErrorClass, classify};
///
/// struct Status(u16);
///
/// impl Classify for Status {
///     fn classify(&self) -> ErrorClass {
///         classify::http(self.0, None)
///     }
/// }
///
/// assert_eq!(Status(404).classify(), ErrorClass::Permanent);
/// ```
#[diagnostic::on_unimplemented(
    note = "add `#[derive(Classify)]` to the type; for another crate's error, name a function: `#[classify(with = classify::io)]` or `.classified_by(classify::io)`; for anyhow or a boxed error, `#[classify(with = classify::marked)]`",
    note = "if this is `retrying!`, name the block's type: `-> anyhow::Result<_> {{ .. }}`"
)]
pub trait Classify {
    /// This error's class.
    fn classify(&self) -> ErrorClass;
}
