//! The invoker slows down for a handler that is throttled, and for a queue that is filling.

use crate::log::{Log, logging};
use futures_util::future::join_all;
use retry_host::{BoxError, InvocationContext, Invoker};
use retry_runtime::ClassifyExt;
use std::time::Duration;
use testkit::time::{secs, timed};
use tokio::time::{Instant, sleep};

#[tokio::test(start_paused = true)]
async fn throttles_slow_the_handler_until_it_copes_again() {
    let (starts, origin) = (Log::new(), Instant::now());
    let handler = logging!(starts, |_: u32, _: InvocationContext| {
        starts.push(origin.elapsed());
        sleep(Duration::from_millis(10)).await;
        if origin.elapsed() < secs(5) {
            Err("busy").throttled()?;
        }
    });
    let invoker = Invoker::builder("f", handler).concurrency(16).start().await.unwrap();
    join_all((0..3000).map(|number| invoker.invoke(number))).await;
    invoker.drained().await.unwrap();

    let in_second = |second| starts.all().iter().filter(|start| start.as_secs() == second).count();
    assert_eq!(in_second(3), 9, "one attempt at a time, with a pause after each");
    assert!(in_second(5) > 1400, "back to 16 at a time: {}", in_second(5));
}

#[tokio::test(start_paused = true)]
async fn a_long_backlog_slows_the_producers() {
    let stuck =
        async |(): (), _: InvocationContext| std::future::pending::<Result<(), BoxError>>().await;
    let invoker = Invoker::builder("f", stuck).capacity(10).start().await.unwrap();
    let mut pauses = Vec::new();
    for _ in 0..11 {
        let (result, pause) = timed(invoker.invoke(())).await;
        pauses.push((result.is_ok(), pause.as_millis()));
    }
    assert_eq!(pauses[..6], [(true, 0); 6]);
    assert_eq!(pauses[6..], [(true, 20), (true, 40), (true, 60), (true, 80), (false, 0)]);
}
