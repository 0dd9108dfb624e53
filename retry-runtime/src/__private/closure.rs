//! Gives the user's blocks and closures their types.

/// Never runs. An async block cannot declare its type, but a `return` ahead of the body fixes it.
pub fn typed<R>() -> R {
    unreachable!("only called under `if false`")
}

/// One attempt of a plain function.
#[inline]
pub fn run<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// Calls an option's closure. The value comes first, so the closure needs no annotation.
#[inline]
pub fn apply<T, R>(value: &T, closure: impl FnOnce(&T) -> R) -> R {
    closure(value)
}

/// What `on_retry` may return. Other types are refused, because a future that it returned would be
/// dropped without running.
#[diagnostic::on_unimplemented(
    message = "`on_retry` must return nothing or a `Result<(), E>` with the call's error, not `{Self}`",
    label = "to await a future, write `on_retry = async |event| your_call(event).await`; to drop any other value, write `{{ let _ = value; }}`"
)]
pub trait Unit<E>: Sized {
    /// The error that ends the call.
    #[inline]
    fn error(self) -> Option<E> {
        None
    }
}

#[diagnostic::do_not_recommend]
impl<E> Unit<E> for Result<(), E> {
    #[inline]
    fn error(self) -> Option<E> {
        self.err()
    }
}

#[diagnostic::do_not_recommend]
impl<E> Unit<E> for () {}

/// For a hook that only panics.
#[diagnostic::do_not_recommend]
impl<E> Unit<E> for Never {}

/// Stable Rust can name `!` only as a function's output.
pub(super) type Never = <fn() -> ! as Function>::Output;

pub trait Function {
    type Output;
}

impl<R> Function for fn() -> R {
    type Output = R;
}

/// Takes anything that derefs to a policy. A value of another type is one error, however often it
/// is written.
#[inline]
pub fn policy(policy: &crate::RetryPolicy) -> &crate::RetryPolicy {
    policy
}

/// The same for a profile.
#[inline]
pub fn profile(profile: &crate::RetryProfile) -> &crate::RetryProfile {
    profile
}
