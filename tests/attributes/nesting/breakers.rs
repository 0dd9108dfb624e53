//! One breaker around and inside a call.

use futures_util::future::{BoxFuture, join_all};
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

    async fn token(&self) -> io::Result<()> {
        Ok(())
    }

    async fn with_a_token(&self) -> io::Result<()> {
        self.token().await?;
        sleep(secs(1)).await;
        Err(io::Error::other("down"))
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

/// A client whose error for an open breaker may be the one that a dead server causes.
struct Worded {
    breaker: CircuitBreaker,
    refusal: &'static str,
    is_up: AtomicBool,
    requests: AtomicU32,
}

impl Worded {
    fn down(refusal: &'static str) -> Arc<Self> {
        Arc::new(Self {
            breaker: CircuitBreaker::new(),
            refusal,
            is_up: false.into(),
            requests: 0.into(),
        })
    }

    async fn request(&self) -> Result<(), &'static str> {
        self.requests.fetch_add(1, Relaxed);
        sleep(secs(1) / 5).await;
        if self.is_up.load(Relaxed) { Ok(()) } else { Err("down") }
    }

    /// Begins twenty calls a second for this long, and returns how many of them succeed.
    async fn load<F: Future<Output = Result<(), &'static str>>>(
        self: &Arc<Self>,
        seconds: u32,
        call: impl Fn(Arc<Self>) -> F,
    ) -> usize {
        let calls = (0..20 * seconds).map(async |number| {
            sleep(secs(1) * number / 20).await;
            call(Arc::clone(self)).await
        });
        join_all(calls).await.iter().filter(|end| end.is_ok()).count()
    }
}

#[fixed_delay_retry(0, "0", breaker = &self.breaker, on_open = || self.refusal)]
impl Worded {
    async fn send(self: Arc<Self>) -> Result<(), &'static str> {
        self.request().await
    }

    /// Other calls arrive before it has spawned its own.
    async fn spawning(self: Arc<Self>) -> Result<(), &'static str> {
        sleep(secs(1) / 2).await;
        tokio::spawn(self.send()).await.unwrap()
    }

    fn spawning_itself(
        self: Arc<Self>,
        is_inner: bool,
    ) -> BoxFuture<'static, Result<(), &'static str>> {
        Box::pin(async move {
            if is_inner {
                self.request().await
            } else {
                tokio::spawn(self.spawning_itself(true)).await.unwrap()
            }
        })
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_with_the_words_of_a_dead_server_excuses_no_probe() {
    let mut requests = Vec::new();
    for refusal in ["open", "down"] {
        let client = Worded::down(refusal);
        client.load(300, Worded::send).await;
        requests.push(client.requests.load(Relaxed));
    }
    // One probe in 16 breaks is for a function that may have spawned itself.
    assert!(requests[0] <= 24 + 300 / 5 && requests[1] == requests[0] + 3, "{requests:?}");
}

#[tokio::test(start_paused = true)]
async fn it_closes_behind_a_spawned_call_in_any_words_and_under_load() {
    for refusal in ["open", "down"] {
        let client = Worded::down(refusal);
        client.load(60, Worded::spawning).await;
        assert!(client.requests.load(Relaxed) <= 24 + 60 / 5, "one request for each break");
        client.is_up.store(true, Relaxed);
        assert!(client.load(20, Worded::spawning).await >= 20 * 14, "within one break");

        let client = Worded::down(refusal);
        client.load(60, |client| client.spawning_itself(false)).await;
        client.is_up.store(true, Relaxed);
        client.load(16 * 6, |client| client.spawning_itself(false)).await;
        assert_eq!(client.breaker.state(), CircuitState::Closed);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cached_inner_call_is_not_counted_and_is_no_probe() {
    let client = Client::down();
    for _ in 0..4 {
        client.with_a_token().await.unwrap_err();
    }
    assert_eq!(client.breaker.state(), CircuitState::Open);
    sleep(secs(5)).await;
    client.with_a_token().await.unwrap_err();
    assert_eq!(client.breaker.state(), CircuitState::Open);

    // By itself it counts, as any call does.
    sleep(secs(5)).await;
    client.token().await.unwrap();
    assert_eq!(client.breaker.state(), CircuitState::Closed);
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
