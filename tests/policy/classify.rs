use anyhow::Context;
use retry_runtime::ErrorClass::{Overloaded, Permanent, RetryAfter, Throttled, Transient};
use retry_runtime::{ClassifyExt, ErrorClass, classify};
use std::error::Error;
use std::io::{self, ErrorKind};
use std::time::{Duration, SystemTime};
use testkit::time::secs;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

#[test]
fn http_statuses() {
    for status in 0..1000 {
        let expected = match status {
            429 => Throttled,
            503 | 529 => Overloaded,
            501 | 505 => Permanent,
            408 | 425 | 500..600 => Transient,
            _ => Permanent,
        };
        assert_eq!(classify::http(status, None), expected, "{status}");
    }
}

#[test]
fn a_hint_counts_on_a_status_that_is_retried_and_on_403_and_413() {
    for status in 0..1000 {
        let retried = matches!(status, 403 | 413) || classify::http(status, None) != Permanent;
        let expected = if retried { RetryAfter(secs(5)) } else { Permanent };
        assert_eq!(classify::http(status, Some("5")), expected, "{status}");
    }
    assert_eq!(classify::http(413, Some("soon")), Permanent);
}

#[test]
fn retry_after_in_seconds() {
    assert_eq!(classify::http(503, Some(" 120 ")), RetryAfter(secs(120)));
    assert_eq!(classify::http(429, Some("99999999999999999999999")), RetryAfter(Duration::MAX));
    assert_eq!(classify::http(404, Some("5")), Permanent);
    for unreadable in ["", "-1", "+1", "soon", ".", "1.", "1.5.0", "1.-5", "1e3", "inf", "5, x"] {
        assert_eq!(classify::http(429, Some(unreadable)), Throttled, "{unreadable}");
    }
}

#[test]
fn a_fraction_in_retry_after_is_never_rounded_down() {
    for (header, wait) in [
        ("1.5", Duration::from_millis(1500)),
        ("0.3", Duration::from_millis(300)),
        ("2.000000000000", secs(2)),
        ("0.0000000001", Duration::from_nanos(1)),
        ("0.99999999999999999999999999999999999999999999", secs(1)),
        ("18446744073709551615.9999999999", Duration::MAX),
        ("999999999999999999999999999999999999999999999.5", Duration::MAX),
    ] {
        assert_eq!(classify::http(429, Some(header)), RetryAfter(wait), "{header}");
    }
}

#[test]
fn of_repeated_headers_that_were_joined_the_longest_counts() {
    assert_eq!(classify::http(429, Some("5, 30,10")), RetryAfter(secs(30)));
}

#[test]
fn retry_after_in_each_date_form() {
    let year_2060 = SystemTime::UNIX_EPOCH + secs(2_840_140_800);
    let left = year_2060.duration_since(SystemTime::now()).unwrap();
    for date in [
        "Thu, 01 Jan 2060 00:00:00 GMT",
        "Thursday, 01-Jan-60 00:00:00 GMT",
        "Thu Jan  1 00:00:00 2060",
    ] {
        let class = classify::http(503, Some(date));
        assert!(
            matches!(class, RetryAfter(wait) if wait.abs_diff(left) < secs(3600)),
            "{date}: {class:?}"
        );
    }
    assert_eq!(
        classify::http(503, Some("Sat, 01 Jan 2000 00:00:00 GMT")),
        RetryAfter(Duration::ZERO)
    );
}

#[test]
fn a_unix_time_without_a_date_goes_by_our_clock() {
    let soon = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 3600;
    let class = classify::http(429, Some(&soon.to_string()));
    assert!(matches!(class, RetryAfter(wait) if (secs(3000)..=secs(3600)).contains(&wait)));
}

#[test]
fn grpc_codes() {
    let retried: Vec<_> = (-1..=20)
        .map(|code| (code, classify::grpc(code)))
        .filter(|(_, class)| *class != Permanent)
        .collect();
    assert_eq!(retried, [(8, Throttled), (10, Transient), (14, Transient)]);
}

#[test]
fn sqlstates() {
    let transient = "40001 40P01 40p01 08000 08001 08003 08004 08006 53000 53100 53200 53300 53400 \
                     55000 55006 55P03 57P01 57P02 57P03 57P05 58000 58030";
    for code in transient.split(' ') {
        assert_eq!(classify::sqlstate(code), Transient, "{code}");
    }
    for code in ["08007", "23505", "42601", "57014", "57P04", "4000", ""] {
        assert_eq!(classify::sqlstate(code), Permanent, "{code}");
    }
}

#[test]
fn io_kinds() {
    for kind in [
        ErrorKind::ConnectionRefused,
        ErrorKind::TimedOut,
        ErrorKind::UnexpectedEof,
        ErrorKind::Other,
    ] {
        assert_eq!(classify::io(&kind.into()), Transient, "{kind}");
    }
    for kind in [ErrorKind::NotFound, ErrorKind::PermissionDenied, ErrorKind::InvalidData] {
        assert_eq!(classify::io(&kind.into()), Permanent, "{kind}");
    }
    assert_eq!(
        classify::io(&io::Error::other(Err::<(), _>("busy").throttled().unwrap_err())),
        Throttled
    );
}

#[test]
fn inside_reaches_through_boxes_and_anyhow() {
    let missing = || Err::<(), _>(io::Error::from(ErrorKind::NotFound));
    let in_anyhow = classify::inside(classify::io);
    assert_eq!(in_anyhow(&missing().context("loading").unwrap_err()), Permanent);
    assert_eq!(in_anyhow(&missing().throttled().context("loading").unwrap_err()), Throttled);
    assert_eq!(in_anyhow(&anyhow::anyhow!("something else")), Transient);

    let wrapped: Box<dyn Error> = io::Error::other("x".parse::<u8>().unwrap_err()).into();
    assert_eq!(classify::inside(|_: &std::num::ParseIntError| Permanent)(&wrapped), Permanent);
}

/// The class of reading a number from a server that sends `response`, then hangs up or stalls.
async fn class_of_response(
    response: &'static str,
    stalls: bool,
    client: reqwest::ClientBuilder,
) -> ErrorClass {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            assert!(socket.read(&mut [0; 1024]).await.unwrap() > 0);
            socket.write_all(response.as_bytes()).await.unwrap();
            if stalls {
                std::future::pending::<()>().await;
            }
        }
    });
    let client = client.no_proxy().build().unwrap();
    let number = async { client.get(url).send().await?.error_for_status()?.json::<u8>().await };
    classify::reqwest(&number.await.unwrap_err())
}

const CUT_OFF: &str = "HTTP/1.1 200 X\r\ncontent-length: 9\r\n\r\n1";

#[tokio::test]
async fn reqwest_errors_from_a_real_server() {
    for (response, expected) in [
        ("HTTP/1.1 503 X\r\ncontent-length: 0\r\n\r\n", Overloaded),
        ("HTTP/1.1 429 X\r\ncontent-length: 0\r\n\r\n", Throttled),
        ("HTTP/1.1 400 X\r\ncontent-length: 0\r\n\r\n", Permanent),
        ("HTTP/1.1 200 X\r\ncontent-length: 3\r\n\r\nabc", Permanent),
        ("HTTP/1.1 200 X\r\ntransfer-encoding: chunked\r\n\r\n1\r\n1\r\nzz\r\n", Transient),
        ("HTTP/1.1 302 X\r\nlocation: /\r\nconnection: close\r\n\r\n", Permanent),
        (CUT_OFF, Transient),
        ("", Transient),
    ] {
        // reqwest wraps a body's errors differently when the client has a timeout.
        for client in [reqwest::Client::builder(), reqwest::Client::builder().timeout(secs(60))] {
            assert_eq!(class_of_response(response, false, client).await, expected, "{response:?}");
        }
    }
    assert_eq!(classify::reqwest(&reqwest::get("no url").await.unwrap_err()), Permanent);
}

#[tokio::test]
async fn reqwest_timeouts_are_transient_before_the_head_and_in_the_body() {
    for response in ["", CUT_OFF] {
        let client = reqwest::Client::builder().timeout(Duration::from_millis(50));
        assert_eq!(class_of_response(response, true, client).await, Transient, "{response:?}");
    }
}

#[tokio::test]
async fn a_failed_reqwest_lookup_is_transient() {
    struct Unknown;
    impl reqwest::dns::Resolve for Unknown {
        fn resolve(&self, _: reqwest::dns::Name) -> reqwest::dns::Resolving {
            Box::pin(async { Err("no such name".into()) })
        }
    }
    let client = reqwest::Client::builder().no_proxy().dns_resolver(Unknown).build().unwrap();
    let error = client.get("http://localhost/").send().await.unwrap_err();
    assert_eq!(classify::reqwest(&error), Transient);
}
