//! The wait in a `RetryService`'s `poll_ready`, which is part of the request that follows it.

use crate::RetryProfile;
use crate::call::retries::for_clients::RECHECK;
use crate::time::platform::Instant;
use crate::time::wait::Alarm;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

/// A caller that waits is woken after each `RECHECK`. One that stays away for this long has given up, and
/// the next request is another's.
const ABSENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Readiness {
    /// Whether the inner service has said that it is ready.
    is_ready: bool,
    wait: Option<Waiting>,
}

struct Waiting {
    since: Instant,
    polled_at: Instant,
    alarm: Pin<Box<Alarm>>,
}

impl Readiness {
    /// Passes on the answer of the `inner` service. But once the request can only fail, this is ready
    /// without it: an error from `poll_ready` would tell the layers above that the service is dead.
    pub(super) fn poll<E>(
        &mut self,
        inner: Poll<Result<(), E>>,
        profile: &RetryProfile,
        context: &mut Context<'_>,
    ) -> Poll<Result<(), E>> {
        self.is_ready = inner.is_ready();
        if self.is_ready && self.wait.is_none() {
            return inner;
        }
        let now = Instant::now();
        self.wait.take_if(|wait| now - wait.polled_at > ABSENCE);
        let wait = self.wait.get_or_insert_with(|| Waiting {
            since: now,
            polled_at: now,
            alarm: Box::pin(Alarm::default()),
        });
        wait.polled_at = now;
        if self.is_ready {
            return inner;
        }
        if profile.guards().is_open() {
            return Poll::Ready(Ok(()));
        }
        let deadline = wait.since.checked_add(profile.settings().deadline);
        wait.alarm.as_mut().poll(deadline, Some(now + RECHECK), context).map(Ok)
    }

    /// Whether the inner service is ready for the request, and how long that has waited.
    pub(super) fn take(&mut self) -> (bool, Duration) {
        let Self { is_ready, wait } = std::mem::take(self);
        let wait = wait.filter(|wait| wait.polled_at.elapsed() <= ABSENCE);
        (is_ready, wait.map_or(Duration::ZERO, |wait| wait.polled_at - wait.since))
    }
}
