//! `no_more_retries`, and the key of an inner call.

use crate::flaky::Flaky;
use retry_runtime::{
    ErrorClass, Retries, RetryContext, RetryPolicy, Scope, fixed_delay_retry, retrying,
};
use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use testkit::events::Events;
use testkit::time::{secs, timed};
use tokio::time::sleep;

const POLICY: RetryPolicy = RetryPolicy::fixed_delay(3, secs(1));

/// Its first attempt fails before any output has left.
#[fixed_delay_retry(3, "0", context = ctx)]
fn emit(work: &Flaky) -> Result<u32, u32> {
    if work.runs() > 0 {
        ctx.no_more_retries();
        assert!(ctx.is_last_attempt());
    }
    work.run()
}

#[tokio::test(start_paused = true)]
async fn it_stops_every_kind_of_call_around_it_however_long_that_goes_on() {
    macro_rules! check {
        ($($options:tt)*) => {{
            let work = Flaky::new(1);
            let call = retrying!(POLICY, $($options)* async -> Result<(), u32> {
                sleep(secs(1)).await;
                emit(&work)?;
                sleep(secs(9)).await;
                Err(work.runs())
            });
            assert_eq!(timed(call).await, (Err(2), secs(10)), stringify!($($options)*));
        }};
    }
    check!();
    check!(retry_if = |_| true,);
    check!(timeout = "1m", on_timeout = || 0,);
    check!(hedge = "5s",);

    let work = Flaky::always();
    assert_eq!(retrying!(POLICY, { retrying!(POLICY, catch_panics, { emit(&work) }) }), Err(2));
}

#[test]
fn it_reaches_any_depth() {
    fn deep(work: &Flaky, depth: u32) -> Result<u32, u32> {
        retrying!(backoff = [secs(0)], {
            if depth == 0 { emit(work) } else { deep(work, depth - 1) }
        })
    }
    for depth in [0, 14, 15, 16, 40] {
        assert_eq!(deep(&Flaky::always(), depth), Err(2));
    }
}

#[tokio::test(start_paused = true)]
async fn a_neighbour_a_later_call_and_a_loop_of_ones_own_go_on() {
    let (stopped, beside) = (Flaky::always(), Flaky::always());
    let slowly = async |work: &Flaky| {
        retrying!(POLICY, async { (sleep(secs(1)).await, work.run()).1 }).await
    };
    let stopping = retrying!(POLICY, async { (sleep(secs(2)).await, emit(&stopped)).1 });
    assert_eq!(tokio::join!(slowly(&beside), stopping), (Err(4), Err(2)));
    assert_eq!(slowly(&Flaky::always()).await, Err(4));

    let mut retries = Retries::new(POLICY);
    let attempt = async { emit(&stopped).map_err(|run| std::io::Error::other(run.to_string())) };
    let error = retries.attempt(attempt).await.unwrap_err();
    assert!(retries.failed(ErrorClass::Transient, error).is_ok());
}

#[tokio::test(start_paused = true)]
async fn it_is_heard_from_another_thread_a_clone_and_an_option() {
    #[fixed_delay_retry(3, "0", context = ctx)]
    fn borrowed(work: &Flaky) -> Result<u32, u32> {
        std::thread::scope(|threads| threads.spawn(|| ctx.no_more_retries()).join().unwrap());
        work.run()
    }
    #[fixed_delay_retry(3, "0", context = ctx)]
    async fn cloned(work: &Flaky) -> Result<u32, u32> {
        let ctx = ctx.clone();
        tokio::spawn(async move { ctx.no_more_retries() }).await.unwrap();
        work.run()
    }
    #[fixed_delay_retry(3, "0", context = ctx, retry_if = |_| (ctx.no_more_retries(), true).1)]
    fn in_an_option(work: &Flaky) -> Result<u32, u32> {
        work.run()
    }
    let work = [(); 3].map(|()| Flaky::always());
    assert_eq!(retrying!(POLICY, { borrowed(&work[0]) }), Err(1));
    assert_eq!(retrying!(POLICY, async { cloned(&work[1]).await }).await, Err(1));
    assert_eq!(retrying!(POLICY, { in_an_option(&work[2]) }), Err(1));
}

#[tokio::test(start_paused = true)]
async fn a_spawned_call_stops_the_calls_of_its_scope_only() {
    for (is_attached, runs) in [(true, 2), (false, 5)] {
        let work = Arc::new(Flaky::always());
        let outside = Scope::current();
        let call = retrying!(POLICY, async {
            let (work, scope) =
                (Arc::clone(&work), if is_attached { Scope::current() } else { outside.clone() });
            tokio::spawn(scope.attach(async move { emit(&work) })).await.unwrap()
        });
        assert_eq!(call.await, Err(runs));
    }
}

#[test]
fn its_event_is_a_warning_that_names_the_cause() {
    #[fixed_delay_retry(3, "0")]
    fn outer(work: &Flaky) -> Result<u32, u32> {
        emit(work)
    }
    let events = Events::collect(true);
    outer(&Flaky::always()).unwrap_err();
    let words = |event: &serde_json::Value| {
        ["level", "function", "reason", "stopped_by"]
            .iter()
            .filter_map(|field| event[field].as_str())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let expected = ["WARN emit", "WARN emit not_repeatable emit", "WARN outer not_repeatable emit"];
    assert_eq!(events.json().iter().map(words).collect::<Vec<_>>(), expected);
}

#[test]
fn a_panic_in_a_body_or_a_classifier_leaves_no_frame_behind() {
    struct Fault;
    impl retry_runtime::Classify for Fault {
        fn classify(&self) -> ErrorClass {
            std::panic::resume_unwind(Box::new(()))
        }
    }
    #[fixed_delay_retry(3, "0")]
    fn panicking(in_body: bool, work: &Flaky) -> Result<(), Fault> {
        let _ = emit(work);
        if in_body { std::panic::resume_unwind(Box::new(())) } else { Err(Fault) }
    }
    for in_body in [true, false] {
        std::panic::catch_unwind(|| panicking(in_body, &Flaky::new(1)).is_ok()).unwrap_err();
        let work = Flaky::always();
        assert_eq!(retrying!(backoff = [secs(0); 3], { work.run() }), Err(4));
        assert_eq!(allocation_counter::measure(|| drop(Scope::current())).count_total, 0);
    }
}

#[derive(Default)]
struct Orders(Mutex<Vec<String>>);

impl Orders {
    /// The requests, and their different keys.
    fn counts(&self) -> (usize, usize) {
        let keys = self.0.lock().unwrap();
        (keys.len(), keys.iter().collect::<HashSet<_>>().len())
    }
}

#[fixed_delay_retry(3, "1s", context = ctx, until = |is_done| *is_done, on_timeout = || ())]
impl Orders {
    async fn order(&self) -> Result<bool, ()> {
        self.send(ctx).await
    }

    /// Uses the key of the call around it. It fails once.
    async fn send(&self, outer: &RetryContext) -> Result<bool, ()> {
        self.0.lock().unwrap().push(outer.idempotency_key().to_owned());
        if ctx.retry_count() == 0 { Err(()) } else { Ok(true) }
    }

    async fn fails_after_its_own_key(&self) -> Result<bool, ()> {
        self.send(ctx).await.and(Err(()))
    }

    async fn fails_after_an_order(&self) -> Result<bool, ()> {
        retrying!(POLICY, async { self.order().await }).await.and(Err(()))
    }

    #[fixed_delay_retry(1, "1s", context = own)]
    async fn order_in_its_own_way(&self) -> Result<bool, ()> {
        self.send(own).await
    }

    async fn fails_after_that(&self) -> Result<bool, ()> {
        self.order_in_its_own_way().await.and(Err(()))
    }

    async fn polls_with_orders(&self) -> Result<bool, ()> {
        self.order().await.map(|_| ctx.retry_count() == 2)
    }
}

#[tokio::test(start_paused = true)]
async fn an_inner_key_makes_the_attempt_the_last_unless_it_is_the_calls_own_or_a_poll() {
    let orders = [(); 4].map(|()| Orders::default());
    assert_eq!((orders[0].fails_after_an_order().await, orders[0].counts()), (Err(()), (2, 1)));
    assert_eq!((orders[1].fails_after_its_own_key().await, orders[1].counts()), (Err(()), (8, 1)));
    assert_eq!((orders[2].polls_with_orders().await, orders[2].counts()), (Ok(true), (6, 3)));

    // Another declaration stacks, as it was written.
    retrying!(POLICY, async { orders[3].order().await.and(Err::<(), ()>(())) }).await.unwrap_err();
    assert_eq!(orders[3].counts(), (8, 4));
}

#[tokio::test(start_paused = true)]
async fn the_key_of_a_method_with_an_attribute_of_its_own_counts_for_its_block() {
    let orders = Orders::default();
    assert_eq!((orders.fails_after_that().await, orders.counts()), (Err(()), (2, 1)));
}

#[tokio::test(start_paused = true)]
async fn of_two_attempts_that_race_only_the_first_to_call_it_goes_on() {
    for (first_output_at, result, end) in [(6, Ok(0), 16), (9, Ok(1), 18), (6, Err(0), 6)] {
        let outputs = &Mutex::new(Vec::new());
        let call = retrying!(POLICY, hedge = "5s", context = ctx, async {
            let attempt = ctx.retry_count();
            sleep(secs(if attempt == 0 { first_output_at } else { 3 })).await;
            ctx.no_more_retries();
            outputs.lock().unwrap().push(attempt);
            result?;
            sleep(secs(10)).await;
            Ok::<u32, u32>(attempt)
        });
        assert_eq!(timed(call).await, (result, secs(end)));
        assert_eq!(outputs.lock().unwrap().len(), 1);
    }
}
