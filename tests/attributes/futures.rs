//! Plain functions that return a future.

use crate::flaky::{Flaky, Unique};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use retry_runtime::{RetryPolicy, fixed_delay_retry, retry};
use std::fmt::Display;
use std::pin::Pin;
use std::sync::Arc;
use testkit::time::{secs, timed};
use tracing::Instrument;

type Outcome = Result<u32, u32>;

#[tokio::test(start_paused = true)]
#[expect(clippy::needless_return, reason = "the shapes under test")]
async fn the_returned_block_is_retried() {
    #[fixed_delay_retry(2, "1s")]
    fn opaque(work: &Flaky) -> impl Future<Output = Outcome> {
        async { work.run() }
    }
    #[fixed_delay_retry(2, "1s")]
    fn pinned(work: &Flaky) -> Pin<Box<dyn Future<Output = Outcome> + '_>> {
        return Box::pin(async move { work.run() }) as Pin<Box<_>>;
    }
    #[fixed_delay_retry(2, "1s")]
    fn aliased(work: &Flaky) -> BoxFuture<'_, Outcome> {
        (async move { work.run() }).in_current_span().boxed()
    }
    #[fixed_delay_retry(2, "1s")]
    fn converted(work: &Flaky) -> Pin<Box<impl Future<Output = Outcome>>> {
        Pin::from(Box::new(async move { work.run() }))
    }
    macro_rules! from_fragment {
        ($work:ident, $future:expr) => {
            #[fixed_delay_retry(2, "1s")]
            fn fragment($work: &Flaky) -> impl Future<Output = Outcome> {
                $future
            }
        };
    }
    from_fragment!(work, async move { work.run() });

    let expected = (Ok(3), secs(2));
    assert_eq!(timed(opaque(&Flaky::new(2))).await, expected);
    assert_eq!(timed(pinned(&Flaky::new(2))).await, expected);
    assert_eq!(timed(aliased(&Flaky::new(2))).await, expected);
    assert_eq!(timed(converted(&Flaky::new(2))).await, expected);
    assert_eq!(timed(fragment(&Flaky::new(2))).await, expected);
}

#[tokio::test]
async fn a_block_that_ends_like_an_async_trait_method_is_retried_whole() {
    #[fixed_delay_retry(2, "0")]
    fn call(work: &Flaky) -> impl Future<Output = Outcome> {
        async move {
            let run = work.run()?;
            let doubled: u32 = {
                let twice = 2;
                run * twice
            };
            Ok(doubled)
        }
    }
    assert_eq!(call(&Flaky::new(2)).await, Ok(6));
}

#[tokio::test(start_paused = true)]
async fn statements_ahead_of_the_block_run_once_and_their_variables_are_restored() {
    struct Service {
        policy: RetryPolicy,
        work: Arc<Flaky>,
        calls: u32,
    }
    impl Service {
        #[retry(self.policy, keep(unique))]
        fn call(
            &mut self,
            mut name: String,
        ) -> impl Future<Output = Result<Box<dyn Display + Send>, u32>> + use<> {
            fn early() -> u32 {
                #![expect(clippy::needless_return, reason = "not a return of the outer function")]
                return 1;
            }
            self.calls += early();
            name.push('a');
            let work = Arc::clone(&self.work);
            let mut parts: Vec<String> = Vec::new();
            let mut unique = Unique(0);
            async move {
                parts.push(name);
                unique.0 += 1;
                work.run()?;
                Ok(Box::new(format!("{parts:?} {unique:?}")))
            }
        }
    }
    let mut service =
        Service { policy: RetryPolicy::lambda(), work: Arc::new(Flaky::new(2)), calls: 0 };
    let text = tokio::spawn(service.call("x".into())).await.unwrap().unwrap().to_string();
    assert_eq!((&*text, service.calls), (r#"["xa"] Unique(3)"#, 1));
}

#[test]
fn a_function_that_blocks_on_a_future_is_retried_whole() {
    #[fixed_delay_retry(2, "1ms")]
    fn by_function(work: &Flaky) -> Outcome {
        self::block_on(async { work.run() })
    }
    #[fixed_delay_retry(2, "1ms")]
    fn by_method(work: &Flaky) -> Outcome {
        async { work.run() }.now_or_never().unwrap()
    }
    assert_eq!((by_function(&Flaky::new(2)), by_method(&Flaky::new(2))), (Ok(3), Ok(3)));
}

fn block_on<F: Future>(future: F) -> F::Output {
    future.now_or_never().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_policy_inside_a_constant_that_is_made_anew_at_each_use() {
    struct Settings {
        retry: retry_runtime::RetryPolicy,
        _name: std::sync::Mutex<String>,
    }
    #[expect(clippy::declare_interior_mutable_const, reason = "it keeps the value a temporary")]
    const SETTINGS: Settings = Settings {
        retry: retry_runtime::RetryPolicy::lambda(),
        _name: std::sync::Mutex::new(String::new()),
    };
    #[retry_runtime::retry(SETTINGS.retry)]
    fn call(work: &Flaky) -> impl Future<Output = Result<u32, u32>> + Send {
        async move { work.run() }
    }
    assert_eq!(call(&Flaky::always()).await, Err(3));
}
