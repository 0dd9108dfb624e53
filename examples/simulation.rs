//! What a budget, a breaker and a hedge buy, in a seeded simulation on tokio's paused clock.
//! It prints two tables. Given a path, it also draws them there.
//!
//! ```toml
//! [dependencies]
//! anyhow = "1"
//! fastrand = "2"
//! plotters = { version = "0.3", default-features = false, features = ["line_series", "svg_backend"] }
//! retry-runtime = { git = "<URL>" }
//! tokio = { version = "1", features = ["macros", "rt", "test-util"] }
//! ```

use plotters::coord::Shift;
use plotters::prelude::*;
use retry_runtime::{CircuitBreaker, RetryBudget, exponential_backoff_retry, fixed_delay_retry};
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

const SECONDS: u32 = 70;
const CALLS_A_SECOND: u32 = 100;
const OUTAGE: Range<Duration> = Duration::from_secs(10)..Duration::from_secs(20);

/// Works off 500 requests a second, in order, also those whose client has given up. During the
/// outage it stands still, and its queue grows.
struct Queued {
    start: Instant,
    busy_until: Mutex<Duration>,
    arrivals: Mutex<Vec<Duration>>,
}

impl Queued {
    async fn request(&self) -> io::Result<()> {
        let done = {
            let (now, mut busy_until) = (self.start.elapsed(), self.busy_until.lock().unwrap());
            self.arrivals.lock().unwrap().push(now);
            let turn = now.max(*busy_until);
            *busy_until = if OUTAGE.contains(&turn) { OUTAGE.end } else { turn };
            *busy_until += Duration::from_millis(2);
            *busy_until
        };
        sleep_until(self.start + done).await;
        Ok(())
    }
}

static BUDGET: RetryBudget = RetryBudget::new(20, 0.1);
static BREAKER: CircuitBreaker = CircuitBreaker::new();

#[exponential_backoff_retry(3, "100ms", "2s", timeout = "1s")]
async fn plain(server: Arc<Queued>) -> io::Result<()> {
    server.request().await
}

#[exponential_backoff_retry(3, "100ms", "2s", timeout = "1s", budget = &BUDGET)]
async fn with_budget(server: Arc<Queued>) -> io::Result<()> {
    server.request().await
}

#[exponential_backoff_retry(3, "100ms", "2s", timeout = "1s", breaker = &BREAKER)]
async fn with_breaker(server: Arc<Queued>) -> io::Result<()> {
    server.request().await
}

/// Prints a row, and returns the requests in each second.
async fn outage<F>(name: &'static str, call: fn(Arc<Queued>) -> F) -> Series
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let start = Instant::now();
    let server =
        Arc::new(Queued { start, busy_until: Mutex::default(), arrivals: Mutex::default() });
    let mut calls = JoinSet::new();
    for _ in 0..SECONDS * CALLS_A_SECOND {
        let call = call(Arc::clone(&server));
        calls.spawn(async move { call.await.err().map(|_| start.elapsed()) });
        sleep(Duration::from_secs(1) / CALLS_A_SECOND).await;
    }
    let failures: Vec<Duration> = calls.join_all().await.into_iter().flatten().collect();
    let recovery =
        failures.iter().max().map_or(Duration::ZERO, |last| last.saturating_sub(OUTAGE.end));

    let arrivals = server.arrivals.lock().unwrap();
    let in_outage = arrivals.iter().filter(|time| OUTAGE.contains(time)).count();
    let load = (0..SECONDS).map(|second| {
        let requests = arrivals.iter().filter(|time| time.as_secs() == u64::from(second));
        (f64::from(second), requests.map(|_| 1.0).sum())
    });
    println!("| {name} | {in_outage} | {:.1} s | {} |", recovery.as_secs_f64(), failures.len());
    (name, load.collect())
}

/// Answers in 10 to 30 ms, but one request in 25 takes up to a second.
async fn long_tailed(requests: &Mutex<u32>) -> io::Result<()> {
    *requests.lock().unwrap() += 1;
    let longest = if fastrand::u8(..25) == 0 { 1000 } else { 30 };
    sleep(Duration::from_millis(fastrand::u64(10..=longest))).await;
    Ok(())
}

#[fixed_delay_retry(3, "100ms", hedge = "35ms")]
async fn hedged(requests: &Mutex<u32>) -> io::Result<()> {
    long_tailed(requests).await
}

/// Prints a row, and returns the milliseconds at each percentile from the 90th.
async fn tail(
    name: &'static str,
    call: impl AsyncFn(&Mutex<u32>) -> io::Result<()>,
) -> io::Result<Series> {
    const CALLS: u16 = 20_000;
    let (requests, mut times) = (Mutex::new(0), Vec::new());
    for _ in 0..CALLS {
        let start = Instant::now();
        call(&requests).await?;
        times.push(start.elapsed().as_secs_f64() * 1000.0);
    }
    times.sort_by(f64::total_cmp);
    let at = |per_mille: u16| times[usize::from(CALLS / 1000 * per_mille)];
    let extra = f64::from(*requests.lock().unwrap()) / f64::from(CALLS) * 100.0 - 100.0;
    println!(
        "| {name} | {:.0} ms | {:.0} ms | {:.0} ms | {extra:.1}% |",
        at(500),
        at(990),
        at(999)
    );
    Ok((name, (900..1000).map(|per_mille| (f64::from(per_mille) / 10.0, at(per_mille))).collect()))
}

type Series = (&'static str, Vec<(f64, f64)>);

fn draw(
    area: &DrawingArea<SVGBackend<'_>, Shift>,
    [(x_name, x), (y_name, y)]: [(&str, Range<f64>); 2],
    legend: SeriesLabelPosition,
    series: Vec<Series>,
) -> anyhow::Result<()> {
    let mut chart = ChartBuilder::on(area)
        .margin(16)
        .x_label_area_size(44)
        .y_label_area_size(64)
        .build_cartesian_2d(x, y)?;
    let whole = |value: &f64| format!("{value:.0}");
    chart
        .configure_mesh()
        .x_desc(x_name)
        .y_desc(y_name)
        .y_labels(6)
        .x_label_formatter(&whole)
        .y_label_formatter(&whole)
        .label_style(("sans-serif", 16))
        .max_light_lines(0)
        .draw()?;
    let colours = [RGBColor(213, 94, 0), RGBColor(0, 114, 178), RGBColor(0, 158, 115)];
    for ((name, points), colour) in series.into_iter().zip(colours) {
        let style = colour.stroke_width(2);
        chart
            .draw_series(LineSeries::new(points, style))?
            .label(name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    let mut labels = chart.configure_series_labels();
    labels.position(legend).label_font(("sans-serif", 16)).background_style(WHITE).draw()?;
    Ok(())
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> anyhow::Result<()> {
    fastrand::seed(1);
    println!(
        "| | requests during the outage | time to recover | failed calls |\n|---|--:|--:|--:|"
    );
    let loads = vec![
        outage("plain retries", plain).await,
        outage("with a budget", with_budget).await,
        outage("with a breaker", with_breaker).await,
    ];
    println!("\n| | median | 99th percentile | 99.9th | extra requests |\n|---|--:|--:|--:|--:|");
    let tails =
        vec![tail("without a hedge", long_tailed).await?, tail("with a hedge", hedged).await?];

    let Some(path) = std::env::args_os().nth(1) else { return Ok(()) };
    let area = SVGBackend::new(&path, (720, 640)).into_drawing_area();
    area.fill(&WHITE)?;
    let (top, bottom) = area.split_vertically(320);
    let time = ("seconds; the server is down from 10 to 20", 0.0..f64::from(SECONDS));
    draw(&top, [time, ("requests a second", 0.0..500.0)], SeriesLabelPosition::UpperRight, loads)?;
    let axes = [("percentile", 90.0..100.0), ("time of a call, ms", 0.0..1000.0)];
    draw(&bottom, axes, SeriesLabelPosition::UpperLeft, tails)?;
    Ok(area.present()?)
}
