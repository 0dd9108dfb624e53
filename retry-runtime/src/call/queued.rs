//! A call's wait for its limiter.

use super::parts::{Part, Parts};
use super::plan::Plan;
use super::state::Call;
use crate::guard::breaker::state::CircuitState;
use crate::guard::limiter::Limiter;
use crate::guard::limiter::permit::Permit;
use crate::guard::limiter::queue::Patience;
use crate::policy::RetryPolicy;
use crate::time::clock::Clock;
use crate::time::wait::Wait;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

/// Boxed, so that a call under an idle limiter carries no room for it.
type Waiting = Pin<Box<dyn Future<Output = Permit> + Send + Sync>>;

pub struct Queued<'a, P: Parts> {
    call: &'a mut Call<P>,
    waiting: Option<Waiting>,
}

impl<P: Parts> Call<P> {
    /// Waits for the limiter, but not past the deadline. Only that can end a first attempt's wait, as
    /// the call has no error yet.
    #[inline]
    pub fn queue(&mut self, plan: Plan<'_>) -> Queued<'_, P> {
        let mut waiting = None;
        if let Some(limiter) = plan.limiter.filter(|limiter| !limiter.is_idle())
            && self.pass.permit.get().is_some_and(|permit| !permit.is_held() && !permit.is_denied())
        {
            // An open breaker fails a call at once, and not after a wait.
            if let Some(admission) = self.pass.admission.get()
                && plan.breaker.is_some_and(|breaker| breaker.state() == CircuitState::Open)
            {
                admission.refuse();
            } else {
                let left = self.clock.deadline().saturating_sub(self.clock.elapsed());
                waiting = Some(waiting_for(None, Some(limiter), plan.policy, left));
            }
        }
        Queued { call: self, waiting }
    }

    /// The wait ahead of a retry and then for the limiter, for a call that may stop during either.
    pub fn wait_and_queue(&mut self, plan: Plan<'_>, wait: Wait) -> Queued<'_, P> {
        // The clock has already counted a wait that a test skips.
        let slept = wait.duration().saturating_sub(wait.skipped().unwrap_or_default());
        let left = self.clock.time_left(plan.policy.max_elapsed).saturating_sub(slept);
        Queued {
            waiting: Some(waiting_for(Some(wait), plan.limiter, plan.policy, left)),
            call: self,
        }
    }
}

/// `left` is the time that the call has left after `wait`.
#[cold]
fn waiting_for(
    wait: Option<Wait>,
    limiter: Option<&Limiter>,
    policy: &RetryPolicy,
    left: Duration,
) -> Waiting {
    let patience = Patience { left, longest_pause: policy.longest_hint().unwrap_or(Duration::MAX) };
    let turn = limiter.map(Limiter::turn);
    Box::pin(async move {
        if let Some(wait) = wait {
            wait.await;
        }
        let Some(turn) = turn else { return Permit::default() };
        turn.wait(patience).await
    })
}

impl<P: Parts> Future for Queued<'_, P> {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let Self { call, waiting } = self.get_mut();
        let Some(waiting) = waiting else { return Poll::Ready(()) };
        let permit = ready!(waiting.as_mut().poll(context));
        call.tally.waited();
        if let Some(held) = call.pass.permit.get() {
            *held = permit;
        }
        Poll::Ready(())
    }
}
