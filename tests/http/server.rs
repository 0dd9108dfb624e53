//! A server that gives prepared replies.

#[cfg(feature = "protocols")]
use crate::certificates::{self, Certificate};
use crate::setup::Setup;
use axum::Router;
use axum::body::Body;
use axum::http::{Response, Version};
use futures_util::{StreamExt, stream};
use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::sync::Notify;

#[derive(Clone, Default)]
pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, Vec<u8>)>,
    body: Vec<u8>,
    unfinished: bool,
}

impl Reply {
    pub fn new(status: u16) -> Self {
        Self { status, ..Self::default() }
    }

    pub fn header(mut self, name: &'static str, value: impl AsRef<[u8]>) -> Self {
        self.headers.push((name, value.as_ref().to_vec()));
        self
    }

    pub fn body(self, body: impl AsRef<[u8]>) -> Self {
        Self { body: body.as_ref().to_vec(), ..self }
    }

    /// After its body the reply stalls, until `Server::cut_off`.
    pub fn unfinished(self) -> Self {
        Self { unfinished: true, ..self }
    }

    fn into_response(self, cut: Arc<Notify>) -> Response<Body> {
        let mut response = Response::builder().status(self.status);
        for (name, value) in self.headers {
            response = response.header(name, value);
        }
        let body = if self.unfinished {
            let end = stream::once(async move {
                cut.notified().await;
                Err(io::Error::other("cut off"))
            });
            Body::from_stream(stream::iter([Ok(self.body)]).chain(end))
        } else {
            Body::from(self.body)
        };
        response.body(body).unwrap()
    }
}

pub struct Server {
    pub url: String,
    replies: Arc<Mutex<VecDeque<Reply>>>,
    cut: Arc<Notify>,
}

impl Server {
    /// Gives each reply once, in order.
    pub async fn start(setup: Setup, replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Arc::new(Mutex::new(VecDeque::from_iter(replies)));
        let cut = Arc::new(Notify::new());
        let app = Router::new().fallback({
            let (replies, cut) = (replies.clone(), cut.clone());
            async move |version: Version, _body: axum::body::Bytes| {
                assert_eq!(version, if setup.http2 { Version::HTTP_2 } else { Version::HTTP_11 });
                let reply = replies.lock().unwrap().pop_front().expect("one request too many");
                reply.into_response(cut)
            }
        });
        #[cfg(feature = "protocols")]
        if setup.tls.is_some() {
            return Self { url: certificates::serve(Certificate::Good, app).await, replies, cut };
        }
        Self { url: testkit::loopback::serve(app).await.unwrap(), replies, cut }
    }

    pub fn replies_left(&self) -> usize {
        self.replies.lock().unwrap().len()
    }

    /// Breaks the connection, or HTTP/2's stream, of the unfinished reply.
    pub fn cut_off(&self) {
        self.cut.notify_one();
    }
}

/// Answers whatever a client sends first with `bytes`, and hangs up. Returns the host and port.
pub async fn answer_and_hang_up(bytes: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            assert!(socket.read(&mut [0; 8192]).await.unwrap() > 0);
            socket.write_all(&bytes).await.unwrap();
        }
    });
    address
}
