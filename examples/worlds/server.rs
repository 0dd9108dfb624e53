//! A server that follows a world's rules.

use crate::world::{Rule, World};
use fastrand::Rng;
use retry_runtime::{CircuitOpen, Classify, TimedOut};
use std::sync::Mutex;
use std::time::Duration;
use tokio::time::{Instant, sleep};

#[derive(Clone, Copy, Debug, Classify)]
pub enum Fault {
    Throttled(#[classify(retry_after)] Option<Duration>),
    #[classify(overloaded)]
    Overloaded,
    #[classify(transient)]
    Broken,
}

impl From<TimedOut> for Fault {
    fn from(_: TimedOut) -> Self {
        Self::Broken
    }
}

impl From<CircuitOpen> for Fault {
    fn from(_: CircuitOpen) -> Self {
        Self::Broken
    }
}

/// One attempt. Its luck follows from these numbers, so it is the same whichever guards the caller has.
#[derive(Clone, Copy)]
pub struct Request {
    /// The worker, or else the number of the call. It decides the tenant and the client.
    pub caller: u64,
    pub call: u64,
    pub attempt: u32,
}

pub struct Server {
    world: World,
    start: Instant,
    state: Mutex<State>,
}

struct State {
    /// For each rule, its tokens and when it last counted them.
    tokens: Vec<(f64, f64)>,
    /// When each accepted request will be answered, if a rule needs to know.
    ends: Vec<f64>,
    requests: u32,
}

impl Server {
    pub fn new(world: &World) -> Self {
        let tokens = vec![(f64::MAX, -1e9); world.rules.len()];
        let state = Mutex::new(State { tokens, ends: Vec::new(), requests: 0 });
        Self { world: world.clone(), start: Instant::now(), state }
    }

    pub fn requests(&self) -> u32 {
        self.state.lock().unwrap().requests
    }

    pub async fn answer(&self, request: Request) -> Result<(), Fault> {
        let (answer, time) = self.judge(request);
        sleep(Duration::from_secs_f64(time)).await;
        answer
    }

    /// The answer, and the time that it takes.
    fn judge(&self, request: Request) -> (Result<(), Fault>, f64) {
        let (world, now) = (&self.world, self.start.elapsed().as_secs_f64());
        let mix = |seed: u64, number: u64| Rng::with_seed(seed).u64(..) ^ number;
        let of_call = mix(mix(mix(world.seed, request.caller), request.call), 0);
        let mut luck = Rng::with_seed(mix(mix(of_call, request.attempt.into()), 0));
        let slowness = 0.5 + luck.f64();
        let mut time = world.answer_time * slowness;
        let State { tokens, ends, requests } = &mut *self.state.lock().unwrap();
        *requests += 1;
        // A request that a later rule refuses is to spend no token of an earlier one.
        for (rule, tokens) in world.rules.iter().zip(tokens).rev() {
            let hint = match *rule {
                Rule::Bucket { ref rates, depth } => {
                    let rate = rates.iter().rfind(|(from, _)| *from <= now).map_or(0.0, |it| it.1);
                    take_token(tokens, now, rate, depth)
                }
                Rule::Windows { quota, length } => {
                    let began = now - now % length;
                    let left = if tokens.1 < began - 1e-9 { quota } else { tokens.0 };
                    *tokens = (left - 1.0, now);
                    (left < 1.0).then_some(began + length - now)
                }
                Rule::Concurrency(seats) => {
                    ends.retain(|end| *end > now + 1e-6);
                    let is_full = u32::try_from(ends.len()).is_ok_and(|taken| taken >= seats);
                    ends.extend((!is_full).then_some(now + time));
                    is_full.then_some(1.0)
                }
                Rule::Blip(ref span) => span.contains(&now).then_some(span.end - now),
                Rule::Always(share) => (Rng::with_seed(!of_call).f64() < share).then_some(1.0),
                Rule::AtRandom(share) => (luck.f64() < share).then_some(1.0),
                Rule::Tenant { tenants, rate } if request.caller.is_multiple_of(tenants) => {
                    take_token(tokens, now, rate, rate.max(1.0))
                }
                Rule::Slower { from, rate } if now > from => {
                    tokens.1 = tokens.1.max(now) + 1.0 / rate;
                    time += tokens.1 - now;
                    None
                }
                Rule::Errors(share) if luck.f64() < share => return (Err(Fault::Broken), time),
                Rule::Outages { period, length } if now % period > period - length => {
                    return (Err(Fault::Broken), world.refusal_time * slowness);
                }
                _ => None,
            };
            if let Some(hint) = hint {
                return (Err(self.refusal(hint)), world.refusal_time * slowness);
            }
        }
        (Ok(()), time)
    }

    /// A hint is in whole seconds, as `Retry-After` has it.
    fn refusal(&self, hint: f64) -> Fault {
        match (self.world.has_hints, self.world.is_overloaded) {
            (true, _) => Fault::Throttled(Some(Duration::from_secs_f64(hint.ceil()))),
            (false, true) => Fault::Overloaded,
            (false, false) => Fault::Throttled(None),
        }
    }
}

/// Takes a token from a bucket, or gives the time until there is one.
fn take_token((held, counted): &mut (f64, f64), now: f64, rate: f64, depth: f64) -> Option<f64> {
    (*held, *counted) = (depth.min(*held + (now - *counted) * rate), now);
    if *held < 1.0 - 1e-9 {
        return Some((1.0 - *held) / rate);
    }
    *held -= 1.0;
    None
}
