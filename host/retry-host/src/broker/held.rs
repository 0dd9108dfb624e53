//! Keeps a message hidden while the trigger works on it, and tells the broker what became of it.

use super::{QueueMessage, QueueSource};
use crate::InvocationRecord;
use crate::backoff::Failures;
use crate::fault::{Fault, guarded};
use crate::report::{self, Subject};
use retry_runtime::ErrorClass;
use std::pin::pin;
use std::time::Duration;
use tokio::time::{Instant, sleep, sleep_until, timeout};

/// How long the broker may take over one call.
pub(super) const CALL_LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub(super) enum Call<'a> {
    KeepHidden,
    Complete,
    Retry(Duration),
    Poison(&'a InvocationRecord),
}

pub(super) struct Held<'a, S: QueueSource> {
    pub message: QueueMessage<S::Receipt>,
    function: &'a str,
    source: &'a S,
    /// The time between two renewals, and when the next is due.
    renewal: Option<(Duration, Instant)>,
    /// The broker no longer hides the message for this trigger.
    is_lost: bool,
}

impl<'a, S: QueueSource> Held<'a, S> {
    pub(super) fn new(
        function: &'a str,
        source: &'a S,
        message: QueueMessage<S::Receipt>,
        visibility_timeout: Option<Duration>,
    ) -> Self {
        let renewal = visibility_timeout.and_then(|timeout| {
            let period = (timeout / 3).max(Duration::from_millis(10));
            Some((period, Instant::now().checked_add(period)?))
        });
        Self { message, function, source, renewal, is_lost: false }
    }

    pub(super) fn is_lost(&self) -> bool {
        self.is_lost
    }

    /// Runs `work`, and keeps the message hidden meanwhile.
    pub(super) async fn during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        while let Some((period, due)) = self.renewal {
            tokio::select! {
                biased;
                output = &mut work => return output,
                () = sleep_until(due) => {}
            }
            // A renewal is never dropped halfway, because its answer may hold a new receipt.
            let mut renewal = Box::pin(self.renew(period));
            tokio::select! {
                () = &mut renewal => {}
                output = &mut work => {
                    renewal.await;
                    return output;
                }
            }
        }
        work.await
    }

    async fn renew(&mut self, period: Duration) {
        let began = Instant::now();
        self.renewal = match self.call(Call::KeepHidden).await {
            Ok(()) => Some((period, began + period)),
            Err(ErrorClass::Permanent) => {
                self.is_lost = true;
                None
            }
            Err(_) => Some((period, Instant::now() + period / 4)),
        };
    }

    /// Makes the call until the broker takes it, or refuses it for good. Returns whether it took it.
    pub(super) async fn settle(&mut self, call: Call<'_>) -> bool {
        let mut failures = Failures::default();
        loop {
            match self.call(call).await {
                Ok(()) => return true,
                Err(ErrorClass::Permanent) => return false,
                Err(_) => self.during(sleep(failures.add())).await,
            }
        }
    }

    async fn call(&mut self, call: Call<'_>) -> Result<(), ErrorClass> {
        let (source, message) = (self.source, &mut self.message);
        let answer = guarded(async {
            let answer = match call {
                Call::KeepHidden => source.keep_hidden(message).await,
                Call::Complete => source.complete(message).await,
                Call::Retry(wait) => source.retry(message, wait).await,
                Call::Poison(record) => source.poison(message, record).await,
            };
            answer.map_err(Fault::from_error)
        });
        // A client's future can be several kilobytes, which a waiting message should not carry.
        let (class, error) = match timeout(CALL_LIMIT, Box::pin(answer)).await {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(fault)) => (fault.class, fault.payload.error_message),
            Err(_) => {
                (ErrorClass::Transient, format!("the broker did not answer in {CALL_LIMIT:?}"))
            }
        };
        let action = match call {
            Call::KeepHidden => "keep_hidden",
            Call::Complete => "complete",
            Call::Retry(_) => "retry",
            Call::Poison(_) => {
                report::dead_letters_failed(self.function, 1);
                "poison"
            }
        };
        report::backend_failed(self.function, Subject::event(&self.message.id), action, &error);
        Err(class)
    }
}
