use retry_runtime::{Retries, RetryPolicy};
use std::{convert::Infallible, io, time::Duration};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::{net::TcpStream, time::Instant};

const MINUTE: Duration = Duration::from_secs(60);

pub async fn watch(address: &str, mut handle: impl FnMut(String)) -> io::Error {
    let policy = RetryPolicy::exponential_backoff(3, Duration::from_secs(1), MINUTE);
    let mut retries = Retries::new(policy);
    loop {
        let start = Instant::now();
        let Err(error) = follow(address, &mut handle).await;
        if start.elapsed() > MINUTE {
            retries.progressed();
        }
        let Ok(wait) = retries.failed_with(&error) else { return error };
        wait.await;
    }
}

async fn follow(address: &str, mut handle: impl FnMut(String)) -> io::Result<Infallible> {
    let mut lines = BufReader::new(TcpStream::connect(address).await?).lines();
    loop {
        handle(lines.next_line().await?.ok_or(io::ErrorKind::UnexpectedEof)?);
    }
}
