//! The macros' warnings. Each is a deprecated item, whose use is the warning.

use crate::policy::{Curve, RetryPolicy};

#[deprecated = "this makes a new, full budget at each use, so it limits nothing; keep it in a `static` and write `budget = &BUDGET`. `#[allow(deprecated)]` allows this"]
pub const fn inline_budget() {}

#[deprecated = "this makes a new, closed breaker at each use, so it never opens; keep it in a `static` and write `breaker = &BREAKER`. `#[allow(deprecated)]` allows this"]
pub const fn inline_breaker() {}

#[deprecated = "the context hides the variable of this name from the body; give it another, as in `context = retry`. `#[allow(deprecated)]` allows this"]
pub const fn shadowed_argument() {}

/// The minimum may be a named constant, whose value the macro cannot see. So rustc computes this
/// parameter, which selects the deprecated function or the plain one.
pub struct Backoff<const NEVER_GROWS: bool>;

impl Backoff<false> {
    pub const fn zero_minimum() {}
}

impl Backoff<true> {
    #[deprecated = "every wait is a multiple of the minimum, so every wait is zero; write a minimum such as \"100ms\". `#[allow(deprecated)]` allows this"]
    pub const fn zero_minimum() {}
}

/// Whether the waits stay at zero although the maximum says that they should grow.
pub const fn never_grows(policy: &RetryPolicy) -> bool {
    matches!(policy.curve, Curve::Exponential { minimum, maximum, .. }
        if minimum.is_zero() && !maximum.is_zero())
}
