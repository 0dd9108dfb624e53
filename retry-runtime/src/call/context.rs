//! What the body can learn about its attempt.

use super::declared::Declared;
use super::failure::Failure;
use super::guarded::Guarded;
use super::idempotency;
use super::trial::Trial;
use crate::report::site::Site;
use crate::scope::frame::{CallNumber, Families, Frame, Key};
use crate::scope::{Scope, outer, stack};
use crate::time::limits::Limits;
use crate::time::platform::Instant;
use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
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
pub struct RetryContext {
    site: &'static Site,
    call: CallNumber,
    families: Families,
    block: Option<Key>,
    retry_count: u32,
    max_retry_count: Option<u32>,
    is_used_up: bool,
    previous_error: Option<String>,
    /// The attempt's limits, and the earliest end around it, as they were when it began.
    limits: (Option<Limits>, Option<Instant>),
    key: OnceLock<Box<str>>,
    has_stopped: AtomicBool,
    /// A clone may go to another task, so it takes the scope along.
    scope: Option<Scope>,
    trial: Trial,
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

    /// Whether the count or the `backoff` is used up, or the attempt has called
    /// [`no_more_retries`](Self::no_more_retries). A time limit, a budget or a permanent error can end the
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
        self.is_used_up || self.has_stopped.load(Relaxed)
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
        // A timeout may have stood still since the attempt began, which only its frame knows.
        let mut found = None;
        self.each_frame(|frame| {
            if found.is_some() || frame.number == Some(self.call) {
                let end = frame.end();
                found = Some(outer::earlier(found.flatten(), end));
            }
        });
        let (own, around) = self.limits;
        let end = found.unwrap_or_else(|| outer::earlier(own.and_then(|own| own.end()), around));
        end.map(|end| end.saturating_duration_since(Instant::now()))
    }

    /// A random UUID that is the same in each attempt of this call, and differs from call to call. A
    /// server that honours an `Idempotency-Key` header then acts once, however often it is asked.
    /// The key is for one write, so add a suffix to it for each further write of the same call.
    ///
    /// If an outer call ran its attempt again, this would be a new call with a new key. So an outer
    /// attempt of the same block, function or profile is the last once this is called. Under any other
    /// outer call, or to keep the outer call's retries, pass its key down instead.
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
        self.key.get_or_init(|| {
            self.tell_of_key(Vec::new());
            idempotency::key(self.call)
        })
    }

    /// Makes this attempt the last, because it has done what must not be done twice: output has left,
    /// or a commit was sent. If it fails, the caller gets its error.
    ///
    /// The same holds for the attempt of every attribute, `retrying!` and layer around it, and no
    /// hedge starts. Their reason is [`NotRepeatable`](crate::StopReason::NotRepeatable).
    ///
    /// ```
    /// #[retry_runtime::fixed_delay_retry(4, "0", context = ctx)]
    /// fn answer(out: &mut String) -> Result<(), &'static str> {
    ///     ctx.no_more_retries();
    ///     out.push_str("one ");
    ///     Err("the stream broke off")
    /// }
    ///
    /// let mut out = String::new();
    /// assert!(answer(&mut out).is_err());
    /// assert_eq!(out, "one ");
    /// ```
    pub fn no_more_retries(&self) {
        self.has_stopped.store(true, Relaxed);
        self.trial.no_more_retries();
        stop_around(self.site);
        self.scope.iter().for_each(|scope| scope.each(|frame| stop(frame, self.site)));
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

    fn each_frame(&self, visit: impl FnMut(&mut Frame)) {
        match &self.scope {
            Some(scope) => scope.each(visit),
            None => stack::each(visit),
        }
    }

    /// Tells the attempts of this call's family around it. To repeat one of those is to repeat this
    /// call, so each passes the word on to its own families.
    ///
    /// With no `families` to begin with, the frames inside this call's own are left alone. An inner call
    /// that was given this context keeps its retries, as the key is the same in each of them.
    fn tell_of_key(&self, mut families: Vec<Key>) {
        self.each_frame(|frame| {
            let own = frame.families.into_iter().flatten();
            if frame.number == Some(self.call) {
                frame.repeats_key = self.retry_count > 0 || self.previous_error.is_some();
                families.extend(own.chain(self.block));
            } else if own.clone().any(|family| families.contains(&family)) {
                frame.heard.key_used_by.get_or_insert(self.site);
                families.extend(own);
            }
        });
    }
}

/// Another thread, such as a scoped one, may have used the context. It has found no frames there, so
/// the calls around this one are told again.
impl Drop for RetryContext {
    #[inline]
    fn drop(&mut self) {
        if stack::is_empty() || self.scope.is_some() {
            return;
        }
        if *self.has_stopped.get_mut() {
            stop_around(self.site);
        }
        if self.key.get().is_some() {
            self.tell_of_key(self.families.into_iter().flatten().chain(self.block).collect());
        }
    }
}

impl<E, V> Failure<E, V> {
    /// Hears of a `no_more_retries` that did not find the call's frame, as one in an option does not.
    pub fn heed(&mut self, context: &RetryContext) {
        if context.has_stopped.load(Relaxed) {
            self.verdict.heard.stopped_by.get_or_insert(context.site);
        }
    }
}

/// What `#[no_retry(once)]` does at the start of the body.
pub fn no_more_retries(declared: &'static Declared) {
    stop_around(&declared.site);
}

fn stop_around(site: &'static Site) {
    stack::each(|frame| stop(frame, site));
}

fn stop(frame: &mut Frame, site: &'static Site) {
    frame.heard.stopped_by.get_or_insert(site);
}

impl Clone for RetryContext {
    fn clone(&self) -> Self {
        Self {
            previous_error: self.previous_error.clone(),
            key: self.key.clone(),
            has_stopped: self.has_stopped.load(Relaxed).into(),
            scope: Some(self.scope.clone().unwrap_or_else(Scope::current)),
            trial: self.trial.clone(),
            ..*self
        }
    }
}

/// What the context carries from one attempt to the next.
pub struct History {
    call: CallNumber,
    previous_error: Option<String>,
}

impl History {
    #[inline]
    #[expect(clippy::new_without_default, reason = "only generated code makes one")]
    pub fn new() -> Self {
        Self { call: CallNumber::new(), previous_error: None }
    }

    /// The context of the attempt that `call` has just admitted.
    #[inline]
    pub fn context(
        &self,
        call: &mut Guarded,
        declared: &'static Declared,
        is_spent: bool,
    ) -> RetryContext {
        let (retry_count, max_retry_count) =
            (call.tally.counts().retries, call.policy.max_retry_count);
        call.running.number = Some(self.call);
        RetryContext {
            site: &declared.site,
            call: self.call,
            families: call.running.families,
            block: declared.block.map(Key::of),
            retry_count,
            max_retry_count,
            is_used_up: is_spent || max_retry_count == Some(retry_count),
            previous_error: self.previous_error.clone(),
            limits: (call.running.limits, outer::earliest_end()),
            key: OnceLock::new(),
            has_stopped: false.into(),
            scope: None,
            trial: call.running.trial.started(),
        }
    }

    pub fn failed<E, V>(&mut self, failure: &mut Failure<E, V>) {
        self.previous_error = Some(failure.parts().1.to_string());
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
