//! The waits of a `Retries` whose attempt needs a service that is ready.

use super::Retries;
use crate::call::attempt::Refusal;
use crate::time::limits::TimedOut;
use crate::time::platform::Instant;
use std::pin::pin;
use std::time::Duration;

/// A breaker tells nobody that it has opened, so a request that waits for a service looks this often.
pub(crate) const RECHECK: Duration = Duration::from_millis(250);

impl Retries {
    /// The request has waited this long for its service, ahead of the call.
    pub(crate) fn has_waited(&mut self, time: Duration) {
        self.start();
        self.call.clock.add(time);
        if !time.is_zero() {
            self.blame_the_wait();
        }
    }

    /// If the wait leaves the attempt next to no time, its cut shows nothing about the server.
    fn blame_the_wait(&mut self) {
        self.call.timing.iter_mut().for_each(|timing| timing.is_point = true);
    }

    /// Follows `prepare`, and waits for the limiter. Returns whether the attempt may still run.
    pub(crate) async fn take_turn(&mut self) -> bool {
        let (guards, _awaited) =
            (self.setup.guards(), self.call.tell_outer_calls(self.setup.guards()));
        if self.call.needs_turn(guards)
            && let Some(wait) = self.call.wait_in_line(guards)
        {
            wait.await;
        }
        self.call.running.refusal.is_none()
    }

    /// Awaits a service's readiness, which is no part of the attempt's timeout. If the deadline passes or
    /// the breaker opens first, the attempt will be refused.
    pub(crate) async fn until_ready<F: Future>(&mut self, ready: F) -> Option<F::Output> {
        let (mut ready, start) = (pin!(ready), Instant::now());
        let left = self.call.time_to_begin(self.setup.guards());
        let refusal = loop {
            if self.setup.guards().is_open() {
                break Refusal::Open;
            }
            if let Some(permit) = &self.call.running.permits.limiter {
                permit.renew_lease(None);
            }
            let next_look = Instant::now() + left.saturating_sub(start.elapsed()).min(RECHECK);
            if let Some(output) = self.awake_until(Some(next_look), ready.as_mut()).await {
                if start.elapsed() >= RECHECK {
                    self.blame_the_wait();
                }
                self.call.renew_limits();
                return Some(output);
            }
            if start.elapsed() >= left {
                break Refusal::Late(TimedOut::unsent(
                    self.call.clock.elapsed().min(self.call.timing().deadline),
                ));
            }
        };
        self.call.running.refusal = Some(refusal);
        None
    }
}
