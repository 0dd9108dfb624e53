//! What a download sends, how it waits, and how it ends.

use super::origin::{Answer, Origin};
use super::{CLIENTS, FILE, TAG, download, read};
use crate::client::{Client, with};
use crate::server::{Reply, Server};
use crate::setup::setups;
use retry_runtime::{CircuitBreaker, Download, Retries, RetryBudget, RetryPolicy, RetryProfile};
use std::sync::Arc;
use testkit::loopback::client;
use testkit::time::{secs, timed};
use tokio::time::timeout;

fn retries() -> Retries {
    Retries::new(RetryPolicy::fixed_delay(1, secs(1)))
}

#[tokio::test]
async fn it_resumes_under_every_protocol_and_can_be_spawned() {
    for setup in setups() {
        let whole = Reply::new(200).header("etag", TAG).header("content-length", "10");
        let rest = Reply::new(206).header("etag", TAG).header("content-range", "bytes 4-9/10");
        let server =
            Server::start(setup, [whole.body("0123").unfinished(), rest.body("456789")]).await;
        let mut body = download(&Client::new(setup), &server.url, 1);
        assert_eq!(body.chunk().await.unwrap().unwrap(), "0123");
        assert_eq!((body.offset(), body.total(), body.version()), (4, Some(10), Some(TAG)));
        server.cut_off();
        let (text, end) = tokio::spawn(async move { read(&mut body).await }).await.unwrap();
        assert_eq!((&*text, end.is_ok()), ("456789", true));
    }
}

#[tokio::test]
async fn each_request_has_the_callers_headers_and_a_resumed_one_the_version() {
    for client in &*CLIENTS {
        let whole = Answer::new(200, FILE).header("etag", TAG);
        let origin = Origin::scripted([whole.clone().cut(4), whole]).await;
        let retries = Retries::new(RetryPolicy::schedule(&[secs(0)]));
        let mut body =
            with!(client, Download::new(client.get(&origin.url).bearer_auth("SECRET"), retries));
        assert_eq!(read(&mut body).await.0, FILE);
        assert!(body.chunk().await.unwrap().is_none());
        let shown = format!("{body:?}");
        assert!(shown.starts_with("Download { offset: 10, ") && !shown.contains("SECRET"));
        let requests = origin.requests();
        let sent = |name| requests.iter().map(|request| request.header(name)).collect::<Vec<_>>();
        assert_eq!(sent("authorization"), [Some("Bearer SECRET"); 2]);
        assert_eq!(sent("accept-encoding"), [Some("identity"); 2]);
        assert_eq!(sent("if-range"), [None, Some(TAG)]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_chunk_that_is_dropped_loses_neither_the_wait_nor_a_byte() {
    let busy = Answer::new(429, "").header("retry-after", 30);
    let origin = Origin::scripted([busy, Answer::new(200, FILE)]).await;
    let mut body = Download::new(client().unwrap().get(&origin.url), retries());
    let (chunk, waited) = timed(async {
        loop {
            if let Ok(chunk) = timeout(secs(7), body.chunk()).await {
                return chunk.unwrap().unwrap();
            }
        }
    })
    .await;
    assert_eq!((&chunk[..], origin.requests().len()), (FILE.as_bytes(), 2));
    assert!(waited >= secs(30));
}

#[tokio::test]
async fn a_bad_request_and_an_open_breaker_send_nothing_and_the_failure_stays() {
    let (origin, client) = (Origin::scripted([]).await, client().unwrap());
    let breaker = Arc::new(CircuitBreaker::new());
    breaker.hold_open();
    let stream = reqwest::Body::wrap(String::from("once"));
    for (request, retries, expected) in [
        (client.get("no url"), retries(), "builder error"),
        (client.get(&origin.url).header("range", "bytes=4-"), retries(), "use `starting_at`"),
        (client.get(&origin.url).header("if-range", TAG), retries(), "use `starting_at`"),
        (client.post(&origin.url).body(stream), retries(), "cannot be sent again"),
        (client.get(&origin.url), retries().with_breaker(breaker), "breaker is open"),
    ] {
        let mut body = Download::new(request, retries).starting_at(0, None);
        for expected in [expected, "already failed", "already failed"] {
            let message = body.chunk().await.unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
    assert!(origin.requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_answer_counts_as_one_success_even_if_it_is_empty() {
    let budget = Arc::new(RetryBudget::new(4, 1.0));
    let chunks = Answer::new(200, FILE).framed(super::origin::Framing::Chunks);
    for (answer, expected) in
        [(Answer::new(204, ""), ""), (Answer::new(200, ""), ""), (chunks, FILE)]
    {
        while budget.available() > 0 {
            drop(
                retries()
                    .with_budget(budget.clone())
                    .failed(retry_runtime::ErrorClass::Transient, ""),
            );
        }
        let origin = Origin::scripted([answer]).await;
        let request = client().unwrap().get(&origin.url);
        let (text, end) =
            read(&mut Download::new(request, retries().with_budget(budget.clone()))).await;
        assert_eq!((&*text, end.is_ok(), budget.available()), (expected, true, 1));
    }
}

#[tokio::test]
async fn the_clients_timeout_is_a_failure_like_any_other() {
    let whole = Reply::new(200).header("etag", TAG).header("content-length", "10");
    let server = Server::start(setups().next().unwrap(), [whole.body("0123").unfinished()]).await;
    let retries = Retries::new(RetryPolicy::fixed_delay(0, secs(1)));
    let mut body = Download::new(client().unwrap().get(&server.url).timeout(secs(600)), retries);
    body.chunk().await.unwrap();
    tokio::time::pause();
    assert!(body.chunk().await.unwrap_err().is_timeout());
}

#[cfg(feature = "protocols")]
#[tokio::test]
async fn over_http_2_a_body_without_a_length_is_read_once() {
    let [(encoding, bytes), ..] = crate::compression::encodings();
    for setup in setups().filter(|setup| setup.http2) {
        let reply = Reply::new(200).header("content-encoding", encoding).body(&bytes);
        let server = Server::start(setup, [reply]).await;
        let (text, end) = read(&mut download(&Client::new(setup), &server.url, 0)).await;
        assert_eq!((&*text, end.is_ok()), (crate::compression::TEXT, true));
    }
}

#[tokio::test(start_paused = true)]
async fn one_that_gains_ground_is_no_burden_for_its_guards() {
    let file = FILE.repeat(10);
    let whole = file.clone();
    let origin = Origin::start(move |request| {
        let from = request.from().unwrap_or(0);
        Answer::new(206, &whole[from..]).header("etag", TAG).range(format!("{from}-99/100")).cut(1)
    })
    .await;
    let retries = retries()
        .with_breaker(Arc::new(CircuitBreaker::new()))
        .with_budget(Arc::new(RetryBudget::new(20, 0.1)));
    let (text, end) = read(&mut Download::new(client().unwrap().get(&origin.url), retries)).await;
    assert_eq!((text, end.is_ok(), origin.requests().len()), (file, true, 100));
}

#[tokio::test]
async fn a_profiles_timeout_limits_each_silence_from_when_the_caller_asks() {
    let whole = Reply::new(200).header("etag", TAG).header("content-length", "10");
    let server = Server::start(setups().next().unwrap(), [whole.body("0123").unfinished()]).await;
    let profile = RetryProfile::new("files", RetryPolicy::fixed_delay(0, secs(1)))
        .with_timeout(secs(60))
        .with_deadline(secs(90));
    let mut body =
        Download::new(client().unwrap().get(&server.url), Retries::from_profile(Arc::new(profile)));
    body.chunk().await.unwrap();
    tokio::time::pause();
    tokio::time::sleep(secs(3600)).await;
    let (error, silence) = timed(async {
        loop {
            if let Ok(chunk) = timeout(secs(7), body.chunk()).await {
                return chunk.unwrap_err();
            }
        }
    })
    .await;
    assert_eq!(
        (error.to_string().as_str(), silence.as_secs()),
        ("the attempt timed out after 60s", 60)
    );
}

#[tokio::test(start_paused = true)]
async fn a_profiles_timeout_limits_the_wait_for_the_answer() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let profile =
        RetryProfile::new("files", RetryPolicy::fixed_delay(2, secs(1))).with_timeout(secs(60));
    let request = client().unwrap().get(format!("http://{}", silent.local_addr().unwrap()));
    let (chunk, elapsed) =
        timed(Download::new(request, Retries::from_profile(Arc::new(profile))).chunk()).await;
    assert_eq!((chunk.unwrap_err().is_timeout(), elapsed.as_secs()), (true, 3 * 60 + 2));
}

/// hyper before 1.13.1 takes these resets for the end of the body.
#[cfg(feature = "protocols")]
#[tokio::test]
async fn over_http_2_a_reset_is_never_the_end_of_a_body_without_a_length() {
    use h2::Reason;

    for setup in setups().filter(|setup| setup.http2 && setup.tls.is_none()) {
        for reason in [Reason::NO_ERROR, Reason::CANCEL, Reason::INTERNAL_ERROR] {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let url = format!("http://{}", listener.local_addr().unwrap());
            let (streams, mut opened) = tokio::sync::mpsc::unbounded_channel();
            tokio::spawn(async move {
                let mut connection =
                    h2::server::handshake(listener.accept().await.unwrap().0).await.unwrap();
                while let Some(Ok((_, mut respond))) = connection.accept().await {
                    let mut stream = respond.send_response(http::Response::new(()), false).unwrap();
                    stream.send_data(bytes::Bytes::from(&FILE[..4]), false).unwrap();
                    streams.send(stream).unwrap();
                }
            });
            let mut body = download(&Client::new(setup), &url, 1);
            assert_eq!(body.chunk().await.unwrap().unwrap(), FILE[..4]);
            opened.recv().await.unwrap().send_reset(reason);
            let rest = tokio::spawn(async move {
                opened.recv().await.unwrap().send_data(FILE[4..].into(), true)
            });
            assert_eq!(read(&mut body).await.0, FILE[4..], "{reason}");
            rest.await.unwrap().unwrap();
        }
    }
}
