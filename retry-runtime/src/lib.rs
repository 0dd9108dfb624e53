//! One attribute makes any function retry: checked at compile time, nearly free when the call
//! succeeds, and faithful to the retry rules of Azure Functions and AWS Lambda.
//!
//! Start with the [guide](#guide). Then come all the [options](#options), and the
//! [events and metrics](#events-and-metrics).
//!
//! | to retry | use |
//! |---|---|
//! | a function, or an `impl` block | [`fixed_delay_retry`], [`exponential_backoff_retry`], or [`retry`](macro@retry) with a [`RetryPolicy`] |
//! | all calls to one service | a [`RetryProfile`] |
//! | an expression | [`retrying!`] |
//! | in a loop of your own | [`Retries`] |
//! | in a task that a retried call spawns | a [`Scope`] |
//! | only some errors | [`Classify`](macro@Classify), [`register_classify!`], or a [mark](ClassifyExt) |
//!
//! # Features
//!
//! | feature | adds |
//! |---|---|
//! | `tokio` (default) | tokio's timer and clock inside a tokio runtime. Without it, one shared thread times all waits |
//! | `tracing` (default) | events for each retry, for recovery and for giving up |
//! | `metrics` | counters and a delay histogram, through `metrics` 0.25 |
//! | `serde` | `Serialize` and `Deserialize` for [`RetryProfile`], and for [`RetryPolicy`] as Azure's `retry` block |
//! | `json` | `from_json` and `from_file` for both, and `RetryPolicy::from_lambda_json` |
//! | `reqwest-0-12`, `reqwest-0-13` | `HttpError`, `ResponseExt::check_status`, `Download` and a classifier, for that version of reqwest |
//! | `tonic-0-14` | `classify::tonic`, and a `Status` from [`TimedOut`] and [`CircuitOpen`] |
//! | `sqlx-0-9`, `ureq-3` | `classify::sqlx` and `classify::ureq`. sqlx needs Rust 1.94 |
//! | `stream` | `resuming`, which opens a stream again after a failure |
//! | `tower` | `RetryLayer`, a profile for a tower service |
//! | `reqwest-middleware` | `RetryMiddleware`, a profile for a client of reqwest-middleware 0.5 |
//! | `test-util` | the module `testing`: `every_fault` finds a body that is not safe to repeat, `inject` makes chosen faults, and `skip_waits` skips the waits |
//!
// The guide's snippets need a server and other crates, so `tests/manual` runs them.
#![cfg_attr(not(doctest), doc = include_str!("../guide.md"))]
#![doc = ""]
#![doc = include_str!("../options.md")]

mod call;
mod class;
mod clients;
mod guard;
mod policy;
mod profile;
mod report;
mod scope;
#[cfg(feature = "serde")]
mod settings;
#[cfg(feature = "test-util")]
pub mod testing;
mod time;

#[doc(hidden)]
pub mod __private;

pub use call::context::RetryContext;
pub use call::event::{RetryEvent, StopEvent, ValueEvent};
pub use call::retries::Retries;
pub use class::mark::{ClassifyExt, Marked};
pub use class::{Classify, ErrorClass};
pub use clients::classify;
#[cfg(all(
    any(feature = "reqwest-0-12", feature = "reqwest-0-13"),
    not(target_arch = "wasm32")
))]
pub use clients::http::download::Download;
#[cfg(any(feature = "reqwest-0-12", feature = "reqwest-0-13"))]
pub use clients::http::{error::HttpError, response::ResponseExt};
#[cfg(feature = "reqwest-middleware")]
pub use clients::middleware::RetryMiddleware;
#[cfg(feature = "stream")]
pub use clients::resuming::resuming;
#[cfg(feature = "tower")]
pub use clients::tower::{RetryLayer, service::RetryService};
pub use guard::breaker::CircuitBreaker;
pub use guard::breaker::state::{CircuitOpen, CircuitState};
pub use guard::budget::RetryBudget;
pub use guard::limiter::Limiter;
pub use policy::interval::{IntervalError, parse_interval};
pub use policy::reason::StopReason;
pub use policy::validate::PolicyError;
pub use policy::{Jitter, RetryPolicy};
pub use profile::RetryProfile;
pub use profile::health::ProfileHealth;
pub use profile::settings::ReloadError;
pub use report::level::LogLevel;
pub use scope::Scope;
#[cfg(feature = "json")]
pub use settings::ConfigError;
pub use time::limits::TimedOut;
pub use time::wait::{Wait, WaitFuture};

/// Retries a function after a fixed delay: `max_retry_count`, then `delay_interval`, then any
/// [options](crate#options).
///
/// The count is a literal or an integer constant, and the interval a [literal](parse_interval) or
/// a `&str` or `Duration` constant. A bad value fails `cargo check`.
///
/// ```
/// use retry_runtime::fixed_delay_retry;
///
/// const RETRIES: u8 = 3;
///
/// #[fixed_delay_retry(4, "00:00:10")]
/// async fn save(runs: &mut u32) -> Result<(), u32> { *runs += 1; Err(*runs) }
///
/// #[fixed_delay_retry(max_retry_count = RETRIES, delay_interval = "1ms")]
/// fn load(runs: &mut u32) -> Result<(), u32> { *runs += 1; Err(*runs) }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// assert_eq!((save(&mut 0).await, load(&mut 0)), (Err(5), Err(4)));
/// # }
/// ```
pub use retry_macros::fixed_delay_retry;

/// Retries a function with growing delays: `max_retry_count`, `minimum_interval`,
/// `maximum_interval`, then any [options](crate#options).
///
/// The delays follow [Azure's curve](RetryPolicy::exponential_backoff). Values are written as for
/// [`fixed_delay_retry`].
///
/// ```
/// use retry_runtime::exponential_backoff_retry;
///
/// #[exponential_backoff_retry(5, "00:00:04", "00:15:00")]
/// async fn save(runs: &mut u32) -> Result<(), u32> { *runs += 1; Err(*runs) }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// assert_eq!(save(&mut 0).await, Err(6));
/// # }
/// ```
pub use retry_macros::exponential_backoff_retry;

/// Retries a function under a [`RetryPolicy`], followed by any [options](crate#options). The option
/// `profile` or `backoff` may stand in its place.
///
/// The expression is, or derefs to, a policy. One in a `const` or a `static` is borrowed. Any other
/// is copied once for each call, and its temporaries, such as a lock guard, are dropped before the
/// first attempt.
///
/// ```
/// use retry_runtime::{RetryPolicy, retry};
///
/// struct Store { policy: RetryPolicy }
///
/// impl Store {
///     #[retry(self.policy)]
///     async fn save(&self, runs: &mut u32) -> Result<(), u32> { *runs += 1; Err(*runs) }
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// assert_eq!(Store { policy: RetryPolicy::lambda() }.save(&mut 0).await, Err(3));
/// # }
/// ```
pub use retry_macros::retry;

/// Retries an expression as [`retry`](macro@retry) does a function, with any
/// [options](crate#options) but `keep` and `restore`.
///
/// The code runs anew for each attempt. It borrows the variables around it, mutably too, and
/// nothing is cloned or restored. `return` and `?` end the attempt.
///
/// ```
/// use retry_runtime::{RetryPolicy, classify, retrying};
/// use std::{fs, io, time::Duration};
///
/// const POLICY: RetryPolicy = RetryPolicy::fixed_delay(4, Duration::from_secs(1));
/// async fn read() -> io::Result<u32> { Ok(1) }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> anyhow::Result<()> {
/// // With `async` the macro gives a future.
/// assert_eq!(retrying!(POLICY, timeout = "5s", async { read().await }).await?, 1);
///
/// // A block that ends in `Ok(..)` has to name its error type.
/// assert_eq!(retrying!(POLICY, async -> anyhow::Result<_> { Ok(read().await? + 1) }).await?, 2);
///
/// // Without `async` it runs at once, and the thread sleeps.
/// assert!(retrying!(POLICY, classify = classify::io, { fs::File::open("no such file") }).is_err());
/// # Ok(()) }
/// ```
///
/// With `async move` the future owns the variables that it uses, so it can be spawned. Each attempt
/// borrows them from there.
pub use retry_macros::retrying;

/// Leaves a method out of the retries of its `impl` block. There it needs no import.
///
/// | written | the method |
/// |---|---|
/// | `#[no_retry(once)]` | gets one attempt, under the block's time limits and guards. No call around it repeats it, as if it began with [`no_more_retries`](RetryContext::no_more_retries) |
/// | `#[no_retry(repeatable)]` | is left as it is. A retried method that calls it runs it again in each attempt |
/// | `#[no_retry]` | is left as it is too. If it is async and returns a `Result`, and a retried method of the block calls it, a compile error asks which of the two is meant |
///
/// ```
/// use retry_runtime::fixed_delay_retry;
///
/// struct Client { payments: u32 }
///
/// #[fixed_delay_retry(4, "1s")]
/// impl Client {
///     async fn check_out(&mut self) -> Result<(), u32> { self.pay().await }
///
///     #[no_retry(once)]
///     async fn pay(&mut self) -> Result<(), u32> { self.payments += 1; Err(self.payments) }
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// assert_eq!(Client { payments: 0 }.check_out().await, Err(1));
/// # }
/// ```
pub use retry_macros::no_retry;

/// Derives [`Classify`](trait@Classify) for an enum or a struct.
///
/// A rule on an enum is the default for its variants; without one, every variant needs a rule.
/// `transparent`, `with` and `retry_after` read the only field, or the field that they stand on.
/// `by = function` gives the whole value to a function, as in `#[classify(by = Self::class)]`.
/// `#[classify(crate = path)]` on the type names a renamed dependency.
///
/// An enum's default `transient` yields to a class inside a variant: a mark, or a field or source
/// that has a `Classify`. Every other rule is final.
///
/// The class of a type without generics is also found inside anyhow, eyre and boxed errors, and by
/// `retry-host`. For a generic type, see [`register_classify!`].
///
/// ```
/// use retry_runtime::{Classify, ErrorClass, classify};
/// use std::time::Duration;
///
/// #[derive(Classify)]
/// #[classify(permanent)]
/// struct DbError;
///
/// #[derive(Classify)]
/// #[classify(transient)]
/// enum ApiError {
///     Unavailable,
///     #[classify(permanent)] BadRequest,
///     #[classify(throttled)] Busy,
///     RateLimited { #[classify(retry_after)] wait: Option<Duration> }, // `None` is `Throttled`
///     #[classify(with = classify::io)] Io(std::io::Error),
///     #[classify(transparent)] Db(DbError),
/// }
///
/// assert_eq!(ApiError::Db(DbError).classify(), ErrorClass::Permanent);
/// ```
pub use retry_macros::Classify;
