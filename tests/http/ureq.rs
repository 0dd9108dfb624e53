//! `classify::ureq`, on the errors that real servers cause.

use crate::server::answer_and_hang_up;
use retry_runtime::ErrorClass::{Overloaded, Permanent, Throttled, Transient};
use retry_runtime::{ErrorClass, classify};
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket};
use ureq::config::ConfigBuilder;
use ureq::typestate::AgentScope;
use ureq::{Agent, Error};

fn config() -> ConfigBuilder<AgentScope> {
    Agent::config_builder().proxy(None)
}

/// The classes of reading a short body as text, and as a JSON number.
async fn classes(config: ConfigBuilder<AgentScope>, url: String) -> [Option<ErrorClass>; 2] {
    let read = move || {
        let agent = config.build().new_agent();
        let body =
            || Ok::<_, Error>(agent.get(&url).call()?.into_body().into_with_config().limit(64));
        let text = body().and_then(ureq::BodyWithConfig::read_to_string).err();
        let number = body().and_then(ureq::BodyWithConfig::read_json::<u8>).err();
        println!("{text:?} {number:?}");
        [text, number].map(|error| error.as_ref().map(classify::ureq))
    };
    tokio::task::spawn_blocking(read).await.unwrap()
}

async fn classes_of(response: impl Into<Vec<u8>>) -> [Option<ErrorClass>; 2] {
    classes(config(), format!("http://{}", answer_and_hang_up(response.into()).await)).await
}

const CUT_OFF: &str = "HTTP/1.1 200 X\r\ncontent-length: 9\r\n\r\n1";

#[tokio::test]
async fn a_response_that_is_an_error_or_is_broken() {
    let too_long = format!("HTTP/1.1 200 X\r\nconnection: close\r\n\r\n{}1", " ".repeat(99));
    for (response, class) in [
        ("HTTP/1.1 503 X\r\nconnection: close\r\n\r\n", Overloaded),
        ("HTTP/1.1 429 X\r\nconnection: close\r\n\r\n", Throttled),
        ("HTTP/1.1 404 X\r\nconnection: close\r\n\r\n", Permanent),
        (
            "HTTP/1.1 302 X\r\nlocation: /\r\nconnection: close\r\ncontent-length: 0\r\n\r\n",
            Permanent,
        ),
        ("HTTP/1.1 302 X\r\nconnection: close\r\ncontent-length: 0\r\n\r\n", Permanent),
        (&too_long, Permanent),
        ("HTTP/1.1 200 X\r\ntransfer-encoding: chunked\r\n\r\n1\r\n1\r\nzz\r\n", Transient),
        ("HTTP/1.1 200 X\r\ntransfer-encoding: chunked\r\n\r\n2\r\n1", Transient),
        ("HTTP/1.1 200 X\r\ntransfer-encoding: chunked\r\n\r\n1\r\n1\r\n2", Transient),
        (CUT_OFF, Transient),
        ("not HTTP\r\n\r\n", Transient),
        ("HTTP/1.1 2", Transient),
        ("", Transient),
    ] {
        assert_eq!(classes_of(response).await, [Some(class); 2], "{response:?}");
    }
    let whole = |body: &[u8]| {
        [b"HTTP/1.1 200 X\r\nconnection: close\r\ncontent-length: 3\r\n\r\n", body].concat()
    };
    assert_eq!(classes_of(whole(b"abc")).await, [None, Some(Permanent)]);
    assert_eq!(classes_of(whole(b"\xff\xff\xff")).await, [Some(Permanent); 2]);
}

#[tokio::test]
async fn a_request_that_is_at_fault_or_cannot_connect() {
    // It is bound, so that no other test takes its port, but does not listen.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", closed.local_addr().unwrap());
    assert_eq!(classes(config(), url.clone()).await, [Some(Transient); 2]);
    assert_eq!(classes(config().https_only(true), url).await, [Some(Permanent); 2]);
    for bad in ["not a URL", "/path", "ftp://127.0.0.1"] {
        assert_eq!(classes(config(), bad.into()).await, [Some(Permanent); 2], "{bad}");
    }
}

#[tokio::test]
async fn a_timeout_before_the_head_or_in_the_body() {
    for response in ["", CUT_OFF] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            let mut open = Vec::new();
            while let Ok((mut socket, _)) = listener.accept().await {
                socket.write_all(response.as_bytes()).await.unwrap();
                open.push(socket);
            }
        });
        let hasty = config().timeout_global(Some(Duration::from_millis(100)));
        assert_eq!(classes(hasty, url).await, [Some(Transient); 2], "{response:?}");
    }
}

#[cfg(feature = "protocols")]
#[tokio::test]
async fn a_compressed_body_that_ends_early_or_is_corrupt() {
    let (_, gzip) =
        crate::compression::encodings().into_iter().find(|(name, _)| *name == "gzip").unwrap();
    let response = |length: Option<usize>, body: &[u8]| {
        let length =
            length.map(|length| format!("content-length: {length}\r\n")).unwrap_or_default();
        let head = format!(
            "HTTP/1.1 200 X\r\nconnection: close\r\ncontent-encoding: gzip\r\n{length}\r\n"
        );
        [head.as_bytes(), body].concat()
    };
    for length in [None, Some(gzip.len())] {
        assert_eq!(classes_of(response(length, &gzip[..5])).await, [Some(Transient); 2]);
        assert_eq!(classes_of(response(length, &gzip[..12])).await[0], Some(Transient));
    }
    assert_eq!(classes_of(response(Some(20), &[7; 20])).await, [Some(Permanent); 2]);
}

#[cfg(feature = "protocols")]
#[tokio::test]
async fn a_refused_certificate_and_a_handshake_that_is_cut_off() {
    use crate::certificates::{self, Certificate};
    use ureq::tls::{RootCerts, TlsConfig, TlsProvider};

    certificates::install_provider();
    // On these systems native-tls is not OpenSSL.
    let native = cfg!(not(any(windows, target_vendor = "apple"))).then_some(TlsProvider::NativeTls);
    for provider in [TlsProvider::Rustls].into_iter().chain(native) {
        let config = || {
            let root = ureq::tls::Certificate::from_der(certificates::trusted_root());
            config().tls_config(
                TlsConfig::builder()
                    .provider(provider)
                    .root_certs(RootCerts::new_with_certs(&[root]))
                    .build(),
            )
        };
        for certificate in [Certificate::Untrusted, Certificate::Expired, Certificate::WrongName] {
            let url = certificates::serve(certificate, axum::Router::new()).await;
            assert_eq!(classes(config(), url).await, [Some(Permanent); 2], "{certificate:?}");
        }
        for answer in [&b""[..], &[21, 3, 3, 0, 2, 2, 80], b"HTTP/1.1 503 Busy\r\n\r\n"] {
            let url = format!("https://{}", answer_and_hang_up(answer.to_vec()).await);
            assert_eq!(classes(config(), url).await, [Some(Transient); 2], "{answer:?}");
        }
    }
}
