//! What one `HttpError` holds.

use crate::client::{Client, with};
use crate::server::{Reply, Server, answer_and_hang_up};
use crate::setup::{Reqwest, setups};
use reqwest::StatusCode;
use retry_runtime::ErrorClass::{Overloaded, Permanent, RetryAfter, Throttled, Transient};
use retry_runtime::{Classify, ErrorClass, HttpError, ResponseExt};
use std::error::Error;
use std::time::Duration;
use testkit::time::secs;

fn messages(error: &(dyn Error + 'static)) -> Vec<String> {
    std::iter::successors(Some(error), |&link| link.source()).map(ToString::to_string).collect()
}

#[test]
fn it_is_one_pointer_and_fits_in_a_box() {
    fn fits<E: Error + Send + Sync + 'static>() {}
    fits::<HttpError>();
    assert_eq!(size_of::<Result<(), HttpError>>(), size_of::<usize>());
}

#[tokio::test]
async fn the_hint_comes_from_the_first_kind_of_header_that_can_be_read() {
    const SECONDS: &str = "retry-after";
    const MS: &str = "retry-after-ms";
    const AZURE_MS: &str = "x-ms-retry-after-ms";
    let micros = |micros| RetryAfter(Duration::from_micros(micros));
    let with = |name, value: &str| Reply::new(429).header(name, value);
    let cases = [
        (Reply::new(429), Throttled),
        (with(MS, "250"), micros(250_000)),
        (with(MS, "0.5"), micros(500)),
        (with(AZURE_MS, "250"), micros(250_000)),
        (with(SECONDS, "9").header(AZURE_MS, "2").header(MS, "1"), micros(1000)),
        (with(SECONDS, "9").header(AZURE_MS, "2").header(MS, "soon"), micros(2000)),
        (with(SECONDS, "9").header(MS, "-1"), RetryAfter(secs(9))),
        (with(SECONDS, "5").header(SECONDS, "30").header(SECONDS, "10"), RetryAfter(secs(30))),
        (Reply::new(429).header(SECONDS, b"5\xff"), Throttled),
        (Reply::new(429).header(SECONDS, b"\xff").header(SECONDS, "5"), RetryAfter(secs(5))),
        (with(SECONDS, "Sat, 01 Jan 2000 00:00:00 GMT"), RetryAfter(Duration::ZERO)),
        (with(MS, "Sat, 01 Jan 2000 00:00:00 GMT"), Throttled),
        (with(MS, &"9".repeat(50)), RetryAfter(Duration::MAX)),
        (Reply::new(404).header(MS, "250"), Permanent),
    ];
    have_these_classes(&cases).await;
}

#[tokio::test]
async fn a_time_is_read_by_the_servers_clock_and_a_spent_quota_is_a_hint() {
    // Unix time 1700000000.
    let at = |status| Reply::new(status).header("date", "Tue, 14 Nov 2023 22:13:20 GMT");
    let with = |status, name, value: &str| at(status).header(name, value);
    let github = |status, left: &str| {
        with(status, "x-ratelimit-reset", "1700000030").header("x-ratelimit-remaining", left)
    };
    let wait = RetryAfter(secs(30));
    let cases = [
        (with(503, "retry-after", "Tue, 14 Nov 2023 22:13:50 GMT"), wait),
        (with(429, "retry-after", "1700000030"), wait),
        (with(429, "retry-after", "1700000030000"), wait),
        (with(429, "retry-after", "1699999999"), RetryAfter(Duration::ZERO)),
        (with(429, "x-amz-retry-after", "30000"), wait),
        (with(429, "x-ratelimit-reset", "30"), wait),
        (with(429, "x-rate-limit-reset", "1700000030"), wait),
        (with(429, "ratelimit-reset", "30"), wait),
        (with(429, "ratelimit-reset", "30").header("ratelimit-remaining", "1"), Throttled),
        (with(429, "ratelimit", "limit=10, remaining=0, reset=30"), wait),
        (with(429, "ratelimit", "limit=10, remaining=1, reset=30"), Throttled),
        (with(429, "ratelimit", r#""a";r=0;t=9, "b,;r=1";r=0;t=30, "day";r=5;t=999"#), wait),
        (with(429, "ratelimit", r#""a";r=5;t=30"#), Throttled),
        (
            with(429, "x-ratelimit-reset-tokens", "0m30s")
                .header("x-ratelimit-remaining-tokens", "0")
                .header("x-ratelimit-reset-requests", "6m0s")
                .header("x-ratelimit-remaining-requests", "7"),
            wait,
        ),
        (github(429, "0").header("retry-after", "5"), RetryAfter(secs(5))),
        (github(403, "0"), wait),
        (github(503, "0.0"), wait),
        (github(403, "1"), Permanent),
        (github(503, "1"), Overloaded),
        (github(404, "0"), Permanent),
        (github(413, "0"), Permanent),
        (with(403, "retry-after", "30"), wait),
        (with(403, "x-ratelimit-remaining", "0"), Throttled),
        (with(403, "x-ratelimit-reset", "30"), Permanent),
        (with(503, "x-ratelimit-reset", "30"), Overloaded),
        (github(429, "-1"), Throttled),
        (github(403, "-1"), Permanent),
        (with(429, "retry-after", "2023-11-14T22:13:50Z"), wait),
        (with(429, "x-ratelimit-reset", "2023-11-15t00:43:50+02:30"), wait),
        (
            with(429, "x-ratelimit-reset", "2023-11-14 17:13:49.250-05:00"),
            RetryAfter(secs(117) / 4),
        ),
        (with(429, "x-ratelimit-reset", "2023-11-14T22:13:00Z"), RetryAfter(Duration::ZERO)),
        (with(429, "x-ratelimit-reset", "2023-11-14T22:13:50"), Throttled),
        (with(429, "x-ratelimit-reset", "2023-02-30T22:13:50Z"), Throttled),
        (with(429, "x-ratelimit-reset", "2023-13-14T22:13:50Z"), Throttled),
        (
            with(429, "anthropic-ratelimit-input-tokens-reset", "2023-11-14T22:13:50Z")
                .header("anthropic-ratelimit-input-tokens-remaining", "0")
                .header("anthropic-ratelimit-requests-reset", "2023-11-14T23:00:00Z")
                .header("anthropic-ratelimit-requests-remaining", "7"),
            wait,
        ),
    ];
    have_these_classes(&cases).await;
}

#[tokio::test]
async fn a_server_that_says_whether_to_retry_is_obeyed() {
    let with = |status, name, value: &str| Reply::new(status).header(name, value);
    let amazon = |status, value| with(status, "x-amzn-errortype", value);
    let cases = [
        (with(409, "x-should-retry", "true"), Transient),
        (with(400, "stripe-should-retry", "true").header("retry-after", "7"), RetryAfter(secs(7))),
        (with(429, "x-should-retry", "true"), Throttled),
        (with(503, "x-should-retry", "True"), Overloaded),
        (with(501, "x-should-retry", "true"), Transient),
        (with(500, "stripe-should-retry", "false"), Permanent),
        (with(429, "x-should-retry", "false").header("retry-after", "7"), Permanent),
        (with(500, "x-should-retry", "true").header("x-should-retry", "false"), Permanent),
        (with(404, "x-should-retry", "perhaps"), Permanent),
        (amazon(400, "ThrottlingException"), Throttled),
        (amazon(400, "ThrottlingException:http://internal.example/coral/"), Throttled),
        (amazon(400, "com.amazonaws.dynamodb#ProvisionedThroughputExceededException"), Throttled),
        (
            amazon(400, "ThrottlingException").header("x-amz-retry-after", "7000"),
            RetryAfter(secs(7)),
        ),
        (amazon(400, "ValidationException"), Permanent),
        (amazon(500, "InternalFailure"), Transient),
    ];
    have_these_classes(&cases).await;
}

async fn have_these_classes(cases: &[(Reply, ErrorClass)]) {
    for setup in setups() {
        let client = Client::new(setup);
        let server = Server::start(setup, cases.iter().map(|(reply, _)| reply.clone())).await;
        for (index, (_, class)) in cases.iter().enumerate() {
            let error = client.get(&server.url).await.unwrap_err();
            assert_eq!(error.classify(), *class, "case {index}");
        }
    }
}

#[tokio::test]
async fn a_status_under_400_passes_with_its_headers_and_body() {
    for setup in setups() {
        let client = Client::new(setup);
        let replies = [200, 300].map(|status| Reply::new(status).header("etag", "7").body("hello"));
        let server = Server::start(setup, replies).await;
        while server.replies_left() > 0 {
            with!(client, {
                let response = client.get(&server.url).send().await.unwrap();
                let response = response.check_status().unwrap();
                let response = response.check_status_with_body().await.unwrap();
                assert_eq!(response.headers()["etag"], "7");
                assert_eq!(response.text().await.unwrap(), "hello");
            });
        }
    }
}

#[tokio::test]
async fn an_error_status_gives_the_headers_and_reqwests_error() {
    for setup in setups() {
        let server = Server::start(setup, [Reply::new(404).header("x-request-id", "7")]).await;
        let error = Client::new(setup).get(&server.url).await.unwrap_err();
        assert_eq!(error.status(), Some(StatusCode::NOT_FOUND));
        assert_eq!(error.headers().unwrap()["x-request-id"], "7");
        assert!(error.body().is_none() && !error.is_timeout());
        assert_eq!(error.reqwest().is_some(), setup.reqwest == Reqwest::V0_13);
        assert_eq!(error.reqwest_0_12().is_some(), setup.reqwest == Reqwest::V0_12);
        let message = format!("HTTP status client error (404 Not Found) for url ({}/)", server.url);
        assert_eq!(messages(&error), [&message, "HTTP 404"]);
    }
}

#[tokio::test]
async fn error_for_status_converts_without_the_hint() {
    for setup in setups() {
        let client = Client::new(setup);
        let server = Server::start(setup, [Reply::new(429).header("retry-after", "30")]).await;
        let error: HttpError = with!(client, {
            client.get(&server.url).send().await.unwrap().error_for_status().unwrap_err().into()
        });
        assert_eq!(error.classify(), Throttled);
        assert_eq!((error.status(), error.headers()), (Some(StatusCode::TOO_MANY_REQUESTS), None));
    }
}

#[tokio::test]
async fn a_closed_connection_is_transient_and_keeps_reqwests_messages() {
    for setup in setups() {
        let client = Client::new(setup);
        let url = format!("http://{}", answer_and_hang_up(Vec::new()).await);
        let (original, error) = with!(client, {
            let error = client.get(&url).send().await.unwrap_err();
            (messages(&error), HttpError::from(error))
        });
        assert!(original.len() > 1);
        assert_eq!(messages(&error), original);
        assert_eq!((error.classify(), error.status()), (Transient, None));
    }
}

#[tokio::test]
async fn a_bad_url_and_a_redirect_loop_are_permanent() {
    for setup in setups() {
        let client = Client::new(setup);
        let server = Server::start(setup, vec![Reply::new(302).header("location", "/"); 20]).await;
        for url in ["no url", &server.url] {
            assert_eq!(client.get(url).await.unwrap_err().classify(), Permanent, "{url}");
        }
    }
}

#[tokio::test]
async fn a_body_that_is_cut_off_is_transient() {
    for setup in setups() {
        let client = Client::new(setup);
        let server = Server::start(setup, [Reply::new(200).body("hel").unfinished()]).await;
        let error = with!(client, {
            let response = client.get(&server.url).send().await.unwrap();
            server.cut_off();
            HttpError::from(response.text().await.unwrap_err())
        });
        assert_eq!(error.classify(), Transient, "{error:?}");
    }
}

#[tokio::test]
async fn the_clients_own_timeout_in_the_body_is_transient() {
    for setup in setups() {
        let client = Client::new(setup);
        let server = Server::start(setup, [Reply::new(200).body("hel").unfinished()]).await;
        let error = with!(client, {
            let response = client.get(&server.url).timeout(secs(600)).send().await.unwrap();
            tokio::time::pause();
            HttpError::from(response.text().await.unwrap_err())
        });
        tokio::time::resume();
        assert_eq!((error.classify(), error.is_timeout()), (Transient, true), "{error:?}");
    }
}

#[tokio::test]
async fn the_body_of_an_error_is_kept_up_to_a_limit() {
    let busy = || Reply::new(429).header("retry-after", "30");
    let cases = [
        (busy(), String::new()),
        (busy().body("slow down"), "slow down".into()),
        (busy().body(b"caf\xe9"), "caf\u{fffd}".into()),
        // This one never ends.
        (busy().body("x".repeat(100_000)).unfinished(), "x".repeat(65_536)),
    ];
    for setup in setups() {
        let client = Client::new(setup);
        let server = Server::start(setup, cases.iter().map(|(reply, _)| reply.clone())).await;
        for (_, body) in &cases {
            let error = with!(client, {
                let response = client.get(&server.url).send().await.unwrap();
                tokio::spawn(response.check_status_with_body()).await.unwrap().unwrap_err()
            });
            assert_eq!((error.classify(), error.body()), (RetryAfter(secs(30)), Some(&**body)));
        }
    }
}

#[tokio::test]
async fn an_error_whose_body_is_cut_off_keeps_the_class_of_its_status() {
    for setup in setups() {
        let client = Client::new(setup);
        let server = Server::start(setup, [Reply::new(400).body("bad").unfinished()]).await;
        let error = with!(client, {
            let response = client.get(&server.url).send().await.unwrap();
            server.cut_off();
            response.check_status_with_body().await.unwrap_err()
        });
        assert_eq!((error.classify(), error.status()), (Permanent, Some(StatusCode::BAD_REQUEST)));
        assert!("bad".starts_with(error.body().unwrap()));
    }
}

#[tokio::test]
async fn printing_an_error_shows_no_header_and_no_body() {
    for setup in setups() {
        let client = Client::new(setup);
        let reply = Reply::new(400).header("set-cookie", "secret").body("secret");
        let server = Server::start(setup, [reply]).await;
        let error = with!(client, {
            let response = client.get(&server.url).send().await.unwrap();
            response.check_status_with_body().await.unwrap_err()
        });
        let printed = format!("{error} {error:?}");
        assert!(printed.contains("Permanent") && !printed.contains("secret"), "{printed}");
    }
}
