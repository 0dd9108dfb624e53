//! A server that writes HTTP/1.1 byte for byte, so that it can break any rule.

use std::fmt::Display;
use std::sync::{Arc, Mutex};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

#[derive(Clone, Debug)]
pub struct Request(String);

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// The first byte of its range.
    pub fn from(&self) -> Option<usize> {
        Some(self.header("range")?.strip_prefix("bytes=")?.strip_suffix('-')?.parse().unwrap())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framing {
    Length,
    Chunks,
    /// The body ends when the connection does.
    Close,
}

#[derive(Clone, Debug)]
pub struct Answer {
    head: String,
    body: Vec<u8>,
    framing: Framing,
    cut: Option<usize>,
}

impl Answer {
    pub fn new(status: u16, body: impl AsRef<[u8]>) -> Self {
        let head = format!("HTTP/1.1 {status} \r\nconnection: close");
        Self { head, body: body.as_ref().to_vec(), framing: Framing::Length, cut: None }
    }

    pub fn header(self, name: &str, value: impl Display) -> Self {
        Self { head: format!("{}\r\n{name}: {value}", self.head), ..self }
    }

    pub fn range(self, range: impl Display) -> Self {
        self.header("content-range", format_args!("bytes {range}"))
    }

    pub fn framed(self, framing: Framing) -> Self {
        Self { framing, ..self }
    }

    /// Hangs up after this many bytes of the body.
    pub fn cut(self, bytes: usize) -> Self {
        Self { cut: Some(bytes), ..self }
    }

    fn into_bytes(self) -> Vec<u8> {
        let sent = &self.body[..self.cut.unwrap_or(usize::MAX).min(self.body.len())];
        let (header, body) = match self.framing {
            Framing::Length => (format!("content-length: {}\r\n", self.body.len()), sent.to_vec()),
            Framing::Close => (String::new(), sent.to_vec()),
            Framing::Chunks => {
                let chunks = sent.chunks(3).chain(self.cut.is_none().then_some(&[][..]));
                let framed = |chunk: &[u8]| {
                    [format!("{}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat()
                };
                ("transfer-encoding: chunked\r\n".into(), chunks.flat_map(framed).collect())
            }
        };
        [format!("{}\r\n{header}\r\n", self.head).into_bytes(), body].concat()
    }
}

pub struct Origin {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    task: JoinHandle<()>,
}

impl Origin {
    pub async fn start(mut answer: impl FnMut(&Request) -> Answer + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = Arc::clone(&requests);
        let task = tokio::spawn(async move {
            loop {
                let mut connection = BufReader::new(listener.accept().await.unwrap().0);
                let mut request = Request(String::new());
                while connection.read_line(&mut request.0).await.unwrap() > "\r\n".len() {}
                let bytes = answer(&request).into_bytes();
                seen.lock().unwrap().push(request);
                connection.write_all(&bytes).await.unwrap();
            }
        });
        Self { url, requests, task }
    }

    /// Gives each answer once, and then 410.
    pub async fn scripted(answers: impl IntoIterator<Item = Answer>) -> Self {
        let mut answers = Vec::from_iter(answers).into_iter();
        Self::start(move |_| answers.next().unwrap_or(Answer::new(410, ""))).await
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Origin {
    fn drop(&mut self) {
        self.task.abort();
    }
}
