//! `cancel` ends an hour-long wait at shutdown, and lets a running attempt finish.
//!
//! ```toml
//! [dependencies]
//! retry-runtime = { git = "<URL>" }
//! tokio = { version = "1", features = ["macros", "rt-multi-thread", "time"] }
//! tokio-util = "0.7"
//! ```

use retry_runtime::fixed_delay_retry;
use std::time::Duration;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

#[fixed_delay_retry(-1, "1h", cancel = shutdown.cancelled())]
async fn upload(
    name: &str,
    takes: Duration,
    works: bool,
    shutdown: &CancellationToken,
) -> Result<(), String> {
    sleep(takes).await;
    if works { Ok(()) } else { Err(format!("{name} was refused")) }
}

#[tokio::main]
async fn main() {
    let shutdown = CancellationToken::new();
    // A service would wait for `tokio::signal::ctrl_c()` here.
    let signal = async {
        sleep(Duration::from_millis(200)).await;
        println!("shutting down");
        shutdown.cancel();
    };
    let (waiting, running, ()) = tokio::join!(
        upload("a.png", Duration::ZERO, false, &shutdown),
        upload("b.png", Duration::from_millis(400), true, &shutdown),
        signal,
    );
    println!("the call that was waiting: {waiting:?}");
    println!("the call that was running: {running:?}");
}
