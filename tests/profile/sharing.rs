//! One profile under functions, blocks and expressions.

use crate::service::Fault::{Down, Open, Slow};
use crate::service::{Outcome, POLICY, Service, call};
use async_trait::async_trait;
use futures_util::FutureExt;
use retry_runtime::{
    CircuitBreaker, CircuitState, Limiter, RetryBudget, RetryProfile, fixed_delay_retry, retry,
    retrying,
};
use std::sync::{Arc, LazyLock};
use testkit::events::Events;
use testkit::time::{secs, timed};

const fn whole() -> RetryProfile {
    RetryProfile::new("orders", POLICY)
        .with_timeout(secs(2))
        .with_deadline(secs(10))
        .with_budget(RetryBudget::new(20, 0.1))
        .with_breaker(CircuitBreaker::new())
        .with_limiter(Limiter::new())
}

#[tokio::test(start_paused = true)]
async fn enforces_each_of_its_settings() {
    let (profile, hung) = (whole(), Service::new(99, &[Ok(())]));
    assert_eq!(timed(call(&profile, &hung)).await, (Err(Slow), secs(10)));
    assert_eq!(
        (hung.begun(), profile.budget().unwrap().available()),
        (vec![0, 3000, 6000, 9000], 17)
    );

    let down = Service::new(0, &[Err(Down)]);
    for _ in 0..4 {
        assert_eq!(call(&profile, &down).await, Err(Down));
    }
    assert_eq!((call(&profile, &down).await, down.begun().len()), (Err(Open), 16));
}

#[tokio::test(start_paused = true)]
async fn an_option_replaces_its_setting() {
    #[fixed_delay_retry(1, "5s", profile = profile)]
    async fn own_policy(profile: &RetryProfile, service: &Service) -> Outcome {
        service.request().await
    }
    static OWN: RetryBudget = RetryBudget::new(1, 0.0);
    let profile = whole();
    macro_rules! begun {
        ($seconds:expr, $($options:tt)*) => {{
            let service = Service::new($seconds, &[Err(Down)]);
            retrying!(profile = profile, $($options)*, async { service.request().await }).await.unwrap_err();
            profile.breaker().unwrap().reset();
            service.begun()
        }};
    }
    assert_eq!(begun!(99, timeout = "6s"), [0, 7000]);
    assert_eq!(begun!(99, deadline = secs(4)), [0, 3000]);
    assert_eq!(begun!(0, budget = &OWN), [0, 1000]);
    assert_eq!(begun!(0, max_elapsed = "2s"), [0, 1000]);
    assert_eq!(begun!(0, backoff = [secs(3)]), [0, 3000]);
    assert_eq!(begun!(99, hedge = "1s", deadline = "2500ms"), [0, 1000]);

    let hung = Service::new(99, &[Ok(())]);
    assert_eq!((own_policy(&profile, &hung).await, hung.begun()), (Err(Slow), vec![0, 7000]));
}

#[tokio::test(start_paused = true)]
async fn calls_through_one_profile_share_their_count_and_a_twin_stacks() {
    let (profile, twin) =
        (RetryProfile::new("orders", POLICY), RetryProfile::new("orders", POLICY));
    for (inner, runs) in [(&profile, 4), (&twin, 16)] {
        let down = Service::new(0, &[Err(Down)]);
        retrying!(profile = profile, async { call(inner, &down).await }).await.unwrap_err();
        assert_eq!(down.begun().len(), runs);
    }
}

#[tokio::test(start_paused = true)]
async fn is_named_in_any_way_on_any_kind_of_async_code() {
    static FIXED: RetryProfile = whole();
    static LOADED: LazyLock<RetryProfile> = LazyLock::new(whole);

    struct Client {
        profile: Arc<RetryProfile>,
        service: Service,
        calls: u32,
    }
    impl Client {
        fn profile(&self) -> Arc<RetryProfile> {
            Arc::clone(&self.profile)
        }
    }
    #[retry(profile = self.profile)]
    impl Client {
        async fn outer(&mut self) -> Outcome {
            self.inner().await
        }
        #[retry(profile = self.profile(), on_retry = |_| self.calls += 10)]
        async fn inner(&mut self) -> Outcome {
            self.calls += 1;
            self.service.request().await
        }
    }
    #[async_trait]
    trait Boxed {
        async fn boxed(&mut self, host: String) -> Outcome;
    }
    #[async_trait]
    impl Boxed for Client {
        #[retry(profile = self.profile.for_key(&host))]
        async fn boxed(&mut self, host: String) -> Outcome {
            drop(host);
            self.service.request().await
        }
    }
    #[retry(profile = profile)]
    async fn owned(profile: Arc<RetryProfile>) -> Result<usize, crate::service::Fault> {
        Ok(profile.name().len())
    }
    #[retry(profile = LOADED, on_timeout = || "slow", on_open = || "open")]
    fn returned() -> impl Future<Output = Result<(), &'static str>> {
        async { std::future::pending().await }
    }

    let task = tokio::spawn(async {
        let mut client =
            Client { profile: whole().into(), service: Service::new(0, &[Err(Down)]), calls: 0 };
        assert_eq!((client.outer().await, client.calls), (Err(Down), 4 + 3 * 10));
        assert_eq!((client.boxed("a".into()).await, client.service.begun().len()), (Err(Down), 8));
        assert_eq!((owned(Arc::new(whole())).await, returned().await), (Ok(6), Err("slow")));
        retrying!(profile = &FIXED, async move { client.service.request().await }).await
    });
    assert_eq!(task.await.unwrap(), Err(Down));
}

#[test]
fn a_success_allocates_nothing_and_needs_no_runtime() {
    #[retry(profile = profile)]
    async fn quick(profile: &RetryProfile) -> Outcome {
        Ok(())
    }
    let profile = whole();
    // With metrics, the first call makes their labels.
    quick(&profile).now_or_never().unwrap().unwrap();
    let allocations = allocation_counter::measure(|| {
        for _ in 0..200 {
            assert_eq!(quick(&profile).now_or_never(), Some(Ok(())));
        }
    });
    assert_eq!(allocations.count_total, 0);
}

#[tokio::test(start_paused = true)]
async fn its_name_is_in_events_and_metrics() {
    let (events, profile) = (Events::collect(true), whole());
    #[cfg(feature = "metrics")]
    let metrics = testkit::metrics::Metrics::collect();
    call(&profile, &Service::new(1, &[Err(Down), Ok(())])).await.unwrap();
    profile.breaker().unwrap().hold_open();
    call(&profile, &Service::new(0, &[Ok(())])).await.unwrap_err();
    assert_eq!(profile.breaker().unwrap().state(), CircuitState::Open);
    let events = events.json();
    assert_eq!(
        [&events[0]["profile"], &events[1]["profile"], &events[2]["breaker"]],
        ["orders"; 3]
    );
    #[cfg(feature = "metrics")]
    {
        let lines = metrics.lines();
        let expected = [
            "retry_call_duration_seconds profile=orders outcome=circuit_open: [0.0]",
            "retry_call_duration_seconds profile=orders outcome=success: [3.0]",
            "retry_calls_total profile=orders outcome=circuit_open: 1",
            "retry_calls_total profile=orders outcome=success: 1",
        ];
        assert_eq!(lines[..4], expected);
        assert!(
            lines.iter().any(|line| line.starts_with("retry_retries_total")
                && line.ends_with("profile=orders: 1"))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn its_guards_take_a_name_that_was_made_before_them() {
    let named = || RetryProfile::new("", POLICY).with_owned_name(String::from("orders"));
    let guarded = |profile: RetryProfile| {
        profile.with_breaker(CircuitBreaker::new()).with_limiter(Limiter::new())
    };
    for profile in
        [guarded(named()), guarded(guarded(named())), guarded(whole()).with_owned_name("orders")]
    {
        for guard in [format!("{:?}", profile.breaker()), format!("{:?}", profile.limiter())] {
            assert!(guard.contains(r#"name: "orders""#), "{guard}");
        }
    }
    let own = named().with_breaker(CircuitBreaker::new().with_name("own"));
    assert!(format!("{:?}", own.breaker()).contains(r#"name: "own""#));
}
