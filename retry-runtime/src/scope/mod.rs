//! What a call shows to the calls inside it.
//!
//! Each attempt has a `frame`, which is on its thread's `stack` while the attempt is polled. `outer`
//! has what an inner call does with the frames that it finds there. A [`Scope`] takes them to another task.

pub(crate) mod frame;
pub(crate) mod held_back;
pub(crate) mod outer;
pub(crate) mod stack;

#[cfg(feature = "test-util")]
use crate::testing::reach::Reach;
use crate::time::platform::Instant;
use frame::Frame;
use pin_project_lite::pin_project;
use stack::Slot;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

/// The retried calls around some code, as a value that another task can take along.
///
/// A call sees the calls around it in its own task: it shares its count with those of its family, keeps
/// to their time limits, and borrows their seat at a limiter. A spawned task sees nothing of them,
/// unless you [`attach`](Self::attach) their scope to it.
///
/// ```
/// use retry_runtime::{Scope, fixed_delay_retry};
/// use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
///
/// struct Client { requests: AtomicU32 }
///
/// #[fixed_delay_retry(3, "1s")]
/// impl Client {
///     async fn send(&self) -> Result<(), u32> { Err(self.requests.fetch_add(1, Relaxed) + 1) }
///
///     async fn send_in_a_task(&'static self) -> Result<(), u32> {
///         tokio::spawn(Scope::current().attach(self.send())).await.unwrap()
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// static CLIENT: Client = Client { requests: AtomicU32::new(0) };
/// assert_eq!(CLIENT.send_in_a_task().await, Err(4)); // 16 without the scope
/// # }
/// ```
///
/// A scope interrupts nothing. It may outlive its call, which then has no more say. It also takes along
/// what a test has set up on its thread with the module `testing`.
#[derive(Clone)]
#[must_use]
pub struct Scope {
    /// From the innermost.
    slots: Vec<Slot>,
    end: Option<Instant>,
    #[cfg(feature = "test-util")]
    tests: Reach,
}

impl Scope {
    /// The calls around the code that runs now. Outside any call, the scope is empty.
    pub fn current() -> Self {
        let mut scope = Self {
            #[cfg(feature = "test-util")]
            tests: Reach::current(),
            ..Self::EMPTY
        };
        stack::find_slot(|slot| {
            match slot.with(|frame| frame.scope_end) {
                None => scope.slots.extend(slot.for_another_task()),
                end => scope.end = outer::earlier(scope.end, end),
            }
            None::<()>
        });
        scope
    }

    /// Adds a limit, which counts from now: no call inside begins a wait that would end at or after it.
    /// Such a call returns its own error instead. No attempt is cut.
    ///
    /// ```
    /// use retry_runtime::{Scope, fixed_delay_retry};
    /// use std::time::Duration;
    ///
    /// #[fixed_delay_retry(9, "4s")]
    /// async fn send(runs: &mut u32) -> Result<(), u32> { *runs += 1; Err(*runs) }
    ///
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
    /// let scope = Scope::current().with_max_elapsed(Duration::from_secs(10));
    /// assert_eq!(scope.attach(send(&mut 0)).await, Err(3));
    /// assert_eq!(scope.remaining(), Some(Duration::from_secs(2)));
    /// # }
    /// ```
    pub fn with_max_elapsed(self, limit: Duration) -> Self {
        self.until(Instant::now().checked_add(limit))
    }

    pub(crate) fn until(self, end: Option<Instant>) -> Self {
        Self { end: outer::earlier(self.end, end), ..self }
    }

    pub(crate) const EMPTY: Self = Self {
        slots: Vec::new(),
        end: None,
        #[cfg(feature = "test-util")]
        tests: Reach::NONE,
    };

    /// The time until the earliest of its limits, or `None` if it has none. Those are its own
    /// [`with_max_elapsed`](Self::with_max_elapsed), and the deadlines and timeouts of its calls.
    #[must_use]
    pub fn remaining(&self) -> Option<Duration> {
        let mut earliest = self.end;
        self.each(|frame| earliest = outer::earlier(earliest, frame.end()));
        earliest.map(|end| end.saturating_duration_since(Instant::now()))
    }

    /// Puts `work` inside the scope's calls, in whichever task it runs.
    pub fn attach<F: IntoFuture>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        Attached { scope: self.clone(), work: work.into_future() }
    }

    /// Visits its frames, from the innermost.
    pub(crate) fn each(&self, mut visit: impl FnMut(&mut Frame)) {
        for slot in &self.slots {
            slot.clone().with(&mut visit);
        }
    }
}

/// Runs `work` with `slots` on the stack. A slot that is there already is left out, as happens when
/// attached work is awaited in the task of its scope.
fn inside<R>(slots: &[Slot], work: impl FnOnce() -> R) -> R {
    let Some((outermost, rest)) = slots.split_last() else { return work() };
    let is_there = stack::find_slot(|slot| slot.is(outermost).then_some(())).is_some();
    let _pushed = (!is_there).then(|| stack::push(outermost));
    inside(rest, work)
}

pin_project! {
    struct Attached<F> {
        scope: Scope,
        #[pin]
        work: F,
    }
}

impl<F: Future> Future for Attached<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        #[cfg(feature = "test-util")]
        let _tests = this.scope.tests.enter();
        let scope_end = this.scope.end;
        let _limit =
            scope_end.map(|_| stack::push(&Slot::new(Frame { scope_end, ..Frame::BLANK })));
        inside(&this.scope.slots, || this.work.poll(context))
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("remaining", &self.remaining()).finish_non_exhaustive()
    }
}
