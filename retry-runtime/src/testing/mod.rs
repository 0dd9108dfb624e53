//! Makes waits take no time in a test. Needs the feature `test-util`.
//!
//! A paused tokio clock also does that, but it fires every timeout as soon as a task waits for a
//! socket. Here timeouts and sockets keep real time.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

type Taken = Mutex<Vec<Duration>>;

thread_local! {
    static THIS_THREAD: RefCell<Vec<Weak<Taken>>> = const { RefCell::new(Vec::new()) };
}

static EVERY_THREAD: Mutex<Vec<Weak<Taken>>> = Mutex::new(Vec::new());

/// Skips the waits of this thread until the result is dropped. That covers a plain `#[test]`, and a
/// `#[tokio::test]` with the tasks that it spawns.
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
    THIS_THREAD.with_borrow_mut(SkippedWaits::among)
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
    SkippedWaits::among(&mut locked(&EVERY_THREAD))
}

/// Waits are skipped for as long as this lives.
#[derive(Debug)]
#[must_use = "waits are skipped only until this is dropped; write `let _waits = ..`"]
pub struct SkippedWaits(Arc<Taken>);

impl SkippedWaits {
    fn among(lists: &mut Vec<Weak<Taken>>) -> Self {
        let taken = Arc::default();
        lists.retain(|list| list.strong_count() > 0);
        lists.push(Arc::downgrade(&taken));
        Self(taken)
    }

    /// The length of each wait that was skipped, in order.
    #[must_use]
    pub fn taken(&self) -> Vec<Duration> {
        locked(&self.0).clone()
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn living() -> Vec<Arc<Taken>> {
    // A call in the destructor of a thread's variable may find this one gone.
    let mut lists = THIS_THREAD.try_with(|lists| lists.borrow().clone()).unwrap_or_default();
    lists.extend(locked(&EVERY_THREAD).iter().cloned());
    lists.iter().filter_map(Weak::upgrade).collect()
}

pub(crate) fn is_skipping() -> bool {
    !living().is_empty()
}

/// Notes a wait that begins, and tells whether to skip it.
pub(crate) fn skips(wait: Duration) -> bool {
    let lists = living();
    for list in &lists {
        locked(list).push(wait);
    }
    !lists.is_empty()
}
