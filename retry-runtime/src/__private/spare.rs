//! The clone from which an argument is restored.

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

    /// The borrow checker sees that this never returns, and so lets the body move the argument.
    pub fn kept(&self) -> ! {
        unreachable!("an attempt that is retried has a spare")
    }

    #[inline]
    pub fn restored(mut self) -> T {
        self.take().unwrap_or_else(|| self.kept())
    }
}

impl<T> NoSpare<T> {
    #[inline]
    pub fn take(&mut self) -> Option<T> {
        None
    }

    #[inline]
    pub fn kept(&self) {}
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
