//! Faults that a test chooses.

use super::reach::{self, Rule, locked};
use super::subject::Subject;
use std::any::{Any, type_name};
use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Gives chosen attempts a [`Fault`], until the result is dropped.
///
/// `name` is that of a function, as `"price"` or `"Shop::price"`, of a profile, or the value of the option
/// `name`. A `retrying!` has the name of the function around it, and a layer that of its profile.
///
/// `choose` is asked as each attempt begins. The attempts count from 0, across calls, and one that a
/// guard refuses is not among them. The waits that follow are real, unless you [skip](super::skip_waits) them.
///
/// ```
/// use retry_runtime::fixed_delay_retry;
/// use retry_runtime::testing::{self, Fault};
/// use std::{io, time::Duration};
///
/// #[fixed_delay_retry(3, "1s", timeout = "5s")]
/// async fn price(requests: &mut u32) -> io::Result<u32> {
///     *requests += 1;
///     Ok(999)
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// let faults = testing::inject("price", |attempt| match attempt {
///     0 => Some(Fault::error(io::Error::other("down"))),
///     1 => Some(Fault::delay(Duration::from_secs(9))),
///     2 => Some(Fault::lost_reply()),
///     _ => None,
/// });
/// let mut requests = 0;
/// assert_eq!(price(&mut requests).await.unwrap(), 999);
/// assert_eq!((faults.attempts(), requests), (4, 2));
/// # }
/// ```
pub fn inject(
    name: impl Into<String>,
    choose: impl FnMut(u32) -> Option<Fault> + Send + 'static,
) -> Injected {
    let (name, choose) = (name.into(), Mutex::new(Box::new(choose) as _));
    let injection = Arc::new(Injection { name, choose, attempts: AtomicU32::new(0) });
    Injected { _rule: Rule::Inject(Arc::clone(&injection)).on_this_thread(), injection }
}

/// Faults are injected for as long as this lives.
#[must_use = "faults are injected only until this is dropped; write `let _faults = ..`"]
pub struct Injected {
    injection: Arc<Injection>,
    _rule: Arc<Rule>,
}

impl Injected {
    /// How many attempts of that name have begun, with a fault or without. It stays 0 if the name is misspelt.
    #[must_use]
    pub fn attempts(&self) -> u32 {
        self.injection.attempts.load(Relaxed)
    }
}

impl fmt::Debug for Injected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Injected")
            .field("name", &self.injection.name)
            .field("attempts", &self.attempts())
            .finish_non_exhaustive()
    }
}

/// What [`inject`] does to one attempt.
#[derive(Debug)]
#[must_use]
pub struct Fault(pub(crate) Kind);

#[derive(Debug)]
pub(crate) enum Kind {
    Error(AnyError),
    Delay(Duration),
    LostReply,
}

#[derive(Debug)]
pub(crate) struct AnyError {
    pub value: Box<dyn Any>,
    pub type_name: &'static str,
}

impl Fault {
    /// The attempt returns `error`, and the body does not run. The options and the guards treat it as
    /// any other error.
    ///
    /// It must be of the function's own error type, such as `anyhow::anyhow!("down")` for an
    /// `anyhow::Result`. Otherwise the attempt panics, and says why.
    pub fn error<E: 'static>(error: E) -> Self {
        Self(Kind::Error(AnyError { value: Box::new(error), type_name: type_name::<E>() }))
    }

    /// The attempt waits for `length` ahead of the body, inside its timeout. A paused tokio clock
    /// shortens that wait, and [`skip_waits`](super::skip_waits) does not.
    pub fn delay(length: Duration) -> Self {
        Self(Kind::Delay(length))
    }

    /// The body runs, its success is thrown away, and it runs again. If no retry could follow, the success
    /// stands, because there is no error that the caller could get.
    pub fn lost_reply() -> Self {
        Self(Kind::LostReply)
    }
}

type Choose = Box<dyn FnMut(u32) -> Option<Fault> + Send>;

pub(super) struct Injection {
    name: String,
    choose: Mutex<Choose>,
    attempts: AtomicU32,
}

fn injections() -> impl Iterator<Item = Arc<Injection>> {
    reach::rules().into_iter().filter_map(|rule| match &*rule {
        Rule::Inject(injection) => Some(Arc::clone(injection)),
        _ => None,
    })
}

/// Counts an attempt that begins, and gives its fault. Of several, the latest `inject` has its way.
pub(crate) fn fault_for(subject: &Subject) -> Option<Kind> {
    let mut fault = None;
    for injection in injections().filter(|injection| subject.is_called(&injection.name)) {
        let attempt = injection.attempts.fetch_add(1, Relaxed);
        fault = locked(&injection.choose)(attempt).or(fault);
    }
    fault.map(|fault| fault.0)
}

/// Each run of `every_fault` must meet the same faults.
pub(super) fn count_afresh() {
    injections().for_each(|injection| injection.attempts.store(0, Relaxed));
}
