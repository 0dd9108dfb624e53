//! Takes one delivery to its end: complete, come back after a wait, or poison.

use super::held::{CALL_LIMIT, Call, Held};
use super::{QueueMessage, QueueRules, QueueSource};
use crate::destination::AnyDestination;
use crate::fault::Fault;
use crate::function::Function;
use crate::handler::{Ending, EventHandler};
use crate::record::{RequestContext, Response};
use crate::report::{self, Subject};
use crate::runtime_private::Counts;
use crate::step::EventRetries;
use crate::stop::Stop;
use crate::{Condition, InvocationContext, InvocationRecord};
use base64::prelude::{BASE64_STANDARD, Engine};
use retry_runtime::ErrorClass;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

/// How many messages may wait for the broker or a destination without taking a handler's slot.
pub(super) const SETTLING: usize = 256;
/// The wait before a message is delivered again, if the poison queue refuses its copy.
const AFTER_REFUSAL: Duration = Duration::from_secs(60);

pub(super) struct Consumer<S> {
    pub function: Function,
    pub source: S,
    pub handler: EventHandler,
    /// With the builder's policy and concurrency in place of the source's.
    pub rules: QueueRules,
    pub on_success: Option<AnyDestination>,
    pub slots: Arc<Semaphore>,
    pub settling: Semaphore,
    pub stop: Stop,
}

enum Verdict {
    /// With a record, if there is a destination for it.
    Complete(Option<InvocationRecord>),
    Retry(Duration),
    Poison(InvocationRecord),
}

impl<S: QueueSource> Consumer<S> {
    pub(super) async fn deliver(
        self: &Arc<Self>,
        message: QueueMessage<S::Receipt>,
        slot: OwnedSemaphorePermit,
    ) {
        let name = &self.function.name;
        if message.delivery_count == 1 {
            report::received(name, 1);
        }
        let mut held = Held::new(name, &self.source, message, self.rules.visibility_timeout);
        let verdict = self.judge(&mut held).await;
        let settling = self.settling.try_acquire();
        let _slot = settling.is_err().then_some(slot);
        self.stop.within_grace(CALL_LIMIT, self.carry_out(&mut held, verdict)).await;
    }

    async fn judge(self: &Arc<Self>, held: &mut Held<'_, S>) -> Verdict {
        let (name, policy, started) = (&self.function.name, &self.rules.policy, Instant::now());
        let (id, age) = (held.message.id.clone(), held.message.age);
        let earlier = held.message.delivery_count - 1;
        let counts = Counts { retries: earlier, throttles: 0 };
        let retries = EventRetries { function: name, request_id: &id, policy, counts };

        if policy.max_retry_count().is_some_and(|most| earlier > most) {
            let cause = "no delivery is left, and the last one ended without a result: its worker was lost, was shut down or could not reach the broker";
            let fault = Fault::new(ErrorClass::Transient, "Runtime.ExitError", cause);
            return self.refuse(&held.message, Condition::RetriesExhausted, Some(&fault));
        } else if self.rules.concurrency == 0 {
            return self.refuse(&held.message, Condition::ZeroReservedConcurrency, None);
        } else if retries.is_too_old(age) {
            return self.refuse(&held.message, Condition::EventAgeExceeded, None);
        }

        let Some(ending) = self.attempt(held).await else { return Verdict::Retry(Duration::ZERO) };
        let message = &held.message;
        let record = |condition, response| self.record(message, earlier + 1, condition, response);
        let fault = match ending {
            Ok(result) => {
                retries.succeeded();
                let result = result.map(Response::Result);
                return Verdict::Complete(result.map(|result| record(Condition::Success, result)));
            }
            Err(fault) => fault,
        };
        report::attempt_failed(name, fault.is_throttle());
        // A message that comes back just before the broker deletes it might never be received.
        let margin = |lifetime: Duration| (lifetime / 10).min(Duration::from_secs(300));
        let age_limit = message.time_to_live.map(|time| time.saturating_sub(margin(time)));
        let age = age.saturating_add(started.elapsed());
        match retries.delivery_failed(age, age_limit, self.rules.longest_wait, &fault) {
            Ok(wait) => Verdict::Retry(wait),
            Err(condition) => Verdict::Poison(
                record(condition, Response::Error(&fault.payload)).throttled(fault.is_throttle()),
            ),
        }
    }

    /// `None` if the grace period cut the attempt off.
    async fn attempt(self: &Arc<Self>, held: &mut Held<'_, S>) -> Option<Ending> {
        let message = &held.message;
        if let Some(cause) = &message.decoding_error {
            return Some(Err(Fault::unreadable(cause)));
        }
        let context = InvocationContext {
            request_id: message.id.clone(),
            retry_count: message.delivery_count - 1,
            event_age: message.age,
        };
        let (consumer, body) = (Arc::clone(self), Arc::clone(&message.body));
        let attempt = async move {
            let call = consumer.function.invoke(&consumer.handler, &body, context);
            let ending = consumer.stop.within_grace(Duration::ZERO, call).await?;
            Some(ending.unwrap_or_else(|cause| Err(Fault::unreadable(cause))))
        };
        // In a task of its own, a handler that blocks its thread does not hold the renewals up.
        held.during(tokio::spawn(attempt)).await.unwrap_or_else(|panic| {
            Some(Err(Fault::new(ErrorClass::Transient, "Runtime.Panic", panic)))
        })
    }

    /// Gives up on a message without running it.
    fn refuse(
        &self,
        message: &QueueMessage<S::Receipt>,
        condition: Condition,
        fault: Option<&Fault>,
    ) -> Verdict {
        let error = fault.map(|fault| &fault.payload);
        let cause = error.map_or(condition.why_it_never_ran(), |error| &error.error_message);
        report::gave_up(&self.function.name, Subject::event(&message.id), 1, condition, cause);
        let response = error.map_or(Response::NeverRan, Response::Error);
        Verdict::Poison(self.record(message, message.delivery_count - 1, condition, response))
    }

    fn record(
        &self,
        message: &QueueMessage<S::Receipt>,
        invocations: u32,
        condition: Condition,
        response: Response<'_>,
    ) -> InvocationRecord {
        let request = RequestContext {
            request_id: message.id.clone(),
            function_arn: self.function.name.to_string(),
            condition,
            approximate_invoke_count: invocations,
        };
        InvocationRecord::new(request, as_json(&message.body), response)
    }

    /// The message is removed last, so a crash before that repeats a copy or a record but loses none.
    async fn carry_out(&self, held: &mut Held<'_, S>, verdict: Verdict) {
        let (record, destination, is_safe) = match verdict {
            Verdict::Complete(record) => (record, &self.on_success, true),
            // Another consumer may have the message by now, and then it decides.
            _ if held.is_lost() => return,
            Verdict::Retry(wait) => {
                held.settle(Call::Retry(wait)).await;
                return;
            }
            Verdict::Poison(record) => {
                let is_safe = held.settle(Call::Poison(&record)).await;
                // If the poison queue did not take the copy, the record is left for the next
                // delivery to send. It is sent now only if there will be no next delivery.
                let is_last = self.rules.delivery_limit == Some(held.message.delivery_count);
                ((is_safe || is_last).then_some(record), &self.function.on_failure, is_safe)
            }
        };
        let mut last = if is_safe { Call::Complete } else { Call::Retry(AFTER_REFUSAL) };
        if let (Some(record), Some(destination)) = (record, destination) {
            let subject = Subject::event(record.request_id());
            let offers = self.function.offer_until_taken(destination, subject, &record, &self.stop);
            if held.during(Box::pin(offers)).await.is_none() {
                last = Call::Retry(Duration::ZERO);
            }
        }
        held.settle(last).await;
    }
}

/// Reads a message's JSON. Senders on Windows often begin it with a byte order mark.
pub(super) fn read<'a, T: Deserialize<'a>>(body: &'a [u8]) -> serde_json::Result<T> {
    serde_json::from_slice(body.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(body))
}

/// A message as a record's payload, which has to be JSON.
fn as_json(body: &[u8]) -> Box<RawValue> {
    read(body).unwrap_or_else(|_| {
        let wrapped = match str::from_utf8(body) {
            Ok(text) => serde_json::json!({ "text": text }),
            Err(_) => serde_json::json!({ "base64": BASE64_STANDARD.encode(body) }),
        };
        to_raw_value(&wrapped).unwrap_or_default()
    })
}
