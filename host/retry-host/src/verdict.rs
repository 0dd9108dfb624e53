//! Judges an attempt's end, for the invoker and the queue trigger alike. Nothing here does I/O.

use crate::handler::{Ending, read};
use crate::progress::Progress;
use crate::record::{RequestContext, Response};
use crate::report::{self, Subject};
use crate::step::EventRetries;
use crate::{Condition, InvocationContext, InvocationRecord};
use base64::prelude::{BASE64_STANDARD, Engine};
use retry_runtime::RetryPolicy;
use serde_json::value::to_raw_value;
use std::time::Duration;

/// An invoker's event or a broker's message, as it comes up for an attempt.
pub(crate) struct Event<'a> {
    pub function: &'a str,
    pub policy: &'a RetryPolicy,
    pub request_id: &'a str,
    pub payload: &'a [u8],
    pub age: Duration,
    pub progress: Progress,
    /// For a message: the age by which its waits must end, and the broker's longest wait.
    pub broker_limits: Option<(Option<Duration>, Duration)>,
}

pub(crate) enum Attempt {
    /// It was not made.
    Refused(Condition),
    /// It ended so, after this long.
    Made(Ending, Duration),
}

pub(crate) enum Verdict {
    /// With a record, if there is a destination for it.
    Succeeded(Option<InvocationRecord>),
    Retry(Duration),
    GaveUp(Condition),
}

impl Event<'_> {
    fn retries(&self) -> EventRetries<'_> {
        let Self { function, request_id, policy, .. } = *self;
        EventRetries { function, request_id, policy, counts: self.progress.counts() }
    }

    /// What the handler is told, or why it must not be called.
    pub(crate) fn admit(&self, concurrency: usize) -> Result<InvocationContext, Condition> {
        if concurrency == 0 {
            return Err(Condition::ZeroReservedConcurrency);
        } else if self.retries().is_too_old(self.age) {
            return Err(Condition::EventAgeExceeded);
        }
        let (request_id, retry_count) = (self.request_id.to_owned(), self.progress.retries);
        Ok(InvocationContext { request_id, retry_count, event_age: self.age })
    }

    /// Notes the attempt in the event's progress, reports it, and says what follows.
    pub(crate) fn judge(&mut self, attempt: Attempt) -> Verdict {
        let (ending, age) = match attempt {
            Attempt::Made(ending, took) => (ending, self.age.saturating_add(took)),
            Attempt::Refused(condition) => {
                let subject = Subject::event(self.request_id);
                report::gave_up(self.function, subject, 1, condition, self.cause(condition));
                return Verdict::GaveUp(condition);
            }
        };
        self.progress.invocations = self.progress.invocations.saturating_add(1);
        let mut fault = match ending {
            Ok(result) => {
                self.retries().succeeded();
                let record = |result| self.record(Condition::Success, Response::Result(result));
                return Verdict::Succeeded(result.map(record));
            }
            Err(fault) => fault,
        };
        self.progress.excuse(&mut fault);
        let retries = self.retries();
        report::attempt_failed(self.function, fault.is_throttle());
        let step = match self.broker_limits {
            None => retries.failed(age, &fault),
            Some((age_limit, longest_wait)) => retries
                .delivery_failed(age, age_limit, longest_wait, &fault)
                .map(|wait| (wait, retries.counts)),
        };
        self.progress.note(fault);
        step.map_or_else(Verdict::GaveUp, |(wait, counts)| {
            (self.progress.retries, self.progress.throttles) = (counts.retries, counts.throttles);
            Verdict::Retry(wait)
        })
    }

    /// The last error of an event that was given up, or why it never ran.
    pub(crate) fn cause(&self, condition: Condition) -> &str {
        let error = self.progress.last_error.as_ref();
        error.map_or(condition.why_it_never_ran(), |error| &error.error_message)
    }

    pub(crate) fn failure_record(&self, condition: Condition) -> InvocationRecord {
        let error = self.progress.last_error.as_ref();
        self.record(condition, error.map_or(Response::NeverRan, Response::Error))
            .throttled(self.progress.last_was_throttle)
    }

    fn record(&self, condition: Condition, response: Response<'_>) -> InvocationRecord {
        let request = RequestContext {
            request_id: self.request_id.to_owned(),
            function_arn: self.function.to_owned(),
            condition,
            approximate_invoke_count: self.progress.invocations,
        };
        // A record's payload has to be JSON.
        let payload = read(self.payload).or_else(|_| {
            to_raw_value(&match str::from_utf8(self.payload) {
                Ok(text) => serde_json::json!({ "text": text }),
                Err(_) => serde_json::json!({ "base64": BASE64_STANDARD.encode(self.payload) }),
            })
        });
        InvocationRecord::new(request, payload.unwrap_or_default(), response)
    }
}
