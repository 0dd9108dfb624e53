//! `every_fault` makes a fault wherever a retry could follow, and nowhere else.

use crate::trace::{Trace, runs};
use retry_runtime::testing::{self, Fault};
use retry_runtime::{
    ClassifyExt, RetryContext, RetryPolicy, RetryProfile, Scope, fixed_delay_retry, retry, retrying,
};
use std::io;
use testkit::time::secs;
use tokio::time::sleep;

const POLICY: RetryPolicy = RetryPolicy::fixed_delay(2, secs(10));

#[retry(POLICY, timeout = "1m")]
async fn call(trace: &Trace, steps: &str) -> io::Result<()> {
    trace.steps(steps).await
}

#[tokio::test(start_paused = true)]
async fn each_wait_and_each_success_of_each_call_gets_one_run() {
    let runs = runs(async |trace| {
        call(trace, "abc").await.unwrap();
        call(trace, "x").await.unwrap();
    });
    assert_eq!(runs.await, ["abcx", "aabcx", "ababcx", "abcabcx", "abcxx"]);
}

#[tokio::test(start_paused = true)]
async fn a_later_attempt_gets_faults_too_but_the_last_one_none() {
    #[retry(POLICY, timeout = "1m", context = ctx)]
    async fn flaky(trace: &Trace, failures: u32) -> io::Result<()> {
        trace.steps("ab").await?;
        if ctx.retry_count() < failures { Err(io::Error::other("down")) } else { Ok(()) }
    }
    let once = runs(async |trace| flaky(trace, 1).await.unwrap()).await;
    assert_eq!(once, ["abab", "aab", "abaab", "ababab"]);
    let twice = runs(async |trace| flaky(trace, 2).await.unwrap()).await;
    assert_eq!(twice, ["ababab", "aabab", "abaab"]);
}

#[tokio::test(start_paused = true)]
async fn there_is_no_fault_where_no_wait_would_fit() {
    macro_rules! has_none {
        ($($settings:tt)*) => {
            let runs = runs(async |trace| retrying!($($settings)*, async { trace.steps("ab").await }).await.unwrap());
            assert_eq!(runs.await, ["ab"], stringify!($($settings)*));
        };
    }
    has_none!(RetryPolicy::fixed_delay(0, secs(1)), timeout = "1m");
    has_none!(backoff = [], timeout = "1m");
    has_none!(backoff = [secs(10)], timeout = "1s", deadline = "9s");
    has_none!(POLICY, timeout = "1s", deadline = "9s");
    has_none!(POLICY, max_elapsed = "9s");
    has_none!(POLICY, deadline = "10s");

    let in_a_scope = runs(async |trace| {
        Scope::current().with_max_elapsed(secs(9)).attach(call(trace, "ab")).await.unwrap();
    });
    assert_eq!(in_a_scope.await, ["ab"]);
}

#[tokio::test(start_paused = true)]
async fn the_time_that_an_attempt_has_taken_counts() {
    #[retry(POLICY, deadline = "15s")]
    async fn slow(trace: &Trace, seconds: u64) -> io::Result<()> {
        sleep(secs(seconds)).await;
        trace.note('a')
    }
    assert_eq!(runs(async |trace| slow(trace, 2).await.unwrap()).await, ["a", "aa"]);
    assert_eq!(runs(async |trace| slow(trace, 6).await.unwrap()).await, ["a"]);
}

#[tokio::test(start_paused = true)]
async fn there_is_no_cut_if_a_real_timeout_would_come_too_late_for_a_retry() {
    #[retry(POLICY, timeout = "9s", max_elapsed = "15s")]
    async fn call(trace: &Trace) -> io::Result<()> {
        trace.steps("ab").await
    }
    assert_eq!(runs(async |trace| call(trace).await.unwrap()).await, ["ab", "abab"]);
}

#[tokio::test(start_paused = true)]
async fn beside_other_tasks_a_wait_is_cut_as_it_begins_and_as_it_ends() {
    #[retry(POLICY, timeout = "1m")]
    async fn call(trace: &Trace) -> io::Result<()> {
        let in_the_task = trace.clone();
        trace.note('a')?;
        let task = async move {
            sleep(secs(1)).await;
            in_the_task.note('t')
        };
        tokio::spawn(task).await?.and(trace.note('b'))
    }
    assert_eq!(
        runs(async |trace| call(trace).await.unwrap()).await,
        ["atb", "aattb", "atatb", "atbatb"]
    );
}

#[tokio::test(start_paused = true)]
async fn there_is_no_fault_after_no_more_retries_in_the_call_or_around_it() {
    #[retry(POLICY, timeout = "1m", context = ctx)]
    async fn commit(trace: &Trace) -> io::Result<()> {
        trace.steps("ab").await?;
        ctx.no_more_retries();
        trace.steps("cd").await
    }
    #[retry(POLICY)]
    async fn outer(trace: &Trace) -> io::Result<()> {
        trace.note('o').and(commit(trace).await)
    }
    #[retry(POLICY, timeout = "1m", context = ctx)]
    async fn on_a_thread(trace: &Trace) -> io::Result<()> {
        std::thread::scope(|scope| _ = scope.spawn(|| ctx.no_more_retries()));
        trace.steps("ab").await
    }
    assert_eq!(runs(async |trace| outer(trace).await.unwrap()).await, ["oabcd", "oaabcd"]);
    assert_eq!(runs(async |trace| on_a_thread(trace).await.unwrap()).await, ["ab"]);
}

struct Shop(Trace);

#[fixed_delay_retry(2, "10s", timeout = "1m", context = ctx)]
impl Shop {
    async fn price(&self) -> io::Result<()> {
        self.0.steps("pq").await
    }

    async fn order(&self) -> io::Result<()> {
        _ = ctx.idempotency_key();
        self.0.note('k')
    }

    #[no_retry(once)]
    async fn pay(&self) -> io::Result<()> {
        self.0.steps("yz").await
    }

    async fn browse(&self) -> io::Result<()> {
        self.0.note('o').and(self.price().await)
    }

    async fn buy(&self) -> io::Result<()> {
        self.0.note('o').and(self.order().await)
    }

    async fn check_out(&self) -> io::Result<()> {
        self.0.note('o').and(self.pay().await)
    }
}

#[tokio::test(start_paused = true)]
async fn an_attempt_is_not_cut_while_its_timeout_stands_still() {
    let runs = runs(async |trace| Shop(trace.clone()).browse().await.unwrap());
    assert_eq!(runs.await, ["opq", "oppq", "opqpq", "opqopq"]);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_of_the_outer_functions_own_cuts_it_at_an_inner_wait() {
    #[retry(POLICY)]
    async fn inner(trace: &Trace) -> io::Result<()> {
        trace.steps("ab").await
    }
    #[retry(POLICY, timeout = "1m")]
    async fn outer(trace: &Trace) -> io::Result<()> {
        trace.note('o').and(inner(trace).await)
    }
    assert_eq!(
        runs(async |trace| outer(trace).await.unwrap()).await,
        ["oab", "oaoab", "oabab", "oaboab"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_key_or_a_single_attempt_inside_spares_the_method_around_it() {
    assert_eq!(runs(async |trace| Shop(trace.clone()).buy().await.unwrap()).await, ["ok", "okk"]);
    assert_eq!(runs(async |trace| Shop(trace.clone()).check_out().await.unwrap()).await, ["oyz"]);
}

#[tokio::test(start_paused = true)]
async fn a_single_attempt_stays_single_when_a_fault_comes_ahead_of_its_body() {
    for fault in [|| Fault::error(io::Error::other("down")), || Fault::delay(secs(90))] {
        let (faults, shop) =
            (testing::inject("pay", move |_| Some(fault())), Shop(Trace::default()));
        shop.check_out().await.unwrap_err();
        assert_eq!((&*shop.0.text(), faults.attempts()), ("o", 1));
    }
}

#[tokio::test(start_paused = true)]
async fn retries_that_an_inner_call_has_used_up_leave_the_outer_one_none() {
    static PROFILE: RetryProfile = RetryProfile::new("family", POLICY);

    #[retry(profile = PROFILE)]
    async fn outer(trace: &Trace) -> io::Result<()> {
        retrying!(profile = PROFILE, async {
            trace.note('i').and(Err::<(), _>(io::Error::other("down")))
        })
        .await
        .unwrap_err();
        trace.note('o')
    }
    assert_eq!(runs(async |trace| outer(trace).await.unwrap()).await, ["iiio"]);
}

#[tokio::test(start_paused = true)]
async fn a_function_is_left_alone_by_any_of_its_names_from_inside_or_outside() {
    for name in ["price", "Shop::price", "places::Shop::price"] {
        let inside = runs(async |trace| {
            let _safe = testing::leave_alone(name);
            Shop(trace.clone()).browse().await.unwrap();
        });
        assert_eq!(inside.await, ["opq", "opqopq"]);
    }
    let safe = testing::leave_alone("call");
    assert_eq!(runs(async |trace| call(trace, "a").await.unwrap()).await, ["a"]);
    drop(safe);
    assert_eq!(runs(async |trace| call(trace, "a").await.unwrap()).await, ["a", "aa"]);
}

#[tokio::test(start_paused = true)]
async fn past_a_thousand_faults_the_sample_is_seeded_and_has_each_function() {
    #[retry(POLICY)]
    fn often(trace: &Trace, step: u32) -> io::Result<()> {
        trace.note(char::from_u32(0x4e00 + step).unwrap())
    }
    // The calls after the one that was repeated have nothing more to show.
    let test = async |trace: &Trace| {
        for step in 0..1010 {
            often(trace, step).unwrap();
            if trace.text().len() > 3 * (step as usize + 1) {
                return;
            }
        }
        call(trace, "x").await.unwrap();
    };
    let first = runs(test).await;
    assert_eq!(first.len(), 1001);
    assert!(first[1000].ends_with("xx"));
    assert!(first == runs(test).await);
}

/// Ends the retries when it is dropped, as a commit must that a timeout may cut.
struct Last(RetryContext);

impl Drop for Last {
    fn drop(&mut self) {
        self.0.no_more_retries();
    }
}

#[tokio::test(start_paused = true)]
async fn a_cut_that_ends_the_retries_fails_no_test() {
    #[retry(POLICY, timeout = "1m", context = ctx)]
    async fn commit(trace: &Trace) -> io::Result<()> {
        let _last = Last(ctx.clone());
        trace.steps("ab").await
    }
    #[retry(POLICY, context = ctx)]
    async fn inner(trace: &Trace) -> io::Result<()> {
        let _last = Last(ctx.clone());
        trace.steps("ab").await
    }
    #[retry(POLICY, timeout = "1m")]
    async fn outer(trace: &Trace) -> io::Result<()> {
        inner(trace).await
    }
    let direct = runs(async |trace| {
        commit(trace).await.unwrap();
        assert_eq!(trace.text(), "ab");
    });
    assert_eq!(direct.await, ["ab"]);
    let nested = runs(async |trace| {
        outer(trace).await.unwrap();
        assert_eq!(trace.text(), "ab");
    });
    assert_eq!(nested.await, ["ab"]);
}

#[tokio::test(start_paused = true)]
#[should_panic(expected = "attempt 1 was cut")]
async fn a_cut_ahead_of_the_end_of_the_retries_still_fails_it() {
    #[retry(POLICY, timeout = "1m", context = ctx)]
    async fn commit(trace: &Trace) -> io::Result<()> {
        trace.steps("ab").await?;
        let _last = Last(ctx.clone());
        trace.steps("cd").await
    }
    runs(async |trace| {
        commit(trace).await.unwrap();
        assert_eq!(trace.text(), "abcd");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_outer_retries_so_far_and_the_inner_ones_add_up() {
    static PROFILE: RetryProfile = RetryProfile::new("family", POLICY);

    #[retry(profile = PROFILE, context = ctx)]
    async fn outer(trace: &Trace) -> io::Result<()> {
        let down = || Err::<(), _>(io::Error::other("down"));
        if ctx.retry_count() == 0 {
            return down();
        }
        retrying!(RetryPolicy::fixed_delay(1, secs(1)), profile = PROFILE, async { down() })
            .await
            .unwrap_err();
        trace.note('o')
    }
    assert_eq!(runs(async |trace| outer(trace).await.unwrap()).await, ["o"]);
}

#[tokio::test(start_paused = true)]
async fn a_hedge_is_cut_like_any_other_attempt() {
    #[retry(POLICY, hedge = "1s", context = ctx)]
    async fn slow_at_first(trace: &Trace) -> io::Result<()> {
        if ctx.retry_count() == 0 {
            sleep(secs(60)).await;
        }
        trace.steps("ab").await
    }
    let runs = runs(async |trace| slow_at_first(trace).await.unwrap()).await;
    assert!(runs.contains(&"aab".to_owned()), "{runs:?}");
    let message = testkit::findings::finding(testing::every_fault(async || {
        let trace = Trace::default();
        slow_at_first(&trace).await.unwrap();
        assert_ne!(trace.text(), "abab");
    }));
    assert!(message.await.contains("In call 1 of `slow_at_first` the reply was lost: attempt 2"));
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_charges_the_retries_of_an_inner_call_that_gave_up() {
    struct Plain(Trace);

    #[fixed_delay_retry(4, "1s")]
    impl Plain {
        async fn outer(&self) -> io::Result<()> {
            self.inner(&mut 0).await.unwrap_err();
            self.0.note('o')
        }

        async fn inner(&self, runs: &mut u32) -> io::Result<()> {
            *runs += 1;
            let down = Err::<(), _>(io::Error::other("down"));
            if *runs == 1 { down } else { Ok(down.permanent()?) }
        }
    }
    let (_faults, plain) =
        (testing::inject("outer", |_| Some(Fault::lost_reply())), Plain(Trace::default()));
    plain.outer().await.unwrap();
    assert_eq!(plain.0.text(), "ooo");
}
