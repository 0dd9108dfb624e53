use retry_runtime::fixed_delay_retry;
use std::io;
use std::time::{Duration, Instant};

#[fixed_delay_retry(2, "10ms", timeout = "10ms", deadline = Instant::now() + Duration::from_secs(60))]
async fn hang(runs: &mut u32) -> io::Result<()> {
    *runs += 1;
    std::future::pending().await
}

fn main() {
    let mut runs = 0;
    let error = futures_executor::block_on(hang(&mut runs)).unwrap_err();
    assert_eq!((error.kind(), runs), (io::ErrorKind::TimedOut, 3));
}
