//! An annotated handler calls a real HTTP server that fails twice.
//!
//! ```toml
//! [dependencies]
//! reqwest = { version = "0.13", default-features = false }
//! retry-runtime = { git = "<URL>", features = ["reqwest-0-13"] }
//! tokio = { version = "1", features = ["macros", "rt-multi-thread"] }
//! ```

use retry_runtime::{HttpError, ResponseExt, exponential_backoff_retry};
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpListener;

#[exponential_backoff_retry(5, "500ms", "00:00:10",
    context = ctx,
    on_retry = |event| println!("  waiting {:.2?}", event.delay()))]
async fn fetch(client: &reqwest::Client, url: String) -> Result<String, HttpError> {
    let response = client.get(url).send().await?;
    println!("attempt {}: {}", ctx.retry_count() + 1, response.status());
    Ok(response.check_status()?.text().await?)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}", listener.local_addr()?);
    std::thread::spawn(move || fail_twice(&listener).expect("the server stopped"));

    let client = reqwest::Client::builder().no_proxy().build()?;
    println!("the server said: {}", fetch(&client, url).await?);
    Ok(())
}

/// Answers three requests, the first two with an error.
fn fail_twice(listener: &TcpListener) -> io::Result<()> {
    for status in ["503 Service Unavailable", "503 Service Unavailable", "200 OK"] {
        let (mut stream, _) = listener.accept()?;
        // A blank line ends the request.
        for line in BufReader::new(&stream).lines() {
            if line?.is_empty() {
                break;
            }
        }
        let headers = "connection: close\r\ncontent-length: 5";
        stream.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\nhello").as_bytes())?;
    }
    Ok(())
}
