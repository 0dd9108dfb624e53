//! `Scope`.

use crate::family::Shop;
use crate::service::Fault::{Down, Slow};
use crate::service::{Outcome, POLICY, Service};
use futures_util::future::try_join_all;
use retry_runtime::{CircuitState, Limiter, Scope, retry, retrying};
use std::sync::Arc;
use testkit::time::{secs, timed};
use tokio::task::JoinHandle;
use tokio::time::sleep;

fn spawn(shop: &Arc<Shop>, steps: &'static str) -> JoinHandle<Outcome> {
    let shop = Arc::clone(shop);
    tokio::spawn(Scope::current().attach(async move { shop.run(steps).await }))
}

#[retry(profile = shop.profile)]
async fn spawning(shop: &Arc<Shop>, steps: &'static str) -> Outcome {
    spawn(shop, steps).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_spawned_call_borrows_the_seat_and_the_turn() {
    for (limiter, seconds) in
        [(Limiter::new().with_max_concurrency(4), 2), (Limiter::new().with_max_rate(1.0), 8)]
    {
        let shop = Shop::new(limiter, 1, &[Ok(())]);
        let (ends, elapsed) = timed(try_join_all((0..8).map(|_| spawning(&shop, "r")))).await;
        assert_eq!(
            (ends.is_ok(), elapsed.as_secs(), shop.service.begun().len()),
            (true, seconds, 8)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn it_shares_the_count_and_joins_the_probe() {
    let shop = Shop::new(Limiter::new(), 1, &[[Err(Down); 6].as_slice(), &[Ok(())]].concat());
    assert_eq!((spawning(&shop, "p").await, shop.service.begun().len()), (Err(Down), 4));
    spawning(&shop, "p").await.unwrap_err();
    assert_eq!(shop.profile.breaker().unwrap().state(), CircuitState::Open);
    sleep(secs(5)).await;
    assert_eq!(spawning(&shop, "p").await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn the_timeout_runs_and_nothing_is_interrupted_or_ordered_twice() {
    let shop = Shop::new(Limiter::new(), 10, &[Ok(())]);
    assert_eq!(timed(spawning(&shop, "ooo")).await, (Err(Slow), secs(15)));
    sleep(secs(99)).await;
    assert_eq!(shop.orders(), (3, 3));
}

#[tokio::test(start_paused = true)]
async fn an_order_that_begins_during_the_wait_ends_the_call() {
    let shop = Shop::new(Limiter::new(), 0, &[Ok(())]);
    let call = retrying!(profile = shop.profile, async {
        drop(spawn(&shop, "o"));
        Err::<(), _>(Down)
    });
    assert_eq!((call.await, shop.orders()), (Err(Down), (1, 1)));
}

#[tokio::test(start_paused = true)]
async fn attached_work_that_is_awaited_in_place_is_an_ordinary_inner_call() {
    let shop = Shop::new(Limiter::new().with_max_concurrency(1), 10, &[Ok(())]);
    let call =
        retrying!(profile = shop.profile, async { Scope::current().attach(shop.run("ppp")).await });
    assert_eq!(timed(call).await, (Ok(()), secs(30)));

    let shop = Shop::new(Limiter::new(), 0, &[Err(Down), Err(Down), Ok(())]);
    let call = retrying!(profile = shop.profile, backoff = [secs(1); 5], async {
        let limited = Scope::current().with_max_elapsed(secs(2));
        limited.attach(shop.price()).await.and(Err::<(), _>(Down))
    });
    // The inner call's one retry counts once against the outer call's five.
    assert_eq!((call.await, shop.service.begun().len()), (Err(Down), 2 + 4));
}

#[tokio::test(start_paused = true)]
async fn it_has_the_limits_of_its_call_only_while_that_lasts() {
    let shop = Shop::new(Limiter::new(), 0, &[Ok(())]);
    let call = retrying!(profile = shop.profile, async -> Result<_, crate::service::Fault> {
        sleep(secs(5)).await;
        let scope = Scope::current();
        let seen = tokio::spawn(scope.attach(async { Scope::current().remaining() })).await.unwrap();
        Ok((scope, seen))
    });
    let (scope, seen) = call.await.unwrap();
    assert_eq!(
        (seen, scope.remaining(), Scope::current().remaining()),
        (Some(secs(10)), None, None)
    );

    sleep(secs(3600)).await;
    let down = Service::new(0, &[Err(Down)]);
    scope.attach(retrying!(POLICY, async { down.request().await })).await.unwrap_err();
    assert_eq!(down.begun().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn max_elapsed_stops_waits_also_in_further_tasks_and_cuts_no_attempt() {
    let scope = Scope::current().with_max_elapsed(secs(10)).with_max_elapsed(secs(60));
    let handler = async {
        let slow = Service::new(6, &[Err(Down)]);
        tokio::spawn(
            Scope::current().attach(retrying!(POLICY, async move { slow.request().await })),
        )
        .await
    };
    let (end, elapsed) = timed(scope.attach(handler)).await;
    assert_eq!((end.unwrap(), elapsed, scope.remaining()), (Err(Down), secs(13), Some(secs(0))));
    assert_eq!(Scope::current().with_max_elapsed(std::time::Duration::MAX).remaining(), None);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn it_holds_across_threads() {
    let shop = Shop::new(Limiter::new().with_max_concurrency(2), 0, &[Ok(())]);
    let calls = (0..200).map(|_| {
        let shop = Arc::clone(&shop);
        tokio::spawn(async move { spawning(&shop, "oo").await })
    });
    assert!(try_join_all(calls).await.unwrap().iter().all(Result::is_ok));
    assert_eq!(shop.orders(), (400, 400));
}

#[tokio::test(start_paused = true)]
async fn a_scope_prints_the_time_that_is_left() {
    let scope = Scope::current().with_max_elapsed(secs(5));
    assert_eq!(format!("{scope:?}"), "Scope { remaining: Some(5s), .. }");
}
