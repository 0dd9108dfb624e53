//! Compressed bodies: whole, cut off and wrong.

use crate::client::{Client, with};
use crate::server::{Reply, Server, answer_and_hang_up};
use crate::setup::setups;
use retry_runtime::ErrorClass::{Permanent, Transient};
use retry_runtime::{Classify, HttpError, ResponseExt};

pub const TEXT: &str = "hello, hello, hello";

/// `TEXT` in each encoding, as one stored block between the format's header and trailer.
pub fn encodings() -> [(&'static str, Vec<u8>); 4] {
    let around = |header: &[u8], trailer: &[u8]| [header, TEXT.as_bytes(), trailer].concat();
    [
        (
            "gzip",
            around(
                b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x04\x03\x01\x13\x00\xec\xff",
                b"\x9f\xa1\xca\x09\x13\x00\x00\x00",
            ),
        ),
        ("deflate", around(b"\x78\x01\x01\x13\x00\xec\xff", b"\x44\x28\x06\xd5")),
        ("br", around(b"\x0b\x09\x80", b"\x03")),
        ("zstd", around(b"\x28\xb5\x2f\xfd\x20\x13\x99\x00\x00", b"")),
    ]
}

fn reply(status: u16, encoding: &str, body: &[u8]) -> Reply {
    Reply::new(status).header("content-encoding", encoding).body(body)
}

#[tokio::test]
async fn a_whole_body_is_read_also_from_an_error() {
    for setup in setups() {
        let client = Client::new(setup);
        for (encoding, body) in encodings() {
            let server = Server::start(setup, [200, 400].map(|s| reply(s, encoding, &body))).await;
            assert_eq!(client.get(&server.url).await.unwrap(), TEXT, "{encoding}");
            let error = with!(client, {
                let response = client.get(&server.url).send().await.unwrap();
                response.check_status_with_body().await.unwrap_err()
            });
            assert_eq!(error.body(), Some(TEXT), "{encoding}");
        }
    }
}

#[tokio::test]
async fn a_body_whose_connection_breaks_is_transient() {
    for setup in setups() {
        let client = Client::new(setup);
        for (encoding, body) in encodings() {
            let half = reply(200, encoding, &body[..body.len() / 2]).unfinished();
            let server = Server::start(setup, [half]).await;
            let error = with!(client, {
                let response = client.get(&server.url).send().await.unwrap();
                server.cut_off();
                HttpError::from(response.text().await.unwrap_err())
            });
            assert_eq!(error.classify(), Transient, "{encoding}: {error:?}");
        }
    }
}

/// Without a length, HTTP/1.1 cannot tell a broken connection from the end. Only the decoder can.
#[tokio::test]
async fn a_body_without_a_length_that_ends_at_any_byte_is_transient() {
    for setup in setups().filter(|setup| !setup.http2 && setup.tls.is_none()) {
        let client = Client::new(setup);
        for (encoding, body) in encodings() {
            let head = format!("HTTP/1.1 200 OK\r\ncontent-encoding: {encoding}\r\n\r\n");
            for length in 1..body.len() {
                let address = answer_and_hang_up([head.as_bytes(), &body[..length]].concat()).await;
                let error = client.get(&format!("http://{address}")).await.unwrap_err();
                assert_eq!(error.classify(), Transient, "{length} of {encoding}: {error:?}");
            }
        }
    }
}

#[tokio::test]
async fn a_complete_body_that_does_not_decode_is_permanent() {
    for setup in setups() {
        let client = Client::new(setup);
        let mut replies =
            encodings().map(|(encoding, _)| reply(200, encoding, &[0xff; 40])).to_vec();
        // These two have a checksum.
        for (encoding, mut body) in encodings().into_iter().take(2) {
            body[20] ^= 1;
            replies.push(reply(200, encoding, &body));
        }
        let server = Server::start(setup, replies).await;
        while server.replies_left() > 0 {
            let error = client.get(&server.url).await.unwrap_err();
            assert_eq!(error.classify(), Permanent, "{error:?}");
        }
    }
}
