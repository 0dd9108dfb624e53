use crate::flaky::Flaky;
use retry_runtime::fixed_delay_retry;
use std::cell::Cell;
use std::time::Duration;
use testkit::time::{secs, timed};
use tokio::time::sleep;

/// It is `Send` but not `Sync`.
#[derive(Default)]
struct Session {
    token: Cell<u32>,
    seen: Vec<u32>,
}

impl Session {
    async fn log_in(&mut self) {
        sleep(secs(5)).await;
        self.token.set(self.token.get() + 1);
    }

    #[fixed_delay_retry(3, "1s", on_retry = async |event| {
        self.log_in().await;
        self.seen.extend(event.error());
    })]
    async fn get(&mut self, consumed: String) -> Result<String, u32> {
        if self.token.get() < 2 { Err(self.token.get()) } else { Ok(consumed) }
    }

    #[fixed_delay_retry(1, "0", on_retry = |_| async {
        if self.token.get() == 0 {
            return;
        }
        sleep(secs(self.token.get().into())).await;
    })]
    async fn only_reads(&mut self) -> Result<(), ()> {
        Err(())
    }
}

#[tokio::test(start_paused = true)]
async fn may_await_and_change_self_in_a_spawned_call() {
    let task = tokio::spawn(async {
        let mut session = Session::default();
        assert_eq!(timed(session.only_reads()).await, (Err(()), secs(0)));
        assert_eq!(timed(session.get("x".into())).await, (Ok("x".into()), secs(12)));
        assert_eq!(timed(session.only_reads()).await, (Err(()), secs(2)));
        session.seen
    });
    assert_eq!(task.await.unwrap(), [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn the_time_that_it_takes_counts_against_the_limits() {
    macro_rules! ended {
        ($hook:expr, $($limit:tt)*) => {{
            #[fixed_delay_retry(9, "2s", $($limit)*, on_retry = async |_| sleep(hook).await,
                map_err = |run, stop| run * 10 + stop.retry_count())]
            async fn call(work: &Flaky, hook: Duration) -> Result<u32, u32> {
                work.run()
            }
            timed(call(&Flaky::always(), secs($hook))).await
        }};
    }
    assert_eq!(ended!(8, max_elapsed = "10s"), (Err(10), secs(8)));
    assert_eq!(ended!(7, max_elapsed = "10s"), (Err(21), secs(9)));
    assert_eq!(ended!(99, max_elapsed = "10s"), (Err(10), secs(99)));
    assert_eq!(ended!(99, deadline = "10s", on_timeout = || 0), (Err(10), secs(10)));
}

#[tokio::test(start_paused = true)]
async fn shares_a_mutable_borrow_with_cancel() {
    #[fixed_delay_retry(9, "1s", cancel = orders.recv(), on_retry = async |event| {
        if event.retry_count() == 2 {
            orders.close();
        }
        tokio::task::yield_now().await;
    })]
    async fn call(work: &Flaky, orders: &mut tokio::sync::mpsc::Receiver<()>) -> Result<u32, u32> {
        work.run()
    }
    let (_sender, mut orders) = tokio::sync::mpsc::channel(1);
    assert_eq!(call(&Flaky::always(), &mut orders).await, Err(2));
}

#[test]
fn changes_a_kept_argument_and_may_name_a_restored_one() {
    #[fixed_delay_retry(3, "0", keep(index), on_retry = |_| index += 1)]
    fn kept(mut index: usize) -> Result<usize, ()> {
        if index < 2 { Err(()) } else { Ok(index) }
    }
    #[fixed_delay_retry(1, "0", on_retry = |_| {
        tracing::debug!(index = index);
        assert!(index <= 1 && index == 1);
    })]
    fn restored(mut index: usize) -> Result<(), usize> {
        index += 1;
        Err(index)
    }
    #[fixed_delay_retry(0, "0", on_retry = |_| unreachable!())]
    fn never() -> Result<(), ()> {
        Err(())
    }
    assert_eq!((kept(0), restored(1), never()), (Ok(2), Err(2), Err(())));
}

#[test]
fn changes_an_owned_argument_for_the_attempts_that_follow() {
    #[fixed_delay_retry(2, "0", on_retry = |_| endpoints.rotate_left(1))]
    fn call(mut endpoints: Vec<u8>) -> Result<u8, ()> {
        if endpoints[0] == 3 { Ok(endpoints[1]) } else { Err(()) }
    }
    assert_eq!(call(vec![1, 2, 3]), Ok(1));
}

#[tokio::test]
async fn reads_owned_arguments_across_an_await_in_a_spawned_call() {
    #[fixed_delay_retry(2, "0", on_retry = async |_| {
        tokio::task::yield_now().await;
        token.set(token.get() + name.len());
    })]
    async fn call(name: String, mut token: Cell<usize>) -> Result<(String, usize), ()> {
        let value = *token.get_mut();
        if value < 4 { Err(()) } else { Ok((name, value)) }
    }
    let call = call("ab".into(), Cell::new(0));
    assert_eq!(tokio::spawn(call).await.unwrap(), Ok(("ab".into(), 4)));
}

#[tokio::test]
async fn changes_a_variable_from_ahead_of_the_returned_future() {
    #[fixed_delay_retry(2, "0", on_retry = |_| index += 1)]
    fn call(first: usize) -> impl Future<Output = Result<usize, ()>> {
        let mut index: usize = first;
        async move { if index < 2 { Err(()) } else { Ok(index) } }
    }
    assert_eq!(call(0).await, Ok(2));
}

#[tokio::test(start_paused = true)]
async fn its_error_ends_the_call_in_place_of_the_retry() {
    #[retry_runtime::fixed_delay_retry(9, "1s", map_err = |error, stop| format!("{error} {} {}", stop.reason(), stop.retry_count()),
        on_retry = async |event| {
            (event.retry_count() < 3).then_some(()).ok_or("cannot reconnect")?;
            Ok(())
        })]
    async fn call() -> Result<(), String> {
        Err("down".into())
    }
    let ended = testkit::time::timed(call()).await;
    assert_eq!(ended, (Err("cannot reconnect permanent 2".into()), testkit::time::secs(2)));
}
