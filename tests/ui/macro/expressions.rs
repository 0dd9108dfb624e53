use retry_runtime::{RetryPolicy, retrying};

const POLICY: RetryPolicy = RetryPolicy::lambda();

async fn read() -> std::io::Result<u8> {
    Ok(1)
}

async fn mistakes(offset: u8) {
    let _ = retrying!(POLICY);
    let _ = retrying!(async { read().await });
    let _ = retrying!(4, async { read().await });
    let _ = retrying!(4, "1s", async { read().await });
    let _ = retrying!(POLICY, async { read().await }, timeout = "1s");
    let _ = retrying!(POLICY, || read());
    let _ = retrying!(POLICY, async || read().await);
    let _ = retrying!(POLICY, read().await);
    let _ = retrying!(POLICY, async { Ok(read().await? + 1) });
    let _ = retrying!(POLICY, keep(offset), async { read().await });
    let _ = retrying!(POLICY, timeout = "1s", { std::fs::read("file") });
    let _ = retrying!(POLICY, timout = "1s", async { read().await });
}

fn main() {}
