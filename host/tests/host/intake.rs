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
    let invoker = Invoker::builder("f", handler)
        .concurrency(16)
        .store(retry_host::Store::memory())
        .start()
        .await
        .unwrap();
    join_all((0..3000).map(|number| invoker.invoke(number))).await;
    invoker.drained().await.unwrap();

    let in_second = |second| starts.all().iter().filter(|start| start.as_secs() == second).count();
    assert_eq!(in_second(3), 9, "one attempt at a time, with a pause after each");
    assert!(in_second(5) > 1400, "back to 16 at a time: {}", in_second(5));
}

/// How long the events that are not throttled take, if the others are.
async fn time_of_the_others(is_throttled: impl Fn(u32) -> bool) -> Duration {
    let (ends, origin) = (Log::new(), Instant::now());
    let handler = logging!(ends, |is_throttled: bool, _: InvocationContext| {
        sleep(Duration::from_millis(5)).await;
        if is_throttled {
            Err("busy").throttled()?;
        }
        ends.push(origin.elapsed());
    });
    let invoker =
        Invoker::builder("f", handler).store(retry_host::Store::memory()).start().await.unwrap();
    let events: Vec<bool> = (0..10_000).map(is_throttled).collect();
    join_all(events.iter().map(|event| invoker.invoke(*event))).await;
    let others = events.iter().filter(|is_throttled| !**is_throttled).count();
    ends.reaches(others).await[others - 1]
}

#[tokio::test(start_paused = true)]
async fn one_throttled_tenant_does_not_slow_the_others() {
    let alone = time_of_the_others(|_| false).await;
    let at_random =
        time_of_the_others(|number| fastrand::Rng::with_seed(number.into()).u32(..10) < 3);
    assert!(at_random.await < alone * 11 / 10);
    assert!(time_of_the_others(|number| (5000..5300).contains(&number)).await < alone * 3 / 2);
}

#[tokio::test(start_paused = true)]
async fn a_long_backlog_slows_the_producers() {
    let stuck =
        async |(): (), _: InvocationContext| std::future::pending::<Result<(), BoxError>>().await;
    let invoker = Invoker::builder("f", stuck)
        .capacity(10)
        .store(retry_host::Store::memory())
        .start()
        .await
        .unwrap();
    let mut pauses = Vec::new();
    for _ in 0..11 {
        let (result, pause) = timed(invoker.invoke(())).await;
        pauses.push((result.is_ok(), pause.as_millis()));
    }
    assert_eq!(pauses[..6], [(true, 0); 6]);
    assert_eq!(pauses[6..], [(true, 20), (true, 40), (true, 60), (true, 80), (false, 0)]);
}
