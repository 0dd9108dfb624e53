//! Retried functions. The clock is paused, so the time that passes is the sum of the waits.

use crate::client::{Client, with};
use crate::server::{Reply, Server};
use crate::setup::{Reqwest, Setup, setups};
use anyhow::Context;
use reqwest::StatusCode;
use retry_runtime::{Classify, ErrorClass, HttpError, ResponseExt, classify, fixed_delay_retry};
use std::time::Duration;
use testkit::time::{secs, timed};

#[fixed_delay_retry(2, "1s")]
async fn fetch(client: &Client, url: &str) -> Result<String, HttpError> {
    client.get(url).await
}

fn hello() -> Reply {
    Reply::new(200).body("hello")
}

#[tokio::test(start_paused = true)]
async fn the_wait_is_as_long_as_the_server_asks() {
    for setup in setups() {
        let client = Client::new(setup);
        for (failure, millis) in [
            (Reply::new(429).header("retry-after", "30"), 30_000),
            (Reply::new(429).header("retry-after", "1.5"), 1500),
            (Reply::new(503).header("retry-after-ms", "2500"), 2500),
            (Reply::new(413).header("retry-after", "7"), 7000),
            (Reply::new(429).header("retry-after", "0"), 1000),
            (Reply::new(425), 1000),
        ] {
            let server = Server::start(setup, [failure, hello()]).await;
            let (text, waited) = timed(fetch(&client, &server.url)).await;
            assert_eq!((text.unwrap().as_str(), waited), ("hello", Duration::from_millis(millis)));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_permanent_status_is_requested_once() {
    for setup in setups() {
        let client = Client::new(setup);
        for status in [404, 413, 501, 505] {
            let server = Server::start(setup, [Reply::new(status), hello()]).await;
            let error = fetch(&client, &server.url).await.unwrap_err();
            assert_eq!(error.status(), StatusCode::from_u16(status).ok());
            assert_eq!(server.replies_left(), 1);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_timeout_option_needs_nothing_more() {
    #[fixed_delay_retry(2, "1s", timeout = "30s")]
    async fn fetch(client: &Client, url: &str) -> Result<String, HttpError> {
        client.get(url).await
    }

    for setup in setups() {
        let server = Server::start(setup, vec![hello().unfinished(); 3]).await;
        let client = Client::new(setup);
        let call = tokio::spawn(async move { timed(fetch(&client, &server.url)).await });
        let (result, took) = call.await.unwrap();
        let error = result.unwrap_err();
        assert_eq!(took, secs(3 * 30 + 2));
        assert_eq!(error.to_string(), "the attempt timed out after 30s");
        assert!(error.is_timeout() && error.status().is_none());
        assert!(error.reqwest().is_none() && error.reqwest_0_12().is_none());
    }
}

#[tokio::test(start_paused = true)]
async fn the_class_goes_through_anyhow() {
    #[fixed_delay_retry(5, "1s")]
    async fn fetch(client: &Client, url: &str) -> anyhow::Result<String> {
        with!(client, {
            let response = client.get(url).send().await?;
            Ok(response.check_status().context("fetching")?.text().await?)
        })
    }

    for setup in setups() {
        let replies = [Reply::new(429).header("retry-after", "30"), Reply::new(404), hello()];
        let server = Server::start(setup, replies).await;
        let (result, waited) = timed(fetch(&Client::new(setup), &server.url)).await;
        assert_eq!((result.is_err(), waited, server.replies_left()), (true, secs(30), 1));
    }
}

#[tokio::test(start_paused = true)]
async fn each_classifier_sees_only_its_own_version_inside_anyhow() {
    async fn get(client: &Client, url: &str) -> anyhow::Result<String> {
        with!(client, Ok(client.get(url).send().await?.error_for_status()?.text().await?))
    }

    #[fixed_delay_retry(1, "1s", classify = classify::inside(classify::reqwest))]
    async fn for_0_13(client: &Client, url: &str) -> anyhow::Result<String> {
        get(client, url).await
    }

    #[fixed_delay_retry(1, "1s", classify = classify::inside(classify::reqwest_0_12))]
    async fn for_0_12(client: &Client, url: &str) -> anyhow::Result<String> {
        get(client, url).await
    }

    for setup in setups() {
        let client = Client::new(setup);
        let server = Server::start(setup, [Reply::new(404), hello()]).await;
        let stopped = for_0_13(&client, &server.url).await.is_err();
        assert_eq!(stopped, setup.reqwest == Reqwest::V0_13);

        let server = Server::start(setup, [Reply::new(404), hello()]).await;
        let stopped = for_0_12(&client, &server.url).await.is_err();
        assert_eq!(stopped, setup.reqwest == Reqwest::V0_12);
    }
}

#[tokio::test(start_paused = true)]
async fn the_class_survives_a_transparent_wrapper_and_a_generic_error() {
    #[derive(Debug, thiserror::Error)]
    enum ApiError {
        #[error(transparent)]
        Http(#[from] HttpError),
    }
    #[fixed_delay_retry(5, "1s")]
    async fn wrapped(client: &Client, url: &str) -> Result<String, ApiError> {
        Ok(client.get(url).await?)
    }
    #[fixed_delay_retry(5, "1s")]
    async fn generic<E>(client: &Client, url: &str) -> Result<String, E>
    where
        E: std::error::Error + From<HttpError> + 'static,
    {
        Ok(client.get(url).await?)
    }

    for setup in setups() {
        let client = Client::new(setup);
        let replies = [Reply::new(429).header("retry-after", "30"), Reply::new(401)];
        let server = Server::start(setup, replies.iter().cycle().take(4).cloned()).await;
        assert_eq!(timed(wrapped(&client, &server.url)).await.1, secs(30));
        assert_eq!(timed(generic::<HttpError>(&client, &server.url)).await.1, secs(30));
        assert_eq!(timed(wrapped(&client, "no url")).await.1, Duration::ZERO);
    }
}

#[tokio::test]
async fn a_404_whose_body_stalls_is_a_404() {
    #[fixed_delay_retry(2, "1s", timeout = "30s")]
    async fn fetch(client: &Client, url: &str) -> Result<(), HttpError> {
        with!(client, {
            let response = client.get(url).send().await?;
            tokio::time::pause();
            response.check_status_with_body().await.map(drop)
        })
    }

    for setup in setups() {
        let server = Server::start(setup, [Reply::new(404).body("no such").unfinished()]).await;
        let error = fetch(&Client::new(setup), &server.url).await.unwrap_err();
        tokio::time::resume();
        assert_eq!((error.status(), error.body()), (Some(StatusCode::NOT_FOUND), Some("no such")));
    }
}

#[tokio::test]
async fn a_stalled_body_gives_way_to_a_short_timeout() {
    #[fixed_delay_retry(0, "0", timeout = "100ms")]
    async fn read(response: &mut Option<reqwest::Response>) -> Result<(), HttpError> {
        response.take().unwrap().check_status_with_body().await.map(drop)
    }

    let setup = setups().next().unwrap();
    let server = Server::start(setup, [Reply::new(404).unfinished()]).await;
    let Client::V0_13(client) = Client::new(Setup { reqwest: Reqwest::V0_13, ..setup }) else {
        unreachable!()
    };
    let response = client.get(&server.url).send().await.unwrap();
    tokio::time::pause();
    assert_eq!(read(&mut Some(response)).await.unwrap_err().status(), Some(StatusCode::NOT_FOUND));
}

#[tokio::test(start_paused = true)]
async fn a_409_is_retried_where_a_retry_may_have_met_the_first_attempt_under_its_key() {
    #[fixed_delay_retry(3, "1s", context = ctx)]
    async fn order(client: &Client, url: &str, has_key: bool) -> Result<String, HttpError> {
        if has_key {
            assert!(!ctx.idempotency_key().is_empty());
        }
        client.get(url).await
    }
    let (lost, conflict) = (|| Reply::new(504), || Reply::new(409));
    for setup in setups() {
        let client = Client::new(setup);
        for (has_key, failures, is_ok) in [
            (true, vec![lost(), conflict(), conflict()], true),
            (true, vec![conflict()], false),
            (false, vec![lost(), conflict()], false),
            (true, vec![lost(), conflict().header("stripe-should-retry", "false")], false),
        ] {
            let server = Server::start(setup, failures.into_iter().chain([hello()])).await;
            assert_eq!(order(&client, &server.url, has_key).await.is_ok(), is_ok);
            assert_eq!(server.replies_left(), usize::from(!is_ok));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_409_is_retried_in_a_hedge_and_after_progress_too() {
    fn answer(status: u16) -> Result<(), HttpError> {
        let response = http::Response::builder().status(status).body("").unwrap();
        reqwest::Response::from(response).check_status().map(drop)
    }
    #[fixed_delay_retry(3, "1s", context = ctx, progress = 3 - statuses.len())]
    async fn goes_on(statuses: &mut Vec<u16>) -> Result<(), HttpError> {
        _ = ctx.idempotency_key();
        answer(statuses.remove(0))
    }
    #[fixed_delay_retry(3, "1s", context = ctx, hedge = "1s", retry_if = |error| {
        assert_eq!(error.classify(), ErrorClass::Transient);
        true
    })]
    async fn hedged() -> Result<(), HttpError> {
        _ = ctx.idempotency_key();
        if ctx.retry_count() > 0 {
            return answer(409);
        }
        tokio::time::sleep(secs(5)).await;
        answer(200)
    }
    goes_on(&mut vec![504, 409, 200]).await.and(hedged().await).unwrap();
}
