//! `for_key`.

use crate::service::Fault::Down;
use crate::service::{Outcome, POLICY, Service};
use futures_util::future::join_all;
use retry_runtime::{CircuitBreaker, CircuitState, RetryBudget, RetryProfile, retry, retrying};
use std::cell::Cell;
use std::sync::{Arc, Weak};
use testkit::time::secs;

#[tokio::test(start_paused = true)]
async fn each_key_has_its_own_budget_and_is_found_once_in_a_call() {
    static CRAWLER: RetryProfile =
        RetryProfile::new("crawler", POLICY).with_budget(RetryBudget::new(4, 0.0));
    #[retry(profile = CRAWLER.for_key({ lookups.set(lookups.get() + 1); host }))]
    async fn fetch(host: &str, lookups: &Cell<u32>, service: &Service) -> Outcome {
        service.request().await
    }
    let lookups = Cell::new(0);
    for (host, runs) in [("a", 4), ("a", 2), ("b", 4)] {
        let down = Service::new(0, &[Err(Down)]);
        fetch(host, &lookups, &down).await.unwrap_err();
        assert_eq!(down.begun().len(), runs);
    }
    assert_eq!((lookups.get(), CRAWLER.budget().unwrap().available()), (3, 4));
    assert!(Arc::ptr_eq(&CRAWLER.for_key("a"), &CRAWLER.for_key(String::from("a"))));
}

#[test]
fn the_idlest_go_first_open_breakers_last_and_none_in_use() {
    let profile =
        RetryProfile::new("crawler", POLICY).with_breaker(CircuitBreaker::new()).with_max_keys(16);
    let in_use = profile.for_key("in use");
    profile.for_key("open").breaker().unwrap().hold_open();
    let [idle, busy] = ["idle", "busy"].map(|key| Arc::downgrade(&profile.for_key(key)));
    let mut others = Vec::new();
    for key in 0..1000 {
        others.push(Arc::downgrade(&profile.for_key(key)));
        drop(profile.for_key("busy"));
        assert!(others.iter().filter(|other| other.strong_count() > 0).count() <= 13);
    }
    assert_eq!([idle.strong_count(), busy.strong_count()], [0, 1]);
    assert!(Arc::ptr_eq(&in_use, &profile.for_key("in use")));
    assert_eq!(profile.for_key("open").breaker().unwrap().state(), CircuitState::Open);
}

#[test]
fn the_bound_holds_with_every_breaker_open_and_again_after_a_crowd() {
    let profile =
        RetryProfile::new("crawler", POLICY).with_breaker(CircuitBreaker::new()).with_max_keys(8);
    let crowd: Vec<_> = (0..100).map(|key| profile.for_key(key)).collect();
    assert!((0..100).zip(&crowd).all(|(key, held)| Arc::ptr_eq(held, &profile.for_key(key))));
    let mut all: Vec<_> = crowd.into_iter().map(|held| Arc::downgrade(&held)).collect();
    for key in 100..200 {
        profile.for_key(key).breaker().unwrap().hold_open();
        all.push(Arc::downgrade(&profile.for_key(key)));
    }
    assert!(all.iter().filter(|kept| kept.strong_count() > 0).count() <= 8);
}

#[test]
fn holding_the_profile_open_holds_its_old_and_new_keys() {
    let profile = RetryProfile::new("crawler", POLICY).with_breaker(CircuitBreaker::new());
    let states = |keys: [&str; 2]| {
        keys.map(|key| profile.for_key(key)).map(|of_key| {
            [of_key.breaker().unwrap().state(), of_key.for_key("path").breaker().unwrap().state()]
        })
    };
    assert_eq!(states(["old"; 2]), [[CircuitState::Closed; 2]; 2]);
    profile.breaker().unwrap().hold_open();
    assert_eq!(states(["old", "new"]), [[CircuitState::Open; 2]; 2]);
    profile.breaker().unwrap().reset();
    assert_eq!(states(["old", "newer"]), [[CircuitState::Closed; 2]; 2]);
}

#[tokio::test(start_paused = true)]
async fn the_keys_are_of_the_profiles_family_wherever_that_has_moved() {
    let profile = RetryProfile::new("a", POLICY).with_timeout(secs(15));
    let (first, profile) = (profile.for_key("first"), Box::new(profile));
    let second = profile.for_key("second");
    for (outer, inner) in [(&*profile, &*first), (&first, &profile), (&first, &second)] {
        let service = Service::new(10, &[Ok(()), Ok(()), Err(Down)]);
        let request = || retrying!(profile = inner, async { service.request().await });
        let call = retrying!(profile = outer, async {
            request().await?;
            request().await?;
            request().await
        });
        assert_eq!((call.await, service.begun().len()), (Err(Down), 2 + 4));
    }
}

#[tokio::test(start_paused = true)]
async fn breakers_that_opened_long_ago_go_ahead_of_a_key_in_use() {
    let breaker = CircuitBreaker::new().with_minimum_attempts(1);
    let profile = RetryProfile::new("crawler", POLICY).with_breaker(breaker).with_max_keys(100);
    let down = Service::new(0, &[Err(Down)]);
    let open = async |key: u32| {
        retrying!(profile = profile.for_key(key), async { down.request().await })
            .await
            .unwrap_err();
        Arc::downgrade(&profile.for_key(key))
    };
    let stale = join_all((0..45).map(open)).await;
    tokio::time::sleep(secs(86_400)).await;
    let fresh = join_all((45..90).map(open)).await;
    let busy = Arc::downgrade(&profile.for_key("busy"));
    let kept = |keys: &[Weak<RetryProfile>]| keys.iter().filter(|it| it.strong_count() > 0).count();
    for key in 1000..1100 {
        drop((profile.for_key(key), profile.for_key("busy")));
    }
    assert_eq!((kept(&stale), kept(&fresh), busy.strong_count()), (0, 45, 1));

    // It also stays when all the others have just opened.
    for key in 2000..2200 {
        drop((open(key).await, profile.for_key("busy")));
    }
    assert_eq!(busy.strong_count(), 1);
}

#[cfg(feature = "metrics")]
#[tokio::test(start_paused = true)]
async fn the_gauges_add_up_the_keys_that_are_remembered() {
    use {crate::service::Fault::Busy, retry_runtime::Limiter};
    let metrics = testkit::metrics::Metrics::collect();
    let gauge = |name: &str| -> f64 {
        let lines = metrics.lines();
        lines.iter().find_map(|line| line.strip_prefix(name)).unwrap().parse().unwrap()
    };
    let profile = RetryProfile::new("crawler", POLICY)
        .with_breaker(CircuitBreaker::new())
        .with_limiter(Limiter::new());
    let keys = ["a", "b"].map(|key| profile.for_key(key));
    for key in keys.iter().cycle().take(12) {
        retrying!(backoff = [], limiter = key.limiter().unwrap(), async {
            Err::<(), _>(Busy(None))
        })
        .await
        .unwrap_err();
    }
    let rates: f64 = keys.iter().map(|key| key.health().rate.unwrap()).sum();
    assert!((gauge("retry_limiter_rate limiter=crawler: ") - rates).abs() < 1e-9);

    let open = || gauge("retry_circuit_open breaker=crawler: ").to_string();
    keys[0].breaker().unwrap().hold_open();
    assert_eq!(open(), "1");
    profile.breaker().unwrap().hold_open();
    drop(profile.for_key("new"));
    assert_eq!(open(), "4");
    keys[1].breaker().unwrap().reset();
    assert_eq!(open(), "3");
    drop((profile, keys));
    assert_eq!(
        (open(), gauge("retry_limiter_rate limiter=crawler: ").to_string()),
        ("0".into(), "0".into())
    );
}
