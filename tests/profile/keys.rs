//! `for_key`.

use crate::service::Fault::Down;
use crate::service::{Outcome, POLICY, Service};
use retry_runtime::{CircuitBreaker, CircuitState, RetryBudget, RetryProfile, retry, retrying};
use std::cell::Cell;
use std::sync::Arc;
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
