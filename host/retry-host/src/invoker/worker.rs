//! Takes one claimed row to its settlement: runs an event, or delivers a record.

use super::pace::Load;
use crate::destination::AnyDestination;
use crate::fault::{Fault, truncated};
use crate::function::Function;
use crate::handler::EventHandler;
use crate::progress::Progress;
use crate::queue::dead_letter::Details;
use crate::record::{RequestContext, Response};
use crate::report::{self, Subject};
use crate::runtime_private::{Counts, caught};
use crate::step::EventRetries;
use crate::stop::Stop;
use crate::store::{Claim, Lane, Next, Outcome, Release, Settlement};
use crate::{Condition, InvocationContext, InvocationRecord, Store, backoff, json};
use retry_runtime::{ErrorClass, RetryPolicy};
use serde_json::value::{RawValue, to_raw_value};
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
            // A panic outside the handler, as when one of its values is dropped.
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
        let (mut progress, started) = (Progress::read(&claim.progress), Instant::now());
        let retries = EventRetries {
            function: &self.function.name,
            request_id: &claim.request_id,
            policy: &self.policy,
            counts: progress.counts(),
        };
        let result = if claim.charged {
            let message = "the worker was lost, or did not report within the timeout";
            Err(Fault::new(ErrorClass::Transient, "Runtime.ExitError", message))
        } else if self.concurrency == 0 {
            return (
                self.refuse(claim, &progress, Condition::ZeroReservedConcurrency),
                Load::Unknown,
            );
        } else if retries.is_too_old(claim.age) {
            return (self.refuse(claim, &progress, Condition::EventAgeExceeded), Load::Unknown);
        } else {
            let context = InvocationContext {
                request_id: claim.request_id.clone(),
                retry_count: progress.retries,
                event_age: claim.age,
            };
            match self.function.invoke(&self.handler, &claim.payload, context).await {
                Ok(result) => result,
                Err(error) if self.may_suit_another(claim).await => {
                    report::left_to_others(
                        &self.function.name,
                        &claim.request_id,
                        &error.to_string(),
                    );
                    return (
                        claim.lease.settle(Outcome::Unreadable { worker: self.id }),
                        Load::Unknown,
                    );
                }
                Err(error) => Err(Fault::unreadable(error)),
            }
        };
        progress.invocations = progress.invocations.saturating_add(1);

        let fault = match result {
            Ok(result) => {
                retries.succeeded();
                return (self.succeed(claim, &progress, result), Load::Coping);
            }
            Err(fault) => fault,
        };
        report::attempt_failed(&self.function.name, fault.is_throttle());
        let age = claim.age + started.elapsed();
        let decision = retries.failed(age, fault.class, &fault.payload.error_message);
        let delay = decision.map_or(Duration::MAX, |(delay, _)| delay);
        let load = match (fault.is_throttle(), progress.last_was_throttle) {
            (false, _) => Load::Coping,
            (true, false) => Load::Throttled(delay),
            (true, true) => Load::Unknown,
        };
        progress.note(fault);
        let settlement = match decision {
            Ok((delay, counts)) => {
                Counts { retries: progress.retries, throttles: progress.throttles } = counts;
                claim.put_back(Lane::Event, delay, progress.write())
            }
            Err(condition) => self.give_up(claim, &progress, condition),
        };
        (settlement, load)
    }

    /// Whether the function has a worker that has not yet failed to read the event. During a deploy
    /// that may be a newer one. If the store cannot list the workers, this assumes that there is
    /// one.
    async fn may_suit_another(&self, claim: &Claim) -> bool {
        let is_untried = |worker: &i64| *worker != self.id && !claim.refused_by.contains(worker);
        let workers = self.store.backend.workers(Arc::clone(&self.function.name)).await;
        workers.map_or(true, |workers| workers.iter().any(is_untried))
    }

    fn succeed(
        &self,
        claim: &Claim,
        progress: &Progress,
        result: Option<Box<RawValue>>,
    ) -> Settlement {
        claim.lease.settle(result.map_or(Outcome::Remove, |result| {
            self.record(claim, progress, Condition::Success, Response::Result(result))
        }))
    }

    /// Gives up on an event without running it.
    fn refuse(&self, claim: &Claim, progress: &Progress, condition: Condition) -> Settlement {
        report::gave_up(
            &self.function.name,
            Subject::event(&claim.request_id),
            1,
            condition,
            message(progress, condition),
        );
        self.give_up(claim, progress, condition)
    }

    fn give_up(&self, claim: &Claim, progress: &Progress, condition: Condition) -> Settlement {
        let details = Details {
            condition,
            error_code: if progress.last_error.is_none() || progress.last_was_throttle {
                429
            } else {
                200
            },
            error_message: truncated(message(progress, condition), 1024).to_owned(),
            failed_at_ms: UNIX_EPOCH
                .elapsed()
                .map_or(0, |since| since.as_millis().try_into().unwrap_or(0)),
        };
        let response = progress.last_error.as_ref().map_or(Response::NeverRan, Response::Error);
        let outcome = match self.function.on_failure {
            Some(_) => self.record(claim, progress, condition, response),
            None => Outcome::Remove,
        };
        Settlement { dead_letter: Some(json::ascii(&details)), ..claim.lease.settle(outcome) }
    }

    /// Turns the event's row into its record's, so that no crash can come between the two.
    fn record(
        &self,
        claim: &Claim,
        progress: &Progress,
        condition: Condition,
        response: Response<'_>,
    ) -> Outcome {
        let request = RequestContext {
            request_id: claim.request_id.clone(),
            function_arn: self.function.name.to_string(),
            condition,
            approximate_invoke_count: progress.invocations,
        };
        // Damaged bytes go in as a string. The dead letter has them exactly.
        let event = serde_json::from_slice(&claim.payload)
            .or_else(|_| to_raw_value(&String::from_utf8_lossy(&claim.payload)));
        let record = InvocationRecord::new(request, event.unwrap_or_default(), response);
        Outcome::Next(Next {
            lane: if condition == Condition::Success {
                Lane::SuccessRecord
            } else {
                Lane::FailureRecord
            },
            delay: Duration::ZERO,
            progress: if condition != Condition::Success && progress.last_was_throttle {
                Progress { last_was_throttle: true, ..Progress::default() }.write()
            } else {
                String::new()
            },
            payload: Some(serde_json::to_vec(&record).unwrap_or_default()),
            lapses: 0,
        })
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

fn message(progress: &Progress, condition: Condition) -> &str {
    progress.last_message().unwrap_or(condition.why_it_never_ran())
}
