//! `#[classify(retry_after)]`.

use crate::ErrorClass;
use std::time::Duration;

#[diagnostic::on_unimplemented(
    message = "a `retry_after` field must be a `Duration` or an `Option<Duration>`, not `{Self}`",
    label = "change this type, or convert it: `#[classify(with = your_function)]`"
)]
pub trait Hint {
    fn class(&self) -> ErrorClass;
}

impl Hint for Duration {
    fn class(&self) -> ErrorClass {
        ErrorClass::RetryAfter(*self)
    }
}

impl Hint for Option<Duration> {
    fn class(&self) -> ErrorClass {
        self.map_or(ErrorClass::Throttled, ErrorClass::RetryAfter)
    }
}
