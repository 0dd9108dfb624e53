//! A handler whose calls have a breaker, a limiter or waits of their own.

use crate::log::Log;
use futures_util::future::join_all;
use retry_host::{
    Batch, BoxError, InvocationContext, Invoker, MemoryQueue, MemoryStream, QueueTrigger, Store,
    StreamTrigger, Timer, TimerContext,
};
use retry_runtime::{
    CircuitBreaker, ClassifyExt, ErrorClass, Limiter, Retries, RetryBudget, RetryPolicy,
    RetryProfile, Scope, fixed_delay_retry, retry,
};
use serde_json::Value;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};
use testkit::time::secs;
use tokio::time::{Instant, sleep};

/// An order that the server always answers with a 500.
const POISON: u32 = 666_666;

/// A server, and a client of it.
struct Shop {
    profile: RetryProfile,
    /// How it answers until `recovers`.
    outage: ErrorClass,
    recovers: Instant,
    requests: Log<u32>,
    orders: Log<u32>,
}

/// The guide's.
fn profile() -> RetryProfile {
    let breaker = CircuitBreaker::new().with_minimum_attempts(6).with_break_duration(secs(30));
    unguarded()
        .with_budget(RetryBudget::new(20, 0.1))
        .with_breaker(breaker)
        .with_limiter(Limiter::new())
}

fn unguarded() -> RetryProfile {
    RetryProfile::new(
        "shop",
        RetryPolicy::exponential_backoff(3, Duration::from_millis(200), secs(10)),
    )
    .with_timeout(secs(15))
    .with_deadline(secs(60))
}

impl Shop {
    fn down(profile: RetryProfile, outage: ErrorClass, length: Duration) -> Arc<Self> {
        let (recovers, requests, orders) = (Instant::now() + length, Log::new(), Log::new());
        Arc::new(Self { profile, outage, recovers, requests, orders })
    }

    fn healthy(profile: RetryProfile) -> Arc<Self> {
        Self::down(profile, ErrorClass::Transient, Duration::ZERO)
    }

    fn held_open() -> Arc<Self> {
        let shop = Self::healthy(profile());
        shop.breaker().hold_open();
        shop
    }

    fn breaker(&self) -> &CircuitBreaker {
        self.profile.breaker().unwrap()
    }

    async fn request(&self, order: u32) -> Result<(), BoxError> {
        self.requests.push(order);
        sleep(Duration::from_millis(20)).await;
        if Instant::now() < self.recovers {
            Err("refused").classified_by(|_| self.outage)?;
        } else if order == POISON {
            Err("500")?;
        }
        self.orders.push(order);
        Ok(())
    }

    #[retry(profile = self.profile)]
    async fn order(&self, order: u32) -> Result<(), BoxError> {
        self.request(order).await
    }
}

/// An invoker whose handler is given the shop. The log has the second at which each attempt began.
async fn invoker<F, E>(
    shop: &Arc<Shop>,
    policy: RetryPolicy,
    handler: impl Fn(Arc<Shop>, u32) -> F + Send + Sync + 'static,
) -> (Invoker<u32>, Log<u64>)
where
    F: Future<Output = Result<(), E>> + Send + 'static,
    E: Into<BoxError> + 'static,
{
    let (shop, runs, start) = (Arc::clone(shop), Log::new(), Instant::now());
    let log = runs.clone();
    let handler = move |order, _: InvocationContext| {
        log.push(start.elapsed().as_secs());
        handler(Arc::clone(&shop), order)
    };
    let builder = Invoker::builder("ship", handler).store(Store::memory()).policy(policy);
    (builder.start().await.unwrap(), runs)
}

async fn letters(invoker: &Invoker<u32>) -> u64 {
    invoker.stats().await.unwrap().dead_letters()
}

#[tokio::test(start_paused = true)]
async fn ten_minutes_of_throttles_make_no_dead_letter() {
    for (profile, outage) in [
        (profile(), ErrorClass::Throttled),
        (RetryProfile::standard("shop"), ErrorClass::RetryAfter(secs(20))),
    ] {
        let shop = Shop::down(profile, outage, secs(600));
        let handler = async |shop: Arc<Shop>, order| shop.order(order).await;
        let (invoker, _) = invoker(&shop, RetryPolicy::lambda(), handler).await;
        for order in 0..3600 {
            invoker.invoke(order).await.unwrap();
            sleep(Duration::from_millis(200)).await;
        }
        invoker.drained().await.unwrap();
        assert_eq!((letters(&invoker).await, shop.orders.all().len()), (0, 3600), "{outage:?}");
    }
}

/// Whether an event outlasts an hour for which its breaker is held open.
async fn outlasts<F, E>(handler: impl Fn(Arc<Shop>, u32) -> F + Send + Sync + 'static) -> bool
where
    F: Future<Output = Result<(), E>> + Send + 'static,
    E: Into<BoxError> + 'static,
{
    let shop = Shop::held_open();
    let (invoker, _) = invoker(&shop, RetryPolicy::lambda(), handler).await;
    invoker.invoke(1).await.unwrap();
    sleep(secs(3600)).await;
    letters(&invoker).await == 0
}

#[fixed_delay_retry(2, "1s")]
async fn order_in_text(shop: Arc<Shop>, order: u32) -> Result<(), &'static str> {
    shop.order(order).await.map_err(|_| "no order")
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_a_throttle_whatever_the_handler_makes_of_it() {
    assert!(outlasts(async |shop, order| shop.order(order).await.map_err(|_| "no order")).await);
    assert!(outlasts(async |shop, _| shop.order(1).await.map_err(|_| "no").permanent()).await);
    assert!(outlasts(order_in_text).await);
    let panics = async |shop: Arc<Shop>, order| {
        shop.order(order).await.unwrap();
        Ok::<_, BoxError>(())
    };
    assert!(outlasts(panics).await);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_heard_from_another_task_and_from_beside_another_call() {
    let attached = async |shop, order| {
        tokio::spawn(Scope::current().attach(order_in_text(shop, order))).await.unwrap()
    };
    assert!(outlasts(attached).await);
    let spawned = async |shop: Arc<Shop>, order| {
        tokio::spawn(async move { shop.order(order).await }).await.unwrap()
    };
    assert!(outlasts(spawned).await);
    let joined = async |shop: Arc<Shop>, order| {
        let other = Shop::healthy(profile());
        let (refused, sent) = tokio::join!(shop.order(order), other.order(order));
        refused.and(sent)
    };
    assert!(outlasts(joined).await);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_that_was_not_the_last_call_is_no_excuse() {
    #[fixed_delay_retry(1, "1s")]
    async fn plain(result: Result<(), &'static str>) -> Result<(), &'static str> {
        result
    }

    for order in [1, POISON] {
        let guarded = move |shop: Arc<Shop>, _| async move {
            shop.order(1).await.unwrap_err();
            Shop::healthy(unguarded()).order(order).await?;
            Err::<(), BoxError>("too wide".into())
        };
        assert!(!outlasts(guarded).await);
    }
    for result in [Ok(()), Err("down")] {
        let handler = move |shop: Arc<Shop>, _| async move {
            shop.order(1).await.unwrap_err();
            plain(result).await.and(Err::<(), _>("too wide"))
        };
        assert!(!outlasts(handler).await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_fallback_that_succeeds_or_a_later_loop_ends_the_excuse() {
    #[retry(profile = shop.profile, on_open = || "open", on_timeout = || "late", fallback = |_, _| result)]
    async fn optional(shop: &Shop, result: Result<(), &'static str>) -> Result<(), &'static str> {
        shop.request(1).await.map_err(|_| "no order")
    }

    for result in [Ok(()), Err("not in the cache")] {
        let handler = move |shop: Arc<Shop>, _| async move {
            optional(&shop, result).await.and(Err::<(), _>("too wide"))
        };
        assert_eq!(outlasts(handler).await, result.is_err());
    }
    let looping = async |shop: Arc<Shop>, _| {
        shop.order(1).await.unwrap_err();
        Retries::new(RetryPolicy::lambda()).succeeded();
        Err::<(), _>("too wide")
    };
    assert!(!outlasts(looping).await);
}

/// It first calls another service, which is well.
#[fixed_delay_retry(2, "1s")]
async fn log_in_and_order(shop: Arc<Shop>, order: u32) -> Result<(), &'static str> {
    Shop::healthy(profile()).order(order).await.map_err(|_| "no token")?;
    shop.order(order).await.map_err(|_| "no order")
}

#[tokio::test(start_paused = true)]
async fn work_under_another_guard_does_not_end_the_excuse() {
    assert!(outlasts(log_in_and_order).await);

    let (shop, stream) = (Shop::held_open(), MemoryStream::new(1));
    stream.push(0, 7);
    let handler = move |batch: Batch<u32>| log_in_and_order(Arc::clone(&shop), batch.events()[0]);
    let builder = StreamTrigger::builder("ship", stream.clone(), handler);
    let _trigger = builder.skip_failed_batches().start().await.unwrap();
    sleep(secs(3600)).await;
    assert_eq!(stream.checkpoint(0), 0);
}

#[tokio::test(start_paused = true)]
async fn an_event_that_always_gets_only_part_of_its_work_through_is_given_up() {
    let shop = Shop::healthy(profile());
    let (poisoned, runs) = invoker(&shop, RetryPolicy::lambda(), order_in_text).await;
    poisoned.invoke(POISON).await.unwrap();
    poisoned.drained().await.unwrap();
    assert_eq!((runs.all().len(), letters(&poisoned).await), (10 + 3, 1));

    let shop = Shop::healthy(unguarded().with_limiter(Limiter::new().with_max_rate(1.0)));
    let forty = async |shop: Arc<Shop>, _| {
        for order in 0..40 {
            shop.order(order).await?;
        }
        Ok::<_, BoxError>(())
    };
    let (too_long, runs) = invoker(&shop, RetryPolicy::lambda(), forty).await;
    too_long.invoke(0).await.unwrap();
    too_long.drained().await.unwrap();
    assert_eq!((runs.all().len(), letters(&too_long).await), (10 + 3, 1));
}

#[tokio::test(start_paused = true)]
async fn probes_that_are_throttled_are_no_such_work() {
    let shop = Shop::down(touchy(), ErrorClass::Throttled, secs(5 * 3600));
    let (invoker, _) = invoker(&shop, RetryPolicy::lambda(), order_in_text).await;
    invoker.invoke(1).await.unwrap();
    invoker.drained().await.unwrap();
    assert_eq!(shop.orders.all(), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_queue_outlasts_with_a_breaker_what_it_outlasts_without_one() {
    let default_breaker = unguarded().with_breaker(CircuitBreaker::new());
    for profile in [unguarded(), default_breaker, profile(), RetryProfile::standard("shop")] {
        let (shop, queue) =
            (Shop::down(profile, ErrorClass::RetryAfter(secs(20)), secs(90)), MemoryQueue::new());
        let handler = move |order, _: InvocationContext| {
            let shop = Arc::clone(&shop);
            async move { shop.order(order).await }
        };
        let _trigger = QueueTrigger::builder("ship", queue.clone(), handler).start().await.unwrap();
        for order in 0..300 {
            queue.push(order.to_string());
            sleep(Duration::from_millis(200)).await;
        }
        queue.drained().await;
        assert_eq!(queue.poisoned().len(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn an_event_that_opens_the_breaker_by_itself_still_runs_out_of_retries() {
    let shop = Shop::healthy(profile());
    let handler = async |shop: Arc<Shop>, order| shop.order(order).await;
    let (invoker, runs) = invoker(&shop, RetryPolicy::lambda(), handler).await;
    invoker.invoke(POISON).await.unwrap();
    invoker.drained().await.unwrap();
    assert_eq!((runs.all().len(), letters(&invoker).await), (3, 1));
}

/// Its breaker opens at the first failure, for ten minutes. That is longer than a hint may be.
fn touchy() -> RetryProfile {
    let breaker = CircuitBreaker::new().with_minimum_attempts(1).with_break_duration(secs(600));
    unguarded().with_breaker(breaker)
}

#[tokio::test(start_paused = true)]
async fn under_any_policy_an_event_waits_for_the_probe() {
    for policy in [RetryPolicy::lambda(), RetryPolicy::fixed_delay(2, secs(1))] {
        let shop = Shop::down(touchy(), ErrorClass::Transient, secs(5));
        let handler = async |shop: Arc<Shop>, order| shop.order(order).await;
        let (invoker, runs) = invoker(&shop, policy, handler).await;
        invoker.invoke(1).await.unwrap();
        sleep(secs(100)).await;
        invoker.invoke(2).await.unwrap();
        invoker.drained().await.unwrap();
        assert_eq!(runs.all()[..3], [0, 100, 600]);
        assert_eq!((shop.orders.all().len(), letters(&invoker).await), (2, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_queue_without_waits_does_not_spend_its_deliveries_beside_the_probe() {
    let (shop, queue) = (Shop::down(touchy(), ErrorClass::Transient, secs(5)), MemoryQueue::new());
    let client = Arc::clone(&shop);
    let handler = move |order, _: InvocationContext| order_in_text(Arc::clone(&client), order);
    (0..50).for_each(|order: u32| queue.push(order.to_string()));
    let _trigger = QueueTrigger::builder("ship", queue.clone(), handler).start().await.unwrap();
    queue.drained().await;
    assert_eq!((shop.orders.all().len(), queue.poisoned().len()), (50, 0));
}

#[tokio::test(start_paused = true)]
async fn an_event_that_gets_no_turn_at_a_limiter_is_throttled() {
    static SLOW: Limiter = Limiter::new().with_max_rate(0.05);
    #[fixed_delay_retry(2, "1s", limiter = &SLOW)]
    async fn without_a_limit(shop: Arc<Shop>, order: u32) -> Result<(), BoxError> {
        shop.request(order).await
    }

    let slow = || unguarded().with_limiter(Limiter::new().with_max_rate(0.05));
    let (in_line, unsent, joined) =
        (Shop::healthy(unguarded()), Shop::healthy(slow()), Shop::healthy(slow()));
    let pair = async |shop: Arc<Shop>, order| {
        let results = join_all([shop.order(order), shop.order(order)]).await;
        results.into_iter().try_for_each(|result| result.map_err(|_| "no order"))
    };
    let invokers = [
        (invoker(&in_line, RetryPolicy::lambda(), without_a_limit).await.0, 40),
        (invoker(&unsent, RetryPolicy::lambda(), order_in_text).await.0, 40),
        (invoker(&joined, RetryPolicy::lambda(), pair).await.0, 4),
    ];
    for (invoker, events) in &invokers {
        invoker.invoke_all(0..*events).await.unwrap();
    }
    sleep(secs(3600)).await;
    for (invoker, _) in &invokers {
        assert_eq!(letters(invoker).await, 0);
    }
    assert_eq!((in_line.orders.all().len(), unsent.orders.all().len()), (40, 40));
}

#[fixed_delay_retry(4, "20s")]
async fn patient<T: Clone>(_input: T, runs: Log<()>) -> Result<(), &'static str> {
    runs.push(());
    Err("the disk is busy")
}

#[tokio::test(start_paused = true)]
async fn an_attribute_begins_no_wait_past_the_timeout_and_its_error_is_kept() {
    let runs = Log::new();
    let log = runs.clone();
    let handler = move |event: u32, _: InvocationContext| patient(event, log.clone());
    let builder = Invoker::builder("save", handler).policy(RetryPolicy::fixed_delay(0, secs(1)));
    let invoker = builder.store(Store::memory()).start().await.unwrap();
    invoker.invoke(1).await.unwrap();
    invoker.drained().await.unwrap();
    let letter = &invoker.dead_letters(None, 1).await.unwrap()[0];
    assert_eq!((runs.all().len(), letter.error_message()), (2, "the disk is busy"));

    let records = Log::<Value>::new();
    let handler = move |timer: TimerContext| patient(timer, runs.clone());
    let builder = Timer::builder("save", "1h".parse().unwrap(), handler).timeout(secs(30));
    let _timer = builder.run_on_startup(true).on_failure(records.clone()).start().await.unwrap();
    assert_eq!(records.reaches(1).await[0]["responsePayload"]["errorMessage"], "the disk is busy");
}

/// Works off a partition in batches of `size`, and returns the records of those that failed.
async fn consume(shop: &Arc<Shop>, events: impl Iterator<Item = u32>, size: usize) -> Vec<Value> {
    let (stream, records, shop) = (MemoryStream::new(1), Log::new(), Arc::clone(shop));
    events.for_each(|event| stream.push(0, event));
    let handler = move |batch: Batch<u32>| {
        let shop = Arc::clone(&shop);
        async move {
            for order in batch.events() {
                shop.order(*order).await.map_err(|_| "no order")?;
            }
            Ok::<_, &str>(())
        }
    };
    let builder = StreamTrigger::builder("ship", stream.clone(), handler).batch_size(size);
    let _trigger = builder.on_failure(records.clone()).start().await.unwrap();
    tokio::time::timeout(secs(86_400), stream.drained()).await.unwrap();
    records.all()
}

#[tokio::test(start_paused = true)]
async fn a_stream_waits_for_an_open_breaker() {
    let shop = Shop::held_open();
    let reset = async {
        sleep(secs(3600)).await;
        shop.breaker().reset();
    };
    let (records, ()) = tokio::join!(consume(&shop, 0..100, 10), reset);
    assert_eq!((records.len(), shop.orders.all()), (0, (0..100).collect()));
}

#[tokio::test(start_paused = true)]
async fn in_an_outage_a_stream_gives_up_only_batches_that_have_had_their_retries() {
    for profile in [profile, || RetryProfile::standard("shop")] {
        let shop = Shop::down(profile(), ErrorClass::Transient, secs(600));
        let records = consume(&shop, 0..1000, 1).await;
        assert!((1..10).contains(&records.len()), "{}", records.len());
        let requests = shop.requests.all();
        for record in records {
            let order = &record["requestPayload"]["events"][0];
            assert!(requests.iter().filter(|sent| order == *sent).count() >= 4, "{order}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn bad_batches_that_keep_opening_the_breaker_do_not_stall_a_stream() {
    let shop = Shop::healthy(touchy());
    let records = consume(&shop, [1, POISON, 2, POISON, 3, 4].into_iter(), 2).await;
    assert_eq!((records.len(), shop.orders.all().last()), (2, Some(&4)));
}

#[tokio::test(start_paused = true)]
async fn a_timers_run_waits_for_an_open_breaker_until_the_next_is_due() {
    let (shop, records) = (Shop::held_open(), Log::<Value>::new());
    let client = Arc::clone(&shop);
    let handler = move |timer: TimerContext| {
        let (shop, time) = (Arc::clone(&client), timer.scheduled().duration_since(UNIX_EPOCH));
        async move { shop.order(time?.as_secs().try_into()?).await }
    };
    let builder = Timer::builder("ship", "0 0 * * * *".parse().unwrap(), handler);
    let builder = builder.clock_starts_at(UNIX_EPOCH).on_failure(records.clone());
    let _timer = builder.start().await.unwrap();
    sleep(secs(9000)).await;
    shop.breaker().reset();
    sleep(secs(60)).await;
    assert_eq!((records.all().len(), shop.orders.all()), (1, vec![7200]));
}

/// The events that fail for good on an invoker, a queue and a stream, in the seed's outage.
async fn losses(seed: u64, profile: fn() -> RetryProfile) -> [usize; 3] {
    let mut rng = fastrand::Rng::with_seed(seed);
    let hinted = ErrorClass::RetryAfter(secs(rng.u64(1..60)));
    let outage = [ErrorClass::Transient, ErrorClass::Overloaded, ErrorClass::Throttled, hinted]
        [rng.usize(..4)];
    let (length, spacing) = (secs(rng.u64(1..300)), Duration::from_millis(rng.u64(50..3000)));
    let shops = [(); 3].map(|()| Shop::down(profile(), outage, length));
    let order = async |shop: Arc<Shop>, order| shop.order(order).await;

    let (invoker, _) = invoker(&shops[0], RetryPolicy::lambda(), order).await;
    let (queue, shop) = (MemoryQueue::new(), Arc::clone(&shops[1]));
    let handler = move |event, _: InvocationContext| order(Arc::clone(&shop), event);
    let _trigger = QueueTrigger::builder("ship", queue.clone(), handler).start().await.unwrap();
    let produce = async {
        for event in 0..100 {
            invoker.invoke(event).await.unwrap();
            queue.push(event.to_string());
            sleep(spacing).await;
        }
        tokio::join!(invoker.drained(), queue.drained()).0.unwrap();
    };
    let (records, ()) = tokio::join!(consume(&shops[2], 0..100, 1), produce);
    [letters(&invoker).await.try_into().unwrap(), queue.poisoned().len(), records.len()]
}

/// In a single outage the guards may cost a few events, whose probes have used up their retries.
#[tokio::test(start_paused = true)]
async fn over_random_outages_no_host_loses_more_with_guards_than_without() {
    fn standard() -> RetryProfile {
        RetryProfile::standard("shop")
    }
    fn bare() -> RetryProfile {
        RetryProfile::new("shop", standard().policy())
            .with_timeout(secs(30))
            .with_deadline(secs(120))
    }
    let mut gains = [0; 3];
    for seed in 0..12 {
        let (guarded, bare) = (losses(seed, standard).await, losses(seed, bare).await);
        for (host, gain) in gains.iter_mut().enumerate() {
            *gain += bare[host].cast_signed() - guarded[host].cast_signed();
        }
    }
    assert!(gains.iter().all(|gain| *gain >= 0), "{gains:?}");
}

#[tokio::test(start_paused = true)]
async fn one_tenants_open_breaker_does_not_slow_a_queues_other_tenant() {
    let (shops, queue) = ([Shop::held_open(), Shop::healthy(profile())], MemoryQueue::new());
    let healthy = Arc::clone(&shops[1]);
    let handler = move |order: u32, _: InvocationContext| {
        let shop = Arc::clone(&shops[order as usize % 2]);
        async move { shop.order(order).await }
    };
    (0..400).for_each(|order| queue.push(order.to_string()));
    let _trigger = QueueTrigger::builder("ship", queue, handler).start().await.unwrap();
    sleep(secs(2)).await;
    assert_eq!(healthy.orders.all().len(), 200);
}
