use crate::flaky::{Flaky, Unique};
use retry_runtime::ErrorClass::{Permanent, Transient};
use retry_runtime::{
    CircuitBreaker, CircuitOpen, CircuitState, ClassifyExt, Retries, RetryBudget, RetryPolicy,
    StopReason, fixed_delay_retry, retrying,
};
use std::future::pending;
use std::io;
use std::sync::Arc;
use std::time::Duration;
use testkit::events::Events;
use testkit::time::{secs, timed};
use tokio::time::{advance, sleep, timeout};

/// Stands for a refusal among `Flaky`'s errors.
const OPEN: u32 = 0;

fn opens_after(failures: u32) -> CircuitBreaker {
    CircuitBreaker::new().with_minimum_attempts(failures).with_break_duration(secs(60))
}

#[fixed_delay_retry(9, "1s", breaker = breaker, on_open = || OPEN)]
async fn call(breaker: &CircuitBreaker, work: &Flaky) -> Result<u32, u32> {
    work.run()
}

#[fixed_delay_retry(0, "1s", breaker = breaker, on_open = || OPEN)]
async fn slow(
    breaker: &CircuitBreaker,
    length: u64,
    outcome: Result<u32, u32>,
) -> Result<u32, u32> {
    sleep(secs(length)).await;
    outcome
}

/// A breaker whose break has just ended.
async fn half_open() -> CircuitBreaker {
    let breaker = opens_after(1);
    assert_eq!(call(&breaker, &Flaky::always()).await, Err(1));
    advance(secs(60)).await;
    breaker
}

#[tokio::test(start_paused = true)]
async fn opens_without_a_last_wait_and_closes_after_a_good_probe() {
    let (breaker, work) = (opens_after(3), Flaky::new(4));
    assert_eq!(timed(call(&breaker, &work)).await, (Err(3), secs(2)));
    assert_eq!(timed(call(&breaker, &work)).await, (Err(OPEN), Duration::ZERO));

    advance(secs(59)).await;
    assert_eq!(breaker.state(), CircuitState::Open);
    advance(secs(1)).await;
    assert_eq!(breaker.state(), CircuitState::HalfOpen);
    assert_eq!((call(&breaker, &work).await, breaker.state()), (Err(4), CircuitState::Open));

    advance(secs(60)).await;
    assert_eq!((call(&breaker, &work).await, breaker.state()), (Ok(5), CircuitState::Closed));
    // The window is empty again.
    assert_eq!(call(&breaker, &Flaky::always()).await, Err(3));
}

#[tokio::test(start_paused = true)]
async fn a_long_healthy_past_does_not_hide_an_outage() {
    for (breaker, failures) in [
        (CircuitBreaker::new(), 50),
        (opens_after(300), 300),
        (opens_after(300).with_failure_ratio(0.5), 150),
    ] {
        let healthy = Flaky::new(0);
        for _ in 0..1000 {
            call(&breaker, &healthy).await.unwrap();
        }
        let down = Flaky::always();
        while call(&breaker, &down).await != Err(OPEN) {}
        assert_eq!(down.runs(), failures);
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_from_the_server_is_no_failure() {
    static BREAKER: CircuitBreaker = CircuitBreaker::new().with_minimum_attempts(1);
    #[fixed_delay_retry(2, "1s", breaker = &BREAKER, until = |ready| *ready,
        retry_if = |error| error.to_string() != "refused")]
    async fn answer(outcome: fn() -> anyhow::Result<bool>) -> anyhow::Result<bool> {
        outcome()
    }
    answer(|| Ok(Err("missing").permanent()?)).await.unwrap_err();
    answer(|| anyhow::bail!("refused")).await.unwrap_err();
    assert!(answer(|| Ok(false)).await.unwrap_err().is::<retry_runtime::TimedOut>());
    assert_eq!(BREAKER.state(), CircuitState::Closed);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_a_deadline_and_a_caught_panic_are_failures() {
    const ONCE: RetryPolicy = RetryPolicy::fixed_delay(0, Duration::ZERO);
    let [timed, limited, caught] = &[(); 3].map(|()| opens_after(1));
    let hang = pending::<io::Result<()>>;
    retrying!(ONCE, breaker = timed, timeout = "1s", async { hang().await }).await.unwrap_err();
    retrying!(ONCE, breaker = limited, deadline = "1s", async { hang().await }).await.unwrap_err();
    let panicked = std::panic::catch_unwind(|| {
        retrying!(ONCE, breaker = caught, catch_panics, -> io::Result<()> {
            std::panic::resume_unwind(Box::new(()))
        })
    });
    assert!(panicked.is_err());
    assert_eq!([timed, limited, caught].map(CircuitBreaker::state), [CircuitState::Open; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_breaker_that_opens_during_the_wait_takes_the_retry_back() {
    #[fixed_delay_retry(9, "10s", breaker = breaker, on_open = || "open".to_owned(),
        map_err = |error, stop| format!("{error} {} {}", stop.reason(), stop.retry_count()),
        fallback = |error, _| Ok(format!("{name}: {error}")))]
    async fn fail(breaker: &CircuitBreaker, name: String) -> Result<String, String> {
        Err(name)
    }
    let breaker = CircuitBreaker::new();
    let open = async {
        sleep(secs(15)).await;
        breaker.hold_open();
    };
    let (outcome, ()) = tokio::join!(fail(&breaker, "a".into()), open);
    assert_eq!(outcome.unwrap(), "a: open circuit_open 1");
    assert_eq!(fail(&breaker, "b".into()).await.unwrap(), "b: open circuit_open 0");
}

#[tokio::test(start_paused = true)]
async fn no_wait_begins_if_it_opens_during_on_retry() {
    #[fixed_delay_retry(9, "10s", breaker = breaker, on_open = || OPEN,
        on_retry = async |_| breaker.hold_open())]
    async fn fail(breaker: &CircuitBreaker) -> Result<(), u32> {
        Err(7)
    }
    assert_eq!(timed(fail(&CircuitBreaker::new())).await, (Err(7), Duration::ZERO));
}

#[test]
fn a_retry_that_it_refuses_spends_no_token() {
    #[fixed_delay_retry(9, "0", breaker = breaker, budget = budget)]
    fn fail(breaker: &CircuitBreaker, budget: &RetryBudget) -> io::Result<()> {
        Err(io::Error::other("down"))
    }
    let (breaker, budget) = (opens_after(2), RetryBudget::new(10, 0.0));
    assert_eq!(fail(&breaker, &budget).unwrap_err().to_string(), "down");
    assert_eq!(fail(&breaker, &budget).unwrap_err().downcast().ok(), Some(CircuitOpen));
    assert_eq!(budget.available(), 9);
}

#[tokio::test(start_paused = true)]
async fn one_probe_runs_at_a_time() {
    let breaker = half_open().await;
    assert_eq!(
        tokio::join!(slow(&breaker, 5, Ok(1)), slow(&breaker, 0, Ok(2))),
        (Ok(1), Err(OPEN))
    );
    assert_eq!(breaker.state(), CircuitState::Closed);
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_is_dropped_or_panics_is_replaced_at_once() {
    #[fixed_delay_retry(0, "0", breaker = breaker)]
    fn panics(breaker: &CircuitBreaker) -> io::Result<()> {
        std::panic::resume_unwind(Box::new(()))
    }
    let breaker = half_open().await;
    timeout(secs(1), slow(&breaker, 5, Ok(1))).await.unwrap_err();
    std::panic::catch_unwind(|| panics(&breaker)).unwrap_err();
    assert_eq!(slow(&breaker, 0, Ok(2)).await, Ok(2));
}

#[tokio::test(start_paused = true)]
async fn a_silent_probe_is_replaced_and_can_still_close_the_breaker_but_not_open_it() {
    for (late, state) in [(Ok(1), CircuitState::Closed), (Err(1), CircuitState::HalfOpen)] {
        let breaker = half_open().await;
        let second = async {
            sleep(secs(59)).await;
            assert_eq!(slow(&breaker, 0, Ok(2)).await, Err(OPEN));
            sleep(secs(1)).await;
            slow(&breaker, 70, Ok(2)).await
        };
        let first = async { (slow(&breaker, 70, late).await, breaker.state()) };
        assert_eq!(tokio::join!(first, second), ((late, state), Ok(2)));
        assert_eq!(breaker.state(), CircuitState::Closed);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_result_from_before_it_opened_changes_nothing() {
    let breaker = opens_after(1);
    let _ = tokio::join!(slow(&breaker, 70, Ok(1)), slow(&breaker, 1, Err(1)));
    assert_eq!(breaker.state(), CircuitState::HalfOpen);

    breaker.reset();
    let recovers = async {
        slow(&breaker, 1, Err(1)).await.unwrap_err();
        sleep(secs(60)).await;
        slow(&breaker, 0, Ok(1)).await.unwrap();
    };
    let _ = tokio::join!(slow(&breaker, 70, Err(1)), recovers);
    assert_eq!(breaker.state(), CircuitState::Closed);
}

#[tokio::test(start_paused = true)]
async fn stays_open_by_hand_until_it_is_reset() {
    let breaker = opens_after(1);
    breaker.hold_open();
    advance(secs(1_000_000)).await;
    assert_eq!(slow(&breaker, 0, Ok(1)).await, Err(OPEN));
    breaker.reset();
    assert_eq!(slow(&breaker, 0, Ok(1)).await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn can_be_reached_through_any_argument_and_needs_no_send_error() {
    #[derive(Clone)]
    struct Client {
        breaker: Arc<CircuitBreaker>,
    }
    struct Holder(CircuitBreaker, Unique);
    type Outcome = Result<(), Box<dyn std::error::Error>>;

    #[fixed_delay_retry(9, "1s", breaker = self.breaker)]
    impl Client {
        async fn consumes(self) -> Outcome {
            drop(self);
            Err("down".into())
        }
        async fn changes(&mut self) -> Outcome {
            *self = self.clone();
            Err("down".into())
        }
    }
    #[fixed_delay_retry(9, "1s", breaker = client.breaker)]
    async fn restores(mut client: Client) -> Outcome {
        client.breaker = Arc::default();
        Err("down".into())
    }
    #[fixed_delay_retry(9, "1s", breaker = holder.0)]
    async fn borrows(holder: Holder) -> Outcome {
        Err(format!("{:?}", holder.1).into())
    }

    let client = || Client { breaker: Arc::new(opens_after(3)) };
    let task = tokio::spawn(async move {
        client().consumes().await.unwrap_err();
        client().changes().await.unwrap_err();
        restores(client()).await.unwrap_err();
        borrows(Holder(opens_after(3), Unique(1))).await.unwrap_err();
    });
    assert_eq!(timed(async { task.await.unwrap() }).await.1, secs(4 * 2));
}

#[tokio::test(start_paused = true)]
async fn reports_each_change_once_and_refused_calls_quietly() {
    let events = Events::collect(true);
    #[cfg(feature = "metrics")]
    let metrics = testkit::metrics::Metrics::collect();
    let breaker = opens_after(1).with_name("orders");
    call(&breaker, &Flaky::always()).await.unwrap_err();
    call(&breaker, &Flaky::always()).await.unwrap_err();
    breaker.hold_open();
    breaker.reset();
    breaker.reset();
    slow(&breaker, 0, Err(1)).await.unwrap_err();
    advance(secs(60)).await;
    assert_eq!([breaker.state(), breaker.state()], [CircuitState::HalfOpen; 2]);
    call(&breaker, &Flaky::new(0)).await.unwrap();

    let words = |event: &serde_json::Value| {
        let fields = ["level", "breaker", "state", "reason"];
        fields.iter().filter_map(|field| event[field].as_str()).collect::<Vec<_>>().join(" ")
    };
    let expected = [
        "WARN orders open",
        "ERROR circuit_open",
        "DEBUG circuit_open",
        "INFO orders closed",
        "WARN orders open",
        "ERROR retries_exhausted",
        "INFO orders half_open",
        "INFO orders closed",
    ];
    assert_eq!(events.json().iter().map(words).collect::<Vec<_>>(), expected);
    #[cfg(feature = "metrics")]
    assert_eq!(
        metrics.lines()[..3],
        ["closed: 2", "half_open: 1", "open: 2"]
            .map(|state| format!("retry_circuit_changes_total breaker=orders state={state}"))
    );
}

#[test]
fn is_named_by_its_place_or_by_text_that_stays_text() {
    let events = Events::collect(true);
    CircuitBreaker::new().hold_open();
    let place = format!("{}:{}", file!(), line!() - 1);
    CircuitBreaker::new().with_owned_name("https://user:key@host/a\nb").hold_open();
    let names: Vec<_> = events.json().iter().map(|event| event["breaker"].clone()).collect();
    assert_eq!(names, [&place, "https://host\\nb"]);
}

#[tokio::test(start_paused = true)]
async fn guards_a_loop_of_ones_own() {
    let breaker = Arc::new(opens_after(2));
    let mut retries =
        Retries::new(RetryPolicy::fixed_delay(9, secs(1))).with_breaker(Arc::clone(&breaker));
    let mut other = retries.clone();
    retries.begin().unwrap();
    retries.failed(Transient, "down").unwrap().await;
    // This one does not ask first, and is counted all the same.
    assert_eq!(other.failed(Transient, "down").unwrap_err(), StopReason::CircuitOpen);
    assert_eq!((retries.begin(), retries.retry_count()), (Err(StopReason::CircuitOpen), 0));

    advance(secs(60)).await;
    assert_eq!([retries.begin(), retries.begin()], [Ok(()); 2]);
    assert_eq!(retries.clone().begin(), Err(StopReason::CircuitOpen));
    retries.failed(Permanent, "missing").unwrap_err();
    assert_eq!(breaker.state(), CircuitState::Closed);
}
