//! An inner call respects the time limits around it.

use crate::flaky::Flaky;
use retry_runtime::{ErrorClass, Retries, RetryPolicy, StopReason, fixed_delay_retry, retrying};
use std::time::Duration;
use testkit::time::{secs, timed};
use tokio::time::sleep;

const ONCE: RetryPolicy = RetryPolicy::fixed_delay(0, Duration::ZERO);

#[fixed_delay_retry(9, "4s")]
async fn plain(work: &Flaky) -> Result<u32, u32> {
    work.run()
}

#[fixed_delay_retry(0, "0", context = ctx)]
fn left() -> Result<Option<Duration>, u32> {
    Ok(ctx.remaining())
}

#[tokio::test(start_paused = true)]
async fn it_returns_its_own_error_in_place_of_a_wait_that_would_be_cut() {
    let work = Flaky::always();
    let call = retrying!(ONCE, deadline = "10s", on_timeout = || 0, async { plain(&work).await });
    assert_eq!(timed(call).await, (Err(3), secs(8)));

    let work = Flaky::always();
    let call = retrying!(ONCE, timeout = "8s", on_timeout = || 0, async { plain(&work).await });
    assert_eq!(timed(call).await, (Err(2), secs(4)));
}

#[tokio::test(start_paused = true)]
async fn the_earliest_limit_counts_whichever_call_has_it() {
    for (outer, inner) in [(10, 60), (60, 10)] {
        let call = retrying!(ONCE, deadline = secs(outer), on_timeout = || 0, async {
            retrying!(ONCE, timeout = secs(inner), on_timeout = || 0, async {
                sleep(secs(3)).await;
                left()
            })
            .await
        });
        assert_eq!(call.await, Ok(Some(secs(7))));
    }
    assert_eq!(left(), Ok(None));
}

#[tokio::test(start_paused = true)]
async fn a_neighbour_and_a_spawned_call_are_not_limited() {
    let (beside, spawned) = (Flaky::new(5), std::sync::Arc::new(Flaky::new(5)));
    let limited = retrying!(ONCE, deadline = "1m", on_timeout = || 0, async {
        retrying!(ONCE, timeout = "10s", on_timeout = || 0, async -> Result<_, u32> {
            let work = spawned.clone();
            let task = tokio::spawn(async move { plain(&work).await });
            sleep(secs(9)).await;
            Ok(task)
        })
        .await
    });
    let (task, beside) = tokio::join!(limited, plain(&beside));
    assert_eq!((task.unwrap().await.unwrap(), beside), (Ok(6), Ok(6)));
}

#[tokio::test(start_paused = true)]
async fn a_loop_of_ones_own_sees_the_limit_too() {
    let call = retrying!(ONCE, deadline = "10s", on_timeout = || StopReason::Permanent, async {
        Retries::new(RetryPolicy::fixed_delay(9, secs(10)))
            .failed(ErrorClass::Transient, "down")
            .map(drop)
    });
    assert_eq!(call.await, Err(StopReason::MaxElapsed));
}
