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
