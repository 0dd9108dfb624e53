//! A limit on retries that many calls share.

use crate::time::platform::Instant;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

/// Tokens are held in billionths, so that fractions add up without drift.
const TOKEN: u64 = 1_000_000_000;

/// The time in which an empty budget fills without any success. A job that runs rarely has too few of those.
const FILLING: Duration = Duration::from_secs(600);

/// A bucket of tokens that stops a retry storm, given to the option `budget`.
///
/// It starts full. A retry spends one token, and with none left there is no retry. Each call that
/// succeeds puts some back. It also fills with time, wholly in ten minutes, unless that refill is zero.
/// First attempts always run.
///
/// ```
/// use retry_runtime::{RetryBudget, fixed_delay_retry};
///
/// // A burst of 20 retries, then one for every ten successes.
/// static BUDGET: RetryBudget = RetryBudget::new(20, 0.1);
///
/// #[fixed_delay_retry(4, "0", budget = &BUDGET)]
/// fn call() -> Result<(), ()> { Err(()) }
///
/// call().unwrap_err();
/// assert_eq!(BUDGET.available(), 16);
/// ```
#[derive(Debug)]
pub struct RetryBudget {
    held: AtomicU64,
    capacity: AtomicU64,
    refill: AtomicU64,
    /// The time up to which it has been filled.
    filled_at: Mutex<Option<Instant>>,
}

impl RetryBudget {
    /// A full budget. Keep it in a `static` or an `Arc`: a `const` would be a new one at each use.
    ///
    /// # Panics
    ///
    /// If `refill_per_success` is negative or not a number.
    #[must_use]
    #[track_caller]
    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        reason = "the cast saturates"
    )]
    pub const fn new(capacity: u32, refill_per_success: f64) -> Self {
        assert!(
            refill_per_success >= 0.0,
            "refill_per_success must be zero or more, such as 0.1 for one retry per ten successes"
        );
        let capacity = capacity as u64 * TOKEN;
        Self {
            held: AtomicU64::new(capacity),
            capacity: AtomicU64::new(capacity),
            // Rounded up, so that three thirds make a token.
            refill: AtomicU64::new((refill_per_success * 1e9 + 0.999) as u64),
            filled_at: Mutex::new(None),
        }
    }

    /// The retries that the budget would allow now.
    ///
    /// ```
    /// assert_eq!(retry_runtime::RetryBudget::new(20, 0.1).available(), 20);
    /// ```
    #[must_use]
    pub fn available(&self) -> u32 {
        self.fill_with_time();
        u32::try_from(self.held.load(Relaxed) / TOKEN).unwrap_or(u32::MAX)
    }

    /// A full one with the same settings.
    pub(crate) fn fresh(&self) -> Self {
        let (capacity, refill) = (self.capacity.load(Relaxed), self.refill.load(Relaxed));
        Self {
            held: capacity.into(),
            capacity: capacity.into(),
            refill: refill.into(),
            filled_at: Mutex::new(None),
        }
    }

    /// Takes the settings of `newer`, and keeps as many of its tokens as fit.
    pub(crate) fn reload(&self, newer: &Self) {
        self.fill_with_time();
        let capacity = newer.capacity.load(Relaxed);
        self.capacity.store(capacity, Relaxed);
        self.refill.store(newer.refill.load(Relaxed), Relaxed);
        self.held.fetch_min(capacity, Relaxed);
    }

    /// The capacity and the refill.
    #[cfg(feature = "serde")]
    #[expect(clippy::cast_precision_loss, reason = "the refill came from an `f64`")]
    pub(crate) fn settings(&self) -> (u64, f64) {
        (self.capacity.load(Relaxed) / TOKEN, self.refill.load(Relaxed) as f64 / 1e9)
    }

    pub(crate) fn spend(&self) -> bool {
        self.fill_with_time();
        let spent = self.held.fetch_update(Relaxed, Relaxed, |held| held.checked_sub(TOKEN));
        spent.is_ok()
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.held.load(Relaxed) == self.capacity.load(Relaxed)
    }

    pub(crate) fn refill(&self) {
        self.add(self.refill.load(Relaxed));
    }

    /// A success need not come here, since the order of two additions does not matter.
    fn fill_with_time(&self) {
        let mut filled_at = self.filled_at.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        let passed = now.saturating_duration_since(filled_at.replace(now).unwrap_or(now));
        if self.refill.load(Relaxed) > 0 {
            let gained = u128::from(self.capacity.load(Relaxed)) * passed.min(FILLING).as_nanos();
            self.add(u64::try_from(gained.div_ceil(FILLING.as_nanos())).unwrap_or(u64::MAX));
        }
    }

    /// Writes nothing while the budget is full, so healthy calls do not contend.
    fn add(&self, amount: u64) {
        let capacity = self.capacity.load(Relaxed);
        let _ = self.held.fetch_update(Relaxed, Relaxed, |held| {
            (held != capacity).then(|| held.saturating_add(amount).min(capacity))
        });
    }
}
