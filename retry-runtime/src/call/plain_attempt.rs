//! Runs one attempt of a plain call, so that it hears from the calls inside it.
//!
//! ```text
//! let outcome = enter(FAMILY).attempt(async { BODY }).await;
//! let inner = leave(__RETRY);
//! ```
//!
//! The frame is on the stack from `enter` to `leave`, except while the attempt is pending. One future
//! could do all three, but the compiler would then no longer see through it, and a success would cost
//! 40 instructions more.

#![expect(clippy::inline_always, reason = "as calls these would be most of a success's cost")]

use super::declared::{Declared, Family};
use crate::scope::frame::{Heard, Key};
use crate::scope::stack::{self, Pushed, Slot};
use pin_project_lite::pin_project;
use std::mem::{self, ManuallyDrop};
use std::pin::Pin;
use std::task::{Context, Poll};

/// The frame of an attempt, if an inner call has told it something or has taken its scope. That is
/// rare enough for a box.
#[derive(Default)]
pub struct Inner(ManuallyDrop<Option<Box<Slot>>>);

impl Inner {
    #[inline(always)]
    fn pop(family: Option<Key>) -> Self {
        if pop(family) { Self::popped() } else { Self::default() }
    }

    #[cold]
    pub(super) fn popped() -> Self {
        let has_news = |slot: &mut Slot| {
            let heard = slot.with(|frame| frame.heard);
            let has_heard =
                heard.retries[0] > 0 || heard.culprit().is_some() || heard.held_back.is_some();
            has_heard || slot.is_shared()
        };
        Self(ManuallyDrop::new(stack::take_popped().take_if(has_news).map(Box::new)))
    }

    pub(super) fn heard(mut self) -> Heard {
        self.0.as_mut().map_or(Heard::NOTHING, |slot| slot.with(|frame| frame.heard))
    }
}

/// With the box's own drop, that of each retried future would be too long to be inlined.
impl Drop for Inner {
    #[inline]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn free(inner: &mut Inner) {
            inner.0.take();
        }
        if self.0.is_some() {
            free(self);
        }
    }
}

/// A call's family, or `()` for one that has none and so need not store one.
pub trait InFamily: Copy {
    fn key(self) -> Option<Key>;
}

impl InFamily for () {
    #[inline]
    fn key(self) -> Option<Key> {
        None
    }
}

impl InFamily for &Family {
    #[inline]
    fn key(self) -> Option<Key> {
        Some(Key::of(self))
    }
}

#[inline(always)]
fn push(family: Option<Key>) {
    mem::forget(match family {
        None => stack::push_blank(),
        Some(_) => stack::push_new(move |frame| frame.families[0] = family),
    });
}

/// Takes off the slot that `push` has left on the stack. If it returns true, `Inner::popped` must follow.
#[inline(always)]
pub(super) fn pop(family: Option<Key>) -> bool {
    if family.is_some() { Pushed.pop(|frame| frame.families[0] = None) } else { Pushed.pop_blank() }
}

/// An attempt whose frame is on the stack.
#[derive(Clone, Copy)]
pub struct Entered<K>(K);

#[inline(always)]
pub fn enter<K: InFamily>(family: K) -> Entered<K> {
    push(family.key());
    Entered(family)
}

#[inline(always)]
pub fn leave(declared: &Declared) -> Inner {
    Inner::pop(declared.family_key())
}

impl<K: InFamily> Entered<K> {
    /// Runs blocking code, or one poll. A panic takes the frame off.
    #[inline(always)]
    #[expect(clippy::unused_self, reason = "it shows that the frame is on the stack")]
    pub fn run<R>(self, body: impl FnOnce() -> R) -> R {
        let on_panic = Pushed;
        let result = body();
        mem::forget(on_panic);
        result
    }

    #[inline(always)]
    pub fn attempt<F: Future>(self, body: F) -> Attempt<K, F> {
        #[cfg(feature = "test-util")]
        let pending = Inner::pop(self.0.key()).into();
        #[cfg(not(feature = "test-util"))]
        let pending = None;
        Attempt { body, entered: self, pending }
    }
}

#[cfg(not(feature = "test-util"))]
type Pending = Option<Inner>;

/// In a test the frame is off the stack ahead of the first poll too, so this is never `None`. That costs an
/// instruction, and frees the word that the trial takes in the future.
#[cfg(feature = "test-util")]
struct Pending(Inner);

#[cfg(feature = "test-util")]
#[expect(clippy::unused_self, clippy::unnecessary_wraps, reason = "these are `Option`'s methods")]
impl Pending {
    fn is_some(&self) -> bool {
        true
    }

    fn take(&mut self) -> Option<Inner> {
        Some(mem::take(&mut self.0))
    }
}

#[cfg(feature = "test-util")]
impl From<Inner> for Pending {
    fn from(inner: Inner) -> Self {
        Self(inner)
    }
}

pin_project! {
    pub struct Attempt<K, F> {
        #[pin]
        body: F,
        entered: Entered<K>,
        // Set between two polls, while the frame is off the stack.
        pending: Pending,
    }
}

impl<K: InFamily, F: Future> Future for Attempt<K, F> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let family = this.entered.0.key();
        resume(this.pending, family);
        let Poll::Ready(output) = this.entered.run(|| this.body.poll(context)) else {
            suspend(this.pending, family);
            return Poll::Pending;
        };
        // It is empty already, which the compiler cannot see. This spares it the test in the drop.
        mem::forget(this.pending.take());
        Poll::Ready(output)
    }
}

#[inline(never)]
fn suspend(pending: &mut Pending, family: Option<Key>) {
    *pending = Inner::pop(family).into();
}

#[inline(always)]
fn resume(pending: &mut Pending, family: Option<Key>) {
    #[inline(never)]
    fn push_again(pending: &mut Pending, family: Option<Key>) {
        match pending.take().unwrap_or_default().0.as_deref() {
            None => push(family),
            Some(slot) => mem::forget(stack::push(slot)),
        }
    }
    if pending.is_some() {
        push_again(pending, family);
    }
}
