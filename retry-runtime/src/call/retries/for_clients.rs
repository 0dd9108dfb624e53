//! What the layers, `Download` and `resuming` need of `Retries` beyond its public methods.

#![allow(dead_code, reason = "each feature uses another part")]

use super::{Retries, Shared, Source};
use crate::call::attempt::within;
use crate::profile::RetryProfile;
use crate::scope::frame::{Heard, Told};
use crate::scope::outer::Awaited;
use crate::time::limits::TimedOut;
use crate::time::platform::Instant;
use std::time::Duration;

impl Retries {
    /// Events and metrics give the profile's name as the function, and `module` as the module.
    pub(crate) fn for_layer(profile: Shared<RetryProfile>, module: &'static str) -> Self {
        let mut retries = Self::of(Source::Profile(profile));
        (retries.setup.site.module, retries.setup.line) = (module, None);
        retries
    }

    /// While the result lives, the calls around this code treat it as an inner call that they await.
    /// All that it awaits outside an attempt must then go through `awake` or `unless_silent`.
    pub(crate) fn awaited(&mut self) -> Option<Awaited> {
        self.start();
        self.call.tell_outer_calls(self.setup.guards())
    }

    /// Awaits `work` so that the calls around this code see that it is still polled.
    pub(crate) fn awake<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        let work = self.awake_until(None, work);
        async move { work.await.expect("it has no end") }
    }

    /// The same, but not past `end`.
    pub(crate) fn awake_until<F: Future>(
        &self,
        end: Option<Instant>,
        work: F,
    ) -> impl Future<Output = Option<F::Output>> + use<F> {
        within(end, self.call.running.families, work)
    }

    pub(crate) fn has_time_limit(&mut self) -> bool {
        self.call.driver(self.setup.guards()).time_left() != Duration::MAX
    }

    /// The attempt has opened a stream. Whether it is a success shows only later, but the server has
    /// accepted it, so its seat is free. The time for which the stream stays open is no part of the deadline.
    pub(crate) fn opened(&mut self) {
        let running = &mut self.call.running;
        let heard = running.frame(|frame| frame.heard);
        running.permits.leave_seat();
        if let Some(limiter) = self.setup.guards().limiter {
            limiter.succeeded(
                running.permits.limiter.take().as_deref(),
                &heard,
                self.call.clock.elapsed(),
            );
        }
        let heard = Heard { told_limiter: Some(Told::Success), key_used_by: None, ..heard };
        running.frame(|frame| frame.heard = heard);
        self.call.clock.stop();
    }

    /// Awaits the next part of a stream that has been silent `since` then, but not past the timeout.
    pub(crate) async fn unless_silent<F: Future>(
        &mut self,
        since: Instant,
        next: F,
    ) -> Result<F::Output, TimedOut> {
        self.start();
        let timeout = self.call.timing().timeout;
        within(since.checked_add(timeout), self.call.running.families, next)
            .await
            .ok_or(TimedOut::timeout(timeout))
    }
}

#[cfg(test)]
mod tests {
    use super::super::UNLIMITED;
    use super::{Retries, Told};
    use crate::RetryPolicy;

    #[test]
    fn a_stream_that_is_open_has_told_the_limiter_and_may_be_opened_under_a_new_key() {
        let mut retries = Retries::new(RetryPolicy::lambda());
        retries.call.running.frame(|frame| frame.heard.key_used_by = Some(&UNLIMITED.site));
        retries.opened();
        let heard = retries.call.running.end();
        assert!(heard.told_limiter == Some(Told::Success) && heard.culprit().is_none());
    }
}
