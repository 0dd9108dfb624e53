use retry_runtime::{exponential_backoff_retry, fixed_delay_retry, retry};

#[fixed_delay_retry(4, "10s", timeout)]
async fn no_value() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", timeout =, catch_panics)]
async fn empty_value() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", timeout("1s"))]
async fn as_list() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", catch_panics = true)]
async fn flag_with_value() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", keep = a)]
async fn keep_with_value() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", keep(self.a))]
async fn keep_a_field() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", keep(a))]
async fn keep_nothing() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", keep(steam))]
fn keep_misspelt(stream: u8) -> Result<u8, ()> {
    Ok(stream)
}

#[fixed_delay_retry(4, "10s", context = "ctx")]
async fn quoted_context() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", crate = "again")]
async fn quoted_crate() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", timeout = 30)]
async fn bare_timeout() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", jitter = "full")]
async fn quoted_jitter() -> Result<(), ()> {
    Ok(())
}

#[exponential_backoff_retry(5, "1s", "1m", multiplier = "2")]
async fn quoted_multiplier() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", multiplier = 2.0)]
async fn fixed_multiplier() -> Result<(), ()> {
    Ok(())
}

#[retry(POLICY, multiplier = 2.0)]
async fn policy_multiplier() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", on_timeout = || ())]
async fn lone_on_timeout() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", retry_if = true)]
async fn literal_hook() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", fallback = async |_| Ok(()))]
async fn one_parameter() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", retry_if = async |_| true)]
async fn async_hook() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", next_delay = |event| async { event.delay() })]
async fn hook_returns_future() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", timeout = "1s")]
fn blocking_timeout() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", cancel = stop())]
fn blocking_cancel() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", fallback = async |_, _| Ok(()))]
fn blocking_async_fallback() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", fallback = |_, _| async { Ok(()) })]
fn blocking_fallback_future() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", deadline = "1s")]
fn blocking_deadline() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", on_retry = async |_| ())]
fn blocking_async_on_retry() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", deadline = 10)]
async fn bare_deadline() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", progress = received.len())]
async fn restored_progress(mut received: Vec<u8>) -> Result<(), ()> {
    received.push(1);
    Ok(())
}

#[fixed_delay_retry(4, "10s", progress = || 1)]
async fn progress_closure() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", on_retry = |_| index += 1)]
async fn hook_changes_restored(mut index: usize) -> Result<usize, ()> {
    Ok(index)
}

#[fixed_delay_retry(4, "10s", map_err = |error| error)]
async fn map_err_without_stop() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", level = "quiet")]
async fn unknown_level() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", level = Level::DEBUG)]
async fn level_expression() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", name = 7)]
async fn numeric_name() -> Result<(), ()> {
    Ok(())
}

fn main() {}
