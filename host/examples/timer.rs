//! A timer whose handler succeeds once `retry_count` reaches 2. Stop it with Ctrl-C.
//!
//! It runs every five minutes, or on the schedule given: `cargo run -p retry-host-tests --example timer -- 30s`.
//!
//! ```toml
//! [dependencies]
//! anyhow = "1"
//! jiff = "1"
//! retry-host = { git = "<URL>" }
//! retry-runtime = { git = "<URL>" }
//! tokio = { version = "1", features = ["macros", "rt-multi-thread", "signal"] }
//! ```

use retry_host::{BoxError, Timer, TimerContext, TimerSchedule};
use retry_runtime::fixed_delay_retry;

#[fixed_delay_retry(4, "00:00:10", context = ctx)]
async fn report(timer: TimerContext) -> Result<(), BoxError> {
    let scheduled = jiff::Timestamp::try_from(timer.scheduled())?;
    if ctx.retry_count() < 2 {
        println!("the run of {scheduled:.0} fails at retry_count {}", ctx.retry_count());
        return Err("not yet".into());
    }
    println!("the run of {scheduled:.0} succeeds at retry_count {}", ctx.retry_count());
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let schedule: TimerSchedule =
        std::env::args().nth(1).as_deref().unwrap_or("0 */5 * * * *").parse()?;
    println!("running on {schedule}");
    let timer = Timer::builder("report", schedule, report).start().await?;
    tokio::signal::ctrl_c().await?;
    Ok(timer.shutdown().await?)
}
