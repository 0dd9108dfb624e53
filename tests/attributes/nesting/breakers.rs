//! One breaker around and inside a call.

use futures_util::future::join_all;
use retry_runtime::{CircuitBreaker, CircuitState, fixed_delay_retry};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use testkit::time::secs;
use tokio::time::sleep;

struct Client {
    breaker: CircuitBreaker,
    is_up: AtomicBool,
    requests: AtomicU32,
}

impl Client {
    fn down() -> Arc<Self> {
        let breaker = CircuitBreaker::new().with_minimum_attempts(4);
        Arc::new(Self { breaker, is_up: false.into(), requests: 0.into() })
    }
}

#[fixed_delay_retry(0, "0", breaker = &self.breaker)]
impl Client {
    async fn send(&self) -> io::Result<()> {
        self.requests.fetch_add(1, Relaxed);
        sleep(secs(1) / 10).await;
        if self.is_up.load(Relaxed) { Ok(()) } else { Err(io::Error::other("down")) }
    }

    async fn sibling(self: &Arc<Self>) -> io::Result<()> {
        self.send().await
    }

    async fn three_deep(self: &Arc<Self>) -> io::Result<()> {
        self.sibling().await
    }

    async fn spawning(self: &Arc<Self>) -> io::Result<()> {
        let client = Arc::clone(self);
        let sent = tokio::spawn(async move { client.send().await }).await?;
        sent.map_err(|error| io::Error::other(format!("sending: {error}")))
    }

    async fn failing_after_a_good_request(&self) -> io::Result<()> {
        self.send().await?;
        Err(io::Error::other("no such order"))
    }

    async fn failing_alone(&self) -> io::Result<()> {
        Err(io::Error::other("down"))
    }
}

#[fixed_delay_retry(0, "0", breaker = &client.breaker)]
async fn function(client: &Arc<Client>) -> io::Result<()> {
    client.send().await
}

/// Makes a call each second through an outage of a minute, and for twenty seconds after it.
async fn recovers(call: impl AsyncFn(&Arc<Client>) -> io::Result<()>) {
    let client = Client::down();
    for _ in 0..60 {
        call(&client).await.unwrap_err();
        sleep(secs(1)).await;
    }
    assert!(client.requests.load(Relaxed) <= 4 + 60 / 5, "one request for each break");
    client.is_up.store(true, Relaxed);
    for second in 0..20 {
        assert!(call(&client).await.is_ok() || second < 7);
        sleep(secs(1)).await;
    }
    assert_eq!(client.breaker.state(), CircuitState::Closed);
}

#[tokio::test(start_paused = true)]
async fn it_closes_when_a_method_calls_its_sibling() {
    recovers(async |client| client.sibling().await).await;
}

#[tokio::test(start_paused = true)]
async fn it_closes_when_two_functions_share_it() {
    recovers(function).await;
}

#[tokio::test(start_paused = true)]
async fn it_closes_when_the_inner_call_is_spawned() {
    recovers(async |client| client.spawning().await).await;
}

#[tokio::test(start_paused = true)]
async fn a_refused_neighbour_does_not_excuse_a_probe_that_really_fails() {
    let client = Client::down();
    for _ in 0..60 {
        let _ = tokio::join!(client.send(), client.send(), client.send());
        sleep(secs(1)).await;
    }
    assert!(client.requests.load(Relaxed) <= 6 + 60 / 5);
}

#[tokio::test(start_paused = true)]
async fn the_first_probe_takes_its_inner_calls_along() {
    let client = Client::down();
    for _ in 0..4 {
        client.send().await.unwrap_err();
    }
    sleep(secs(5)).await;
    client.is_up.store(true, Relaxed);
    client.sibling().await.unwrap();
    assert_eq!(client.breaker.state(), CircuitState::Closed);
}

#[tokio::test(start_paused = true)]
async fn a_probe_is_excused_by_the_latest_eight_wordings_of_a_refusal() {
    #[fixed_delay_retry(0, "0", breaker = breaker, on_open = || format!("refusal {wording}"))]
    async fn call(breaker: &CircuitBreaker, wording: u32) -> Result<(), String> {
        sleep(secs(1)).await;
        Err("refusal 1".into())
    }
    for (wordings, state) in [(8, CircuitState::HalfOpen), (9, CircuitState::Open)] {
        let breaker = CircuitBreaker::new().with_minimum_attempts(1);
        call(&breaker, 0).await.unwrap_err();
        sleep(secs(5)).await;
        join_all((0..=wordings).chain([2, 2]).map(|wording| call(&breaker, wording))).await;
        assert_eq!(breaker.state(), state);
    }
}

#[tokio::test(start_paused = true)]
async fn an_outer_attempt_counts_only_if_no_inner_one_did() {
    let client = Client::down();
    for _ in 0..3 {
        client.three_deep().await.unwrap_err();
    }
    assert_eq!(client.breaker.state(), CircuitState::Closed);
    client.failing_alone().await.unwrap_err();
    assert_eq!(client.breaker.state(), CircuitState::Open);

    client.breaker.reset();
    client.is_up.store(true, Relaxed);
    for _ in 0..200 {
        let error = client.failing_after_a_good_request().await.unwrap_err();
        assert_eq!(error.to_string(), "no such order");
    }
}

#[tokio::test(start_paused = true)]
async fn an_inner_call_obeys_a_breaker_that_has_opened_since_the_outer_began() {
    #[fixed_delay_retry(0, "0", breaker = &client.breaker)]
    async fn outer(client: &Client) -> io::Result<()> {
        client.breaker.hold_open();
        client.send().await
    }
    let client = Client::down();
    assert_eq!(outer(&client).await.unwrap_err().to_string(), "the circuit breaker is open");
    assert_eq!(client.requests.load(Relaxed), 0);
}
