//! The manual's recipes against servers on loopback, each beside the same job with backon.

mod faults;
mod manual;
mod ours;
mod server;
mod with_backon;

use axum::http::StatusCode;
use retry_runtime::testing::skip_waits;
use retry_runtime::{HttpError, ResponseExt};
use server::{Reply, Server};
use testkit::loopback::client;
use testkit::time::secs;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;
use tokio::time::{Instant, sleep};

// The recipes must work in a program that registers reqwest's error, which makes a 401 permanent.
retry_runtime::register_classify!(reqwest::Error => retry_runtime::classify::reqwest);

/// Runs a test's statements once with each library's form of a recipe.
macro_rules! with_both {
    ($recipe:ident::$item:ident; $($statement:tt)*) => {
        { use ours::$recipe::$item; $($statement)* }
        { use with_backon::$recipe::$item; $($statement)* }
    };
}

#[tokio::test(start_paused = true)]
async fn a_download_resumes_for_as_long_as_it_gains_ground() {
    const FILE: &str = "0123456789abcdef";
    with_both! { download::download;
        // Each answer breaks off after two bytes. The third ignores the range.
        let server = Server::start(|number, request| {
            let from = request.header("range").trim_matches(|c: char| !c.is_numeric()).parse();
            let reply = match from {
                Ok(from) if number != 3 => Reply::new(206, &FILE[from..])
                    .with_header(&format!("content-range: bytes {from}-15/16")),
                _ => Reply::new(200, FILE),
            };
            reply.with_header("etag: \"v1\"").cut_after(2)
        }).await;
        let mut file = Vec::new();
        download(&client().unwrap(), &server.url, &mut file).await.unwrap();
        assert_eq!(file, FILE.as_bytes());

        let stuck = Server::start(|_, _| Reply::new(200, FILE).cut_after(2)).await;
        download(&client().unwrap(), &stuck.url, &mut Vec::new()).await.unwrap_err();
        assert_eq!(stuck.requests().len(), 4);
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_breaks_off_is_not_begun_again() {
    let server =
        Server::start(|number, _| Reply::new([503, 200][number - 1], "one two three").cut_after(8))
            .await;
    let shown = std::cell::RefCell::new(Vec::new());
    let show = |words: &[u8]| shown.borrow_mut().extend_from_slice(words);
    ours::answer::answer(&client().unwrap(), &server.url, show).await.unwrap_err();
    assert_eq!((&shown.borrow()[..], server.requests().len()), (&b"one two "[..], 2));
}

#[tokio::test(start_paused = true)]
async fn a_client_logs_in_again_after_a_401() {
    with_both! { log_in::Session;
        let server = Server::start(|_, request| match (request.path(), request.header("authorization")) {
            ("/login", _) => Reply::new(200, "fresh"),
            ("/orders", "Bearer fresh") => Reply::new(200, "7 orders"),
            ("/gone", _) => Reply::new(404, ""),
            _ => Reply::new(401, ""),
        }).await;
        let (client, base) = (client().unwrap(), server.url.clone());
        let mut session = Session { client, base, token: "stale".into() };
        assert_eq!(session.get("/orders").await.unwrap(), "7 orders");
        session.get("/gone").await.unwrap_err();
        session.get("/secret").await.unwrap_err();
        let paths: Vec<_> = server.requests().iter().map(|request| request.path().to_owned()).collect();
        assert_eq!(paths, ["/orders", "/login", "/orders", "/gone", "/secret", "/login", "/secret"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_moves_to_the_next_endpoint_and_stays_there() {
    with_both! { endpoints::status;
        let down = Server::start(|_, _| Reply::new(503, "")).await;
        let up = Server::start(|_, _| Reply::new(200, "up")).await;
        let (client, mut endpoints) = (client().unwrap(), [down.url.clone(), up.url.clone()]);
        for _ in 0..2 {
            assert_eq!(status(&client, &mut endpoints).await.unwrap(), "up");
        }
        assert_eq!((down.requests().len(), up.requests().len()), (1, 2));
    }
}

#[tokio::test(start_paused = true)]
async fn a_watcher_starts_afresh_after_a_healthy_spell() {
    with_both! { reconnect::watch;
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        tokio::spawn(async move {
            for number in 1.. {
                let (mut connection, _) = listener.accept().await.unwrap();
                connection.write_all(format!("{number}\n").as_bytes()).await.unwrap();
                if number == 3 {
                    sleep(secs(3600)).await;
                }
            }
        });
        let mut lines = Vec::new();
        let error = watch(&address, |line| lines.push(line)).await;
        assert_eq!(error.kind(), std::io::ErrorKind::UnexpectedEof);
        assert_eq!(lines, ["1", "2", "3", "4", "5", "6"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_batch_resends_only_its_failed_items() {
    with_both! { batch::send;
        // It is down at first, and then takes one item each time.
        let server = Server::start(|number, request| {
            let items: Vec<u64> = serde_json::from_str(&request.body).unwrap();
            Reply::new(if number == 1 { 503 } else { 200 }, &format!("{:?}", &items[1..]))
        }).await;
        let (client, mut items) = (client().unwrap(), vec![1, 2, 3, 4]);
        assert_eq!(send(&client, &server.url, &mut items).await.unwrap(), 1);
        for _ in 0..2 {
            assert_eq!(send(&client, &server.url, &mut items).await.unwrap(), 0);
        }
        let bodies: Vec<_> = server.requests().into_iter().map(|request| request.body).collect();
        assert_eq!(bodies, ["[1,2,3,4]", "[1,2,3,4]", "[2,3,4]", "[3,4]", "[4]"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_generic_helper_keeps_the_class_and_can_be_spawned() {
    with_both! { generic::with_retries;
        let server = Server::start(|number, _| Reply::new([503, 404][number - 1], "")).await;
        let (client, url) = (client().unwrap(), server.url.clone());
        let call = async move {
            with_retries("orders", || async { client.get(&url).send().await?.check_status() }).await
        };
        let error: HttpError = tokio::spawn(call).await.unwrap().unwrap_err();
        assert_eq!((error.status(), server.requests().len()), (Some(StatusCode::NOT_FOUND), 2));
    }
}

#[tokio::test]
async fn a_call_ends_by_its_callers_deadline() {
    with_both! { deadline::price;
        let server = Server::start(|number, _| Reply::new([503, 200][number - 1], "9.50")).await;
        let (client, far) = (client().unwrap(), Instant::now() + secs(3600));
        assert_eq!(price(&client, &server.url, far).await.unwrap(), "9.50");

        let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", silent.local_addr().unwrap());
        tokio::time::pause();
        let start = Instant::now();
        let error = price(&client, &url, start + secs(5)).await.unwrap_err();
        assert!(error.to_string().contains("deadline") && start.elapsed().as_secs() == 5);
        tokio::time::resume();
    }
}

#[tokio::test]
async fn blocking_code_waits_as_long_as_the_server_asks() {
    let server = Server::start(|number, _| match number {
        1 => Reply::new(429, "").with_header("retry-after: 30"),
        2 => Reply::new(200, "9.50").cut_after(1),
        3 => Reply::new(200, "9.50"),
        _ => Reply::new(404, "no such item"),
    })
    .await;
    let url = server.url.clone();
    let calls = move || {
        let (waits, agent) =
            (skip_waits(), ureq::Agent::config_builder().proxy(None).build().new_agent());
        assert_eq!(ours::blocking::fetch(&agent, &url).unwrap(), "9.50");
        assert_eq!(
            ours::blocking::fetch(&agent, &url).unwrap_err().to_string(),
            "http status: 404"
        );
        ours::blocking::fetch(&agent, "not a URL").unwrap_err();
        waits.taken()
    };
    let waits = tokio::task::spawn_blocking(calls).await.unwrap();
    assert!(matches!(waits[..], [hint, short] if hint == secs(30) && short < secs(1)), "{waits:?}");
    assert_eq!(server.requests().len(), 4);
}

#[tokio::test]
async fn a_classifier_reads_the_body() {
    let server = Server::start(|number, _| match number {
        1 => Reply::new(429, r#"{"error": {"code": 429, "details": [{"@type": "QuotaFailure"}, {"retryDelay": "37.5s"}]}}"#),
        2 => Reply::new(429, r#"{"error": {"code": "rate_limit_exceeded"}}"#).with_header("retry-after: 20"),
        3 => Reply::new(429, r#"{"error": {"details": [{"retryDelay": "1s"}]}}"#).with_header("retry-after: 40"),
        4 => Reply::new(502, "<html>").with_header("retry-after: 50"),
        _ => Reply::new(429, r#"{"error": {"code": "insufficient_quota"}}"#),
    })
    .await;
    let waits = skip_waits();
    let error = ours::body::ask(&client().unwrap(), &server.url).await.unwrap_err();
    assert!(error.body().unwrap().contains("insufficient_quota"));
    assert_eq!(waits.taken(), [secs(75) / 2, secs(20), secs(40), secs(50)]);
}

#[test]
fn a_value_that_the_error_hands_back_goes_into_the_next_attempt() {
    let (waits, folder) = (skip_waits(), tempfile::tempdir().unwrap());
    let save = |name: &str| {
        let file = tempfile::NamedTempFile::new_in(&folder).unwrap();
        std::fs::write(&file, "9.50").unwrap();
        ours::handed_back::persist(file, &folder.path().join(name))
    };
    save("price").unwrap();
    assert_eq!(std::fs::read_to_string(folder.path().join("price")).unwrap(), "9.50");
    assert!(waits.taken().is_empty());

    let error = save("missing/price").unwrap_err();
    assert_eq!(
        (std::fs::read_to_string(error.file).unwrap(), waits.taken().len()),
        ("9.50".into(), 4)
    );
}
