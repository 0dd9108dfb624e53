use crate::flaky::Flaky;
use retry_runtime::fixed_delay_retry;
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
