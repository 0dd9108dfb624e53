//! `retry_if`, `classify` and `until`.

use crate::flaky::Flaky;
use retry_runtime::{Classify, ErrorClass, classify, fixed_delay_retry};
use std::io;
use testkit::time::{secs, timed};

#[derive(Classify, Debug, PartialEq)]
#[classify(permanent)]
struct Fatal;

#[test]
fn retry_if_can_stop_but_cannot_overrule_a_class() {
    #[fixed_delay_retry(9, "0", retry_if = |run| *run < limit)]
    fn limited(work: &Flaky, limit: u32) -> Result<u32, u32> {
        work.run()
    }
    #[fixed_delay_retry(9, "0", retry_if = |_| true)]
    fn fatal(work: &Flaky) -> Result<u32, Fatal> {
        work.run().map_err(|_| Fatal)
    }
    assert_eq!(limited(&Flaky::always(), 3), Err(3));
    assert_eq!(fatal(&Flaky::new(1)), Err(Fatal));
}

#[tokio::test(start_paused = true)]
async fn classify_replaces_the_errors_own_class() {
    #[fixed_delay_retry(9, "1s", classify = |_| ErrorClass::RetryAfter(secs(20)))]
    async fn hinted(work: &Flaky) -> Result<u32, Fatal> {
        work.run().map_err(|_| Fatal)
    }
    #[fixed_delay_retry(9, "1s", classify = classify::sqlstate)]
    async fn by_function(work: &Flaky) -> Result<u32, String> {
        work.run().map_err(|run| (40_000 + run).to_string())
    }
    assert_eq!(timed(hinted(&Flaky::new(2))).await, (Ok(3), secs(40)));
    assert_eq!(by_function(&Flaky::always()).await, Err("40002".into()));
}

#[test]
fn a_poll_that_never_comes_true_is_a_timeout() {
    #[fixed_delay_retry(2, "0", until = |run| *run >= wanted, on_retry = |event| assert!(event.error().is_none()))]
    fn poll(work: &Flaky, wanted: u32) -> io::Result<u32> {
        Ok(work.run().unwrap())
    }
    assert_eq!([1, 3].map(|wanted| poll(&Flaky::new(0), wanted).unwrap()), [1, 3]);
    let error = poll(&Flaky::new(0), 4).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::TimedOut);
    assert_eq!(error.to_string(), "the retries ended before a value passed `until`");
}

#[tokio::test(start_paused = true)]
async fn a_poll_is_an_error_whatever_stops_it() {
    macro_rules! ends {
        ($($options:tt)*) => {{
            #[fixed_delay_retry(2, "1s", until = |state| *state != "running", on_timeout = || "late".into(),
                map_err = |error, stop| format!("{error} {}", stop.reason()), $($options)*)]
            async fn poll() -> Result<&'static str, String> {
                Ok("running")
            }
            poll().await.unwrap_err()
        }};
    }
    assert_eq!(ends!(), "late retries_exhausted");
    assert_eq!(ends!(hedge = "1s"), "late retries_exhausted");
    assert_eq!(ends!(max_elapsed = "1500ms"), "late max_elapsed");
    assert_eq!(ends!(deadline = "1500ms"), "late max_elapsed");
    assert_eq!(ends!(cancel = tokio::time::sleep(secs(1) / 2)), "late cancelled");
    assert_eq!(ends!(on_retry = |_| Err("no".to_owned())), "no permanent");
    assert_eq!(ends!(fallback = |error, _| Err(error + ", so")), "late retries_exhausted, so");
}

#[test]
fn options_see_an_argument_as_passed_though_the_body_consumed_it() {
    #[fixed_delay_retry(1, "0", retry_if = |error| *error == format!("{name}!"), until = |value| *value != name, on_timeout = String::new)]
    fn call(work: &Flaky, mut name: String) -> Result<String, String> {
        name.push('!');
        if work.run().is_ok() { Ok(name) } else { Err(name) }
    }
    let work = Flaky::always();
    assert_eq!((call(&work, "a".into()), work.runs()), (Err("a!".into()), 2));
    assert_eq!(call(&Flaky::new(1), "a".into()), Ok("a!".into()));
}
