//! Retries do not multiply under one declaration.

use crate::flaky::Flaky;
use futures_util::future::join_all;
use retry_runtime::fixed_delay_retry;
use std::io;
use testkit::time::timed;

struct Client(Flaky);

#[fixed_delay_retry(3, "0")]
impl Client {
    async fn top(&self) -> Result<u32, u32> {
        self.middle().await
    }

    async fn middle(&self) -> Result<u32, u32> {
        self.send().await
    }

    async fn send(&self) -> Result<u32, u32> {
        self.0.run()
    }

    async fn through_another(&self) -> Result<u32, u32> {
        another(self).await
    }

    async fn page(&self, page: &Flaky) -> Result<u32, u32> {
        page.run()
    }

    /// Fails by itself until `self.0` is through.
    async fn list(&self, pages: &[Flaky]) -> Result<u32, u32> {
        for page in pages {
            self.page(page).await?;
        }
        self.0.run()
    }

    /// Succeeds when `own` does, though its inner call has given up.
    async fn lenient(&self, own: &Flaky) -> Result<u32, u32> {
        own.run()?;
        self.page(&Flaky::always()).await.or(Ok(0))
    }

    async fn after_a_lenient_one(&self, failures: u32) -> Result<u32, u32> {
        self.lenient(&Flaky::new(failures)).await?;
        self.0.run()
    }

    #[fixed_delay_retry(1, "0")]
    async fn with_its_own(&self) -> Result<u32, u32> {
        self.send().await
    }
}

#[fixed_delay_retry(1, "0")]
async fn another(client: &Client) -> Result<u32, u32> {
    client.send().await
}

#[tokio::test]
async fn three_methods_deep_there_are_four_runs() {
    assert_eq!(Client(Flaky::always()).top().await, Err(4));
    assert_eq!(Client(Flaky::new(3)).top().await, Ok(4));
}

#[test]
fn it_holds_under_other_executors() {
    assert_eq!(futures_executor::block_on(Client(Flaky::always()).top()), Err(4));
    assert_eq!(smol::block_on(Client(Flaky::always()).top()), Err(4));
}

#[tokio::test]
async fn another_declaration_stacks_as_it_was_written() {
    assert_eq!(Client(Flaky::always()).with_its_own().await, Err(2 * 4));
    assert_eq!(Client(Flaky::always()).through_another().await, Err(2 * 4));
}

#[tokio::test]
async fn each_page_has_its_own_retries_and_leaves_the_listing_its_own() {
    let pages = [Flaky::new(3), Flaky::new(3), Flaky::new(3)];
    assert_eq!(Client(Flaky::new(3)).list(&pages).await, Ok(4));
}

#[tokio::test]
async fn a_success_takes_back_its_own_retries_and_those_of_an_inner_call_that_gave_up() {
    for failures in 0..=3 {
        assert_eq!(Client(Flaky::new(3)).after_a_lenient_one(failures).await, Ok(4));
    }
}

#[tokio::test]
async fn neighbours_in_one_task_do_not_see_each_other() {
    let clients = [(); 3].map(|()| Client(Flaky::new(3)));
    assert_eq!(join_all(clients.iter().map(Client::top)).await, [Ok(4); 3]);
}

#[tokio::test]
async fn a_function_that_calls_itself_has_one_count_at_any_depth() {
    #[fixed_delay_retry(2, "0")]
    fn blocking(work: &Flaky, depth: u32) -> Result<u32, u32> {
        if depth == 0 { work.run() } else { blocking(work, depth - 1) }
    }
    #[fixed_delay_retry(2, "0")]
    async fn boxed(work: &Flaky, depth: u32) -> Result<u32, u32> {
        if depth == 0 { work.run() } else { Box::pin(boxed(work, depth - 1)).await }
    }
    #[fixed_delay_retry(2, "0", catch_panics)]
    fn panicking(work: &Flaky, depth: u32) -> Result<u32, u32> {
        if depth == 0 {
            std::panic::resume_unwind(Box::new(work.run()))
        } else {
            panicking(work, depth - 1)
        }
    }
    let work = Flaky::always();
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| panicking(&work, 5))).unwrap_err();
    assert_eq!(work.runs(), 3);
    for depth in [0, 5, 31, 32, 33, 100] {
        assert_eq!(blocking(&Flaky::always(), depth), Err(3));
        assert_eq!(boxed(&Flaky::always(), depth).await, Err(3));
    }
}

#[tokio::test(start_paused = true)]
async fn under_a_timeout_the_caller_gets_the_real_error() {
    struct Timed(Flaky);

    #[fixed_delay_retry(4, "1s", timeout = "2s", map_err = |error, stop| io::Error::other(format!("{error} {}", stop.retry_count())))]
    impl Timed {
        async fn outer(&self) -> io::Result<u32> {
            self.inner().await
        }
        async fn inner(&self) -> io::Result<u32> {
            self.0.run().map_err(|run| io::Error::other(format!("run {run}:")))
        }
    }
    let (outcome, elapsed) = timed(Timed(Flaky::always()).outer()).await;
    assert_eq!((outcome.unwrap_err().to_string().as_str(), elapsed.as_secs()), ("run 5: 4 4", 4));
}

#[tokio::test(start_paused = true)]
async fn the_retries_of_an_inner_call_that_is_cut_count_too() {
    struct Hanging(Flaky);

    #[fixed_delay_retry(3, "0", timeout = "10s", on_timeout = || 0)]
    impl Hanging {
        async fn outer(&self) -> Result<u32, u32> {
            self.middle().await
        }
        async fn middle(&self) -> Result<u32, u32> {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            self.inner().await
        }
        async fn inner(&self) -> Result<u32, u32> {
            self.0.run()?;
            std::future::pending().await
        }
    }
    let client = Hanging(Flaky::new(3));
    assert_eq!((client.outer().await, client.0.runs()), (Err(0), 4));
}

#[test]
fn two_blocks_of_the_same_text_are_two_declarations() {
    macro_rules! layer {
        ($module:ident) => {
            mod $module {
                pub struct Layer;

                #[retry_runtime::fixed_delay_retry(1, "0")]
                impl Layer {
                    pub async fn call(
                        inner: impl AsyncFn() -> Result<u32, u32>,
                    ) -> Result<u32, u32> {
                        inner().await
                    }
                }
            }
        };
    }
    layer!(upper);
    layer!(lower);
    let work = Flaky::always();
    let call = upper::Layer::call(async || lower::Layer::call(async || work.run()).await);
    assert_eq!(futures_executor::block_on(call), Err(4));
}
