//! Gives each of two hedged attempts its own clone of a value.

/// Makes an async block take a value by move. Without this wrapper the block would only borrow a
/// value that is `Copy`.
pub struct Own<T>(pub T);

impl<T> Own<T> {
    #[inline]
    pub fn into_inner(self) -> T {
        self.0
    }
}

#[diagnostic::on_unimplemented(
    message = "`hedge` runs two attempts at once, and each needs its own `{Self}`, which is not `Clone`",
    label = "take this by reference or in an `Arc`, or make it `Clone`"
)]
pub trait Hedged: Sized {
    fn own(&self) -> Own<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: Clone> Hedged for T {
    #[inline]
    fn own(&self) -> Own<T> {
        Own(self.clone())
    }
}
