use crate::flaky::Flaky;
use retry_runtime::fixed_delay_retry;

#[fixed_delay_retry(2, "0", catch_panics, context = ctx, retry_if = |()| false, fallback = async |(), _| Ok(String::new()))]
async fn call(work: Flaky, mut name: String) -> Result<String, ()> {
    name.push('!');
    tokio::task::yield_now().await;
    if let Err(run) = work.run() {
        panic!("run {run}");
    }
    Ok(format!("{name} {}", ctx.previous_error().unwrap()))
}

#[tokio::test]
async fn a_panic_is_a_transient_failure_and_the_last_one_resumes() {
    assert_eq!(call(Flaky::new(2), "a".into()).await.unwrap(), "a! panicked: run 2");
    let payload = tokio::spawn(call(Flaky::always(), "a".into())).await.unwrap_err().into_panic();
    assert_eq!(payload.downcast_ref::<String>().unwrap(), "run 3");
}

#[test]
fn in_a_plain_function_with_any_payload() {
    #[fixed_delay_retry(2, "0", catch_panics, context = ctx)]
    fn call(log: &mut Vec<String>) -> Result<(), ()> {
        log.extend(ctx.previous_error().map(str::to_owned));
        match ctx.retry_count() {
            0 => panic!("literal"),
            1 => std::panic::panic_any(7),
            _ => Ok(()),
        }
    }
    let mut log = Vec::new();
    call(&mut log).unwrap();
    assert_eq!(log, ["panicked: literal", "panicked: a panic without a message"]);
}

#[test]
fn without_the_option_a_panic_is_not_retried() {
    #[fixed_delay_retry(2, "0")]
    fn call(work: &Flaky) -> Result<u32, ()> {
        Ok(work.run().unwrap())
    }
    let work = Flaky::new(1);
    assert!(std::panic::catch_unwind(|| call(&work)).is_err());
    assert_eq!(work.runs(), 1);
}
