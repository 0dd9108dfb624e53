use crate::flaky::Flaky;
use retry_runtime::{CircuitBreaker, ErrorClass, fixed_delay_retry};
use std::io::{self, ErrorKind};
use std::time::Duration;
use testkit::events::Events;
use testkit::time::{secs, timed};
use tokio::time::{Instant, sleep};

/// Each attempt takes the next of `lengths`, and fails with its number.
async fn slow(work: &Flaky, lengths: &[u64]) -> io::Result<u32> {
    let length = secs(lengths[work.runs() as usize]);
    let outcome = work.run().map_err(|run| io::Error::other(format!("run {run}")));
    sleep(length).await;
    outcome
}

async fn ends(call: impl Future<Output = io::Result<u32>>) -> (String, u64) {
    let (outcome, elapsed) = timed(call).await;
    (outcome.map_or_else(|error| error.to_string(), |run| format!("ok {run}")), elapsed.as_secs())
}

#[fixed_delay_retry(9, "2s", deadline = "10s")]
async fn within_ten(work: &Flaky, lengths: &[u64]) -> io::Result<u32> {
    slow(work, lengths).await
}

#[tokio::test(start_paused = true)]
async fn cuts_the_running_attempt_and_says_so() {
    for (failures, lengths, expected, elapsed) in [
        (9, &[99][..], "the call reached its deadline after 10s", 10),
        (9, &[1, 1, 99], "the call reached its deadline after 10s", 10),
        (9, &[8], "run 1", 8),
        (9, &[7, 0], "run 2", 9),
        (1, &[1, 7], "ok 2", 10),
    ] {
        let ended = ends(within_ten(&Flaky::new(failures), lengths)).await;
        assert_eq!(ended, (expected.to_owned(), elapsed), "{lengths:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn takes_a_duration_or_either_instant_and_runs_nothing_once_it_has_passed() {
    macro_rules! check {
        ($kind:ty, $in_five:expr, $past:expr) => {{
            #[fixed_delay_retry(9, "1s", deadline = limit)]
            async fn call(work: &Flaky, limit: $kind) -> io::Result<u32> {
                slow(work, &[99]).await
            }
            assert_eq!(ends(call(&Flaky::always(), $in_five)).await.1, 5);
            let work = Flaky::always();
            assert_eq!(call(&work, $past).await.unwrap_err().kind(), ErrorKind::TimedOut);
            assert_eq!(work.runs(), 0);
        }};
    }
    check!(Duration, secs(5), Duration::ZERO);
    check!(Instant, Instant::now() + secs(5), Instant::now() - secs(1));
    check!(std::time::Instant, (Instant::now() + secs(5)).into_std(), Instant::now().into_std());
}

#[tokio::test(start_paused = true)]
async fn the_longest_duration_is_no_deadline() {
    #[fixed_delay_retry(1, "1s", deadline = Duration::MAX, timeout = Duration::MAX)]
    async fn call(work: &Flaky) -> io::Result<u32> {
        slow(work, &[1000, 1000]).await
    }
    assert_eq!(ends(call(&Flaky::new(1))).await, ("ok 2".to_owned(), 2001));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_is_retried_until_the_deadline_cuts_an_attempt() {
    #[fixed_delay_retry(9, "1s", timeout = "4s", deadline = "10s")]
    async fn call(work: &Flaky, lengths: &[u64]) -> io::Result<u32> {
        slow(work, lengths).await
    }
    let ended = ends(call(&Flaky::always(), &[1, 99, 99])).await;
    assert_eq!(ended, ("the call reached its deadline after 10s".to_owned(), 10));
    let ended = ends(call(&Flaky::always(), &[99, 99])).await;
    assert_eq!(ended, ("the attempt timed out after 4s".to_owned(), 9));
}

#[tokio::test(start_paused = true)]
async fn stops_with_max_elapsed_whatever_the_class_of_its_error() {
    #[fixed_delay_retry(0, "1s", deadline = "1s", on_timeout = || "late".to_owned(),
        classify = |_| ErrorClass::Permanent, fallback = |error, reason| Err(format!("{error} {reason}")))]
    async fn call() -> Result<(), String> {
        std::future::pending().await
    }
    assert_eq!(call().await.unwrap_err(), "late max_elapsed");
}

#[tokio::test(start_paused = true)]
async fn a_poll_that_is_cut_has_another_error_than_one_whose_wait_does_not_fit() {
    #[fixed_delay_retry(9, "1s", deadline = "10s", until = |_| false)]
    async fn call(work: &Flaky, lengths: &[u64]) -> io::Result<u32> {
        slow(work, lengths).await
    }
    let ended = ends(call(&Flaky::new(0), &[1, 7])).await;
    assert_eq!(ended, ("the retries ended before a value passed `until`".to_owned(), 9));
    let cut = ends(call(&Flaky::new(0), &[1, 1, 99])).await;
    assert_eq!(cut, ("the call reached its deadline after 10s".to_owned(), 10));
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_ends_late_starts_no_attempt_and_is_no_retry() {
    #[fixed_delay_retry(9, "2s", deadline = "10s", on_timeout = || 0,
        map_err = |error, stop| error * 10 + stop.retry_count())]
    async fn call(work: &Flaky, name: String) -> Result<u32, u32> {
        drop(name);
        work.run()
    }
    let (events, work) = (Events::collect(true), Flaky::always());
    let late = async {
        sleep(secs(3)).await;
        tokio::time::advance(secs(60)).await;
    };
    assert_eq!(tokio::join!(call(&work, String::new()), late).0, Err(21));
    let last = events.json().pop().unwrap();
    assert_eq!((&last["reason"], &last["retry_count"]), (&"max_elapsed".into(), &1.into()));
}

#[tokio::test(start_paused = true)]
async fn a_value_that_is_not_send_does_not_stop_the_call_from_being_spawned() {
    #[fixed_delay_retry(2, "1s", deadline = "1m", catch_panics)]
    async fn call(work: &Flaky) -> io::Result<std::rc::Rc<u32>> {
        slow(work, &[1, 1]).await.map(std::rc::Rc::new)
    }
    let task = tokio::spawn(async { *call(&Flaky::new(1)).await.unwrap() });
    assert_eq!(task.await.unwrap(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_that_ends_with_the_deadline_is_the_deadline() {
    #[fixed_delay_retry(9, "1s", timeout = "10s", deadline = "10s")]
    async fn call(work: &Flaky) -> io::Result<u32> {
        slow(work, &[99]).await
    }
    let expected = "the call reached its deadline after 10s".to_owned();
    assert_eq!(ends(call(&Flaky::always())).await, (expected, 10));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_too_late_to_begin_is_reported() {
    #[fixed_delay_retry(9, "1s", deadline = left, breaker = breaker)]
    async fn call(left: Duration, breaker: &CircuitBreaker) -> io::Result<()> {
        Ok(())
    }
    let events = Events::collect(true);
    call(Duration::ZERO, &CircuitBreaker::new()).await.unwrap_err();
    let [event] = &events.json()[..] else { panic!("{}", events.text()) };
    assert_eq!([&event["level"], &event["reason"]], ["ERROR", "max_elapsed"]);
}
