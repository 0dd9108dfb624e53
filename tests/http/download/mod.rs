//! `Download` against servers that break off, misplace parts and change the file.

mod answers;
mod calls;
mod origin;
mod random;

use crate::client::{Client, with};
use crate::setup::setups;
use retry_runtime::{Download, HttpError, Retries, RetryPolicy};
use std::sync::LazyLock;
use std::time::Duration;

const FILE: &str = "0123456789";
const TAG: &str = "\"v1\"";

/// A client of each version that the raw server can speak to. That server closes each connection,
/// so tests can share them.
static CLIENTS: LazyLock<Vec<Client>> = LazyLock::new(|| {
    let setups = setups().filter(|setup| !setup.http2);
    #[cfg(feature = "protocols")]
    let setups = setups.filter(|setup| setup.tls.is_none());
    setups.map(Client::new).collect()
});

fn download(client: &Client, url: &str, retries: i64) -> Download {
    let retries = Retries::new(RetryPolicy::fixed_delay(retries, Duration::ZERO));
    with!(client, Download::new(client.get(url), retries))
}

/// All that it gives, and how it ends.
async fn read(body: &mut Download) -> (String, Result<(), HttpError>) {
    let mut text = String::new();
    loop {
        match body.chunk().await {
            Ok(Some(chunk)) => {
                assert!(!chunk.is_empty());
                text += &String::from_utf8_lossy(&chunk);
            }
            end => return (text, end.map(drop)),
        }
    }
}
