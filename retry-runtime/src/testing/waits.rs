//! Makes the waits between attempts take no time.

use super::reach::{self, Rule, locked};
use std::fmt;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

static EVERY_THREAD: Mutex<Vec<Weak<Rule>>> = Mutex::new(Vec::new());

/// Skips the waits of this thread until the result is dropped. That covers a plain `#[test]`, a
/// `#[tokio::test]` with the tasks that it spawns, and any task under a [`Scope`](crate::Scope) from here.
///
/// A paused tokio clock also skips waits, but it fires every timeout as soon as a task waits for a
/// socket. Here timeouts and sockets keep real time.
///
/// The skipped time counts toward the call's `max_elapsed` and `deadline`. A limiter's learnt pace holds
/// nobody back meanwhile, but its known limits take real time.
///
/// ```
/// use retry_runtime::{fixed_delay_retry, testing};
/// use std::time::Duration;
///
/// #[fixed_delay_retry(2, "1h")]
/// fn connect() -> Result<(), &'static str> { Err("refused") }
///
/// let waits = testing::skip_waits();
/// assert_eq!(connect(), Err("refused"));
/// assert_eq!(waits.taken(), [Duration::from_secs(3600); 2]);
/// ```
pub fn skip_waits() -> SkippedWaits {
    SkippedWaits(Rule::SkipWaits(Mutex::default()).on_this_thread())
}

/// Skips the waits of every thread until the result is dropped, for a multi-threaded runtime.
///
/// That includes other tests which run at the same time, so give such a test a file of its own.
///
/// ```
/// # #[retry_runtime::fixed_delay_retry(2, "1h")]
/// # fn connect() -> Result<(), &'static str> { Err("refused") }
/// let waits = retry_runtime::testing::skip_all_waits();
/// std::thread::spawn(connect).join().unwrap().unwrap_err();
/// assert_eq!(waits.taken().len(), 2);
/// ```
pub fn skip_all_waits() -> SkippedWaits {
    let rule = Arc::new(Rule::SkipWaits(Mutex::default()));
    reach::put_last(&rule, &mut locked(&EVERY_THREAD));
    SkippedWaits(rule)
}

/// Waits are skipped for as long as this lives.
#[must_use = "waits are skipped only until this is dropped; write `let _waits = ..`"]
pub struct SkippedWaits(Arc<Rule>);

impl SkippedWaits {
    /// The length of each wait that was skipped, in order.
    #[must_use]
    pub fn taken(&self) -> Vec<Duration> {
        if let Rule::SkipWaits(taken) = &*self.0 { locked(taken).clone() } else { Vec::new() }
    }
}

impl fmt::Debug for SkippedWaits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SkippedWaits").field(&self.taken()).finish()
    }
}

/// The rules that skip waits here.
fn skipping() -> Vec<Arc<Rule>> {
    let mut rules = reach::rules();
    rules.extend(locked(&EVERY_THREAD).iter().filter_map(Weak::upgrade));
    rules.retain(|rule| matches!(**rule, Rule::SkipWaits(_) | Rule::Run(_)));
    rules
}

pub(crate) fn is_skipping() -> bool {
    !skipping().is_empty()
}

/// Notes a wait that begins, and tells whether to skip it.
pub(crate) fn skips(wait: Duration) -> bool {
    let rules = skipping();
    for rule in &rules {
        if let Rule::SkipWaits(taken) = &**rule {
            locked(taken).push(wait);
        }
    }
    !rules.is_empty()
}
