//! Runs a world's callers through the real attribute, on tokio's paused clock.

use crate::server::{Fault, Request, Server};
use crate::world::{Callers, World};
use fastrand::Rng;
use retry_runtime::{CircuitState, Limiter, RetryProfile, retry};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::time::{Instant, sleep, sleep_until};
use tower::util::BoxCloneSyncService;
use tower::{Layer, ServiceExt, service_fn};
use tower_resilience_adaptive::{AdaptiveError, AdaptiveLimiterLayer, Aimd};

/// What the callers have besides their retries.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guard {
    /// The world's policy and deadline alone.
    None,
    Limiter,
    /// tower-resilience's adaptive limiter, under the same retries.
    Adaptive,
    /// The policy and the time limits of the standard profile, in place of the world's.
    StandardPolicy,
    Standard,
}

/// What has happened by the end of a world's time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    pub successes: u32,
    pub failures: u32,
    pub requests: u32,
    pub has_opened: bool,
}

type Adaptive = BoxCloneSyncService<Request, (), AdaptiveError<Fault>>;

struct Client {
    profile: RetryProfile,
    adaptive: Option<Adaptive>,
}

struct Run {
    server: Arc<Server>,
    clients: Vec<Client>,
    outcome: Mutex<Outcome>,
}

#[retry(profile = client.profile, context = context)]
async fn call(client: &Client, server: &Server, caller: u64, call: u64) -> Result<(), Fault> {
    let request = Request { caller, call, attempt: context.retry_count() };
    let Some(adaptive) = &client.adaptive else { return server.answer(request).await };
    adaptive.clone().oneshot(request).await.map_err(|error| match error {
        AdaptiveError::Service(fault) => fault,
        AdaptiveError::LimitReached => Fault::Throttled(None),
    })
}

impl Client {
    fn new(world: &World, guard: Guard, server: &Arc<Server>) -> Self {
        let deadline = world.deadline.map_or(Duration::MAX, Duration::from_secs_f64);
        let plain = RetryProfile::new("world", world.policy).with_deadline(deadline);
        let profile = match guard {
            Guard::None | Guard::Adaptive => plain,
            Guard::Limiter => plain.with_limiter(Limiter::new()),
            Guard::StandardPolicy => {
                RetryProfile::new("world", RetryProfile::standard("").policy())
                    .with_timeout(Duration::from_secs(30))
                    .with_deadline(Duration::from_secs(120))
            }
            Guard::Standard => RetryProfile::standard("world"),
        };
        Self { profile, adaptive: (guard == Guard::Adaptive).then(|| adaptive(Arc::clone(server))) }
    }
}

/// It measures latency in real time, which means nothing here, so only the failures move it.
fn adaptive(server: Arc<Server>) -> Adaptive {
    let aimd = Aimd::builder().latency_threshold(Duration::MAX).max_limit(10_000).build().unwrap();
    Adaptive::new(AdaptiveLimiterLayer::new(aimd).layer(service_fn(move |request| {
        let server = Arc::clone(&server);
        async move { server.answer(request).await }
    })))
}

impl Run {
    async fn call(&self, caller: u64, number: u64) -> bool {
        // The tenant goes by the caller too, so this must not go by the same digits.
        let client = &self.clients[usize::try_from(caller % 101).unwrap() % self.clients.len()];
        let is_ok = call(client, &self.server, caller, number).await.is_ok();
        let mut outcome = self.outcome.lock().unwrap();
        outcome.successes += u32::from(is_ok);
        outcome.failures += u32::from(!is_ok);
        outcome.has_opened |=
            !is_ok && client.profile.breaker().is_some_and(|it| it.state() != CircuitState::Closed);
        is_ok
    }

    async fn work(self: Arc<Self>, worker: u64) {
        for number in 0.. {
            let began = Instant::now();
            // A worker whose call has failed at once does not spin.
            if !self.call(worker, number).await && began.elapsed().is_zero() {
                sleep(Duration::from_secs(1)).await;
            }
        }
    }

    async fn start_callers(self: Arc<Self>, callers: Callers, mut dice: Rng) {
        let mut next = Instant::now();
        for caller in 0.. {
            let run = Arc::clone(&self);
            let gap = match callers {
                Callers::Workers(workers) if caller == workers => return,
                Callers::Workers(_) => {
                    tokio::spawn(run.work(caller));
                    continue;
                }
                Callers::Arrivals(rate) => -(1.0 - dice.f64()).ln() / rate,
                Callers::Bursts { calls, period } if (caller + 1).is_multiple_of(calls) => period,
                Callers::Bursts { .. } => 0.0,
            };
            tokio::spawn(async move { run.call(caller, 0).await });
            next += Duration::from_secs_f64(gap);
            if next > Instant::now() {
                sleep_until(next).await;
            }
        }
    }
}

impl World {
    /// Calls that are still under way when the time is up count for nothing.
    pub fn run(&self, guard: Guard) -> Outcome {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
            fastrand::seed(self.seed);
            let server = Arc::new(Server::new(self));
            let clients = (0..self.clients).map(|_| Client::new(self, guard, &server)).collect();
            let run = Arc::new(Run { server, clients, outcome: Mutex::default() });
            tokio::spawn(Arc::clone(&run).start_callers(self.callers, Rng::with_seed(!self.seed)));
            sleep(Duration::from_secs_f64(self.length)).await;
            Outcome { requests: run.server.requests(), ..*run.outcome.lock().unwrap() }
        })
    }
}
