//! The wait in a `RetryService`'s `poll_ready`, which is part of the request that follows it.

use crate::RetryProfile;
use crate::call::retries::for_tower::RECHECK;
use crate::time::platform::Instant;
use crate::time::wait::Alarm;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

/// Nobody says when a caller gives up, or when a layer above sheds its request. But a caller that still waits
/// comes back when it is woken. If it is later than this, the poll is taken for that of a new request.
const LATE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Readiness {
    /// Whether the inner service has said that it is ready.
    is_ready: bool,
    wait: Option<Waiting>,
}

struct Waiting {
    since: Instant,
    /// When the caller is to poll or to call next.
    due: Instant,
    alarm: Pin<Box<Alarm>>,
}

impl Waiting {
    fn is_given_up(&self) -> bool {
        self.due.elapsed() > LATE
    }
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
        self.wait.take_if(|wait| wait.is_given_up());
        if self.is_ready || profile.guards().is_open() {
            self.wait.iter_mut().for_each(|wait| wait.due = Instant::now());
            return if self.is_ready { inner } else { Poll::Ready(Ok(())) };
        }
        let now = Instant::now();
        let wait = self.wait.get_or_insert_with(|| Waiting {
            since: now,
            due: now,
            alarm: Box::pin(Alarm::default()),
        });
        let deadline = wait.since.checked_add(profile.settings().deadline);
        if wait.due <= now {
            wait.due =
                deadline.map_or(now + RECHECK, |deadline| deadline.clamp(now, now + RECHECK));
        }
        wait.alarm.as_mut().poll(deadline, Some(wait.due), context).map(Ok)
    }

    /// Whether the inner service is ready for the request, and how long that has waited.
    pub(super) fn take(&mut self) -> (bool, Duration) {
        let Self { is_ready, wait } = std::mem::take(self);
        (
            is_ready,
            wait.filter(|wait| !wait.is_given_up())
                .map_or(Duration::ZERO, |wait| wait.since.elapsed()),
        )
    }
}
