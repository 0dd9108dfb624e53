//! An invoker whose concurrency is 0 makes a dead letter of each event that is added through it.

use crate::progress::Progress;
use crate::queue::dead_letter::letter;
use crate::queue::intake::Refuser;
use crate::store::{NewEvent, Refusal};
use crate::verdict::Event;
use crate::{Condition, LastAttempt};
use retry_runtime::RetryPolicy;
use std::sync::Arc;
use std::time::Duration;

pub(super) fn refuser(function: Arc<str>, has_destination: bool) -> Refuser {
    const CONDITION: Condition = Condition::ZeroReservedConcurrency;
    Box::new(move |events| {
        let policy = RetryPolicy::lambda();
        let record = |NewEvent { request_id, payload }: &NewEvent| {
            let event = Event {
                function: &function,
                policy: &policy,
                request_id,
                payload,
                age: Duration::ZERO,
                progress: Progress::default(),
                broker_limits: None,
            };
            serde_json::to_vec(&event.failure_record(CONDITION)).unwrap_or_default()
        };
        let letter = letter(&Progress::default(), CONDITION, LastAttempt::NeverRan);
        Refusal { letter, records: events.iter().map(record).collect(), has_destination }
    })
}
