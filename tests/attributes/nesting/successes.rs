//! What a call that succeeds tells the calls around it, and what a hedge does.

use retry_runtime::{RetryContext, RetryPolicy, fixed_delay_retry, retrying};
use std::cell::Cell;
use std::future::pending;
use std::io;
use testkit::events::Events;
use testkit::time::{secs, timed};

fn down() -> io::Result<()> {
    Err(io::Error::other("down"))
}

macro_rules! block {
    ($name:ident, $($options:tt)*) => {
        #[derive(Default)]
        struct $name(Cell<u32>);

        #[fixed_delay_retry(2, "1s", $($options)*)]
        impl $name {
            async fn top(&self) -> io::Result<()> {
                self.0.set(self.0.get() + 1);
                self.does_without().await.and(down())
            }

            async fn does_without(&self) -> io::Result<()> {
                self.fails().await.or(Ok(()))
            }

            async fn fails(&self) -> io::Result<()> {
                down()
            }
        }
    };
}

#[tokio::test(start_paused = true)]
async fn a_success_takes_back_the_retries_of_its_inner_calls_and_reports_no_recovery() {
    block!(Plain, retry_if = |_| true);
    block!(Guarded, catch_panics);
    let (events, plain, guarded) = (Events::collect(false), Plain::default(), Guarded::default());
    plain.top().await.unwrap_err();
    guarded.top().await.unwrap_err();
    assert_eq!((plain.0.get(), guarded.0.get()), (3, 3));
    assert!(!events.text().contains("recovered"));
}

#[tokio::test(start_paused = true)]
async fn the_timeout_runs_again_after_an_inner_call_that_succeeds_at_once() {
    struct Cache;

    #[fixed_delay_retry(0, "1s", timeout = "10s")]
    impl Cache {
        async fn hangs(&self) -> io::Result<()> {
            self.hit().await?;
            tokio::time::sleep(secs(4)).await;
            self.hit().await?;
            pending().await
        }

        async fn hit(&self) -> io::Result<()> {
            Ok(())
        }
    }
    assert_eq!(timed(Cache.hangs()).await.1, secs(10));
}

#[tokio::test(start_paused = true)]
async fn a_hedge_is_in_the_family_of_its_call() {
    struct Shop(Cell<u32>);

    #[fixed_delay_retry(3, "1s", hedge = "1s", timeout = "1m", context = ctx)]
    impl Shop {
        async fn buy(&self) -> io::Result<()> {
            if ctx.retry_count() == 0 { pending().await } else { self.order().await.and(down()) }
        }

        async fn order(&self) -> io::Result<()> {
            _ = ctx.idempotency_key();
            self.0.set(self.0.get() + 1);
            Ok(())
        }
    }
    let shop = Shop(0.into());
    shop.buy().await.unwrap_err();
    assert_eq!(shop.0.get(), 1);
}

#[test]
fn a_context_that_was_cloned_stops_no_call_in_which_it_is_dropped() {
    const POLICY: RetryPolicy = RetryPolicy::fixed_delay(2, std::time::Duration::ZERO);
    let stopped = retrying!(POLICY, context = ctx, {
        ctx.no_more_retries();
        io::Result::<RetryContext>::Ok(ctx.clone())
    });
    let (mut stopped, mut runs) = (stopped.ok(), 0);
    retrying!(POLICY, {
        runs += 1;
        stopped.take().map_or_else(down, |_| down())
    })
    .unwrap_err();
    assert_eq!(runs, 3);
}
