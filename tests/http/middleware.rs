//! `RetryMiddleware`, in front of servers on loopback.

use crate::client::Client;
use crate::server::{self, Reply};
use crate::setup::setups;
use crate::tower::{POLICY, Server};
use axum::http::StatusCode;
use axum::{Router, response::Redirect, routing::any, routing::post};
use reqwest::Method;
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, Error};
use retry_runtime::{
    CircuitBreaker, CircuitOpen, Classify, ClassifyExt, ErrorClass, HttpError, ResponseExt,
    RetryMiddleware, RetryProfile, TimedOut, testing,
};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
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
        (Method::POST, "Idempotency-Key", &[504, 409, 200], 3),
        (Method::POST, "Idempotency-Key", &[409], 1),
        (Method::PUT, "other", &[503], 3),
        (Method::PUT, "other", &[503, 409], 2),
    ] {
        let server = Server::start(statuses).await;
        client.request(method, &server.url).header(header, "1").body("order").send().await.unwrap();
        assert_eq!(server.requests(), requests, "{statuses:?}");
    }

    let hinted =
        Router::new().fallback(async || (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "1")]));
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

/// The response's URL is then the request's own.
#[tokio::test(flavor = "multi_thread")]
async fn a_post_that_was_redirected_to_its_own_url_has_had_its_effect() {
    let _waits = testing::skip_waits();
    for setup in setups() {
        let Client::V0_13(client) = Client::new(setup) else { continue };
        let client = ClientBuilder::new(client).with(RetryMiddleware::new(&PLAIN)).build();
        for body in [None, Some(String::new()), Some("order".into()), Some("x".repeat(99_999))] {
            for first in [301, 302, 303, 429] {
                let moved = Reply::new(first).header("location", "/");
                let server =
                    server::Server::start(setup, [moved, Reply::new(429), Reply::new(200)]).await;
                let request = body
                    .clone()
                    .into_iter()
                    .fold(client.post(&server.url), reqwest_middleware::RequestBuilder::body);
                let status = request.send().await.unwrap().status();
                assert_eq!(
                    status,
                    if first == 429 { 200 } else { 429 },
                    "{first} {:?}",
                    body.as_ref().map(String::len)
                );
            }
        }
    }
}

#[tokio::test]
async fn so_has_one_that_is_redirected_while_its_body_is_still_on_its_way() {
    let (_waits, orders) = (testing::skip_waits(), Arc::new(AtomicUsize::new(0)));
    let counted = Arc::clone(&orders);
    let order = async move |unread: axum::body::Body| {
        counted.fetch_add(1, Relaxed);
        tokio::spawn(async move { (std::future::pending::<()>().await, unread) });
        Redirect::to("/")
    };
    let url = serve(Router::new().fallback(post(order).get(StatusCode::TOO_MANY_REQUESTS)))
        .await
        .unwrap();
    let response =
        with(RetryMiddleware::new(&PLAIN)).post(url).body(vec![0; 64 << 20]).send().await;
    assert_eq!((response.unwrap().status().as_u16(), orders.load(Relaxed)), (429, 1));
}

#[tokio::test]
async fn a_post_is_sent_again_whole_if_the_server_has_refused_it_or_asks_for_it() {
    let _waits = testing::skip_waits();
    for (status, header, requests) in [
        (400, ("x-amzn-errortype", "ThrottlingException"), 3),
        (403, ("retry-after", "1"), 3),
        (500, ("x-should-retry", "true"), 3),
        (500, ("x-ratelimit-remaining", "0"), 1),
        (429, ("x-should-retry", "false"), 1),
    ] {
        let orders = Arc::new(AtomicUsize::new(0));
        let counted = Arc::clone(&orders);
        let answer = async move |body: String| {
            counted.fetch_add(usize::from(body == "order"), Relaxed);
            (StatusCode::from_u16(status).unwrap(), [header])
        };
        let url = serve(Router::new().fallback(post(answer))).await.unwrap() + "/#part";
        with(RetryMiddleware::new(&PLAIN)).post(url).body("order").send().await.unwrap();
        assert_eq!(orders.load(Relaxed), requests, "{header:?}");
    }
}

#[tokio::test]
async fn classifiers_of_the_users_replace_its_own() {
    let waits = testing::skip_waits();
    let middleware = RetryMiddleware::new(&PLAIN)
        .with_response_classifier(|response| match response.status().as_u16() {
            202 => Some(ErrorClass::RetryAfter(secs(7))),
            409 => Some(ErrorClass::Permanent),
            420 => Some(ErrorClass::Throttled),
            _ => None,
        })
        .with_error_classifier(|_| ErrorClass::RetryAfter(secs(9)));
    let (client, server) = (with(middleware), Server::start(&[202, 503, 420, 202, 420, 409]).await);
    assert_eq!(client.get(&server.url).send().await.unwrap().status(), 503);
    assert_eq!(client.post(&server.url).send().await.unwrap().status(), 202);
    client.post(&server.url).header("idempotency-key", "1").send().await.unwrap();
    client.get("ftp://127.0.0.1").send().await.unwrap_err();
    assert_eq!(waits.taken(), [7, 1, 1, 9, 9].map(secs));
}

#[tokio::test]
async fn its_error_converts_to_an_http_error_and_keeps_its_class() {
    async fn get(client: &ClientWithMiddleware, url: &str) -> Result<(), HttpError> {
        client.get(url).send().await?.check_status().map(drop)
    }
    let error = get(&with(RetryMiddleware::new(&PLAIN)), "ftp://127.0.0.1").await.unwrap_err();
    assert!(error.classify() == ErrorClass::Permanent && error.reqwest().unwrap().is_builder());

    let _waits = testing::skip_waits();
    let slow = RetryProfile::new("web", POLICY).with_timeout(Duration::from_millis(1));
    let slow = Arc::new(slow.with_breaker(CircuitBreaker::new().with_minimum_attempts(3)));
    let url = serve(Router::new().fallback(std::future::pending::<()>)).await.unwrap();
    let client = with(RetryMiddleware::new(slow));
    assert!(get(&client, &url).await.unwrap_err().is_timeout());
    assert!(get(&client, &url).await.unwrap_err().is_circuit_open());

    let server = Server::start(&[429]).await;
    let throttled = get(&ClientBuilder::new(self::client().unwrap()).build(), &server.url).await;
    let inner = HttpError::from(Error::middleware(throttled.unwrap_err()));
    assert_eq!(
        (inner.classify(), inner.status()),
        (ErrorClass::RetryAfter(secs(30)), Some(StatusCode::TOO_MANY_REQUESTS))
    );
    let marked =
        HttpError::from(Error::middleware(Err::<(), _>("no token").permanent().unwrap_err()));
    assert_eq!((marked.classify(), &*marked.to_string()), (ErrorClass::Permanent, "no token"));
    assert_eq!(
        HttpError::from(Error::Middleware(anyhow::anyhow!("other"))).classify(),
        ErrorClass::Transient
    );
}
