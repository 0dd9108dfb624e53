//! What `every_fault` has found, for tests that expect it to fail.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::task::Poll;

/// The `String` with which `work` panics.
///
/// # Panics
///
/// It has not panicked, or not with a `String`.
pub async fn finding(work: impl Future) -> String {
    let mut work = pin!(work);
    let ended =
        poll_fn(|context| match catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(context))) {
            Ok(poll) => poll.map(|_| None),
            Err(panic) => Poll::Ready(Some(panic)),
        });
    *ended.await.expect("nothing was found").downcast().expect("the panic is a `String`")
}

/// Runs one test under `every_fault` with each of two functions as `$call`. The first must get a
/// finding that has the text `$said`, and the second none.
#[macro_export]
macro_rules! found_and_mended {
    ($said:literal, $buggy:ident, $mended:ident, |$call:ident| $test:block) => {{
        let found = $crate::findings::finding(retry_runtime::testing::every_fault(async || {
            let $call = $buggy;
            $test
        }))
        .await;
        assert!(found.starts_with(concat!("`", stringify!($buggy), "` (")), "{found}");
        assert!(found.contains($said), "{found}");
        retry_runtime::testing::every_fault(async || {
            let $call = $mended;
            $test
        })
        .await;
    }};
}
