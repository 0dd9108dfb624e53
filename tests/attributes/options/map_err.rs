use crate::flaky::Flaky;
use anyhow::anyhow;
use retry_runtime::{StopEvent, fixed_delay_retry};
use testkit::time::secs;
use tokio::time::sleep;

fn described(error: anyhow::Error, stop: &StopEvent) -> anyhow::Error {
    error.context(format!("{} {} {:?}", stop.reason(), stop.retry_count(), stop.elapsed()))
}

#[tokio::test(start_paused = true)]
async fn runs_on_every_stop_with_the_retries_that_ran() {
    #[fixed_delay_retry(2, "10s", map_err = described, cancel = sleep(secs(patience)),
        retry_if = |error| error.to_string() != fatal)]
    async fn call(work: &Flaky, fatal: &str, patience: u64) -> anyhow::Result<u32> {
        sleep(secs(1)).await;
        work.run().map_err(|run| anyhow!("{run}"))
    }
    for (fatal, patience, expected) in [
        ("", 99, "retries_exhausted 2 23s: 3"),
        ("2", 99, "permanent 1 12s: 2"),
        ("", 4, "cancelled 0 5s: 1"),
    ] {
        let error = call(&Flaky::always(), fatal, patience).await.unwrap_err();
        assert_eq!(format!("{error:#}"), expected);
    }
    assert_eq!(call(&Flaky::new(2), "", 99).await.unwrap(), 3);
}

#[test]
fn runs_ahead_of_fallback_and_sees_a_consumed_argument() {
    #[fixed_delay_retry(1, "0", map_err = |error, _| format!("{error} for {key}"),
        fallback = |error, _| Ok(error + "!"))]
    fn call(key: String) -> Result<String, String> {
        drop(key);
        Err("down".into())
    }
    assert_eq!(call("k".into()).unwrap(), "down for k!");
}

#[test]
fn leaves_a_value_that_has_a_class() {
    #[fixed_delay_retry(1, "0", classify_ok = |_| Some(retry_runtime::ErrorClass::Transient), map_err = |_, _| 0)]
    fn call(work: &Flaky) -> Result<u32, u32> {
        work.run()
    }
    assert_eq!(call(&Flaky::new(0)), Ok(2));
}
