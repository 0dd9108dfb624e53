//! Beside other attributes, and under frameworks.

use crate::flaky::Flaky;
use async_trait::async_trait;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use retry_runtime::fixed_delay_retry;
use retry_workspace::events::Events;
use retry_workspace::loopback;
use std::sync::Arc;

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
