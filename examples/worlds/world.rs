//! What a seed makes: a server, its callers and their settings. Times are in seconds.

use fastrand::Rng;
use retry_runtime::{Jitter, RetryPolicy};
use std::ops::Range;
use std::time::Duration;

/// The sorts of world, each of which is a row in the summary.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Bucket,
    MovingLimit,
    Windows,
    Concurrency,
    Blip,
    SomeAlwaysRefused,
    SomeRefusedAtRandom,
    TenantOverQuota,

    MostRefused,
    TwoAtOnce,
    SeveralClients,
    GetsSlower,

    RandomErrors,
    ShortOutages,
}

impl Kind {
    pub const USUAL: [Self; 8] = [
        Self::Bucket,
        Self::MovingLimit,
        Self::Windows,
        Self::Concurrency,
        Self::Blip,
        Self::SomeAlwaysRefused,
        Self::SomeRefusedAtRandom,
        Self::TenantOverQuota,
    ];
    pub const HARDER: [Self; 4] =
        [Self::MostRefused, Self::TwoAtOnce, Self::SeveralClients, Self::GetsSlower];
    /// These do not concern a limiter, but a breaker could do harm in them.
    pub const FAULTY: [Self; 2] = [Self::RandomErrors, Self::ShortOutages];

    pub fn name(self) -> &'static str {
        match self {
            Self::Bucket => "a bucket",
            Self::MovingLimit => "a limit that moves",
            Self::Windows => "fixed windows",
            Self::Concurrency => "a limit on concurrency",
            Self::Blip => "a blip",
            Self::SomeAlwaysRefused => "up to 40% always refused",
            Self::SomeRefusedAtRandom => "up to 40% refused at random",
            Self::TenantOverQuota => "one tenant over its quota",
            Self::MostRefused => "40% to 90% refused",
            Self::TwoAtOnce => "two kinds at once",
            Self::SeveralClients => "several clients",
            Self::GetsSlower => "a server that gets slower",
            Self::RandomErrors => "up to 60% errors",
            Self::ShortOutages => "short outages",
        }
    }
}

/// One reason for which a server turns a request away.
#[derive(Clone, Debug)]
pub enum Rule {
    /// Each of the `rates` comes with the time from which it holds.
    Bucket {
        rates: Vec<(f64, f64)>,
        depth: f64,
    },
    Windows {
        quota: f64,
        length: f64,
    },
    Concurrency(u32),
    Blip(Range<f64>),
    /// Every attempt of this share of the calls is refused.
    Always(f64),
    AtRandom(f64),
    /// A bucket for the first of so many tenants. The others have no limit.
    Tenant {
        tenants: u64,
        rate: f64,
    },
    /// From this time on it works off `rate` requests a second, in order, and refuses none.
    Slower {
        from: f64,
        rate: f64,
    },
    /// This share of the attempts gets a 500.
    Errors(f64),
    /// So do all attempts in the last `length` of each `period`.
    Outages {
        period: f64,
        length: f64,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Callers {
    /// Each makes one call after another.
    Workers(u64),
    /// So many calls come in a second, at random times.
    Arrivals(f64),
    Bursts {
        calls: u64,
        period: f64,
    },
}

#[derive(Clone, Debug)]
pub struct World {
    pub seed: u64,
    pub kind: Kind,
    /// The server's limit, in calls a second. Where it has none, the callers are sized by this.
    pub rate: f64,
    pub length: f64,
    pub rules: Vec<Rule>,
    /// Each answer takes from half of this to one and a half times as long.
    pub answer_time: f64,
    pub refusal_time: f64,
    pub has_hints: bool,
    /// Whether it refuses by 503, and not by 429.
    pub is_overloaded: bool,
    pub callers: Callers,
    /// Each client has guards of its own.
    pub clients: u64,
    pub policy: RetryPolicy,
    pub deadline: Option<f64>,
}

/// The limit on `rate` times `length`, which keeps a world quick.
const MOST_CALLS: f64 = 120_000.0;

impl World {
    /// The seed's world, among these kinds.
    pub fn new(seed: u64, kinds: &[Kind]) -> Self {
        let mut dice = Dice(Rng::with_seed(seed));
        let kind = kinds[usize::try_from(seed).unwrap_or(0) % kinds.len()];
        let rate = dice.spread(0.2..3000.0);
        let answer_time = dice.spread(0.02..4.0);
        let mut world = Self {
            seed,
            kind,
            rate,
            length: (3000.0 / rate).clamp(40.0, 900.0),
            rules: Vec::new(),
            answer_time,
            refusal_time: if dice.chance(0.3) { answer_time } else { answer_time.min(0.04) },
            has_hints: dice.chance(0.5),
            is_overloaded: dice.chance(0.3),
            callers: Callers::Workers(1),
            clients: 1,
            policy: if dice.chance(0.5) { backoff(5, 100) } else { backoff(6, 500) },
            deadline: dice.chance(0.5).then(|| dice.spread(3.0..120.0).max(4.0 * answer_time)),
        };
        world.add_rules(kind, &mut dice);
        world.callers = world.callers(&mut dice);
        world
    }

    fn add_rules(&mut self, kind: Kind, dice: &mut Dice) {
        // From a single token to a minute's worth, but no less than the clock's millisecond needs.
        let depth = (self.rate * dice.spread(0.01..60.0)).max(1.0 + self.rate / 1000.0);
        let rule = match kind {
            Kind::Bucket => Rule::Bucket { rates: vec![(0.0, self.rate)], depth },
            Kind::MovingLimit => {
                self.last_at_least(90.0);
                let parts = dice.0.u8(2..=4);
                let from = |part| self.length * f64::from(part) / f64::from(parts);
                let rates = (0..parts).map(|part| (from(part), self.rate * dice.spread(0.1..2.0)));
                Rule::Bucket { rates: rates.collect(), depth }
            }
            Kind::Windows => {
                let length = dice.spread(1.0..60.0).max(1.0 / self.rate);
                self.last_at_least(5.0 * length);
                Rule::Windows { quota: (self.rate * length).round().max(1.0), length }
            }
            Kind::Concurrency => {
                let seats = whole(self.rate * self.answer_time).min(500);
                self.answer_time = (f64::from(seats) / self.rate).min(self.answer_time.max(4.0));
                self.rate = f64::from(seats) / self.answer_time;
                self.refusal_time = self.refusal_time.min(self.answer_time);
                self.deadline = self.deadline.map(|it| it.max(4.0 * self.answer_time));
                Rule::Concurrency(seats)
            }
            Kind::Blip => {
                let length = dice.spread(0.2..100.0);
                self.last_at_least(2.0 * length + 30.0);
                let start = dice.between(0.0..self.length / 3.0);
                Rule::Blip(start..start + length)
            }
            Kind::SomeAlwaysRefused => Rule::Always(dice.between(0.01..0.4)),
            Kind::SomeRefusedAtRandom => Rule::AtRandom(dice.between(0.01..0.4)),
            Kind::TenantOverQuota => {
                let tenants = dice.0.u32(2..=10);
                let rate = self.rate / f64::from(tenants) * dice.spread(0.01..0.5);
                Rule::Tenant { tenants: tenants.into(), rate }
            }
            Kind::MostRefused if dice.chance(0.5) => Rule::Always(dice.between(0.4..0.9)),
            Kind::MostRefused => Rule::AtRandom(dice.between(0.4..0.9)),
            Kind::TwoAtOnce => {
                // One of the limits, and one of the kinds that do not depend on the rate.
                self.add_rules(Kind::USUAL[dice.0.usize(..4)], dice);
                return self.add_rules(Kind::USUAL[dice.0.usize(4..8)], dice);
            }
            Kind::SeveralClients => {
                self.clients = dice.0.u64(2..=8);
                return self.add_rules(Kind::USUAL[dice.0.usize(..4)], dice);
            }
            Kind::GetsSlower => {
                Rule::Slower { from: self.length / 3.0, rate: self.rate * dice.spread(0.2..1.5) }
            }
            Kind::RandomErrors => Rule::Errors(dice.between(0.01..0.6)),
            Kind::ShortOutages => {
                Rule::Outages { period: dice.between(15.0..40.0), length: dice.spread(0.2..9.0) }
            }
        };
        self.rules.push(rule);
    }

    fn last_at_least(&mut self, length: f64) {
        self.length = self.length.max(length);
        self.rate = self.rate.min(MOST_CALLS / self.length);
    }

    fn callers(&self, dice: &mut Dice) -> Callers {
        let has_limit = self.rules.iter().any(|rule| {
            matches!(rule, Rule::Bucket { .. } | Rule::Windows { .. } | Rule::Concurrency(_))
        });
        let needed = self.rate * self.answer_time;
        match dice.0.u8(..5) {
            0 | 1 if has_limit => {
                let workers = (needed * dice.spread(1.0..10.0)).max(dice.spread(1.0..200.0));
                Callers::Workers(whole(workers).min(5000).into())
            }
            0 | 1 => Callers::Workers(whole(needed).clamp(2, 5000).into()),
            2 | 3 => Callers::Arrivals(self.rate * dice.spread(0.4..3.0)),
            _ => {
                let period = dice.spread(5.0..60.0).min(self.length / 3.0);
                let calls = whole(self.rate * period * dice.spread(0.2..2.0)).min(10_000).into();
                Callers::Bursts { calls, period }
            }
        }
    }
}

fn backoff(retries: i64, first_millis: u64) -> RetryPolicy {
    let first = Duration::from_millis(first_millis);
    RetryPolicy::exponential_backoff(retries, first, Duration::from_secs(10))
        .with_jitter(Jitter::Equal)
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is a small count")]
fn whole(number: f64) -> u32 {
    number.round().max(1.0) as u32
}

struct Dice(Rng);

impl Dice {
    fn chance(&mut self, chance: f64) -> bool {
        self.0.f64() < chance
    }

    fn between(&mut self, range: Range<f64>) -> f64 {
        range.start + self.0.f64() * (range.end - range.start)
    }

    /// Each power of ten in the range is as likely as any other.
    fn spread(&mut self, range: Range<f64>) -> f64 {
        self.between(range.start.ln()..range.end.ln()).exp()
    }
}
