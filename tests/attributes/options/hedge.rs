//! `hedge` alone and beside each other option. `tests/pairs.rs` cannot have it: its methods take
//! `&mut self`.

use async_trait::async_trait;
use futures_util::FutureExt;
use retry_runtime::{
    CircuitBreaker, CircuitState, Classify, ErrorClass, Jitter, RetryBudget, RetryPolicy,
    exponential_backoff_retry, fixed_delay_retry, retrying,
};
use std::sync::{Arc, Mutex};
use testkit::events::Events;
use testkit::time::{secs, timed};
use tokio::time::{Instant, advance, sleep};
use tokio_util::sync::CancellationToken;

#[derive(Clone, Copy, Debug, PartialEq, Classify)]
#[classify(transient)]
enum Fault {
    Down(usize),
    #[classify(permanent)]
    Missing,
    #[classify(retry_after)]
    Busy(std::time::Duration),
    Made,
}

#[derive(Clone, Copy)]
enum End {
    Answer,
    Down,
    Missing,
    Busy(u64),
    Panic,
}

use End::{Answer, Busy, Down, Missing, Panic};

/// The number of the attempt that answered.
type Outcome = Result<usize, Fault>;

/// Each attempt takes the next entry: so many seconds, then that end.
struct Server {
    script: Vec<(u64, End)>,
    start: Instant,
    begun: Mutex<Vec<u64>>,
}

impl Server {
    fn new(script: &[(u64, End)]) -> Self {
        Self { script: script.to_vec(), start: Instant::now(), begun: Mutex::default() }
    }

    fn begun(&self) -> Vec<u64> {
        self.begun.lock().unwrap().clone()
    }

    async fn call(&self) -> Outcome {
        self.begun.lock().unwrap().push(self.start.elapsed().as_secs());
        let number = self.begun().len();
        let (length, end) = self.script[number - 1];
        sleep(secs(length)).await;
        match end {
            Answer => Ok(number),
            Down => Err(Fault::Down(number)),
            Missing => Err(Fault::Missing),
            Busy(hint) => Err(Fault::Busy(secs(hint))),
            Panic => std::panic::resume_unwind(Box::new(())),
        }
    }
}

/// The outcome, when it came, and when each attempt began, with a hedge after 5 s and waits of 100 s.
/// The call is spawned, so it must be `Send`.
macro_rules! run {
    ($script:expr $(, $($options:tt)*)?) => {{
        #[fixed_delay_retry(3, "100s", hedge = "5s", $($($options)*)?)]
        async fn call(server: Arc<Server>) -> Outcome {
            server.call().await
        }
        let server = Arc::new(Server::new(&$script));
        let (outcome, elapsed) = timed(tokio::spawn(call(Arc::clone(&server)))).await;
        (outcome.unwrap(), elapsed.as_secs(), server.begun())
    }};
}

#[tokio::test(start_paused = true)]
async fn the_first_success_wins_and_a_hedges_permanent_error_waits_for_the_first_attempt() {
    assert_eq!(run!([(5, Answer)]), (Ok(1), 5, vec![0]));
    assert_eq!(run!([(60, Answer), (1, Answer)]), (Ok(2), 6, vec![0, 5]));
    assert_eq!(run!([(30, Answer), (60, Answer)]), (Ok(1), 30, vec![0, 5]));
    assert_eq!(run!([(60, Answer), (1, Missing)]), (Ok(1), 60, vec![0, 5]));
    assert_eq!(run!([(60, Down), (1, Missing), (0, Answer)]), (Ok(3), 160, vec![0, 5, 160]));
    assert_eq!(run!([(7, Down), (9, Missing)]), (Err(Fault::Missing), 14, vec![0, 5]));
    assert_eq!(run!([(7, Missing), (9, Answer)]), (Err(Fault::Missing), 7, vec![0, 5]));
}

#[tokio::test(start_paused = true)]
async fn one_goes_on_when_the_other_fails_and_the_wait_follows_both() {
    assert_eq!(run!([(7, Down), (30, Answer)]), (Ok(2), 35, vec![0, 5]));
    assert_eq!(run!([(30, Answer), (1, Down)]), (Ok(1), 30, vec![0, 5]));
    assert_eq!(run!([(1, Down), (1, Answer)]), (Ok(2), 102, vec![0, 101]));
    assert_eq!(run!([(10, Down); 4]), (Err(Fault::Down(4)), 130, vec![0, 5, 115, 120]));
}

#[tokio::test(start_paused = true)]
async fn the_last_attempt_that_the_count_allows_has_no_hedge() {
    let script = [(0, Down), (10, Down), (0, Down), (60, Answer)];
    assert_eq!(run!(script), (Ok(4), 270, vec![0, 100, 105, 210]));
}

#[tokio::test(start_paused = true)]
async fn a_hint_holds_whichever_attempt_fails_last() {
    for (first, second) in [(Busy(200), Down), (Down, Busy(200)), (Busy(200), Busy(150))] {
        assert_eq!(run!([(6, first), (5, second), (0, Answer)]).2, [0, 5, 210]);
    }
    let stopped = run!([(6, Busy(200)), (5, Down)], max_retry_after = "1m");
    assert_eq!(stopped, (Err(Fault::Down(2)), 10, vec![0, 5]));
}

#[tokio::test(start_paused = true)]
async fn a_hedge_that_is_refused_does_not_end_the_call() {
    static BUDGET: RetryBudget = RetryBudget::new(1, 0.0);
    let script = [(60, Answer), (1, Answer)];
    let alone = (Ok(1), 60, vec![0]);
    assert_eq!(run!(script, budget = &BUDGET).0, Ok(2));
    assert_eq!(run!(script, budget = &BUDGET), alone);
    assert_eq!(run!(script, max_elapsed = "5s"), alone);
    assert_eq!(run!(script, cancel = std::future::ready(())), alone);
}

#[tokio::test(start_paused = true)]
async fn a_signal_that_fires_only_once_refuses_the_hedge_and_then_ends_the_call() {
    const POLICY: RetryPolicy = RetryPolicy::fixed_delay(3, secs(1));
    let server = Server::new(&[(10, Down); 4]);
    let notify = tokio::sync::Notify::new();
    notify.notify_one();
    let call =
        retrying!(POLICY, hedge = "5s", cancel = notify.notified(), async { server.call().await });
    assert_eq!(timed(call).await, (Err(Fault::Down(1)), secs(10)));

    // This one panics if it is polled again.
    let (sender, mut once) = tokio::sync::oneshot::channel();
    sender.send(()).unwrap();
    let call = retrying!(POLICY, hedge = "5s", cancel = &mut once, async { server.call().await });
    assert_eq!(timed(call).await, (Err(Fault::Down(2)), secs(10)));
}

#[tokio::test(start_paused = true)]
async fn the_breaker_counts_each_failure_but_not_the_loser_and_allows_no_second_probe() {
    static BREAKER: CircuitBreaker = CircuitBreaker::new()
        .with_failure_ratio(0.5)
        .with_minimum_attempts(3)
        .with_break_duration(secs(100));
    macro_rules! guarded {
        ($script:expr) => {
            run!($script, breaker = &BREAKER, on_open = || Fault::Made)
        };
    }
    assert_eq!(guarded!([(60, Down), (1, Answer)]).0, Ok(2));
    assert_eq!(guarded!([(10, Down); 2]), (Err(Fault::Down(2)), 15, vec![0, 5]));
    assert_eq!(guarded!([]), (Err(Fault::Made), 0, vec![]));
    advance(secs(100)).await;
    assert_eq!(guarded!([(60, Answer)]), (Ok(1), 60, vec![0]));
    assert_eq!(BREAKER.state(), CircuitState::Closed);
}

#[tokio::test(start_paused = true)]
async fn each_attempt_has_its_own_timeout_and_the_deadline_ends_both() {
    let made = || Fault::Made;
    let late = [(60, Answer), (9, Answer)];
    assert_eq!(run!(late, timeout = "10s", on_timeout = || Fault::Made), (Ok(2), 14, vec![0, 5]));
    let both = run!(late, timeout = "10s", deadline = "1h", on_timeout = || Fault::Made);
    assert_eq!(both, (Ok(2), 14, vec![0, 5]));
    let cut = run!(late, deadline = "12s", on_timeout = || Fault::Made);
    assert_eq!(cut, (Err(made()), 12, vec![0, 5]));
    let after_a_failure =
        run!([(60, Answer), (1, Down)], deadline = "12s", on_timeout = || Fault::Made);
    assert_eq!(after_a_failure, (Err(made()), 12, vec![0, 5]));
}

#[tokio::test(start_paused = true)]
async fn the_options_that_judge_an_attempt_judge_each() {
    let script = [(7, Down), (9, Answer)];
    let stopped = (Err(Fault::Down(1)), 7, vec![0, 5]);
    assert_eq!(run!(script, retry_if = |_| false), stopped);
    assert_eq!(run!(script, classify = |_| ErrorClass::Permanent), stopped);
    assert_eq!(
        run!(
            [(7, Answer), (9, Answer)],
            until = |number| *number == 2,
            on_timeout = || unreachable!()
        )
        .0,
        Ok(2)
    );
    assert_eq!(run!([(7, Panic), (9, Answer)], catch_panics).0, Ok(2));
}

#[tokio::test(start_paused = true)]
async fn the_options_around_a_wait_run_for_waits_alone() {
    #[exponential_backoff_retry(3, "10s", "1h", hedge = delay, multiplier = 3, jitter = Jitter::None,
        context = ctx,
        next_delay = |event| event.delay() + secs(1),
        on_retry = async |event| token.push_str(&event.retry_count().to_string()),
        cancel = shutdown.cancelled(),
        map_err = |_, stop| Fault::Down(stop.retry_count() as usize),
        fallback = |error, reason| Ok(format!("{token} {error:?} {reason}")))]
    async fn call(
        (server, seen): (&Server, &Mutex<Vec<String>>),
        shutdown: &CancellationToken,
        delay: std::time::Duration,
        mut token: String,
    ) -> Result<String, Fault> {
        token.push('!');
        let previous = ctx.previous_error().unwrap_or("-");
        seen.lock().unwrap().push(format!("{token} {} {previous}", ctx.retry_count()));
        server.call().await.map(|_| token)
    }
    let (server, seen) = (Server::new(&[(10, Down); 4]), Mutex::default());
    let outcome = call((&server, &seen), &CancellationToken::new(), secs(5), "t".into()).await;
    assert_eq!(outcome.unwrap(), "t2 Down(3) retries_exhausted");
    assert_eq!(server.begun(), [0, 5, 46, 51]);
    assert_eq!(*seen.lock().unwrap(), ["t! 0 -", "t! 1 -", "t2! 2 Down(2)", "t2! 3 Down(2)"]);
}

#[tokio::test(start_paused = true)]
async fn the_loser_is_dropped_before_the_fallback_runs() {
    #[fixed_delay_retry(1, "0", hedge = "5s", fallback = |_, _| Ok(Arc::strong_count(&server)))]
    async fn call(server: Arc<Server>) -> Outcome {
        server.call().await
    }
    assert_eq!(call(Arc::new(Server::new(&[(7, Missing), (60, Answer)]))).await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn works_on_every_kind_of_async_code() {
    const POLICY: RetryPolicy = RetryPolicy::fixed_delay(1, secs(1));
    #[derive(Clone)]
    struct Client(Arc<Server>);

    #[fixed_delay_retry(1, "1s", hedge = "5s", name = &self.0.script.len().to_string())]
    impl Client {
        async fn borrows(&self, mut extra: usize) -> Outcome {
            extra += 10;
            Ok(self.0.call().await? + extra - 10)
        }
        async fn consumes(self) -> Outcome {
            let server = self.0;
            server.call().await
        }
    }
    #[async_trait]
    trait Boxed {
        async fn boxed(&self, name: String) -> Outcome;
    }
    #[async_trait]
    impl Boxed for Client {
        #[fixed_delay_retry(1, "1s", hedge = "5s")]
        async fn boxed(&self, name: String) -> Outcome {
            drop(name);
            self.0.call().await
        }
    }
    #[fixed_delay_retry(1, "1s", hedge = "5s")]
    fn returned(client: &Client) -> impl Future<Output = Outcome> + use<> {
        let server = Arc::clone(&client.0);
        async move { server.call().await }
    }

    let client = || Client(Arc::new(Server::new(&[(60, Answer), (1, Answer)])));
    let task = tokio::spawn(async move {
        let (lent, moved) = (client(), client());
        [
            client().borrows(0).await,
            client().consumes().await,
            client().boxed(String::new()).await,
            returned(&client()).await,
            retrying!(POLICY, hedge = "5s", async { lent.0.call().await }).await,
            retrying!(POLICY, hedge = "5s", async move { moved.0.call().await }).await,
        ]
    });
    assert_eq!(task.await.unwrap(), [Ok(2); 6]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_answers_in_time_allocates_nothing() {
    #[fixed_delay_retry(1, "1s", hedge = "5s")]
    async fn call(answer: &tokio::sync::Notify) -> Outcome {
        answer.notified().await;
        Ok(1)
    }
    let answer = tokio::sync::Notify::new();
    let allocations = allocation_counter::measure(|| {
        let mut future = std::pin::pin!(call(&answer));
        assert_eq!(future.as_mut().now_or_never(), None);
        answer.notify_one();
        assert_eq!(future.now_or_never(), Some(Ok(1)));
    });
    assert_eq!(allocations.count_total, 0);
}

#[tokio::test(start_paused = true)]
async fn a_hedge_is_routine_and_a_failure_beside_one_is_not() {
    let events = Events::collect(true);
    #[cfg(feature = "metrics")]
    let metrics = testkit::metrics::Metrics::collect();
    assert_eq!(run!([(60, Answer), (1, Answer)]).0, Ok(2));
    assert_eq!(run!([(60, Answer), (1, Down)]).0, Ok(1));
    assert_eq!(run!([(60, Answer), (1, Down)], level = "off", name = "quiet").0, Ok(1));
    let line = |event: &serde_json::Value| {
        let fields = ["level", "message", "error"];
        fields.iter().filter_map(|field| event[field].as_str()).collect::<Vec<_>>().join(" ")
    };
    let expected = [
        "DEBUG hedging",
        "DEBUG recovered",
        "DEBUG hedging",
        "WARN one of two attempts failed attributes::options::hedge::Fault::Down",
        "INFO recovered",
    ];
    assert_eq!(events.json().iter().map(line).collect::<Vec<_>>(), expected);
    #[cfg(feature = "metrics")]
    assert_eq!(
        metrics.lines()[0],
        format!("retry_hedges_total function=call module={}: 2", module_path!())
    );
}
