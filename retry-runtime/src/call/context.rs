//! What the body can learn about its attempt.

use super::idempotency;
use super::parts::Parts;
use super::plan::{Declared, Plan};
use super::state::Call;
use super::verdict::Failed;
use crate::report::site::Site;
use crate::time::around::earliest_end;
use crate::time::clock::Clock;
use crate::time::platform::Instant;
use crate::time::timeout::{Limit, TimeLimit};
use std::fmt;
use std::sync::OnceLock;
use std::time::Duration;

/// The state of the retries, bound in the body by the option `context = ctx`.
///
/// ```
/// use retry_runtime::fixed_delay_retry;
///
/// #[fixed_delay_retry(4, "0", context = ctx)]
/// fn warm_up() -> Result<String, &'static str> {
///     match ctx.previous_error() {
///         None => Err("cold"),
///         Some(error) => Ok(format!("{} was {error}", ctx.function_name())),
///     }
/// }
///
/// assert_eq!(warm_up().unwrap(), "warm_up was cold");
/// ```
#[derive(Clone)]
pub struct RetryContext {
    site: &'static Site<'static>,
    retry_count: u32,
    max_retry_count: Option<u32>,
    previous_error: Option<String>,
    end: Option<Instant>,
    call_number: u64,
    key: OnceLock<Box<str>>,
}

impl RetryContext {
    /// The retries used so far: 0 in the first attempt. A throttle under
    /// [`RetryPolicy::lambda`](crate::RetryPolicy::lambda) uses none.
    ///
    /// ```
    /// #[retry_runtime::fixed_delay_retry(2, "0", context = ctx)]
    /// fn fail() -> Result<(), u32> { Err(ctx.retry_count()) }
    /// assert_eq!(fail(), Err(2));
    /// ```
    #[must_use]
    pub fn retry_count(&self) -> u32 {
        self.retry_count
    }

    /// The most retries, or `None` for no limit.
    ///
    /// ```
    /// #[retry_runtime::fixed_delay_retry(-1, "1s", context = ctx)]
    /// fn most() -> Result<Option<u32>, ()> { Ok(ctx.max_retry_count()) }
    /// assert_eq!(most(), Ok(None));
    /// ```
    #[must_use]
    pub fn max_retry_count(&self) -> Option<u32> {
        self.max_retry_count
    }

    /// Whether the count is used up. A time limit, a budget or a permanent error can end the
    /// retries earlier, and `progress` can start the count again.
    ///
    /// ```
    /// #[retry_runtime::fixed_delay_retry(2, "0", context = ctx)]
    /// fn source() -> Result<&'static str, ()> {
    ///     if ctx.is_last_attempt() { Ok("replica") } else { Err(()) }
    /// }
    /// assert_eq!(source(), Ok("replica"));
    /// ```
    #[must_use]
    pub fn is_last_attempt(&self) -> bool {
        self.max_retry_count == Some(self.retry_count)
    }

    /// The time until this attempt is cut: by its `timeout`, its call's `deadline`, or those of a
    /// call around it. It is `None` if nothing limits the attempt.
    ///
    /// ```
    /// # use std::{io, time::Duration};
    /// #[retry_runtime::fixed_delay_retry(2, "1s", timeout = "30s", deadline = "10s", context = ctx)]
    /// async fn left() -> io::Result<Option<Duration>> { Ok(ctx.remaining()) }
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)]
    /// # async fn main() {
    /// assert_eq!(left().await.unwrap(), Some(Duration::from_secs(10)));
    /// # }
    /// ```
    #[must_use]
    pub fn remaining(&self) -> Option<Duration> {
        self.end.map(|end| end.saturating_duration_since(Instant::now()))
    }

    /// A random UUID that is the same in each attempt of this call, and differs from call to call. A
    /// server that honours an `Idempotency-Key` header then acts once, however often it is asked.
    ///
    /// A call inside a retried call is a new one in each of that call's attempts. To cover those
    /// too, pass the outer call's key down.
    ///
    /// ```
    /// #[retry_runtime::fixed_delay_retry(1, "0", context = ctx)]
    /// fn pay(keys: &mut Vec<String>) -> Result<(), ()> {
    ///     keys.push(ctx.idempotency_key().to_owned());
    ///     Err(())
    /// }
    ///
    /// let mut keys = Vec::new();
    /// pay(&mut keys).unwrap_err();
    /// assert_eq!(keys[0], keys[1]);
    /// ```
    #[must_use]
    pub fn idempotency_key(&self) -> &str {
        self.key.get_or_init(|| idempotency::key(self.call_number))
    }

    /// The function's name, without its module or type.
    ///
    /// ```
    /// #[retry_runtime::fixed_delay_retry(2, "1s", context = ctx)]
    /// fn greet() -> Result<String, ()> { Ok(ctx.function_name().to_owned()) }
    /// assert_eq!(greet().unwrap(), "greet");
    /// ```
    #[must_use]
    pub fn function_name(&self) -> &str {
        self.site.function()
    }

    /// The previous attempt's error as text: its `Display`, else its `Debug`, else its type's name.
    ///
    /// ```
    /// #[retry_runtime::fixed_delay_retry(1, "0", context = ctx)]
    /// fn echo() -> Result<String, u8> { ctx.previous_error().map(str::to_owned).ok_or(7) }
    /// assert_eq!(echo().unwrap(), "7");
    /// ```
    #[must_use]
    pub fn previous_error(&self) -> Option<&str> {
        self.previous_error.as_deref()
    }
}

/// What the context carries from one attempt to the next.
pub struct History {
    call_number: u64,
    previous_error: Option<String>,
}

impl History {
    #[inline]
    #[expect(clippy::new_without_default, reason = "only generated code makes one")]
    pub fn new() -> Self {
        Self { call_number: idempotency::call_number(), previous_error: None }
    }

    #[inline]
    pub fn context<P: Parts>(
        &self,
        call: &Call<P>,
        declared: &'static Declared,
        plan: Plan<'_>,
    ) -> RetryContext {
        let limit = P::Limit::IS_SET.then(|| call.clock.limit(plan.timeout, !call.has_retried()));
        RetryContext {
            site: &declared.site,
            call_number: self.call_number,
            key: OnceLock::new(),
            retry_count: call.tally.counts().retries,
            max_retry_count: plan.policy.max_retry_count,
            end: limit.and_then(Limit::end).into_iter().chain(earliest_end()).min(),
            previous_error: self.previous_error.clone(),
        }
    }

    pub fn failed(&mut self, failure: &impl Failed) {
        self.previous_error = Some(failure.text().to_string());
    }
}

#[expect(clippy::missing_fields_in_debug, reason = "the name stands for the site")]
impl fmt::Debug for RetryContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryContext")
            .field("function_name", &self.function_name())
            .field("retry_count", &self.retry_count)
            .field("max_retry_count", &self.max_retry_count)
            .field("previous_error", &self.previous_error)
            .finish()
    }
}
