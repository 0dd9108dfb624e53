//! The frames of the attempts that this thread is polling, from the outermost to the innermost.
//!
//! A call puts its frame here before it polls its attempt, and takes it off before that poll returns.
//! So whatever the attempt calls finds the frame, under any executor, and calls that merely share a
//! thread or a task do not.
//!
//! Each unused slot holds a blank frame. A new attempt writes only what it has to show, and takes
//! nothing back unless an inner call has been here. That keeps a plain call at a few instructions.

#![expect(clippy::inline_always, reason = "as calls these would be most of a success's cost")]

use super::frame::Frame;
use super::held_back::Passed;
use std::cell::{Cell, RefCell};
use std::mem::{self, ManuallyDrop};
use std::sync::{Arc, Mutex, PoisonError, Weak};

/// A frame, wherever it is kept.
#[derive(Clone)]
pub(crate) struct Slot {
    /// Blank if the frame has a home.
    frame: Frame,
    home: Option<Home>,
    /// Set only in the slot that a host puts around its handler.
    pub passed: Option<Arc<Passed>>,
}

/// A frame moves to the heap only when a `Scope` is to take it to another task.
#[derive(Clone)]
enum Home {
    Shared(Arc<Mutex<Frame>>),
    /// The attempt is in another task. Once its call has ended, it has no more say.
    Spawned(Weak<Mutex<Frame>>),
}

impl Slot {
    pub(crate) const BLANK: Self = Self::new(Frame::BLANK);

    pub(crate) const fn new(frame: Frame) -> Self {
        Self { frame, home: None, passed: None }
    }

    pub(crate) fn with<R>(&mut self, visit: impl FnOnce(&mut Frame) -> R) -> R {
        let shared = match &self.home {
            None => return visit(&mut self.frame),
            Some(Home::Shared(shared)) => Some(Arc::clone(shared)),
            Some(Home::Spawned(shared)) => shared.upgrade(),
        };
        match shared {
            Some(shared) => visit(&mut shared.lock().unwrap_or_else(PoisonError::into_inner)),
            None => visit(&mut Frame::BLANK.clone()),
        }
    }

    /// Whether a `Scope` has taken the frame, so that it may change at any time.
    pub(crate) fn is_shared(&self) -> bool {
        self.home.is_some()
    }

    pub(super) fn is_spawned(&self) -> bool {
        matches!(self.home, Some(Home::Spawned(_)))
    }

    /// The same attempt as another task would see it, unless its call has ended.
    pub(super) fn for_another_task(&mut self) -> Option<Self> {
        let shared =
            || Home::Shared(Arc::new(Mutex::new(mem::replace(&mut self.frame, Frame::BLANK))));
        let spawned = match self.home.get_or_insert_with(shared) {
            Home::Shared(frame) => Arc::downgrade(frame),
            Home::Spawned(frame) => frame.clone(),
        };
        (spawned.strong_count() > 0).then(|| Self {
            frame: Frame::BLANK,
            home: Some(Home::Spawned(spawned)),
            passed: self.passed.clone(),
        })
    }

    /// Whether both stand for one shared frame.
    pub(super) fn is(&self, other: &Self) -> bool {
        let address = |slot: &Self| match slot.home.as_ref()? {
            Home::Shared(frame) => Some(Arc::as_ptr(frame)),
            Home::Spawned(frame) => Some(frame.as_ptr()),
        };
        address(self).is_some_and(|own| Some(own) == address(other))
    }
}

/// The slots that need no allocation.
const NEAR: usize = 16;

struct Slots {
    near: [Slot; NEAR],
    far: Vec<Slot>,
}

impl Slots {
    fn at(&mut self, depth: usize) -> &mut Slot {
        let Some(beyond) = depth.checked_sub(NEAR) else { return &mut self.near[depth] };
        self.far.resize(self.far.len().max(beyond + 1), Slot::BLANK);
        &mut self.far[beyond]
    }
}

/// Set in `DEPTH` once a slot may have changed, or may own memory. It stays until the stack is empty.
/// It shares the word, so that one instruction both lowers the depth and tests for it.
const TOUCHED: usize = 1 << (usize::BITS - 1);

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    /// They own nothing between two polls, so they need no destructor. A call then works even in the
    /// destructor of another thread-local.
    static SLOTS: RefCell<ManuallyDrop<Slots>> = const {
        RefCell::new(ManuallyDrop::new(Slots { near: [Slot::BLANK; NEAR], far: Vec::new() }))
    };
}

/// Whether no call is around the code that runs now.
#[inline]
pub(crate) fn is_empty() -> bool {
    DEPTH.get() == 0
}

/// Gives `visit` the slots and the depth, for anything but a push or a pop in an untouched stack.
fn touch<R>(visit: impl FnOnce(&mut Slots, usize) -> R) -> R {
    let depth = DEPTH.replace(DEPTH.get() | TOUCHED) & !TOUCHED;
    SLOTS.with_borrow_mut(|slots| visit(slots, depth))
}

/// The innermost slot. Dropping it takes the slot off the stack, also in a panic.
pub(crate) struct Pushed;

#[inline(always)]
pub(crate) fn push_blank() -> Pushed {
    DEPTH.set(DEPTH.get() + 1);
    Pushed
}

/// Pushes a blank frame, to which `show` adds its families, its limits and its guards.
#[inline(always)]
pub(crate) fn push_new(show: impl FnOnce(&mut Frame)) -> Pushed {
    match DEPTH.get() {
        depth @ ..NEAR => {
            DEPTH.set(depth + 1);
            SLOTS.with(|slots| show(&mut slots.borrow_mut().near[depth].frame));
            Pushed
        }
        _ => push_touched(show),
    }
}

#[cold]
#[inline(never)]
fn push_touched(show: impl FnOnce(&mut Frame)) -> Pushed {
    touch(|slots, depth| show(&mut slots.at(depth).frame));
    push_blank()
}

/// Pushes the slot of an attempt that has run before.
#[inline(never)]
pub(crate) fn push(slot: &Slot) -> Pushed {
    touch(|slots, depth| slots.at(depth).clone_from(slot));
    push_blank()
}

impl Pushed {
    /// Takes a slot off that was pushed blank. If this returns true, an inner call may have changed
    /// it, and `take_popped` must follow.
    #[inline(always)]
    #[must_use]
    pub(crate) fn pop_blank(self) -> bool {
        mem::forget(self);
        DEPTH.set(DEPTH.get() - 1);
        DEPTH.get() & TOUCHED != 0
    }

    /// The same for any other slot. `hide` takes out what was shown, so that the frame is blank again.
    #[inline(always)]
    #[must_use]
    pub(crate) fn pop(self, hide: impl FnOnce(&mut Frame)) -> bool {
        if self.pop_blank() {
            return true;
        }
        let depth = DEPTH.get() % NEAR;
        SLOTS.with(|slots| hide(&mut slots.borrow_mut().near[depth].frame));
        false
    }
}

impl Drop for Pushed {
    fn drop(&mut self) {
        if Self.pop(|frame| *frame = Frame::BLANK) {
            take_popped();
        }
    }
}

/// The slot that was popped last, if it may have changed.
#[cold]
#[inline(never)]
pub(crate) fn take_popped() -> Option<Slot> {
    (DEPTH.get() & TOUCHED != 0).then(|| {
        touch(|slots, depth| {
            let slot = mem::replace(slots.at(depth), Slot::BLANK);
            if depth == 0 {
                DEPTH.set(0);
                slots.far = Vec::new();
            }
            slot
        })
    })
}

/// Visits the slots from the innermost, until `visit` finds something.
pub(super) fn find_slot<R>(mut visit: impl FnMut(&mut Slot) -> Option<R>) -> Option<R> {
    if is_empty() {
        return None;
    }
    touch(|slots, depth| (0..depth).rev().find_map(|depth| visit(slots.at(depth))))
}

/// Visits the frames around this code from the innermost, until `visit` finds something.
pub(crate) fn find<R>(mut visit: impl FnMut(&mut Frame) -> Option<R>) -> Option<R> {
    find_slot(|slot| slot.with(&mut visit))
}

/// Visits all frames around this code, from the innermost.
pub(crate) fn each(mut visit: impl FnMut(&mut Frame)) {
    find(|frame| {
        visit(frame);
        None::<()>
    });
}

#[cfg(test)]
mod tests {
    use super::Slot;

    #[test]
    fn the_slot_of_a_call_that_has_ended_is_not_passed_on() {
        let mut own = Slot::BLANK;
        let mut spawned = own.for_another_task().unwrap();
        assert!(spawned.for_another_task().is_some());
        drop(own);
        assert!(spawned.for_another_task().is_none());
    }
}
