//! The standard profile for a minute on real sockets and four threads, through every mood of a server.
//! Some calls are nested, spawned, hedged or dropped, and the settings are reloaded all the while.

use axum::{Router, extract::State, http::StatusCode, response::IntoResponse, routing::get};
use retry_runtime::{CircuitState, HttpError, Limiter, ResponseExt, RetryProfile, Scope, retry};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use testkit::time::until;
use tokio::time::{sleep, timeout};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mood {
    Healthy,
    /// A bucket of so many a second, which refuses with this status.
    Limited(u16, StatusCode),
    /// It throttles every third request, with a hint.
    Moody,
    Down,
}

struct Server {
    mood: Mood,
    tokens: f64,
    filled_at: Instant,
    requests: u32,
    accepted: u32,
}

impl Server {
    fn status(&mut self) -> StatusCode {
        self.requests += 1;
        let passed = std::mem::replace(&mut self.filled_at, Instant::now()).elapsed();
        let status = match self.mood {
            Mood::Limited(rate, refusal) => {
                self.tokens = (self.tokens + f64::from(rate) * passed.as_secs_f64()).min(50.0);
                if self.tokens < 1.0 { refusal } else { StatusCode::OK }
            }
            Mood::Moody if self.requests.is_multiple_of(3) => StatusCode::TOO_MANY_REQUESTS,
            Mood::Down => StatusCode::SERVICE_UNAVAILABLE,
            Mood::Healthy | Mood::Moody => StatusCode::OK,
        };
        self.tokens = (self.tokens - f64::from(status.is_success())).max(0.0);
        self.accepted += u32::from(status.is_success());
        status
    }
}

async fn answer(State(server): State<Arc<Mutex<Server>>>) -> impl IntoResponse {
    let (status, mood) = server.lock().map(|mut server| (server.status(), server.mood)).unwrap();
    sleep(Duration::from_millis(if status.is_success() { 20 } else { 0 })).await;
    (status, (mood == Mood::Moody).then_some([("retry-after", "1")]), ())
}

struct Client {
    http: reqwest::Client,
    url: String,
    profile: RetryProfile,
    is_stopped: AtomicBool,
    failures: AtomicU32,
}

#[retry(profile = self.profile)]
impl Client {
    async fn get(&self) -> Result<(), HttpError> {
        self.http.get(&self.url).send().await?.check_status().map(drop)
    }

    #[retry(profile = self.profile, hedge = "15ms")]
    async fn hedged(&self) -> Result<(), HttpError> {
        self.http.get(&self.url).send().await?.check_status().map(drop)
    }

    async fn nested(self: &Arc<Self>) -> Result<(), HttpError> {
        let client = Arc::clone(self);
        let spawned = tokio::spawn(Scope::current().attach(async move { client.get().await }));
        self.get().await.and(spawned.await.unwrap())
    }
}

async fn work(client: Arc<Client>, worker: u32) {
    while !client.is_stopped.load(Relaxed) {
        let end = match worker % 10 {
            0 => client.nested().await,
            1 => client.hedged().await,
            2 => timeout(Duration::from_millis(50), client.get()).await.unwrap_or(Ok(())),
            _ => client.get().await,
        };
        if end.is_err() {
            client.failures.fetch_add(1, Relaxed);
            sleep(Duration::from_millis(100)).await;
        }
    }
}

fn profile(seats: usize) -> RetryProfile {
    RetryProfile::standard("soak").with_limiter(Limiter::new().with_max_concurrency(seats))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
#[ignore = "it takes over a minute"]
async fn the_standard_profile_outlasts_every_mood_and_leaves_nothing_behind() {
    let (mood, filled_at) = (Mood::Healthy, Instant::now());
    let server =
        Arc::new(Mutex::new(Server { mood, tokens: 0.0, filled_at, requests: 0, accepted: 0 }));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let router = Router::new().route("/", get(answer)).with_state(Arc::clone(&server));
    tokio::spawn(axum::serve(listener, router).into_future());

    let client = Arc::new(Client {
        http: reqwest::Client::builder().no_proxy().build().unwrap(),
        url,
        profile: RetryProfile::standard("soak"),
        is_stopped: false.into(),
        failures: 0.into(),
    });
    let workers: Vec<_> =
        (0..50).map(|worker| tokio::spawn(work(Arc::clone(&client), worker))).collect();
    let state = async || client.profile.health().breaker.unwrap();
    let pass = async |mood, requests| {
        server.lock().unwrap().mood = mood;
        let (sent, accepted) = server.lock().map(|it| (it.requests, it.accepted)).unwrap();
        until(async || {
            let newer = if fastrand::bool() {
                profile(fastrand::usize(20..40))
            } else {
                RetryProfile::standard("")
            };
            client.profile.reload(newer).unwrap();
            server.lock().unwrap().accepted >= accepted + requests
        })
        .await;
        let sent = server.lock().unwrap().requests - sent;
        let health = client.profile.health();
        println!(
            "{mood:?}: {sent} requests for {requests}, {:?} failed so far, {health:?}",
            client.failures
        );
    };

    pass(Mood::Healthy, 3000).await;
    assert_eq!((client.profile.health().rate, client.failures.load(Relaxed)), (None, 0));
    pass(Mood::Limited(200, StatusCode::TOO_MANY_REQUESTS), 3000).await;
    pass(Mood::Limited(50, StatusCode::SERVICE_UNAVAILABLE), 750).await;
    pass(Mood::Moody, 1000).await;
    server.lock().unwrap().mood = Mood::Down;
    until(async || state().await != CircuitState::Closed).await;
    pass(Mood::Healthy, 5000).await;
    assert_eq!(state().await, CircuitState::Closed);

    client.is_stopped.store(true, Relaxed);
    for worker in workers {
        worker.await.unwrap();
    }
    let health = client.profile.health();
    assert_eq!((health.waiting, health.running), (Some(0), Some(0)));
}
