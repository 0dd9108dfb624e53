//! `backoff`, `classify_ok` and the idempotency key.

use crate::flaky::Flaky;
use backon::{BackoffBuilder, ExponentialBuilder};
use retry_runtime::ErrorClass::{self, Permanent, RetryAfter, Transient};
use retry_runtime::{
    CircuitBreaker, CircuitState, Retries, RetryPolicy, StopReason, fixed_delay_retry, retry,
    retrying,
};
use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;
use testkit::time::{secs, timed};
use tokio_retry::strategy::FixedInterval;

#[tokio::test(start_paused = true)]
async fn the_delays_come_from_the_iterator_and_its_end_ends_the_retries() {
    #[retry(backoff = delays, fallback = |_, reason| Ok(format!("{name} {reason}")))]
    async fn call(work: &Flaky, name: String, delays: Vec<Duration>) -> Result<String, u32> {
        work.run().map(|_| name)
    }
    let delays = || vec![secs(1), secs(20), secs(300)];
    assert_eq!(timed(call(&Flaky::new(2), "a".into(), delays())).await, (Ok("a".into()), secs(21)));
    let ended = timed(call(&Flaky::always(), "a".into(), delays())).await;
    assert_eq!(ended, (Ok("a retries_exhausted".into()), secs(321)));

    let work = Flaky::always();
    assert_eq!(retrying!(backoff = [], { work.run() }), Err(1));
}

#[tokio::test(start_paused = true)]
async fn other_libraries_curves_work_as_they_are() {
    let (work, builder) = (Flaky::always(), ExponentialBuilder::new());
    assert_eq!(
        timed(retrying!(backoff = builder.build(), async { work.run() })).await,
        (Err(4), secs(7))
    );
    let call =
        retrying!(
            backoff = FixedInterval::new(secs(5)),
            max_elapsed = "12s",
            async move { work.run() }
        );
    assert_eq!(timed(call).await, (Err(7), secs(10)));

    let mut retries = Retries::from_backoff(move || builder.build());
    let wait = |retries: &mut Retries| {
        retries.failed(Transient, "down").map(|wait| wait.duration().as_secs())
    };
    assert_eq!(
        [wait(&mut retries), wait(&mut retries), wait(&mut retries.clone())],
        [Ok(1), Ok(2), Ok(4)]
    );
    assert_eq!(
        [wait(&mut retries), wait(&mut retries)],
        [Ok(4), Err(StopReason::RetriesExhausted)]
    );
    retries.succeeded();
    assert_eq!(wait(&mut retries), Ok(1));
}

#[tokio::test(start_paused = true)]
async fn classes_hints_and_nesting_hold_under_a_backoff() {
    #[retry(backoff = [secs(1); 3])]
    async fn deep(work: &Flaky, depth: u32) -> Result<u32, u32> {
        if depth == 0 { work.run() } else { Box::pin(deep(work, depth - 1)).await }
    }
    for (class, expected) in [(Permanent, (Err(1), 0)), (RetryAfter(secs(9)), (Err(3), 29))] {
        let work = Flaky::always();
        let (result, elapsed) =
            timed(retrying!(backoff = [secs(1), secs(20)], classify = |_| class, async {
                work.run()
            }))
            .await;
        assert_eq!((result, elapsed.as_secs()), expected);
    }
    assert_eq!(deep(&Flaky::always(), 3).await, Err(4));
}

#[tokio::test(start_paused = true)]
async fn an_ok_with_a_class_is_a_failure_and_the_last_one_is_returned() {
    #[fixed_delay_retry(2, "1s", breaker = breaker, on_open = || (), on_timeout = || (), classify_ok = |answer| answer.0, until = |answer| answer.1 > 1, context = ctx)]
    async fn call(
        breaker: &CircuitBreaker,
        classes: [Option<ErrorClass>; 3],
    ) -> Result<(Option<ErrorClass>, u32), ()> {
        Ok((classes[ctx.retry_count() as usize], ctx.retry_count()))
    }
    for (classes, last, seconds, state) in [
        ([Some(RetryAfter(secs(9))), None, None], 2, 10, CircuitState::Closed),
        ([Some(Permanent), None, None], 0, 0, CircuitState::Closed),
        ([Some(Transient); 3], 2, 2, CircuitState::Open),
    ] {
        let breaker = CircuitBreaker::new().with_minimum_attempts(3);
        assert_eq!(
            timed(call(&breaker, classes)).await,
            (Ok((classes[last as usize], last)), secs(seconds))
        );
        assert_eq!(breaker.state(), state);
    }
}

#[tokio::test(start_paused = true)]
async fn the_idempotency_key_is_one_uuid_for_each_call_with_its_hedges() {
    const POLICY: RetryPolicy = RetryPolicy::fixed_delay(3, secs(1));
    let keys = Mutex::new(Vec::new());
    for _ in 0..2 {
        fastrand::seed(1);
        let call = retrying!(POLICY, hedge = "1s", context = ctx, async {
            keys.lock().unwrap().push(ctx.clone().idempotency_key().to_owned());
            tokio::time::sleep(secs(2)).await;
            Err::<(), ()>(())
        });
        call.await.unwrap_err();
    }
    let key =
        || retrying!(POLICY, context = ctx, { Ok::<_, ()>(ctx.idempotency_key().to_owned()) });
    let mut keys = keys.into_inner().unwrap();
    assert!(keys.len() == 8 && keys.chunks(4).all(|call| call.iter().all(|key| *key == call[0])));
    keys.extend([(); 4].map(|()| std::thread::spawn(key).join().unwrap().unwrap()));
    assert_eq!(keys.iter().collect::<HashSet<_>>().len(), 6);
    for key in keys {
        assert!(key.split('-').map(str::len).eq([8, 4, 4, 4, 12]));
        assert!(key[14..].starts_with('4') && key[19..].starts_with(['8', '9', 'a', 'b']), "{key}");
    }
}

#[test]
fn the_attempt_after_the_last_delay_knows_that_it_is_the_last() {
    for delays in 0..3 {
        let mut seen = Vec::new();
        let _ = retrying!(backoff = vec![secs(0); delays], context = ctx, {
            seen.push(ctx.is_last_attempt());
            Err::<(), ()>(())
        });
        assert_eq!(seen, [vec![false; delays], vec![true]].concat());
    }
}
