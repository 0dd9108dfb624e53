//! `Retries` under a profile.

use crate::family::Shop;
use crate::service::Fault::{Busy, Down, Open, Slow};
use crate::service::{Fault, POLICY, Service};
use futures_util::poll;
use retry_runtime::{
    CircuitBreaker, Classify, ErrorClass, Limiter, Retries, RetryBudget, RetryPolicy, RetryProfile,
    StopReason, retrying,
};
use std::sync::Arc;
use testkit::time::{secs, timed};
use tokio::time::sleep;

async fn call(retries: &mut Retries, service: &Service) -> Result<(), (Fault, StopReason)> {
    loop {
        let Err(fault) = retries.attempt(service.request()).await else {
            retries.succeeded();
            return Ok(());
        };
        retries.failed(fault.classify(), "failed").map_err(|reason| (fault, reason))?.await;
    }
}

#[tokio::test(start_paused = true)]
async fn it_does_what_the_attribute_does() {
    let profile = || {
        RetryProfile::new("a", POLICY)
            .with_timeout(secs(2))
            .with_deadline(secs(10))
            .with_budget(RetryBudget::new(5, 0.1))
            .with_breaker(CircuitBreaker::new().with_minimum_attempts(5))
            .with_limiter(Limiter::new().with_max_rate(0.5))
    };
    for (seconds, answers) in
        [(99, &[Ok(())][..]), (0, &[Err(Down)]), (1, &[Err(Busy(Some(secs(3)))), Ok(())])]
    {
        let (mut ends, ours, theirs) = (Vec::new(), Arc::new(profile()), profile());
        let service = Service::new(seconds, answers);
        for _ in 0..3 {
            ends.push(
                call(&mut Retries::from_profile(Arc::clone(&ours)), &service)
                    .await
                    .map_err(|it| it.0),
            );
        }
        let twin = Service::new(seconds, answers);
        for end in ends {
            assert_eq!(retrying!(profile = theirs, async { twin.request().await }).await, end);
        }
        assert_eq!(service.begun(), twin.begun());
        assert_eq!(ours.budget().unwrap().available(), theirs.budget().unwrap().available());
    }
}

#[tokio::test(start_paused = true)]
async fn the_deadline_covers_one_spell_and_an_open_breaker_sends_nothing() {
    let profile =
        RetryProfile::new("a", POLICY).with_deadline(secs(10)).with_breaker(CircuitBreaker::new());
    let profile = Arc::new(profile);
    let (mut retries, hung) =
        (Retries::from_profile(Arc::clone(&profile)), Service::new(99, &[Ok(())]));
    for _ in 0..2 {
        sleep(secs(3600)).await;
        assert_eq!(
            timed(call(&mut retries, &hung)).await,
            (Err((Slow, StopReason::MaxElapsed)), secs(10))
        );
        assert_eq!(retries.begin(), Err(StopReason::MaxElapsed));
        retries.reset();
    }
    profile.breaker().unwrap().hold_open();
    assert_eq!(
        (call(&mut retries, &hung).await, hung.begun().len()),
        (Err((Open, StopReason::CircuitOpen)), 2)
    );
}

#[test]
fn it_takes_reloaded_settings_once_it_has_started_afresh() {
    let waiting = |seconds| RetryProfile::new("a", RetryPolicy::fixed_delay(9, secs(seconds)));
    let profile = Arc::new(waiting(1));
    let mut retries = Retries::from_profile(Arc::clone(&profile));
    let wait = |retries: &mut Retries| {
        retries.failed(ErrorClass::Transient, "down").unwrap().duration().as_secs()
    };
    assert_eq!(wait(&mut retries), 1);
    profile.reload(waiting(2)).unwrap();
    assert_eq!([wait(&mut retries), wait(&mut retries.clone())], [1, 1]);
    retries.succeeded();
    profile.reload(waiting(3)).unwrap();
    assert_eq!(wait(&mut retries), 3);
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_is_dropped_gives_up_its_seat() {
    let profile = Arc::new(
        RetryProfile::new("a", POLICY).with_limiter(Limiter::new().with_max_concurrency(1)),
    );
    let (mut retries, service) =
        (Retries::from_profile(Arc::clone(&profile)), Service::new(1, &[Ok(())]));
    assert!(poll!(Box::pin(retries.attempt(service.request()))).is_pending());
    assert_eq!(timed(call(&mut Retries::from_profile(profile), &service)).await, (Ok(()), secs(1)));
}

#[tokio::test(start_paused = true)]
async fn its_attempt_belongs_to_the_profiles_family() {
    struct OfShop(Arc<Shop>);
    impl std::ops::Deref for OfShop {
        type Target = RetryProfile;
        fn deref(&self) -> &RetryProfile {
            &self.0.profile
        }
    }
    let shop = Shop::new(Limiter::new(), 10, &[Ok(())]);
    let mut retries = Retries::from_profile(OfShop(Arc::clone(&shop)));
    assert_eq!(Box::pin(timed(retries.attempt(shop.run("ooo!")))).await, (Err(Down), secs(30)));
    assert_eq!(
        retries.failed(ErrorClass::Transient, "down").unwrap_err(),
        StopReason::NotRepeatable
    );
}

#[tokio::test(start_paused = true)]
async fn an_attempts_seat_is_free_before_the_loop_tells_of_its_end() {
    let limiter = Limiter::new().with_max_concurrency(1);
    let profile = Arc::new(RetryProfile::new("a", POLICY).with_limiter(limiter));
    let service = Service::new(1, &[Ok(())]);
    let two_at_once = || {
        let one =
            || retrying!(profile = profile, deadline = "9s", async { service.request().await });
        timed(futures_util::future::try_join(one(), one()))
    };
    let mut retries = Retries::from_profile(Arc::clone(&profile));
    retries.attempt(service.request()).await.unwrap();
    assert_eq!(two_at_once().await, (Ok(((), ())), secs(2)));
    retries.succeeded();
    assert_eq!(two_at_once().await, (Ok(((), ())), secs(2)));
}

#[test]
fn a_loop_prints_the_policy_that_it_follows() {
    let with = |retries| RetryPolicy::fixed_delay(retries, secs(1));
    let follows = |retries: &Retries, count| {
        format!("{retries:?}").contains(&format!("policy: {:?}", with(count)))
    };
    assert!(follows(&Retries::new(with(1)), 1));
    let profile = Arc::new(RetryProfile::new("a", with(2)));
    let mut retries = Retries::from_profile(Arc::clone(&profile));
    assert!(follows(&retries, 2));
    retries.begin().unwrap();
    profile.reload(RetryProfile::new("a", with(3))).unwrap();
    assert!(follows(&retries, 2));
}
