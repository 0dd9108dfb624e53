//! `RetryMiddleware`, in front of servers on loopback.

use crate::tower::{POLICY, Server};
use axum::{Router, response::Redirect, routing::any};
use reqwest::Method;
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, Error};
use retry_runtime::{
    CircuitBreaker, CircuitOpen, RetryMiddleware, RetryProfile, TimedOut, testing,
};
use std::sync::Arc;
use std::time::Duration;
use testkit::loopback::{client, serve};
use testkit::time::secs;

static PLAIN: RetryProfile = RetryProfile::new("plain", POLICY);

fn with(middleware: RetryMiddleware) -> ClientWithMiddleware {
    ClientBuilder::new(client().unwrap()).with(middleware).build()
}

#[tokio::test]
async fn honours_hints_and_classes_and_returns_the_last_response() {
    let (waits, client) = (testing::skip_waits(), with(RetryMiddleware::new(&PLAIN)));
    let server = Server::start(&[429, 200, 404, 503]).await;
    for status in [200, 404, 503] {
        assert_eq!(client.get(&server.url).send().await.unwrap().status(), status);
    }
    assert_eq!((waits.taken(), server.requests()), ([30, 1, 1].map(secs).to_vec(), 6));
}

#[tokio::test]
async fn sends_a_post_again_only_after_a_429_or_with_a_key() {
    let (_waits, client) = (testing::skip_waits(), with(RetryMiddleware::new(&PLAIN)));
    for (method, header, statuses, requests) in [
        (Method::POST, "other", &[503][..], 1),
        (Method::PATCH, "other", &[500], 1),
        (Method::POST, "other", &[429, 503], 2),
        (Method::POST, "Idempotency-Key", &[503], 3),
        (Method::PUT, "other", &[503], 3),
    ] {
        let server = Server::start(statuses).await;
        client.request(method, &server.url).header(header, "1").body("order").send().await.unwrap();
        assert_eq!(server.requests(), requests, "{statuses:?}");
    }

    let hinted = Router::new()
        .fallback(async || (axum::http::StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "1")]));
    let waits = testing::skip_waits();
    client.post(serve(hinted).await.unwrap()).send().await.unwrap();
    assert!(waits.taken().is_empty());
}

#[tokio::test]
async fn a_post_that_was_redirected_has_had_its_effect() {
    let waits = testing::skip_waits();
    // It is bound, so that no other test takes its port, but does not listen.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (busy, closed) =
        (Server::start(&[429]).await, format!("http://{}", closed.local_addr().unwrap()));
    for target in [busy.url.clone(), closed.clone()] {
        let url =
            serve(Router::new().fallback(any(async move || Redirect::to(&target)))).await.unwrap();
        drop(with(RetryMiddleware::new(&PLAIN)).post(url).send().await);
        assert!(waits.taken().is_empty());
    }
    with(RetryMiddleware::new(&PLAIN).redirects_are_off()).post(closed).send().await.unwrap_err();
    assert_eq!(waits.taken().len(), 2);
}

#[tokio::test]
async fn each_host_can_have_its_own_breaker() {
    let _waits = testing::skip_waits();
    let breaker = CircuitBreaker::new().with_minimum_attempts(2).with_break_duration(secs(3600));
    let profile = Arc::new(RetryProfile::new("web", POLICY).with_breaker(breaker));
    let client = with(RetryMiddleware::new(profile).per_host());
    let (down, up) = (Server::start(&[503]).await, Server::start(&[200]).await);
    assert_eq!(client.get(&down.url).send().await.unwrap().status(), 503);
    let refused = client.get(&down.url).send().await;
    assert!(matches!(refused, Err(Error::Middleware(error)) if error.is::<CircuitOpen>()));
    assert_eq!(
        (client.get(&up.url).send().await.unwrap().status().as_u16(), down.requests()),
        (200, 2)
    );
}

#[tokio::test]
async fn a_timeout_is_retried_unless_the_request_may_have_had_its_effect() {
    let profile = RetryProfile::new("web", POLICY).with_timeout(Duration::from_millis(20));
    let client = with(RetryMiddleware::new(Arc::new(profile)));
    let url = serve(Router::new().fallback(std::future::pending::<()>)).await.unwrap();
    for (method, retries) in [(Method::GET, 2), (Method::POST, 0)] {
        let waits = testing::skip_waits();
        let ended = client.request(method, &url).send().await;
        assert!(matches!(ended, Err(Error::Middleware(error)) if error.is::<TimedOut>()));
        assert_eq!(waits.taken().len(), retries);
    }
}
