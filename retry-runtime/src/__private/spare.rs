//! The clone from which an argument is restored.

use super::closure::Never;
use super::probe::{Choice0, Choice1};
use std::marker::PhantomData;

/// A clone to restore an argument from. It is empty only in the last attempt.
pub struct Spare<T>(Option<T>);

/// Stands for the spare of an argument that is not `Clone`.
pub struct NoSpare<T>(PhantomData<fn() -> T>);

impl<T: Clone> Choice0<'_, T> {
    #[inline]
    pub fn retry_spare(&self, needed: bool) -> Spare<T> {
        self.value().spare(needed)
    }
}

impl<T> Choice1<'_, T> {
    #[inline]
    pub fn retry_spare(&self, _needed: bool) -> NoSpare<T> {
        NoSpare(PhantomData)
    }
}

impl<T> Spare<T> {
    #[inline]
    pub fn take(&mut self) -> Option<T> {
        self.0.take()
    }

    /// Settles that [`kept`] never returns.
    #[inline]
    pub fn accept(&self, clone: T, _kept: fn() -> !) -> T {
        clone
    }

    #[inline]
    pub fn restored(mut self) -> T {
        self.take().unwrap_or_else(|| missing())
    }
}

impl<T> NoSpare<T> {
    #[inline]
    pub fn take(&mut self) -> Option<T> {
        None
    }

    #[inline]
    pub fn accept(&self, clone: T, _kept: fn()) -> T {
        clone
    }
}

/// Runs where an argument has no spare. If the argument is `Clone`, `R` is `!`: the borrow checker then
/// sees that this never returns, and so lets the body move the argument.
#[inline]
pub fn kept<R: Kept>() -> R {
    R::kept()
}

pub trait Kept {
    fn kept() -> Self;
}

impl Kept for () {
    #[inline]
    fn kept() {}
}

impl Kept for Never {
    fn kept() -> Self {
        missing()
    }
}

fn missing() -> ! {
    unreachable!("an attempt that is retried has a spare")
}

#[diagnostic::on_unimplemented(
    message = "this `mut` argument cannot be restored for a retry: `{Self}` is not `Clone`",
    label = "a retry would see the changes that the failed attempt made",
    note = "if that is what you want, name the argument in the attribute's `keep(..)`; otherwise make it `Clone`, or create it inside the body"
)]
pub trait Restorable: Sized {
    fn spare(&self, needed: bool) -> Spare<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: Clone> Restorable for T {
    #[inline]
    fn spare(&self, needed: bool) -> Spare<T> {
        Spare(needed.then(|| self.clone()))
    }
}
