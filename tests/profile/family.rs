//! The guide's client, whose methods call each other.

use crate::service::Fault::{self, Busy, Down, Slow};
use crate::service::{Outcome, POLICY, Service};
use futures_util::future::{join_all, try_join_all};
use futures_util::{FutureExt, poll};
use retry_runtime::{CircuitBreaker, CircuitState, Limiter, RetryProfile, retry, retrying};
use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use testkit::time::{secs, timed};
use tokio::time::sleep;

pub struct Shop {
    pub profile: RetryProfile,
    pub service: Service,
    keys: Mutex<Vec<String>>,
}

impl Shop {
    pub fn new(limiter: Limiter, seconds: u64, answers: &[Outcome]) -> Arc<Self> {
        let profile = RetryProfile::new("shop", POLICY)
            .with_timeout(secs(15))
            .with_deadline(secs(120))
            .with_breaker(CircuitBreaker::new().with_minimum_attempts(6))
            .with_limiter(limiter);
        Arc::new(Self { profile, service: Service::new(seconds, answers), keys: Mutex::default() })
    }

    /// The orders that were sent, and their different keys.
    pub fn orders(&self) -> (usize, usize) {
        let keys = self.keys.lock().unwrap();
        (keys.len(), keys.iter().collect::<HashSet<_>>().len())
    }
}

#[retry(profile = self.profile)]
impl Shop {
    #[retry(profile = self.profile, context = ctx)]
    pub async fn order(&self) -> Outcome {
        self.keys.lock().unwrap().push(ctx.idempotency_key().to_owned());
        self.service.request().await
    }

    pub async fn price(&self) -> Outcome {
        self.service.request().await
    }

    /// Runs `steps` as the body of a method: an order, a price, a request of its own, a cached token,
    /// a wait of ten seconds, or a failure.
    pub async fn run(&self, steps: &str) -> Outcome {
        for step in steps.chars() {
            match step {
                'o' => self.order().await?,
                'p' => self.price().await?,
                'r' => self.service.request().await?,
                't' => self.token().await?,
                'w' => sleep(secs(10)).await,
                _ => return Err(Down),
            }
        }
        Ok(())
    }

    async fn token(&self) -> Outcome {
        Ok(())
    }
}

fn healthy(seconds: u64) -> Arc<Shop> {
    Shop::new(Limiter::new(), seconds, &[Ok(())])
}

#[tokio::test(start_paused = true)]
async fn ten_orders_are_ten_orders() {
    let shop = healthy(2);
    assert_eq!(
        (timed(shop.run(&"o".repeat(10))).await, shop.orders()),
        ((Ok(()), secs(20)), (10, 10))
    );
}

#[tokio::test(start_paused = true)]
async fn only_the_order_that_failed_is_sent_again_under_its_own_key() {
    for fault in [Busy(Some(secs(40))), Down] {
        let shop = Shop::new(Limiter::new(), 2, &[Ok(()), Ok(()), Err(fault), Ok(())]);
        assert_eq!((shop.run(&"o".repeat(10)).await, shop.orders()), (Ok(()), (11, 10)));
    }
}

#[tokio::test(start_paused = true)]
async fn the_deadline_cuts_a_long_method_and_repeats_nothing() {
    let shop = healthy(2);
    assert_eq!(
        (timed(shop.run(&"o".repeat(100))).await, shop.orders()),
        ((Err(Slow), secs(120)), (61, 61))
    );
}

#[tokio::test(start_paused = true)]
async fn a_failure_after_an_order_is_the_last_and_one_after_a_price_is_not() {
    let shop = healthy(2);
    assert_eq!((shop.run("o!").await, shop.orders()), (Err(Down), (1, 1)));
    let shop = healthy(2);
    assert_eq!((shop.run("p!").await, shop.service.begun().len()), (Err(Down), 4));
}

#[tokio::test(start_paused = true)]
async fn the_timeout_counts_the_methods_own_time_around_its_inner_calls() {
    assert_eq!(timed(healthy(14).run("wooo")).await, (Ok(()), secs(52)));
    assert_eq!(timed(healthy(14).run("woow")).await, (Err(Slow), secs(10 + 28 + 5)));
}

#[tokio::test(start_paused = true)]
async fn it_stands_still_at_any_depth_and_for_inner_calls_that_are_polled_only_when_woken() {
    let shop =
        Shop::new(Limiter::new().with_max_concurrency(99), 1, &[Err(Busy(Some(secs(50)))), Ok(())]);
    // `join_all` polls only the woken ones among this many.
    let call = retrying!(profile = shop.profile, async {
        retrying!(backoff = [], async { try_join_all((0..40).map(|_| shop.run("p"))).await }).await
    });
    assert!(call.await.is_ok());
    assert_eq!(shop.service.begun().len(), 41);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_of_the_functions_own_runs_on() {
    let shop = healthy(2);
    let call = retrying!(profile = shop.profile, timeout = "5s", async { shop.run("oooo").await });
    assert_eq!((timed(call).await, shop.orders()), ((Err(Slow), secs(5)), (3, 3)));
}

#[tokio::test(start_paused = true)]
async fn it_runs_for_an_inner_call_that_is_spawned_dropped_or_no_longer_polled() {
    macro_rules! cut_after {
        (|$shop:ident| $start:block) => {{
            let $shop = Shop::new(Limiter::new(), 1, &[Err(Busy(Some(secs(100))))]);
            let call = retrying!(profile = $shop.profile, backoff = [], async {
                let _inner = $start;
                std::future::pending::<Outcome>().await
            });
            timed(call).await.1.as_secs()
        }};
    }
    let spawned = cut_after!(|shop| {
        let shop = Arc::clone(&shop);
        tokio::spawn(async move { shop.price().await })
    });
    let dropped = cut_after!(|shop| { tokio::time::timeout(secs(40), shop.price()).await });
    let parked = cut_after!(|shop| {
        let mut inner = Box::pin(shop.price());
        assert!(poll!(&mut inner).is_pending());
        inner
    });
    assert_eq!((spawned, dropped, parked), (15, 40 + 15, 15));
}

#[tokio::test(start_paused = true)]
async fn a_request_beside_inner_calls_is_limited_by_the_deadline() {
    let shop = healthy(10);
    let call = retrying!(profile = shop.profile, context = ctx, async {
        let beside = async { (sleep(secs(25)).await, ctx.remaining()).1 };
        let (inner, left) = tokio::join!(shop.run("ppp"), beside);
        inner.map(|()| (left, ctx.remaining()))
    });
    assert_eq!(call.await, Ok((Some(secs(95)), Some(secs(15)))));
}

#[tokio::test(start_paused = true)]
async fn a_cached_token_does_not_keep_the_breaker_closed() {
    let shop = Shop::new(Limiter::new(), 1, &[Err(Down)]);
    for _ in 0..2 {
        shop.run("tr").await.unwrap_err();
    }
    assert_eq!(
        (shop.profile.breaker().unwrap().state(), shop.service.begun().len()),
        (CircuitState::Open, 6)
    );
}

#[tokio::test(start_paused = true)]
async fn each_request_takes_one_turn_and_the_line_uses_up_no_timeout() {
    for (steps, requests) in [("pp", 400), ("rp", 400), ("pr", 400), ("tr", 200), ("p", 200)] {
        let shop = Shop::new(Limiter::new().with_max_rate(10.0), 1, &[Ok(())]);
        try_join_all((0..200).map(|_| shop.run(steps))).await.unwrap();
        let begun = shop.service.begun();
        let seconds = usize::try_from(begun[requests - 1] / 1000).unwrap();
        assert!(
            begun.len() == requests && seconds.abs_diff(requests / 10) <= 2,
            "{steps}: {seconds} s"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn inner_calls_that_give_up_in_line_do_not_open_the_breaker() {
    let shop = Shop::new(Limiter::new().with_max_rate(0.1), 1, &[Ok(())]);
    let ends = join_all((0..12).map(|_| shop.run("tp"))).await;
    assert!(ends.iter().filter(|end| end.is_err()).count() >= 6);
    assert_eq!(shop.profile.breaker().unwrap().state(), CircuitState::Closed);
}

#[tokio::test(start_paused = true)]
async fn an_option_that_is_no_place_is_evaluated_once() {
    struct Pool {
        profiles: [Arc<RetryProfile>; 2],
        breakers: [CircuitBreaker; 2],
        locked: Mutex<Arc<RetryProfile>>,
        picks: AtomicUsize,
    }
    impl Pool {
        fn next(&self) -> usize {
            self.picks.fetch_add(1, Relaxed) % 2
        }
        fn pick(&self) -> &RetryProfile {
            &self.profiles[self.next()]
        }
        #[retry(profile = self.pick(), name = self.next().to_string())]
        async fn picked(&self) -> Outcome {
            Err(Down)
        }
        #[retry(profile = self.profiles[self.next()], breaker = &self.breakers[self.next()])]
        async fn indexed(&mut self) -> Outcome {
            *self.picks.get_mut() += 100;
            Err(Down)
        }
        #[retry(profile = self.locked.lock().unwrap().clone())]
        async fn unlocked(&self) -> Result<bool, Fault> {
            Ok(self.locked.try_lock().is_ok())
        }
    }
    let profile = || Arc::new(RetryProfile::new("a", POLICY));
    let (breakers, locked) = ([(); 2].map(|()| CircuitBreaker::new()), profile().into());
    let mut pool = Pool { profiles: [profile(), profile()], breakers, locked, picks: 0.into() };
    assert_eq!((pool.picked().await, pool.picks.swap(0, Relaxed)), (Err(Down), 2));
    assert_eq!((pool.indexed().await, pool.picks.swap(0, Relaxed)), (Err(Down), 2 + 400));
    assert_eq!(pool.unlocked().await, Ok(true));
}

#[test]
fn nested_calls_that_succeed_allocate_nothing() {
    let shop = healthy(0);
    let cached = || shop.run("tt").now_or_never();
    // With metrics, the first call makes their labels.
    assert_eq!(cached(), Some(Ok(())));
    assert_eq!(allocation_counter::measure(|| assert_eq!(cached(), Some(Ok(())))).count_total, 0);
}
