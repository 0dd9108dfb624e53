//! The option `progress`.

/// The highest value so far.
pub struct Progress<T>(T);

#[diagnostic::on_unimplemented(
    message = "`progress` must be a value that can be ordered, not `{Self}`",
    label = "name a number that grows with the work done, as in `progress = received.len()`"
)]
pub trait Measure: Sized {
    fn passes(&self, highest: &Self) -> bool;
}

#[diagnostic::do_not_recommend]
impl<T: PartialOrd> Measure for T {
    fn passes(&self, highest: &Self) -> bool {
        self > highest
    }
}

impl<T> Progress<T> {
    #[inline]
    pub fn new(start: T) -> Self {
        Self(start)
    }

    /// Whether `value` is a new highest.
    pub fn advance(&mut self, value: T) -> bool
    where
        T: Measure,
    {
        let advanced = value.passes(&self.0);
        if advanced {
            self.0 = value;
        }
        advanced
    }
}
