//! A scripted HTTP/1.1 server on loopback, which can break off an answer.

use std::sync::{Arc, Mutex};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

#[derive(Clone, Default)]
pub struct Request {
    head: String,
    pub body: String,
}

impl Request {
    async fn read(connection: &mut BufReader<TcpStream>) -> Self {
        let mut request = Self::default();
        while connection.read_line(&mut request.head).await.unwrap() > "\r\n".len() {}
        let length = request.header("content-length").parse().unwrap_or(0);
        connection.take(length).read_to_string(&mut request.body).await.unwrap();
        request
    }

    pub fn path(&self) -> &str {
        self.head.split(' ').nth(1).unwrap()
    }

    /// Empty if the header is missing.
    pub fn header(&self, name: &str) -> &str {
        let value = |line| str::strip_prefix(line, name)?.strip_prefix(": ");
        self.head.lines().find_map(value).unwrap_or_default()
    }
}

pub struct Reply {
    head: String,
    body: String,
}

impl Reply {
    pub fn new(status: u16, body: &str) -> Self {
        let length = body.len();
        let head = format!("HTTP/1.1 {status} \r\nconnection: close\r\ncontent-length: {length}");
        Self { head, body: body.to_owned() }
    }

    pub fn with_header(self, line: &str) -> Self {
        Self { head: format!("{}\r\n{line}", self.head), ..self }
    }

    pub fn cut_after(mut self, bytes: usize) -> Self {
        self.body.truncate(bytes);
        self
    }
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// `reply` is given each request and its number, from 1.
    pub async fn start(reply: fn(usize, &Request) -> Reply) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = Arc::clone(&requests);
        tokio::spawn(async move {
            for number in 1.. {
                let mut connection = BufReader::new(listener.accept().await.unwrap().0);
                let request = Request::read(&mut connection).await;
                let Reply { head, body } = reply(number, &request);
                seen.lock().unwrap().push(request);
                connection.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await.unwrap();
            }
        });
        Self { url, requests }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}
