//! `retry_if`, `classify` and `until`.

use crate::flaky::Flaky;
use retry_runtime::{Classify, ErrorClass, classify, fixed_delay_retry};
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
fn until_retries_an_ok_and_returns_the_last() {
    #[fixed_delay_retry(2, "0", until = |run| *run >= wanted, on_retry = |event| assert!(event.error().is_none()), fallback = |_, _| Ok(0))]
    fn poll(work: &Flaky, wanted: u32) -> Result<u32, u32> {
        work.run()
    }
    assert_eq!([1, 2, 9].map(|wanted| poll(&Flaky::new(0), wanted)), [Ok(1), Ok(2), Ok(3)]);
}

#[test]
fn options_see_an_argument_as_passed_though_the_body_consumed_it() {
    #[fixed_delay_retry(1, "0", retry_if = |error| *error == format!("{name}!"), until = |value| *value != name)]
    fn call(work: &Flaky, mut name: String) -> Result<String, String> {
        name.push('!');
        if work.run().is_ok() { Ok(name) } else { Err(name) }
    }
    let work = Flaky::always();
    assert_eq!((call(&work, "a".into()), work.runs()), (Err("a!".into()), 2));
    assert_eq!(call(&Flaky::new(1), "a".into()), Ok("a!".into()));
}
