//! What a limiter buys against servers that throttle, in a seeded simulation on tokio's paused clock.
//! It prints two tables. Given a path, it also draws the first there.
//!
//! ```toml
//! [dependencies]
//! anyhow = "1"
//! fastrand = "2"
//! futures-util = "0.3"
//! plotters = { version = "0.3", default-features = false, features = ["line_series", "svg_backend"] }
//! retry-runtime = { git = "<URL>" }
//! tokio = { version = "1", features = ["macros", "rt", "test-util"] }
//! tower = { version = "0.5", features = ["util"] }
//! tower-resilience-adaptive = "0.14"
//! ```

use futures_util::future::join_all;
use plotters::prelude::*;
use retry_runtime::{Classify, Limiter, exponential_backoff_retry};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::time::{Instant, sleep};
use tower::{Layer, ServiceExt, service_fn};
use tower_resilience_adaptive::{AdaptiveError, AdaptiveLimiterLayer, Aimd};

/// A 429, with or without `Retry-After`.
#[derive(Debug, Classify)]
struct Busy(#[classify(retry_after)] Option<Duration>);

#[derive(Clone, Copy)]
enum Limit {
    /// Tokens a second in each minute. The last rate goes on. It holds a second's tokens.
    Bucket(&'static [u32]),
    /// So many requests in each window of so many seconds.
    Window(u32, u32),
    Concurrency(u32),
    /// Throttles this share of the requests, whatever their rate.
    Random(f64),
}

/// It answers in 10 to 30 ms.
struct Server {
    limit: Limit,
    has_hints: bool,
    start: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    tokens: Option<f64>,
    running: u32,
    arrivals: Vec<f64>,
}

impl Server {
    fn admits(&self) -> Result<(), Busy> {
        let (now, mut state) = (self.start.elapsed(), self.state.lock().unwrap());
        let (time, before) = (now.as_secs_f64(), state.arrivals.last().copied().unwrap_or(0.0));
        state.arrivals.push(time);
        let (tokens, hint) = match self.limit {
            Limit::Bucket(rates) => {
                let minute = usize::try_from(now.as_secs() / 60).unwrap();
                let rate = f64::from(rates[minute.min(rates.len() - 1)]);
                (state.tokens.map_or(rate, |held| rate.min(held + (time - before) * rate)), 1.0)
            }
            Limit::Window(requests, length) => {
                let length = f64::from(length);
                let held = state.tokens.filter(|_| before >= time - time % length);
                (held.unwrap_or(requests.into()), (length - time % length).ceil())
            }
            Limit::Concurrency(most) => (f64::from(most - state.running), 1.0),
            Limit::Random(share) => (f64::from(fastrand::f64() >= share), 1.0),
        };
        let is_admitted = tokens > 0.999_999;
        state.tokens = Some(tokens - f64::from(is_admitted));
        state.running += u32::from(is_admitted);
        is_admitted.then_some(()).ok_or(Busy(self.has_hints.then(|| Duration::from_secs_f64(hint))))
    }

    async fn request(&self) -> Result<(), Busy> {
        let answer = self.admits();
        sleep(Duration::from_millis(fastrand::u64(10..=30))).await;
        self.state.lock().unwrap().running -= u32::from(answer.is_ok());
        answer
    }
}

#[exponential_backoff_retry(5, "100ms", "10s")]
async fn plain(server: &Server) -> Result<(), Busy> {
    server.request().await
}

#[exponential_backoff_retry(5, "100ms", "10s", limiter = limiter)]
async fn limited(server: &Server, limiter: &Limiter) -> Result<(), Busy> {
    server.request().await
}

#[exponential_backoff_retry(5, "100ms", "10s")]
async fn through(
    service: &(impl tower::Service<(), Response = (), Error = AdaptiveError<Busy>> + Clone),
) -> Result<(), Busy> {
    service.clone().oneshot(()).await.map_err(|error| match error {
        AdaptiveError::Service(busy) => busy,
        AdaptiveError::LimitReached => Busy(None),
    })
}

#[derive(Clone, Copy)]
enum Client {
    Plain,
    Adaptive,
    /// So many clients, each with a limiter of its own.
    Limited(usize),
}

#[derive(Clone, Copy)]
struct Run {
    limit: Limit,
    tasks: usize,
    calls: u32,
}

struct Outcome {
    failed: u32,
    seconds: f64,
    arrivals: Vec<f64>,
    /// The calls of the client that made the fewest.
    least_served: u32,
}

impl Run {
    /// Each task makes one call after another, until all are made.
    async fn by(self, client: Client, has_hints: bool) -> anyhow::Result<Outcome> {
        fastrand::seed(1);
        let (start, state) = (Instant::now(), Mutex::default());
        let server = Arc::new(Server { limit: self.limit, has_hints, start, state });
        let shared = Arc::clone(&server);
        // Its latency is in real time, which means nothing here, so only the throttles move it.
        let aimd = Aimd::builder().latency_threshold(Duration::MAX).build()?;
        let adaptive = AdaptiveLimiterLayer::new(aimd).layer(service_fn(move |()| {
            let server = Arc::clone(&shared);
            async move { server.request().await }
        }));
        let clients = if let Client::Limited(clients) = client { clients } else { 1 };
        let limiters: Arc<[Limiter]> = (0..clients).map(|_| Limiter::new()).collect();
        let counts = Arc::new(Mutex::new((self.calls, 0, vec![0; clients])));
        let tasks = (0..self.tasks).map(|task| {
            let (server, adaptive, limiters, counts) =
                (server.clone(), adaptive.clone(), limiters.clone(), counts.clone());
            tokio::spawn(async move {
                let take = || {
                    let left = &mut counts.lock().unwrap().0;
                    left.checked_sub(1).map(|rest| *left = rest)
                };
                while take().is_some() {
                    let result = match client {
                        Client::Plain => plain(&server).await,
                        Client::Adaptive => through(&adaptive).await,
                        Client::Limited(_) => limited(&server, &limiters[task % clients]).await,
                    };
                    let (_, failed, made) = &mut *counts.lock().unwrap();
                    *failed += u32::from(result.is_err());
                    made[task % clients] += 1;
                }
            })
        });
        join_all(tasks).await.into_iter().collect::<Result<(), _>>()?;
        let ((_, failed, made), arrivals) =
            (&*counts.lock().unwrap(), server.state.lock().unwrap().arrivals.clone());
        let least_served = made.iter().copied().min().unwrap_or(0);
        Ok(Outcome {
            failed: *failed,
            seconds: start.elapsed().as_secs_f64(),
            arrivals,
            least_served,
        })
    }

    /// The least time in which the server would answer all calls, or else that of plain retries.
    async fn least(self, has_hints: bool) -> anyhow::Result<f64> {
        let mut left = f64::from(self.calls);
        Ok(match self.limit {
            Limit::Bucket(rates) => {
                left -= f64::from(rates[0]);
                let mut seconds = 0.0;
                for (minute, rate) in rates.iter().map(|rate| f64::from(*rate)).enumerate() {
                    let spent = if minute + 1 < rates.len() {
                        (left / rate).min(60.0)
                    } else {
                        left / rate
                    };
                    (seconds, left) = (seconds + spent, left - spent * rate);
                }
                seconds
            }
            Limit::Window(requests, length) => {
                (left / f64::from(requests) - 1.0) * f64::from(length)
            }
            Limit::Concurrency(most) => left * 0.02 / f64::from(most),
            Limit::Random(_) => self.by(Client::Plain, has_hints).await?.seconds,
        })
    }

    async fn figures(self, outcome: &Outcome, has_hints: bool) -> anyhow::Result<String> {
        let requests = f64::from(u32::try_from(outcome.arrivals.len())?) / f64::from(self.calls);
        Ok(format!(
            "{} | {requests:.2} | {:.2}",
            outcome.failed,
            outcome.seconds / self.least(has_hints).await?
        ))
    }
}

const fn run(limit: Limit, calls: u32) -> Run {
    Run { limit, tasks: 100, calls }
}

const FIFTY: Run = run(Limit::Bucket(&[50]), 3_000);

const SERVERS: [(&str, Run, usize); 14] = [
    ("a bucket of 5 a second", run(Limit::Bucket(&[5]), 1_500), 1),
    ("a bucket of 50 a second", FIFTY, 1),
    ("a bucket of 300 a second", run(Limit::Bucket(&[300]), 18_000), 1),
    ("a bucket of 2,000 a second", run(Limit::Bucket(&[2000]), 120_000), 1),
    ("a bucket of 100, then 10, then 100", run(Limit::Bucket(&[100, 10, 100]), 12_600), 1),
    ("a bucket of 10, then 100", run(Limit::Bucket(&[10, 100]), 6_600), 1),
    ("a bucket of 100, then 20", run(Limit::Bucket(&[100, 20]), 7_200), 1),
    ("healthy", run(Limit::Random(0.0), 5_000), 1),
    ("one in twenty, at any rate", Run { tasks: 10, ..run(Limit::Random(0.05), 20_000) }, 1),
    ("windows of 50 in a second", run(Limit::Window(50, 1), 3_000), 1),
    ("windows of 500 in ten seconds", run(Limit::Window(500, 10), 6_000), 1),
    ("4 requests at once", run(Limit::Concurrency(4), 12_000), 1),
    ("one caller, 10 a second", Run { tasks: 1, ..run(Limit::Bucket(&[10]), 600) }, 1),
    ("four clients, 100 a second", run(Limit::Bucket(&[100]), 6_000), 4),
];

fn draw(path: &std::ffi::OsStr, loads: Vec<(&str, Vec<f64>)>) -> anyhow::Result<()> {
    let area = SVGBackend::new(path, (720, 320)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .margin(16)
        .x_label_area_size(44)
        .y_label_area_size(64)
        .build_cartesian_2d(0.0..60.0, 0.0..400.0)?;
    let mut mesh = chart.configure_mesh();
    mesh.x_desc("seconds; the server allows 50 requests in each").y_desc("requests a second");
    let whole = |value: &f64| format!("{value:.0}");
    mesh.x_label_formatter(&whole).y_label_formatter(&whole);
    mesh.y_labels(5).label_style(("sans-serif", 16)).max_light_lines(0).draw()?;
    let colours = [RGBColor(213, 94, 0), RGBColor(0, 114, 178), RGBColor(0, 158, 115)];
    for ((name, arrivals), colour) in loads.into_iter().zip(colours) {
        let before = |second: u32| -> f64 {
            arrivals.iter().map(|time| f64::from(*time < f64::from(second))).sum()
        };
        let points = (0..60).map(|second| (f64::from(second), before(second + 1) - before(second)));
        let style = colour.stroke_width(2);
        chart
            .draw_series(LineSeries::new(points.filter(|(_, load)| *load > 0.0), style))?
            .label(name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    let mut labels = chart.configure_series_labels();
    labels
        .position(SeriesLabelPosition::UpperRight)
        .label_font(("sans-serif", 16))
        .background_style(WHITE)
        .draw()?;
    Ok(area.present()?)
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> anyhow::Result<()> {
    const COLUMNS: &str = "failed calls | requests for each call | time";
    println!("| | {COLUMNS} |\n|---|--:|--:|--:|");
    let mut loads = Vec::new();
    let clients = [
        ("plain retries", Client::Plain),
        ("tower-resilience's adaptive limiter", Client::Adaptive),
        ("Limiter", Client::Limited(1)),
    ];
    for (name, client) in clients {
        let outcome = FIFTY.by(client, false).await?;
        println!("| {name} | {} |", FIFTY.figures(&outcome, false).await?);
        loads.push((name, outcome.arrivals));
    }

    println!(
        "\n| server | {COLUMNS} | with `Retry-After`: failed | requests | time |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    let mut least_share = 1.0_f64;
    for (name, run, clients) in SERVERS {
        print!("| {name} |");
        for has_hints in [false, true] {
            let outcome = run.by(Client::Limited(clients), has_hints).await?;
            print!(" {} |", run.figures(&outcome, has_hints).await?);
            least_share = least_share.min(f64::from(outcome.least_served) / f64::from(run.calls));
        }
        println!();
    }
    println!(
        "\nOf the four clients, the least served made {:.0}% of the calls.",
        100.0 * least_share
    );
    std::env::args_os().nth(1).map_or(Ok(()), |path| draw(&path, loads))
}
