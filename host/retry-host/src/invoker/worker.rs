//! Takes one claimed row to its settlement: runs an event, or delivers a record.

use super::pace::Load;
use crate::destination::AnyDestination;
use crate::fault::{Fault, UNREADABLE};
use crate::function::Function;
use crate::handler::EventHandler;
use crate::progress::Progress;
use crate::queue::dead_letter::letter;
use crate::report::{self, Subject};
use crate::runtime_private::caught;
use crate::stop::Stop;
use crate::store::{
    Claim, Destinations, Lane, Next, Outcome, Release, Settlement, Success, WorkerSettings,
};
use crate::verdict::{Attempt, Event, Verdict};
use crate::{Condition, InvocationRecord, LastAttempt, Store, backoff};
use retry_runtime::{ErrorClass, RetryPolicy};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use tokio::time::Instant;

const LOST: &str = "Runtime.ExitError";

pub(super) struct Worker {
    /// This worker's id in the store's list of workers.
    pub id: i64,
    pub function: Function,
    pub store: Store,
    /// The second also gives the result's JSON, for a record.
    pub handlers: [EventHandler; 2],
    pub policy: RetryPolicy,
    pub settings: WorkerSettings,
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
        // Boxed, or each task would be copied whole several times as it starts.
        let mut work = pin!(caught(async {
            match self.destination(lane) {
                Some(destination) => {
                    (Box::pin(self.deliver(destination, lane, &claim)).await, Load::Unknown)
                }
                None => Box::pin(self.attempt(&claim)).await,
            }
        }));
        let watched = poll_fn(|context| {
            polled.store(true, Relaxed);
            let poll = work.as_mut().poll(context);
            polled.store(false, Relaxed);
            poll
        });
        let (mut settlement, load) = match self.stop.within_grace(Duration::ZERO, watched).await {
            Some(Ok(finished)) => finished,
            // A panic in neither the handler nor the destination, as in a log's subscriber.
            Some(Err(_)) => {
                let lost = Outcome::Release(Release { charged: true, lapsed: false });
                (claim.lease.settle(lost), Load::Unknown)
            }
            // What shutdown cuts off goes back uncounted: the event is not to blame.
            None => (claim.release(), Load::Unknown),
        };
        let settlement = local.ledger(|ledger, now| {
            if let Some(success) = &mut settlement.success {
                success.is_overdue = ledger.is_overdue(claim.lease, now);
            }
            let settlement = Arc::new(settlement);
            ledger.finish(&settlement, now);
            settlement
        });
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
        let (was_throttled, earlier) =
            (event.progress.last_was_throttle, earlier_attempt(claim, &event.progress));
        let (settlement, wait) = match event.judge(attempt) {
            Verdict::Succeeded(record) => {
                let next = |record| record_row(Lane::SuccessRecord, &record, false);
                let success =
                    Some(Success { request_id: claim.request_id.clone(), is_overdue: false });
                let settlement = claim.lease.settle(record.map_or(Outcome::Remove, next));
                return (Settlement { success, ..settlement }, Load::Coping);
            }
            Verdict::Retry(wait) => {
                (claim.put_back(Lane::Event, wait, event.progress.write()), wait)
            }
            Verdict::GaveUp(condition) => {
                let has_run =
                    !(is_refused || claim.charged || event.progress.ended_with(UNREADABLE));
                let last = if has_run { LastAttempt::Failed } else { earlier };
                (self.give_up(claim, &event, condition, last), Duration::MAX)
            }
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
        let ending = match event.admit(self.settings.concurrency) {
            _ if claim.charged => {
                let message = "the worker was lost, or did not report within the timeout";
                Err(Fault::new(ErrorClass::Transient, LOST, message))
            }
            Err(condition) => return Some(Attempt::Refused(condition)),
            Ok(context) => {
                let handler = &self.handlers[usize::from(self.destinations(claim).on_success)];
                match self.function.invoke(handler, event.payload, context).await {
                    Ok(ending) => ending,
                    Err(error) if self.may_suit_another(claim).await => {
                        report::left_to_others(
                            event.function,
                            event.request_id,
                            Fault::unreadable_json(&error).for_log(),
                        );
                        return None;
                    }
                    Err(error) => Err(Fault::unreadable_json(&error)),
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
        let workers = self.store.backend.readers(Arc::clone(&self.function.name)).await;
        workers.map_or(true, |workers| workers.iter().any(is_untried))
    }

    /// A record is also made for another worker's destination, and that worker delivers it.
    fn destinations(&self, claim: &Claim) -> Destinations {
        self.settings.destinations.or(claim.destinations)
    }

    fn give_up(
        &self,
        claim: &Claim,
        event: &Event<'_>,
        condition: Condition,
        last: LastAttempt,
    ) -> Settlement {
        let outcome = if self.destinations(claim).on_failure {
            record_row(
                Lane::FailureRecord,
                &event.failure_record(condition),
                event.progress.last_was_throttle,
            )
        } else {
            Outcome::Remove
        };
        let dead_letter = Some(letter(&event.progress, condition, last));
        Settlement { dead_letter, ..claim.lease.settle(outcome) }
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

/// How the attempt before this claim ended.
fn earlier_attempt(claim: &Claim, progress: &Progress) -> LastAttempt {
    if claim.charged || claim.lapses > 0 || progress.ended_with(LOST) {
        LastAttempt::Unknown
    } else if progress.invocations > 0 {
        LastAttempt::Failed
    } else {
        LastAttempt::NeverRan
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
