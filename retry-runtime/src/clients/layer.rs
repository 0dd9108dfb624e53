//! What the two layers share: one request's way through its `Retries`.

use crate::call::attempt::{Cut, Refusal};
use crate::call::retries::Shared;
use crate::report::text::Text;
use crate::scope::outer::Awaited;
use crate::{CircuitOpen, ErrorClass, LogLevel, Retries, RetryProfile, TimedOut, Wait};
use std::sync::Arc;

/// A function of the user's, if one was given.
pub(super) type Classifier<T, Class> = Option<Arc<dyn Fn(&T) -> Class + Send + Sync>>;

pub(super) struct Sending<T, E> {
    retries: Retries,
    /// The last attempt's result. The caller gets it if no time is left for the next attempt.
    last: Option<Result<T, E>>,
    timed_out: fn(TimedOut) -> E,
    open: fn(CircuitOpen) -> E,
    _awaited: Option<Awaited>,
}

impl<T, E: 'static> Sending<T, E> {
    pub(super) fn start(
        profile: Shared<RetryProfile>,
        module: &'static str,
        level: LogLevel,
        timed_out: fn(TimedOut) -> E,
        open: fn(CircuitOpen) -> E,
    ) -> Self {
        let mut retries = Retries::for_layer(profile, module).with_level(level);
        Self { _awaited: retries.awaited(), retries, last: None, timed_out, open }
    }

    #[cfg(feature = "tower")]
    pub(super) fn has_waited(&mut self, time: std::time::Duration) {
        self.retries.has_waited(time);
    }

    /// Each attempt begins with this.
    pub(super) fn prepare(&mut self) {
        self.retries.prepare();
    }

    /// Waits for the limiter, and then for `ready`. After `None`, the attempt will be refused.
    #[cfg(feature = "tower")]
    pub(super) async fn until_ready<F: Future>(&mut self, ready: F) -> Option<F::Output> {
        if !self.retries.take_turn().await {
            return None;
        }
        // A response holds its connection, which the service may be waiting for.
        self.last.take_if(|last| last.is_ok());
        self.retries.until_ready(ready).await
    }

    /// A request that `has_left` already is not refused.
    pub(super) async fn attempt(
        &mut self,
        body: impl Future<Output = Result<T, E>>,
        is_repeatable: bool,
        has_left: bool,
    ) -> Result<T, E> {
        let last = &mut self.last;
        let body = async {
            // A response holds its connection, which this attempt may need.
            *last = None;
            body.await
        };
        match (self.retries.run_prepared(body, is_repeatable, has_left).await, self.last.take()) {
            (Ok(result), _) | (Err(Cut::Refused(Refusal::Late(_))), Some(result)) => result,
            (Err(cut), _) => Err(cut.into_error(self.timed_out, self.open)),
        }
    }

    /// A response is a failure if it has a class. Gives the wait, if a retry follows.
    pub(super) fn answered(
        &mut self,
        class: Option<ErrorClass>,
        may_repeat: bool,
        text: Text<'_>,
    ) -> Option<Wait> {
        if class.is_none() {
            self.retries.succeeded();
            return None;
        }
        self.failed(class, may_repeat, text)
    }

    pub(super) fn failed(
        &mut self,
        class: Option<ErrorClass>,
        may_repeat: bool,
        text: Text<'_>,
    ) -> Option<Wait> {
        self.retries.fail(class, may_repeat, text).ok()
    }

    #[cfg(feature = "tower")]
    pub(super) fn event<'a>(
        &self,
        wait: &Wait,
        result: &'a Result<T, E>,
    ) -> crate::RetryEvent<'a, E> {
        let (delay, retry_count) = (wait.duration(), self.retries.retry_count());
        crate::RetryEvent { error: result.as_ref().err(), delay, retry_count }
    }

    /// Without a time limit another attempt is sure to follow, so the result is dropped at once.
    pub(super) fn wait(
        &mut self,
        wait: Wait,
        result: Result<T, E>,
    ) -> impl Future<Output = ()> + use<T, E> {
        self.last = self.retries.has_time_limit().then_some(result);
        self.retries.awake(wait.into_future())
    }
}
