//! `retrying!`.

use crate::flaky::{Flaky, Unique};
use retry_runtime::{RetryBudget, RetryPolicy, classify, retrying};
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use testkit::events::Events;
use testkit::time::{secs, timed};

const POLICY: RetryPolicy = RetryPolicy::fixed_delay(2, secs(10));
const AT_ONCE: RetryPolicy = RetryPolicy::fixed_delay(2, Duration::ZERO);

#[tokio::test(start_paused = true)]
async fn borrows_mutably_and_changes_stay() {
    let (mut seen, mut count, unique) = (Vec::new(), 0, Unique(7));
    let call = retrying!(POLICY, on_retry = |_| seen.push(0), async {
        count += 1;
        seen.push(count);
        if count < 3 { Err("not yet") } else { Ok(&unique) }
    });
    assert_eq!(timed(call).await, (Ok(&Unique(7)), secs(20)));
    assert_eq!((seen, count), (vec![1, 0, 2, 0, 3], 3));
}

#[test]
fn blocking_code_is_a_block_or_an_expression() {
    let work = Flaky::always();
    assert_eq!(retrying!(AT_ONCE, { work.run() }), Err(3));
    assert_eq!(retrying!(AT_ONCE, work.run(),), Err(6));
    assert_eq!(retrying!(AT_ONCE, Flaky::run(&work)), Err(9));
    assert_eq!(
        retrying!(policy = AT_ONCE, catch_panics, -> Result<_, u64> { Ok(work.run()?) }),
        Err(12)
    );

    let mut runs = 0;
    let opened = retrying!(POLICY, classify = classify::io, {
        runs += 1;
        std::fs::File::open("no such file")
    });
    assert_eq!((opened.unwrap_err().kind(), runs), (ErrorKind::NotFound, 1));
}

#[tokio::test(start_paused = true)]
async fn return_and_question_mark_end_the_attempt_alone() {
    let work = Flaky::new(1);
    let next = retrying!(POLICY, async -> anyhow::Result<_> {
        let run = work.run().map_err(|_| io::Error::other("down"))?;
        anyhow::ensure!(run > 2, "too early");
        Ok(run + 1)
    });
    assert_eq!(next.await.unwrap(), 4);
    let early = retrying!(AT_ONCE, {
        if work.run() == Ok(4) {
            return Err("early");
        }
        Ok(work.runs())
    });
    assert_eq!(early, Ok(5));
}

#[tokio::test(start_paused = true)]
async fn with_move_it_can_be_spawned_and_reads_its_settings_at_once() {
    struct Client {
        policy: RetryPolicy,
        timeout: Duration,
    }
    let client = &Client { policy: POLICY, timeout: secs(1) };
    let (mut log, budget) = (Vec::new(), Arc::new(RetryBudget::new(9, 0.0)));
    let call = retrying!(client.policy, timeout = client.timeout, budget = budget, async move {
        log.push(Unique(1));
        if log.len() < 3 {
            std::future::pending::<()>().await;
        }
        io::Result::Ok(log.len())
    });
    assert_eq!(tokio::spawn(call).await.unwrap().unwrap(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_fallback_leaves_the_variables_to_the_caller() {
    let (cached, mut notes) = (String::from("cached"), Vec::new());
    let value = retrying!(
        POLICY,
        fallback = async |_, reason| {
            notes.push(reason);
            Ok(cached.clone())
        },
        async { Err::<String, u8>(1) }
    );
    assert_eq!(value.await.unwrap(), cached);
    let value = retrying!(AT_ONCE, fallback = |_, _| Ok(cached.len()), Err::<usize, u8>(1));
    assert_eq!((value, notes.len(), cached.len()), (Ok(6), 1, 6));
}

#[tokio::test(start_paused = true)]
async fn a_lock_guard_in_the_policy_is_dropped_before_the_first_attempt() {
    let policy = Mutex::new(POLICY);
    let call =
        retrying!(*policy.lock().unwrap(), async { policy.try_lock().map(drop).map_err(drop) });
    assert_eq!(timed(call).await, (Ok(()), secs(0)));
}

#[tokio::test(start_paused = true)]
async fn nests_and_works_on_self_and_inside_macro_rules() {
    struct Counter(u32);
    impl Counter {
        const POLICY: RetryPolicy = POLICY;

        async fn bump(&mut self) -> Result<(), u32> {
            retrying!(Self::POLICY, async {
                retrying!(AT_ONCE, {
                    self.0 += 1;
                    Err(self.0)
                })
            })
            .await
        }
    }
    macro_rules! twice {
        ($policy:expr, $code:expr) => {
            retrying!($policy, $code)
        };
    }
    assert_eq!(Counter(0).bump().await, Err(9));
    let work = Flaky::always();
    assert_eq!(twice!(AT_ONCE, work.run()), Err(3));
    assert_eq!(twice!(POLICY, async { work.run() }).await, Err(6));
}

#[tokio::test(start_paused = true)]
async fn events_and_the_context_name_the_function_around_it() {
    struct Cache<T>(T);
    impl<T: Fn(u8) -> u8> Cache<T> {
        async fn refresh<U>(&self, _key: U) -> Result<(), String> {
            let in_closure =
                || retrying!(AT_ONCE, context = ctx, Err(ctx.function_name().to_owned()));
            retrying!(POLICY.with_max_retry_count((self.0)(0).into()), async { in_closure() }).await
        }
    }
    let events = Events::collect(true);
    assert_eq!(Cache(|count| count).refresh(0_u8).await.unwrap_err(), "refresh");
    let json = events.json();
    assert_eq!(json.len(), 4);
    for event in json {
        assert_eq!(event["function"], "refresh");
        assert_eq!(event["module"], "attributes::expressions");
    }
}
