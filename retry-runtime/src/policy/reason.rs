//! Why a call stops.

use std::fmt;

/// Why the retries ended without a success. `Display` gives the name that events and metrics use.
///
/// ```
/// use retry_runtime::{StopReason, fixed_delay_retry};
///
/// #[fixed_delay_retry(2, "0", fallback = |_, reason| Err(reason))]
/// fn fail() -> Result<(), StopReason> { Err(StopReason::Permanent) }
///
/// assert_eq!(fail(), Err(StopReason::RetriesExhausted));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StopReason {
    /// The count is used up.
    RetriesExhausted,
    /// The error's class is permanent, or `retry_if` refused it.
    Permanent,
    /// The next wait would end at or after `max_elapsed` or the `deadline`, or the deadline passed.
    MaxElapsed,
    /// The server asked for a longer wait than `max_retry_after`.
    RetryAfterTooLong,
    /// The shared budget has no token left.
    BudgetEmpty,
    /// The `cancel` future finished.
    Cancelled,
    /// The circuit breaker is open.
    CircuitOpen,
    /// The attempt must not run again. It has called
    /// [`no_more_retries`](crate::RetryContext::no_more_retries), or a call inside it has, or a call
    /// of its family has used an [`idempotency_key`](crate::RetryContext::idempotency_key).
    NotRepeatable,
}

impl StopReason {
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::RetriesExhausted => "retries_exhausted",
            Self::Permanent => "permanent",
            Self::MaxElapsed => "max_elapsed",
            Self::RetryAfterTooLong => "retry_after_too_long",
            Self::BudgetEmpty => "budget_empty",
            Self::Cancelled => "cancelled",
            Self::CircuitOpen => "circuit_open",
            Self::NotRepeatable => "not_repeatable",
        }
    }
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl std::error::Error for StopReason {}
