//! Beside other attributes, and under frameworks.

use crate::flaky::Flaky;
use async_trait::async_trait;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use retry_runtime::fixed_delay_retry;
use std::sync::Arc;
use testkit::events::Events;
use testkit::loopback;

struct Client(Flaky);

impl Client {
    #[tracing::instrument(skip(self))]
    #[fixed_delay_retry(1, "0")]
    async fn span_per_attempt(&mut self, name: String) -> Result<String, u32> {
        self.0.run().map(|_| name)
    }

    #[fixed_delay_retry(1, "0")]
    #[tracing::instrument(skip(self))]
    async fn span_per_call(&mut self, name: String) -> Result<String, u32> {
        self.0.run().map(|_| name)
    }
}

#[tokio::test]
async fn above_and_below_instrument() {
    let events = Events::collect(true);
    assert_eq!(Client(Flaky::new(1)).span_per_attempt("a".into()).await.unwrap(), "a");
    assert_eq!(Client(Flaky::new(1)).span_per_call("b".into()).await.unwrap(), "b");
    let spans: Vec<_> =
        events.json().iter().map(|event| event["span"]["name"].is_string()).collect();
    assert_eq!(spans, [false, false, true, true]);
}

#[tokio::test]
async fn with_async_trait_and_instrument() {
    #[async_trait]
    trait Calls {
        async fn above(&mut self, name: String) -> Result<String, u32>;
        async fn below(&mut self, name: String) -> Result<String, u32>;
        async fn twice(&mut self, name: String) -> Result<String, u32>;
    }
    #[async_trait]
    impl Calls for Client {
        #[tracing::instrument(skip(self))]
        #[fixed_delay_retry(1, "0")]
        async fn above(&mut self, name: String) -> Result<String, u32> {
            self.0.run().map(|_| name)
        }
        #[fixed_delay_retry(1, "0")]
        #[tracing::instrument(skip(self))]
        async fn below(&mut self, name: String) -> Result<String, u32> {
            self.0.run().map(|_| name)
        }
        #[fixed_delay_retry(1, "0")]
        #[fixed_delay_retry(2, "0")]
        async fn twice(&mut self, name: String) -> Result<String, u32> {
            self.0.run().map(|_| name)
        }
    }
    assert_eq!(Client(Flaky::new(1)).above("a".into()).await.unwrap(), "a");
    assert_eq!(Client(Flaky::new(1)).below("b".into()).await.unwrap(), "b");
    assert_eq!(Client(Flaky::always()).twice("c".into()).await, Err(6));
}

#[tokio::test]
#[fixed_delay_retry(2, "0")]
async fn below_tokio_test() -> Result<(), u32> {
    static WORK: Flaky = Flaky::new(2);
    assert_eq!(WORK.run()?, 3);
    Ok(())
}

#[fixed_delay_retry(2, "1h")]
#[tokio::test(start_paused = true)]
async fn above_tokio_test() -> Result<(), u32> {
    static WORK: Flaky = Flaky::new(2);
    assert_eq!(WORK.run()?, 3);
    Ok(())
}

#[tokio::test]
async fn an_axum_handler() {
    #[fixed_delay_retry(2, "0")]
    async fn create(
        State(work): State<Arc<Flaky>>,
        Json(order): Json<Vec<String>>,
    ) -> Result<String, StatusCode> {
        let text: String = order.into_iter().collect();
        work.run().map(|_| text).map_err(|_| StatusCode::BAD_GATEWAY)
    }
    let app = Router::new().route("/", post(create)).with_state(Arc::new(Flaky::new(2)));
    let (url, client) = (loopback::serve(app).await.unwrap(), loopback::client().unwrap());
    assert_eq!(
        client.post(url).json(&["a", "b"]).send().await.unwrap().text().await.unwrap(),
        "ab"
    );
}

/// `#[tracing::instrument]` moves the arguments into a future or a closure of its own.
mod keep_under_instrument {
    use async_trait::async_trait;
    use retry_runtime::fixed_delay_retry;
    use std::cell::Cell;
    use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

    type Outcome = Result<(), u8>;

    macro_rules! check {
        ($test:ident: $($option:ident),*) => {
            #[tokio::test]
            async fn $test() {
                #[tracing::instrument(skip_all, $($option),*)]
                #[fixed_delay_retry(3, "0", keep(offset))]
                async fn native(mut offset: u64, seen: &mut Vec<u64>) -> Outcome {
                    seen.push(offset);
                    offset += 10;
                    u8::try_from(offset).map_or(Ok(()), Err)
                }
                #[tracing::instrument(skip_all, $($option),*)]
                #[fixed_delay_retry(3, "0", keep(offset))]
                fn blocking(mut offset: u64, seen: &mut Vec<u64>) -> Outcome {
                    seen.push(offset);
                    offset += 10;
                    u8::try_from(offset).map_or(Ok(()), Err)
                }
                #[tracing::instrument(skip_all, $($option),*)]
                #[fixed_delay_retry(3, "0", keep(offset))]
                fn returned(mut offset: u64, seen: &mut Vec<u64>) -> impl Future<Output = Outcome> {
                    async move {
                        seen.push(offset);
                        offset += 10;
                        u8::try_from(offset).map_or(Ok(()), Err)
                    }
                }
                #[async_trait]
                trait Download {
                    async fn boxed(&self, offset: u64, seen: &mut Vec<u64>) -> Outcome;
                }
                #[async_trait]
                impl Download for () {
                    #[tracing::instrument(skip_all, $($option),*)]
                    #[fixed_delay_retry(3, "0", keep(offset))]
                    async fn boxed(&self, mut offset: u64, seen: &mut Vec<u64>) -> Outcome {
                        seen.push(offset);
                        offset += 10;
                        u8::try_from(offset).map_or(Ok(()), Err)
                    }
                }
                let mut seen: [Vec<u64>; 4] = Default::default();
                let results = [
                    native(0, &mut seen[0]).await,
                    blocking(0, &mut seen[1]),
                    returned(0, &mut seen[2]).await,
                    ().boxed(0, &mut seen[3]).await,
                ];
                assert_eq!((seen, results), ([[0, 10, 20, 30]; 4].map(Vec::from), [Err(40); 4]));
            }
        };
    }

    check!(alone:);
    check!(with_err: err);
    check!(with_ret: ret);
    check!(with_both: err, ret);

    #[tokio::test]
    async fn a_boxed_method_keeps_its_receiver_and_an_argument_that_is_not_mut() {
        #[async_trait]
        trait Count {
            async fn count(&mut self, runs: AtomicU8) -> Outcome;
        }
        #[async_trait]
        impl Count for Vec<u8> {
            #[tracing::instrument(skip_all)]
            #[fixed_delay_retry(2, "0", keep(self, runs))]
            async fn count(&mut self, runs: AtomicU8) -> Outcome {
                self.push(runs.fetch_add(1, Relaxed));
                Err(0)
            }
        }
        let mut seen = Vec::new();
        assert_eq!((seen.count(AtomicU8::new(0)).await, seen), (Err(0), vec![0, 1, 2]));
    }

    #[tokio::test]
    async fn a_receiver_that_is_taken_by_value_stays_usable() {
        #[derive(Clone)]
        struct Steps(u8);
        impl Steps {
            #[tracing::instrument(skip_all)]
            #[fixed_delay_retry(2, "0", keep(offset))]
            async fn call(self, mut offset: u8) -> Outcome {
                offset += format!("{self}").parse::<u8>().unwrap();
                Err(offset)
            }
        }
        impl std::fmt::Display for Steps {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
        assert_eq!(Steps(3).call(0).await, Err(9));
    }

    #[tokio::test]
    async fn the_other_arguments_are_still_restored_and_need_not_be_sync() {
        #[tracing::instrument(skip_all)]
        #[fixed_delay_retry(3, "0", keep(kept))]
        async fn call(
            mut kept: Vec<u8>,
            mut restored: u8,
            owned: Cell<u8>,
            lent: &mut Cell<u8>,
        ) -> Result<Vec<u8>, ()> {
            restored += 1;
            kept.push(restored + owned.replace(0) + lent.get());
            (kept.len() == 3).then(|| kept.clone()).ok_or(())
        }
        let task = async { call(Vec::new(), 0, Cell::new(2), &mut Cell::new(4)).await };
        assert_eq!(tokio::spawn(task).await.unwrap(), Ok(vec![7, 7, 7]));
    }
}

#[test]
#[forbid(unused_mut)]
fn keep_under_instrument_allows_no_lint() {
    #[tracing::instrument(skip_all)]
    #[fixed_delay_retry(1, "0", keep(runs))]
    async fn above(work: &Flaky, mut runs: u32, mut name: String) -> Result<u32, u32> {
        runs += 1;
        name.push('!');
        work.run().map(|_| runs)
    }
    assert_eq!(smol::block_on(above(&Flaky::new(1), 0, String::new())), Ok(2));
}
