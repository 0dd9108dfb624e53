//! Runs a test once for each fault that could repeat a body.

use super::reach::Rule;
use super::search::{Running, Search};
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, panic_any};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::{fmt, mem, thread};

/// Finds a retried body that is not safe to repeat. It runs `test` once as it is, and then once for each
/// of these faults, always with the waits between attempts skipped.
///
/// | fault | where |
/// |---|---|
/// | the reply is lost: a success is thrown away, and the body runs again | each successful attempt that a retry could follow |
/// | the attempt is cut: it is dropped where it waits, and the body runs again | each time that an attempt has to wait at an `.await`, in a call with a `timeout` or a `hedge` |
///
/// ```should_panic
/// use retry_runtime::{fixed_delay_retry, testing};
///
/// #[fixed_delay_retry(4, "10s")]
/// async fn charge(ledger: &mut Vec<u32>, cents: u32) -> std::io::Result<()> {
///     ledger.push(cents);
///     Ok(())
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// // Panics: "`charge` (src/pay.rs:3) is not safe to repeat. .."
/// testing::every_fault(async || {
///     let mut ledger = Vec::new();
///     charge(&mut ledger, 100).await.unwrap();
///     assert_eq!(ledger, [100]);
/// })
/// .await;
/// # }
/// ```
///
/// Make all state inside `test`, and assert effects: a mock that counts calls fails on any repeat. A fault
/// uses one of the call's retries. It has no error, so `classify`, `retry_if` and `cancel` are passed over,
/// `on_retry` and `next_delay` get an event without one, and the guards hear nothing of it.
///
/// Of more than 1,000 faults it runs a seeded sample, and says so.
///
/// # Panics
///
/// With a `String`, if a run panics or does not end, or if the test makes no retried call. The message
/// names the function, the call and the fault, and says how to run that one alone.
pub async fn every_fault(mut test: impl AsyncFnMut()) {
    let mut search = Search::new();
    while let Some(running) = search.begin_run() {
        let result = watch(&running, async { test().await }).await;
        if let Err(message) = search.end_run(running, result) {
            panic_any(message);
        }
        // tokio makes a task yield after so much work. Each run should meet that at the same place.
        yield_now().await;
    }
}

/// [`every_fault`] for plain code, which has lost replies but no cuts.
///
/// ```
/// use retry_runtime::{fixed_delay_retry, testing};
/// use std::collections::HashMap;
///
/// #[fixed_delay_retry(4, "10s", context = ctx)]
/// fn charge(ledger: &mut HashMap<String, u32>, cents: u32) -> std::io::Result<()> {
///     ledger.insert(ctx.idempotency_key().to_owned(), cents);
///     Ok(())
/// }
///
/// testing::every_fault_blocking(|| {
///     let mut ledger = HashMap::new();
///     charge(&mut ledger, 100).unwrap();
///     assert_eq!(ledger.values().sum::<u32>(), 100);
/// });
/// ```
///
/// # Panics
///
/// As `every_fault` does. A run that blocks for ever cannot be stopped, so its message goes to stderr.
#[track_caller]
pub fn every_fault_blocking(mut test: impl FnMut()) {
    let mut search = Search::new();
    while let Some(running) = search.begin_run() {
        let result = catch_unwind(AssertUnwindSafe(&mut test));
        if let Err(message) = search.end_run(running, result) {
            panic_any(message);
        }
    }
}

/// Awaits one run of the test, until it ends, panics or is stuck.
async fn watch(running: &Running, test: impl Future<Output = ()>) -> thread::Result<()> {
    let mut test = pin!(test);
    poll_fn(|context| {
        running.enter();
        match catch_unwind(AssertUnwindSafe(|| test.as_mut().poll(context)))? {
            Poll::Ready(()) => Poll::Ready(Ok(())),
            Poll::Pending => {
                running.is_stuck(context.waker()).map_or(Poll::Pending, |it| Poll::Ready(Err(it)))
            }
        }
    })
    .await
}

async fn yield_now() {
    let mut has_yielded = false;
    poll_fn(|context| {
        if mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Spares the code of this name the faults of [`every_fault`], until the result is dropped. Names are as
/// for [`inject`](super::inject).
///
/// It is for a function that cannot lose a reply, as when it retries only errors that had no effect. A
/// retried call around it may still run it again.
///
/// ```
/// use retry_runtime::{fixed_delay_retry, testing};
/// use std::io::{self, ErrorKind};
///
/// #[fixed_delay_retry(4, "1s", retry_if = |error| error.kind() == ErrorKind::ConnectionRefused)]
/// fn send(sent: &mut u32) -> io::Result<()> {
///     *sent += 1;
///     Ok(())
/// }
///
/// let _safe = testing::leave_alone("send");
/// testing::every_fault_blocking(|| {
///     let mut sent = 0;
///     send(&mut sent).unwrap();
///     assert_eq!(sent, 1);
/// });
/// ```
pub fn leave_alone(name: impl Into<String>) -> LeftAlone {
    LeftAlone { _rule: Rule::LeaveAlone(name.into()).on_this_thread() }
}

/// A function is spared for as long as this lives.
#[must_use = "it is spared only until this is dropped; write `let _safe = ..`"]
pub struct LeftAlone {
    _rule: Arc<Rule>,
}

impl fmt::Debug for LeftAlone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LeftAlone").finish_non_exhaustive()
    }
}
