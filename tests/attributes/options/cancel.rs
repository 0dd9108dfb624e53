use crate::flaky::Flaky;
use retry_runtime::{RetryBudget, RetryPolicy, fixed_delay_retry};
use testkit::time::{secs, timed};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

#[fixed_delay_retry(-1, "10s", cancel = token.cancelled(), fallback = async |_, _| Ok(0))]
async fn call(work: Flaky, token: CancellationToken) -> Result<u32, u32> {
    sleep(secs(2)).await;
    drop(token);
    work.run()
}

#[tokio::test(start_paused = true)]
async fn ends_a_wait_but_never_an_attempt() {
    for (cancelled_at, failures, expected) in
        [(17, 9, (Err(2), 17)), (13, 9, (Err(2), 14)), (13, 1, (Ok(2), 14)), (0, 9, (Err(1), 2))]
    {
        let token = CancellationToken::new();
        let task = tokio::spawn(timed(call(Flaky::new(failures), token.clone())));
        sleep(secs(cancelled_at)).await;
        token.cancel();
        assert_eq!(task.await.unwrap(), (expected.0, secs(expected.1)));
    }
}

#[tokio::test(start_paused = true)]
async fn is_made_anew_for_each_wait_and_noticed_at_zero_delay() {
    #[fixed_delay_retry(9, "0", cancel = messages.recv())]
    async fn call(
        work: &Flaky,
        mut messages: tokio::sync::mpsc::UnboundedReceiver<()>,
        sender: &tokio::sync::mpsc::UnboundedSender<()>,
    ) -> Result<u32, u32> {
        if work.runs() == 3 {
            sender.send(()).unwrap();
        }
        work.run()
    }
    let (sender, messages) = tokio::sync::mpsc::unbounded_channel();
    assert_eq!(call(&Flaky::always(), messages, &sender).await, Err(4));
}

#[tokio::test(start_paused = true)]
async fn one_that_has_fired_spends_no_token_and_announces_no_retry() {
    #[fixed_delay_retry(4, "1s", cancel = async {}, budget = budget, on_retry = |_| panic!("no retry"))]
    async fn call(work: &Flaky, budget: &RetryBudget) -> Result<u32, u32> {
        work.run()
    }
    let events = testkit::events::Events::collect(true);
    let budget = RetryBudget::new(1, 0.0);
    assert_eq!((call(&Flaky::always(), &budget).await, budget.available()), (Err(1), 1));
    let [gave_up] = &events.json()[..] else { panic!("{}", events.text()) };
    assert_eq!(gave_up["reason"], "cancelled");
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_was_the_last_anyway_still_gets_its_fallback() {
    #[retry_runtime::retry(policy, cancel = async {}, budget = budget, fallback = |(), reason| Ok(reason.to_string()))]
    async fn call(policy: RetryPolicy, budget: &RetryBudget) -> Result<String, ()> {
        Err(())
    }
    let policy = RetryPolicy::fixed_delay(1, secs(9));
    for (policy, tokens, expected) in [
        (policy.with_max_retry_count(0), 1, Ok("retries_exhausted")),
        (policy.with_max_elapsed(secs(9)), 1, Ok("max_elapsed")),
        (policy, 0, Ok("budget_empty")),
        (policy, 1, Err(&())),
    ] {
        assert_eq!(call(policy, &RetryBudget::new(tokens, 0.0)).await.as_deref(), expected);
    }
}
