//! `RetryLayer`, in front of reqwest.

use axum::Router;
use axum::http::StatusCode;
use axum::routing::any;
use reqwest::{Method, Request, Response};
use retry_runtime::{
    CircuitBreaker, CircuitState, ClassifyExt, HttpError, ResponseExt, RetryBudget, RetryLayer,
    RetryPolicy, RetryProfile, classify, testing,
};
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use testkit::events::Events;
use testkit::loopback::{client, serve};
use testkit::time::{secs, timed};
use tower::{BoxError, Service, ServiceBuilder, ServiceExt, service_fn};

pub const POLICY: RetryPolicy = RetryPolicy::fixed_delay(2, secs(1));

static PLAIN: RetryProfile = RetryProfile::new("orders", POLICY);

pub struct Server {
    pub url: String,
    requests: Arc<AtomicUsize>,
}

impl Server {
    /// Answers with each status in turn, and then with the last. A 429 asks for 30 seconds.
    pub async fn start(statuses: &[u16]) -> Self {
        let statuses = statuses.to_vec();
        let requests = Arc::new(AtomicUsize::new(0));
        let counted = Arc::clone(&requests);
        let answer = move || {
            let status = statuses[counted.fetch_add(1, Relaxed).min(statuses.len() - 1)];
            let hint = if status == 429 { "30" } else { "" };
            std::future::ready((StatusCode::from_u16(status).unwrap(), [("retry-after", hint)]))
        };
        Self { url: serve(Router::new().fallback(any(answer))).await.unwrap(), requests }
    }

    fn get(&self) -> Request {
        Request::new(Method::GET, self.url.parse().unwrap())
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Relaxed)
    }
}

fn checked(
    profile: impl Deref<Target = RetryProfile> + Send + Sync + 'static,
) -> impl Service<Request, Response = Response, Error = HttpError, Future: Send> + Clone + Send {
    ServiceBuilder::new()
        .layer(RetryLayer::cloning(profile, Request::try_clone))
        .map_result(|result: reqwest::Result<Response>| result?.check_status())
        .service(client().unwrap())
}

#[tokio::test]
async fn honours_classes_and_hints_and_counts_each_request_by_itself() {
    let waits = testing::skip_waits();
    let server = Server::start(&[503, 429, 200, 503, 503, 503, 404]).await;
    let mut service = checked(&PLAIN);
    for (status, requests) in [(200, 3), (503, 6), (404, 7)] {
        let outcome = service.ready().await.unwrap().call(server.get()).await;
        let got = outcome.map_or_else(|error| error.status().unwrap(), |answer| answer.status());
        assert_eq!((got.as_u16(), server.requests()), (status, requests));
    }
    assert_eq!(waits.taken(), [1, 30, 1, 1].map(secs));
}

#[tokio::test]
async fn requests_share_the_budget_and_a_success_refills_it() {
    let _waits = testing::skip_waits();
    let server = Server::start(&[503, 503, 503, 200]).await;
    let profile = Arc::new(RetryProfile::new("a", POLICY).with_budget(RetryBudget::new(1, 1.0)));
    let service = checked(Arc::clone(&profile));
    for (requests, tokens) in [(2, 0), (3, 0), (4, 1)] {
        let _ = tokio::spawn(service.clone().oneshot(server.get())).await.unwrap();
        assert_eq!((server.requests(), profile.budget().unwrap().available()), (requests, tokens));
    }
}

#[tokio::test]
async fn an_open_breaker_lets_no_request_pass() {
    let _waits = testing::skip_waits();
    let server = Server::start(&[503]).await;
    let breaker = CircuitBreaker::new().with_minimum_attempts(2).with_break_duration(secs(3600));
    let profile = Arc::new(RetryProfile::new("a", POLICY).with_breaker(breaker));
    let service = checked(Arc::clone(&profile));
    for is_refused in [false, true] {
        let error = service.clone().oneshot(server.get()).await.unwrap_err();
        assert_eq!(error.is_circuit_open(), is_refused);
        assert_eq!(
            (server.requests(), profile.breaker().unwrap().state()),
            (2, CircuitState::Open)
        );
    }
}

#[tokio::test]
async fn a_response_can_be_a_failure_and_the_last_one_is_returned() {
    let waits = testing::skip_waits();
    let policy = RetryLayer::cloning(&PLAIN, Request::try_clone)
        .with_error_classifier(|error: &HttpError| classify::reqwest(error.reqwest().unwrap()))
        .with_response_classifier(|response: &Response| {
            let hint = response.headers()["retry-after"].to_str().ok();
            let status = response.status();
            (!status.is_success()).then(|| classify::http(status.as_u16(), hint))
        });
    let service =
        ServiceBuilder::new().layer(policy).map_err(HttpError::from).service(client().unwrap());
    let server = Server::start(&[429, 503, 502, 200]).await;
    assert_eq!(service.clone().oneshot(server.get()).await.unwrap().status(), 502);
    assert_eq!(service.clone().oneshot(server.get()).await.unwrap().status(), 200);
    let bad = Request::new(Method::GET, "ftp://127.0.0.1".parse().unwrap());
    assert!(service.oneshot(bad).await.unwrap_err().reqwest().unwrap().is_builder());
    assert_eq!(waits.taken(), [30, 1].map(secs));
}

#[tokio::test]
async fn finds_the_class_and_the_causes_in_a_box_and_in_anyhow() {
    let (waits, events) = (testing::skip_waits(), Events::collect(true));
    let boxed = service_fn(async |text: &str| Ok::<u8, BoxError>(text.parse().permanent()?));
    let boxed = ServiceBuilder::new().layer(RetryLayer::new(&PLAIN)).service(boxed);
    boxed.oneshot("x").await.unwrap_err();
    assert!(waits.taken().is_empty());

    let failing = service_fn(async |()| Err::<(), _>(anyhow::anyhow!("reset").context("reading")));
    let policy = RetryLayer::new(&PLAIN);
    ServiceBuilder::new().layer(policy).service(failing).oneshot(()).await.unwrap_err();
    let last = events.json().pop().unwrap();
    assert_eq!([&last["function"], &last["error"]], ["orders", "reading: reset"]);
    assert_eq!(waits.taken().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn the_hooks_see_the_request_and_one_that_is_not_repeated_is_still_limited() {
    let profile = Arc::new(RetryProfile::new("a", POLICY).with_timeout(secs(5)));
    let layer =
        RetryLayer::new(profile).with_retry_if(|request: &String| request != "pay").with_on_retry(
            |request: &mut String, event| request.push_str(&event.retry_count().to_string()),
        );
    let service = ServiceBuilder::new().layer(layer).concurrency_limit(1).service_fn(
        async |request: String| {
            if request != "get12" {
                std::future::pending::<()>().await;
            }
            std::io::Result::Ok(request)
        },
    );
    let (got, elapsed) = timed(service.clone().oneshot("get".to_owned())).await;
    assert_eq!((got.unwrap().as_str(), elapsed), ("get12", secs(12)));
    let (paid, elapsed) = timed(service.oneshot("pay".to_owned())).await;
    assert_eq!((paid.unwrap_err().kind(), elapsed), (std::io::ErrorKind::TimedOut, secs(5)));
}

#[tokio::test]
async fn a_layer_inside_a_call_of_its_profile_shares_the_count() {
    let (_waits, server) = (testing::skip_waits(), Server::start(&[503]).await);
    let call = retry_runtime::retrying!(profile = PLAIN, async {
        checked(&PLAIN).oneshot(server.get()).await
    });
    call.await.unwrap_err();
    assert_eq!(server.requests(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_request_that_queues_holds_no_permit_of_the_service() {
    let profile = RetryProfile::new("a", POLICY)
        .with_limiter(retry_runtime::Limiter::new().with_max_concurrency(1));
    let runs = Arc::new(AtomicUsize::new(0));
    let service = ServiceBuilder::new()
        .layer(RetryLayer::new(Arc::new(profile)))
        .concurrency_limit(1)
        .service_fn(move |()| {
            let is_first = runs.fetch_add(1, Relaxed) == 0;
            async move {
                tokio::time::sleep(secs(2)).await;
                if is_first { Err(std::io::Error::other("down")) } else { Ok(()) }
            }
        });
    let calls = futures_util::future::try_join_all([(); 3].map(|()| service.clone().oneshot(())));
    tokio::time::timeout(secs(99), calls).await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn no_more_retries_in_the_service_stops_the_layer() {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    let service = ServiceBuilder::new().layer(RetryLayer::new(&PLAIN)).service_fn(|()| {
        retry_runtime::retrying!(backoff = [], context = ctx, async {
            if RUNS.fetch_add(1, Relaxed) == 1 {
                ctx.no_more_retries();
            }
            Err::<(), _>(std::io::Error::other("down"))
        })
    });
    service.oneshot(()).await.unwrap_err();
    assert_eq!(RUNS.load(Relaxed), 2);
}

#[tokio::test(start_paused = true)]
async fn the_timeout_of_a_call_of_its_profile_stands_still_while_the_layer_retries() {
    static SLOW: RetryProfile =
        RetryProfile::new("a", RetryPolicy::fixed_delay(2, secs(20))).with_timeout(secs(5));
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    let service = ServiceBuilder::new().layer(RetryLayer::new(&SLOW)).service_fn(async |()| {
        tokio::time::sleep(secs(4)).await;
        if RUNS.fetch_add(1, Relaxed) == 1 { Err(std::io::Error::other("down")) } else { Ok(()) }
    });
    let call = retry_runtime::retrying!(profile = SLOW, async {
        service.clone().oneshot(()).await?;
        service.clone().oneshot(()).await
    });
    let (end, elapsed) = timed(call).await;
    assert_eq!((end.is_ok(), RUNS.load(Relaxed), elapsed), (true, 3, secs(32)));
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_gets_no_turn_returns_the_last_error() {
    let limiter = retry_runtime::Limiter::new().with_max_rate(0.01);
    let profile = RetryProfile::new("a", POLICY).with_deadline(secs(10)).with_limiter(limiter);
    let service = ServiceBuilder::new()
        .layer(RetryLayer::new(Arc::new(profile)))
        .service_fn(async |()| Err::<(), _>(std::io::Error::other("down")));
    assert_eq!(service.oneshot(()).await.unwrap_err().to_string(), "down");
}
