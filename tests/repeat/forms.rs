//! Each form of call gets the faults of `every_fault` and of `inject`.

use crate::trace::{Trace, runs};
use async_trait::async_trait;
use retry_runtime::testing::{self, Fault, every_fault_blocking};
use retry_runtime::{Retries, RetryPolicy, RetryProfile, fixed_delay_retry, retry, retrying};
use std::io;
use testkit::time::secs;

const POLICY: RetryPolicy = RetryPolicy::fixed_delay(2, secs(3600));
static PROFILE: RetryProfile = RetryProfile::new("profile", POLICY).with_timeout(secs(60));

/// `call` takes the steps `a` and `b`, and can be cut between them if it `has_cuts`.
async fn has_faults(name: &str, has_cuts: bool, call: impl AsyncFn(&Trace) -> io::Result<()>) {
    let expected: &[&str] = if has_cuts { &["ab", "aab", "abab"] } else { &["ab", "abab"] };
    assert_eq!(runs(async |trace| call(trace).await.unwrap()).await, expected, "{name}");

    let (waits, trace) = (testing::skip_waits(), Trace::default());
    let faults = testing::inject(name, |attempt| match attempt {
        0 => Some(Fault::error(io::Error::other("down"))),
        // No retry could follow the third attempt, so its reply arrives.
        _ => Some(Fault::lost_reply()),
    });
    call(&trace).await.unwrap();
    assert_eq!((&*trace.text(), faults.attempts()), ("abab", 3), "{name}");
    assert_eq!(waits.taken(), [secs(3600); 2], "{name}");
}

macro_rules! functions {
    ($($name:ident $has_cuts:literal #[$attribute:meta];)*) => {$({
        #[$attribute]
        async fn $name(trace: &Trace) -> io::Result<()> {
            trace.steps("ab").await
        }
        has_faults(stringify!($name), $has_cuts, $name).await;
    })*};
}

#[tokio::test(start_paused = true)]
async fn async_functions() {
    functions! {
        plain false #[fixed_delay_retry(2, "1h")];
        with_a_hook false #[retry(POLICY, retry_if = |_| true)];
        with_a_backoff false #[retry(backoff = [secs(3600); 2])];
        with_cancel false #[retry(POLICY, cancel = std::future::pending::<()>())];
        with_a_deadline false #[retry(POLICY, deadline = "10h")];
        catching false #[retry(POLICY, catch_panics)];
        with_a_timeout true #[retry(POLICY, timeout = "1m")];
        hedged true #[retry(POLICY, hedge = "1m")];
        with_a_profile true #[retry(profile = PROFILE)];
        with_much true #[retry(profile = PROFILE, hedge = "1m", catch_panics, until = |()| true, fallback = |error, _| Err(error))];
    }
}

#[tokio::test(start_paused = true)]
async fn blocking_functions() {
    #[retry(POLICY)]
    fn plain(trace: &Trace) -> io::Result<()> {
        trace.note('a').and(trace.note('b'))
    }
    #[retry(POLICY, retry_if = |_| true)]
    fn with_a_hook(trace: &Trace) -> io::Result<()> {
        trace.note('a').and(trace.note('b'))
    }
    #[retry(POLICY, catch_panics)]
    fn guarded(trace: &Trace) -> io::Result<()> {
        trace.note('a').and(trace.note('b'))
    }
    has_faults("plain", false, async |trace| plain(trace)).await;
    has_faults("with_a_hook", false, async |trace| with_a_hook(trace)).await;
    has_faults("guarded", false, async |trace| guarded(trace)).await;
}

#[test]
fn blocking_code_needs_no_runtime() {
    #[retry(POLICY)]
    fn consume(trace: &Trace, steps: String) -> io::Result<()> {
        steps.into_bytes().into_iter().try_for_each(|step| trace.note(step.into()))
    }
    let mut runs = Vec::new();
    every_fault_blocking(|| {
        let trace = Trace::default();
        consume(&trace, "ab".into()).unwrap();
        consume(&trace, "c".into()).unwrap();
        runs.push(trace.text());
    });
    assert_eq!(runs, ["abc", "ababc", "abcc"]);
}

#[test]
fn async_code_needs_no_tokio() {
    #[retry(POLICY, timeout = "1m")]
    async fn call(trace: &Trace) -> io::Result<()> {
        trace.note('a')?;
        smol::future::yield_now().await;
        trace.note('b')
    }
    smol::block_on(has_faults("call", true, call));
}

#[tokio::test(start_paused = true)]
async fn methods() {
    struct Client {
        policy: RetryPolicy,
    }
    #[retry(self.policy, timeout = "1m")]
    impl Client {
        async fn in_a_block(&self, trace: &Trace) -> io::Result<()> {
            trace.steps("ab").await
        }
    }
    #[async_trait]
    trait Store {
        async fn boxed(&self, trace: &Trace) -> io::Result<()>;
    }
    #[async_trait]
    impl Store for Client {
        #[retry(self.policy)]
        async fn boxed(&self, trace: &Trace) -> io::Result<()> {
            trace.steps("ab").await
        }
    }
    #[retry(POLICY)]
    fn later(trace: Trace) -> impl Future<Output = io::Result<()>> + Send {
        async move { trace.steps("ab").await }
    }
    let client = Client { policy: POLICY };
    has_faults("in_a_block", true, async |trace| client.in_a_block(trace).await).await;
    has_faults("Client::boxed", false, async |trace| client.boxed(trace).await).await;
    has_faults("later", false, async |trace| later(trace.clone()).await).await;
}

#[tokio::test(start_paused = true)]
async fn expressions() {
    has_faults("expressions", false, async |trace| {
        retrying!(POLICY, async { trace.steps("ab").await }).await
    })
    .await;
    has_faults("expressions", false, async |trace| {
        retrying!(POLICY, { trace.note('a').and(trace.note('b')) })
    })
    .await;
    has_faults("profile", true, async |trace| {
        retrying!(profile = PROFILE, async move { trace.steps("ab").await }).await
    })
    .await;
    has_faults("label", false, async |trace| {
        retrying!(POLICY, name = "label", async { trace.steps("ab").await }).await
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_loop_that_runs_its_attempts_through_retries() {
    async fn run(mut retries: Retries, trace: &Trace) -> io::Result<()> {
        while let Err(error) = retries.attempt(trace.steps("ab")).await {
            retries.failed_with(&error).map_err(|_| error)?.await;
        }
        retries.succeeded();
        Ok(())
    }
    has_faults("profile", true, async |trace| run(Retries::from_profile(&PROFILE), trace).await)
        .await;
    let with_a_backoff = || Retries::from_backoff(|| [secs(3600); 2]).with_name("loop");
    has_faults("loop", false, async |trace| run(with_a_backoff(), trace).await).await;
}
