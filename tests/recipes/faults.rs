//! The recipes under `every_fault`, against servers that have state. `reconnect` is missing, because its loop
//! runs each attempt by itself, and none ever succeeds.

use crate::ours::{answer, batch, deadline, download, endpoints, generic, log_in, resume};
use crate::server::{Reply, Server};
use futures_util::{StreamExt, TryStreamExt};
use reqwest::Client;
use retry_runtime::testing::every_fault;
use retry_runtime::{HttpError, ResponseExt, fixed_delay_retry};
use std::cell::RefCell;
use std::collections::BTreeSet;
use testkit::found_and_mended;
use testkit::loopback::client;
use testkit::time::secs;
use tokio::time::Instant;

/// Runs `test` under `every_fault`, which must have at least one to make.
async fn is_safe(test: impl AsyncFn(&Client)) {
    let (client, mut runs) = (client().unwrap(), 0);
    every_fault(async || {
        runs += 1;
        test(&client).await;
    })
    .await;
    assert!(runs > 1);
}

#[tokio::test]
async fn a_download_writes_each_byte_once() {
    const FILE: &str = "01234567";
    is_safe(async |client| {
        let server = Server::start(|_, request| {
            let from = request.header("range").trim_matches(|c: char| !c.is_numeric()).parse();
            let part = |from| {
                Reply::new(206, &FILE[from..])
                    .with_header(&format!("content-range: bytes {from}-7/8"))
            };
            from.map_or(Reply::new(200, FILE), part).with_header("etag: \"v1\"").cut_after(3)
        })
        .await;
        let mut file = Vec::new();
        download::download(client, &server.url, &mut file).await.unwrap();
        assert_eq!(file, FILE.as_bytes());
    })
    .await;
}

#[tokio::test]
async fn a_stream_gives_each_key_once() {
    is_safe(async |_| {
        assert_eq!(resume::keys().take(3).try_collect::<Vec<_>>().await.unwrap(), [1, 2, 3]);
    })
    .await;
}

#[tokio::test]
async fn output_is_passed_on_once_and_twice_without_no_more_retries() {
    #[fixed_delay_retry(4, "1s")]
    async fn careless(client: &Client, url: &str, show: impl Fn(&[u8])) -> Result<(), HttpError> {
        let mut response = client.get(url).send().await?.check_status()?;
        while let Some(words) = response.chunk().await? {
            show(&words);
        }
        Ok(())
    }
    use answer::answer as mended;
    found_and_mended!("one two one two ", careless, mended, |answer| {
        let server =
            Server::start(|number, _| Reply::new([200, 503][usize::from(number == 1)], "one two "))
                .await;
        let shown = RefCell::new(String::new());
        let show = |words: &[u8]| shown.borrow_mut().push_str(str::from_utf8(words).unwrap());
        answer(&client().unwrap(), &server.url, &show).await.unwrap();
        assert_eq!(*shown.borrow(), "one two ");
    });
}

#[tokio::test]
async fn a_session_keeps_a_token_that_works() {
    is_safe(async |client| {
        let server =
            Server::start(|_, request| match (request.path(), request.header("authorization")) {
                ("/login", _) => Reply::new(200, "fresh"),
                (_, "Bearer fresh") => Reply::new(200, "7 orders"),
                _ => Reply::new(401, ""),
            })
            .await;
        let mut session =
            log_in::Session { client: client.clone(), base: server.url, token: "stale".into() };
        for _ in 0..2 {
            assert_eq!(session.get("/orders").await.unwrap(), "7 orders");
        }
    })
    .await;
}

#[tokio::test]
async fn the_endpoint_that_answers_stays_first() {
    is_safe(async |client| {
        let down = Server::start(|_, _| Reply::new(503, "")).await;
        let up = Server::start(|_, _| Reply::new(200, "up")).await;
        let mut urls = [down.url, up.url.clone()];
        assert_eq!(endpoints::status(client, &mut urls).await.unwrap(), "up");
        assert_eq!(urls[0], up.url);
    })
    .await;
}

#[tokio::test]
async fn a_batch_sends_only_items_that_the_server_has_not_taken() {
    is_safe(async |client| {
        // It takes two items at a time, and refuses an empty batch.
        let server = Server::start(|_, request| {
            let items: Vec<u64> = serde_json::from_str(&request.body).unwrap();
            let left = format!("{:?}", items.get(2..).unwrap_or_default());
            Reply::new(if items.is_empty() { 400 } else { 200 }, &left)
        })
        .await;
        assert_eq!(batch::send(client, &server.url, &mut vec![1, 2, 3]).await.unwrap(), 0);
        let bodies: BTreeSet<_> =
            server.requests().into_iter().map(|request| request.body).collect();
        assert_eq!(Vec::from_iter(bodies), ["[1,2,3]", "[3]"]);
    })
    .await;
}

#[tokio::test]
async fn the_helper_and_the_deadline_give_their_answer() {
    is_safe(async |client| {
        let server = Server::start(|_, _| Reply::new(200, "9.50")).await;
        let get = || async { client.get(&server.url).send().await?.check_status() };
        let response = generic::with_retries::<_, HttpError, _>("prices", get).await.unwrap();
        assert_eq!(response.text().await.unwrap(), "9.50");
        let far = Instant::now() + secs(3600);
        assert_eq!(deadline::price(client, &server.url, far).await.unwrap(), "9.50");
    })
    .await;
}
