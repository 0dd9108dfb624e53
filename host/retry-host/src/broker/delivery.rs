//! Takes one delivery to its end: complete, come back after a wait, or poison.

use super::held::{CALL_LIMIT, Call, Held};
use super::turns::{Turn, Turns};
use super::{QueueMessage, QueueRules, QueueSource};
use crate::destination::AnyDestination;
use crate::fault::Fault;
use crate::function::Function;
use crate::handler::{Ending, EventHandler};
use crate::progress::Progress;
use crate::report::{self, Subject};
use crate::stop::Stop;
use crate::verdict::{Attempt, Event, Verdict};
use crate::{Condition, InvocationContext};
use retry_runtime::ErrorClass;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

/// How many messages may wait for the broker or a destination without taking a handler's slot.
pub(super) const SETTLING: usize = 256;
/// The wait before a message is delivered again, if the poison queue refuses its copy.
const AFTER_REFUSAL: Duration = Duration::from_secs(60);
/// About as long as a call's own retries would have kept the slot.
const LONGEST_REST: Duration = Duration::from_secs(30);

pub(super) struct Consumer<S> {
    pub function: Function,
    pub source: S,
    pub handler: EventHandler,
    /// With the builder's policy and concurrency in place of the source's.
    pub rules: QueueRules,
    pub on_success: Option<AnyDestination>,
    pub slots: Arc<Semaphore>,
    pub settling: Semaphore,
    pub turns: Turns,
    /// Tells the slots that rest of each success.
    pub succeeded: Notify,
    pub stop: Stop,
}

impl<S: QueueSource> Consumer<S> {
    pub(super) async fn deliver(
        self: &Arc<Self>,
        message: QueueMessage<S::Receipt>,
        slot: OwnedSemaphorePermit,
        turn: impl Future<Output = Turn>,
    ) {
        let name = &self.function.name;
        if message.delivery_count == 1 {
            report::received(name, 1);
        }
        let (id, body) = (message.id.clone(), Arc::clone(&message.body));
        let earlier = message.delivery_count - 1;
        // A message that comes back just before the broker deletes it might never be received.
        let margin = |lifetime: Duration| (lifetime / 10).min(Duration::from_secs(300));
        let age_limit = message.time_to_live.map(|time| time.saturating_sub(margin(time)));
        let mut event = Event {
            function: name,
            policy: &self.rules.policy,
            request_id: &id,
            payload: &body,
            age: message.age,
            progress: Progress { retries: earlier, invocations: earlier, ..Progress::default() },
            broker_limits: Some((age_limit, self.rules.longest_wait)),
        };
        let mut held = Held::new(name, &self.source, message, self.rules.visibility_timeout);
        let turn = held.during(self.stop.within_grace(Duration::ZERO, turn)).await;
        let attempt = match &turn {
            Some(_) if !held.is_lost() => self.attempt(&mut event, &mut held).await,
            _ => None,
        };
        let was_held_back =
            matches!(&attempt, Some(Attempt::Made(Err(fault), _)) if fault.held_back.is_some());
        let verdict = attempt.map_or(Verdict::Retry(Duration::ZERO), |ended| event.judge(ended));
        let slot = match verdict {
            Verdict::Retry(_) if was_held_back => {
                tokio::spawn(Arc::clone(self).rest(slot));
                None
            }
            _ => Some(slot),
        };
        if let Verdict::Succeeded(_) = verdict {
            self.succeeded.notify_waiters();
        }
        let settling = self.settling.try_acquire();
        let _slot = settling.is_err().then_some(slot);
        self.stop.within_grace(CALL_LIMIT, self.carry_out(&event, &mut held, verdict)).await;
    }

    /// Keeps a slot from taking another message, after a guard has held its last one back.
    ///
    /// The broker counts each delivery, and an open breaker would let the trigger run through the whole
    /// queue in no time. A success shows that some messages do get through, and ends the rest.
    async fn rest(self: Arc<Self>, _slot: OwnedSemaphorePermit) {
        let longest = self.function.timeout.map_or(LONGEST_REST, |limit| limit.min(LONGEST_REST));
        self.stop.unless_requested(tokio::time::timeout(longest, self.succeeded.notified())).await;
    }

    /// `None` if the grace period cut the attempt off.
    async fn attempt(
        self: &Arc<Self>,
        event: &mut Event<'_>,
        held: &mut Held<'_, S>,
    ) -> Option<Attempt> {
        let count = held.message.delivery_count;
        if self.rules.runs_alone(count) {
            let lost = self.rules.deliveries_past(count);
            report::running_alone(event.function, event.request_id, lost);
        } else if self.rules.deliveries_past(count) > 0 {
            let cause = "no delivery is left, and the last one ended without a result: its worker was lost, was shut down or could not reach the broker";
            event.progress.note(Fault::new(ErrorClass::Transient, "Runtime.ExitError", cause));
            return Some(Attempt::Refused(Condition::RetriesExhausted));
        }
        let started = Instant::now();
        Some(match event.admit(self.rules.concurrency) {
            Ok(context) => Attempt::Made(self.invoke(held, context).await?, started.elapsed()),
            Err(condition) => Attempt::Refused(condition),
        })
    }

    async fn invoke(
        self: &Arc<Self>,
        held: &mut Held<'_, S>,
        context: InvocationContext,
    ) -> Option<Ending> {
        if let Some(cause) = &held.message.decoding_error {
            return Some(Err(Fault::unreadable(cause)));
        }
        let (consumer, body) = (Arc::clone(self), Arc::clone(&held.message.body));
        let attempt = async move {
            let call = consumer.function.invoke(&consumer.handler, &body, context);
            let ending = consumer.stop.within_grace(Duration::ZERO, call).await?;
            Some(ending.unwrap_or_else(|cause| Err(Fault::unreadable_json(&cause))))
        };
        // In a task of its own, a handler that blocks its thread does not hold the renewals up.
        held.during(tokio::spawn(attempt)).await.ok()?
    }

    /// The message is removed last, so a crash before that repeats a copy or a record but loses none.
    async fn carry_out(&self, event: &Event<'_>, held: &mut Held<'_, S>, verdict: Verdict) {
        let (record, destination, is_safe) = match verdict {
            Verdict::Succeeded(record) => (record, &self.on_success, true),
            // Another consumer may have the message by now, and then it decides.
            _ if held.is_lost() => return,
            Verdict::Retry(wait) => {
                held.settle(Call::Retry(wait)).await;
                return;
            }
            Verdict::GaveUp(condition) => {
                let record = event.failure_record(condition);
                let is_safe = held.settle(Call::Poison(&record)).await;
                // If the poison queue did not take the copy, the record is left for the next
                // delivery to send. It is sent now only if there will be no next delivery.
                let is_last = self.rules.delivery_limit == Some(held.message.delivery_count);
                ((is_safe || is_last).then_some(record), &self.function.on_failure, is_safe)
            }
        };
        let mut last = if is_safe { Call::Complete } else { Call::Retry(AFTER_REFUSAL) };
        if let (Some(record), Some(destination)) = (record, destination) {
            if is_safe {
                self.source.awaits_destination(&mut held.message);
            }
            let subject = Subject::event(record.request_id());
            let offers = self.function.offer_until_taken(destination, subject, &record, &self.stop);
            if held.during(Box::pin(offers)).await.is_none() {
                last = Call::Retry(Duration::ZERO);
            }
        }
        held.settle(last).await;
    }
}
