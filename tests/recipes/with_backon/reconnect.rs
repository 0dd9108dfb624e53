use backon::{BackoffBuilder, ExponentialBuilder};
use std::{convert::Infallible, io, time::Duration};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::{net::TcpStream, time::Instant};

const MINUTE: Duration = Duration::from_secs(60);

pub async fn watch(address: &str, mut handle: impl FnMut(String)) -> io::Error {
    let builder = ExponentialBuilder::new().with_max_delay(MINUTE).with_jitter();
    let mut backoff = builder.build();
    loop {
        let start = Instant::now();
        let Err(error) = follow(address, &mut handle).await;
        if start.elapsed() > MINUTE {
            backoff = builder.build();
        }
        let Some(wait) = backoff.next() else { return error };
        tracing::warn!(%error, ?wait, "retrying");
        tokio::time::sleep(wait).await;
    }
}

async fn follow(address: &str, mut handle: impl FnMut(String)) -> io::Result<Infallible> {
    let mut lines = BufReader::new(TcpStream::connect(address).await?).lines();
    loop {
        handle(lines.next_line().await?.ok_or(io::ErrorKind::UnexpectedEof)?);
    }
}
