//! Takes one claimed row to its settlement: runs an event, or delivers a record.

use super::pace::Load;
use crate::destination::AnyDestination;
use crate::fault::{Fault, truncated};
use crate::function::Function;
use crate::handler::EventHandler;
use crate::progress::Progress;
use crate::queue::dead_letter::Details;
use crate::report::{self, Subject};
use crate::runtime_private::caught;
use crate::stop::Stop;
use crate::store::{Claim, Lane, Next, Outcome, Release, Settlement};
use crate::verdict::{Attempt, Event, Verdict};
use crate::{Condition, InvocationRecord, Store, backoff, json};
use retry_runtime::{ErrorClass, RetryPolicy};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, UNIX_EPOCH};
use tokio::time::Instant;

pub(super) struct Worker {
    /// This worker's id in the store's list of workers.
    pub id: i64,
    pub function: Function,
    pub store: Store,
    pub handler: EventHandler,
    pub policy: RetryPolicy,
    pub concurrency: usize,
    pub on_success: Option<AnyDestination>,
    pub stop: Stop,
}

impl Worker {
    fn destination(&self, lane: Lane) -> Option<&AnyDestination> {
        match lane {
            Lane::Event => None,
            Lane::SuccessRecord => self.on_success.as_ref(),
            Lane::FailureRecord => self.function.on_failure.as_ref(),
        }
    }

    /// Returns `None` if the claim was given back to the store before this task began to run.
    pub(super) async fn work(
        &self,
        lane: Lane,
        claim: Claim,
        limit: Duration,
    ) -> Option<(Arc<Settlement>, Load)> {
        let (local, polled) = (&self.store.local, Arc::new(AtomicBool::new(false)));
        if !local.ledger(|ledger, now| ledger.start(claim.lease, limit, Arc::clone(&polled), now)) {
            return None;
        }
        let mut work = pin!(caught(async {
            match self.destination(lane) {
                Some(destination) => (self.deliver(destination, lane, &claim).await, Load::Unknown),
                None => self.attempt(&claim).await,
            }
        }));
        let watched = poll_fn(|context| {
            polled.store(true, Relaxed);
            let poll = work.as_mut().poll(context);
            polled.store(false, Relaxed);
            poll
        });
        let (settlement, load) = match self.stop.within_grace(Duration::ZERO, watched).await {
            Some(Ok(finished)) => finished,
            // A panic in neither the handler nor the destination, as in a log's subscriber.
            Some(Err(_)) => {
                let lost = Outcome::Release(Release { charged: true, lapsed: false });
                (claim.lease.settle(lost), Load::Unknown)
            }
            // What shutdown cuts off goes back uncounted: the event is not to blame.
            None => (claim.release(), Load::Unknown),
        };
        let settlement = Arc::new(settlement);
        local.ledger(|ledger, now| ledger.finish(&settlement, now));
        Some((settlement, load))
    }

    async fn attempt(&self, claim: &Claim) -> (Settlement, Load) {
        let mut event = Event {
            function: &self.function.name,
            policy: &self.policy,
            request_id: &claim.request_id,
            payload: &claim.payload,
            age: claim.age,
            progress: Progress::read(&claim.progress),
            broker_limits: None,
        };
        let Some(attempt) = self.invoke(claim, &event).await else {
            return (claim.lease.settle(Outcome::Unreadable { worker: self.id }), Load::Unknown);
        };
        let is_refused = matches!(attempt, Attempt::Refused(_));
        let was_throttled = event.progress.last_was_throttle;
        let (settlement, wait) = match event.judge(attempt) {
            Verdict::Succeeded(record) => {
                let next = |record| record_row(Lane::SuccessRecord, &record, false);
                return (claim.lease.settle(record.map_or(Outcome::Remove, next)), Load::Coping);
            }
            Verdict::Retry(wait) => {
                (claim.put_back(Lane::Event, wait, event.progress.write()), wait)
            }
            Verdict::GaveUp(condition) => (self.give_up(claim, &event, condition), Duration::MAX),
        };
        let load = match (is_refused, event.progress.last_was_throttle, was_throttled) {
            (false, false, _) => Load::Coping,
            (false, true, false) => Load::Throttled(wait),
            _ => Load::Unknown,
        };
        (settlement, load)
    }

    /// `None` if this worker cannot read the event, and leaves it to the others.
    async fn invoke(&self, claim: &Claim, event: &Event<'_>) -> Option<Attempt> {
        let started = Instant::now();
        let ending = match event.admit(self.concurrency) {
            _ if claim.charged => {
                let message = "the worker was lost, or did not report within the timeout";
                Err(Fault::new(ErrorClass::Transient, "Runtime.ExitError", message))
            }
            Err(condition) => return Some(Attempt::Refused(condition)),
            Ok(context) => {
                match self.function.invoke(&self.handler, event.payload, context).await {
                    Ok(ending) => ending,
                    Err(error) if self.may_suit_another(claim).await => {
                        report::left_to_others(
                            event.function,
                            event.request_id,
                            &error.to_string(),
                        );
                        return None;
                    }
                    Err(error) => Err(Fault::unreadable(error)),
                }
            }
        };
        Some(Attempt::Made(ending, started.elapsed()))
    }

    /// Whether the function has a worker that has not yet failed to read the event. During a deploy
    /// that may be a newer one. If the store cannot list the workers, this assumes that there is
    /// one.
    async fn may_suit_another(&self, claim: &Claim) -> bool {
        let is_untried = |worker: &i64| *worker != self.id && !claim.refused_by.contains(worker);
        let workers = self.store.backend.workers(Arc::clone(&self.function.name)).await;
        workers.map_or(true, |workers| workers.iter().any(is_untried))
    }

    fn give_up(&self, claim: &Claim, event: &Event<'_>, condition: Condition) -> Settlement {
        let Progress { ref last_error, last_was_throttle, .. } = event.progress;
        let details = Details {
            condition,
            error_code: if last_error.is_none() || last_was_throttle { 429 } else { 200 },
            error_message: truncated(event.cause(condition), 1024).to_owned(),
            failed_at_ms: UNIX_EPOCH
                .elapsed()
                .map_or(0, |since| since.as_millis().try_into().unwrap_or(0)),
        };
        let outcome = match self.function.on_failure {
            Some(_) => {
                record_row(Lane::FailureRecord, &event.failure_record(condition), last_was_throttle)
            }
            None => Outcome::Remove,
        };
        Settlement { dead_letter: Some(json::ascii(&details)), ..claim.lease.settle(outcome) }
    }

    async fn deliver(&self, destination: &AnyDestination, lane: Lane, claim: &Claim) -> Settlement {
        let mut progress = Progress::read(&claim.progress);
        let record = match serde_json::from_slice::<InvocationRecord>(&claim.payload) {
            // A record that crashes its destination must back off like one that fails there.
            Ok(_) if claim.charged => Err("the worker was lost during the delivery".to_owned()),
            Ok(record) => Ok(record.throttled(progress.last_was_throttle)),
            Err(error) => Err(format!("the stored record cannot be read: {error}")),
        };
        let is_taken = match record {
            Ok(record) => {
                self.function.offer(destination, Subject::event(&claim.request_id), record).await
            }
            Err(error) => {
                report::delivery_failed(
                    &self.function.name,
                    Subject::event(&claim.request_id),
                    &error,
                );
                false
            }
        };
        if is_taken {
            return claim.lease.settle(Outcome::Remove);
        }
        progress.retries = progress.retries.saturating_add(1);
        claim.put_back(lane, backoff::after(progress.retries), progress.write())
    }
}

/// Turns the event's row into its record's, so that no crash can come between the two.
fn record_row(lane: Lane, record: &InvocationRecord, last_was_throttle: bool) -> Outcome {
    let progress = Progress { last_was_throttle, ..Progress::default() };
    Outcome::Next(Next {
        lane,
        delay: Duration::ZERO,
        progress: if last_was_throttle { progress.write() } else { String::new() },
        payload: Some(serde_json::to_vec(record).unwrap_or_default()),
        lapses: 0,
    })
}
