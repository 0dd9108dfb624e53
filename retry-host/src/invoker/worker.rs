//! Takes one claimed row to its settlement: runs an event, or delivers a record.

use super::InvocationContext;
use super::dead_letter::Details;
use super::progress::Progress;
use crate::destination::AnyDestination;
use crate::fault::{Fault, guarded, truncated};
use crate::record::{RequestContext, Response};
use crate::report::{self, Subject};
use crate::runtime::Counts;
use crate::step::EventRetries;
use crate::stop::Stop;
use crate::store::{Claim, Lane, Next, Settlement};
use crate::{BoxFuture, Condition, InvocationRecord, backoff};
use retry_runtime::{ErrorClass, RetryPolicy};
use serde_json::value::{RawValue, to_raw_value};
use std::time::{Duration, UNIX_EPOCH};
use tokio::time::{Instant, timeout};

/// The handler, from an event's JSON to its result's, if there is a destination for that.
pub(super) type Handler = Box<
    dyn Fn(&[u8], InvocationContext) -> BoxFuture<Result<Option<Box<RawValue>>, Fault>>
        + Send
        + Sync,
>;

pub(super) struct Worker {
    pub function: String,
    pub handler: Handler,
    pub policy: RetryPolicy,
    pub concurrency: usize,
    pub timeout: Duration,
    pub on_success: Option<AnyDestination>,
    pub on_failure: Option<AnyDestination>,
    pub stop: Stop,
}

/// What an attempt says about the handler's load.
#[derive(Clone, Copy)]
pub(super) enum Load {
    Unknown,
    Coping,
    /// With the wait that the event was given.
    Throttled(Duration),
}

impl Worker {
    pub(super) fn destination(&self, lane: Lane) -> Option<&AnyDestination> {
        match lane {
            Lane::Event => None,
            Lane::SuccessRecord => self.on_success.as_ref(),
            Lane::FailureRecord => self.on_failure.as_ref(),
        }
    }

    pub(super) async fn work(&self, lane: Lane, claim: Claim) -> (Settlement, Load) {
        let work = async {
            match self.destination(lane) {
                Some(destination) => (self.deliver(destination, lane, &claim).await, Load::Unknown),
                None => self.attempt(&claim).await,
            }
        };
        // What shutdown cuts off goes back uncounted: the event is not to blame.
        let finished = self.stop.within_grace(Duration::ZERO, work).await;
        finished.unwrap_or_else(|| {
            (claim.put_back(lane, Duration::ZERO, claim.progress.clone()), Load::Unknown)
        })
    }

    async fn attempt(&self, claim: &Claim) -> (Settlement, Load) {
        let (mut progress, started) = (Progress::read(&claim.progress), Instant::now());
        let retries = EventRetries {
            function: &self.function,
            request_id: &claim.request_id,
            policy: &self.policy,
            counts: progress.counts(),
        };
        let result = if claim.lapsed {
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
            self.invoke(claim, progress.retries).await
        };
        progress.invocations = progress.invocations.saturating_add(1);

        let fault = match result {
            Ok(result) => {
                retries.succeeded();
                return (self.succeed(claim, &progress, result), Load::Coping);
            }
            Err(fault) => fault,
        };
        report::attempt_failed(&self.function, fault.is_throttle());
        let age = claim.age + started.elapsed();
        let decision = retries.failed(age, fault.class, &fault.payload.error_message);
        let delay = decision.map_or(Duration::MAX, |(delay, _)| delay);
        let load = if fault.is_throttle() { Load::Throttled(delay) } else { Load::Coping };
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

    async fn invoke(
        &self,
        claim: &Claim,
        retry_count: u32,
    ) -> Result<Option<Box<RawValue>>, Fault> {
        report::invoking(&self.function, claim.age);
        let context = InvocationContext {
            request_id: claim.request_id.clone(),
            retry_count,
            event_age: claim.age,
        };
        let call = guarded(async { (self.handler)(&claim.payload, context).await });
        timeout(self.timeout, call).await.unwrap_or_else(|_| {
            let message = format!("Task timed out after {:.2} seconds", self.timeout.as_secs_f64());
            Err(Fault::new(ErrorClass::Transient, "Sandbox.Timedout", message))
        })
    }

    fn succeed(
        &self,
        claim: &Claim,
        progress: &Progress,
        result: Option<Box<RawValue>>,
    ) -> Settlement {
        claim.settle(result.map(|result| {
            self.record(claim, progress, Condition::Success, Response::Result(result))
        }))
    }

    /// Gives up on an event without running it.
    fn refuse(&self, claim: &Claim, progress: &Progress, condition: Condition) -> Settlement {
        report::gave_up(&self.function, subject(claim), 1, condition, message(progress, condition));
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
        let record =
            self.on_failure.is_some().then(|| self.record(claim, progress, condition, response));
        Settlement {
            dead_letter: Some(serde_json::to_string(&details).unwrap_or_default()),
            ..claim.settle(record)
        }
    }

    /// Turns the event's row into its record's, so that no crash can come between the two.
    fn record(
        &self,
        claim: &Claim,
        progress: &Progress,
        condition: Condition,
        response: Response<'_>,
    ) -> Next {
        let request = RequestContext {
            request_id: claim.request_id.clone(),
            function_arn: self.function.clone(),
            condition,
            approximate_invoke_count: progress.invocations,
        };
        // Damaged bytes go in as a string. The dead letter has them exactly.
        let event = serde_json::from_slice(&claim.payload)
            .or_else(|_| to_raw_value(&String::from_utf8_lossy(&claim.payload)));
        let record = InvocationRecord::new(request, event.unwrap_or_default(), response);
        Next {
            lane: if condition == Condition::Success {
                Lane::SuccessRecord
            } else {
                Lane::FailureRecord
            },
            delay: Duration::ZERO,
            progress: String::new(),
            payload: Some(serde_json::to_vec(&record).unwrap_or_default()),
        }
    }

    async fn deliver(&self, destination: &AnyDestination, lane: Lane, claim: &Claim) -> Settlement {
        let sent = match serde_json::from_slice(&claim.payload) {
            // A record that crashes its destination must back off like one that fails there.
            Ok(_) if claim.lapsed => Err("the worker was lost during the delivery".to_owned()),
            Ok(record) => destination.send(record).await,
            Err(error) => Err(format!("the stored record cannot be read: {error}")),
        };
        let Err(error) = sent else { return claim.settle(None) };
        report::delivery_failed(&self.function, subject(claim), &error);
        let mut progress = Progress::read(&claim.progress);
        progress.retries = progress.retries.saturating_add(1);
        claim.put_back(lane, backoff::after(progress.retries), progress.write())
    }
}

fn subject(claim: &Claim) -> Subject<'_> {
    Subject { request_id: Some(&claim.request_id), partition: None }
}

fn message(progress: &Progress, condition: Condition) -> &str {
    progress.last_message().unwrap_or(match condition {
        Condition::ZeroReservedConcurrency => "the event never ran: the concurrency is 0",
        _ => "the event never ran: it reached the maximum age in the queue",
    })
}
