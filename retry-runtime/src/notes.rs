//! Lets a call see the calls around it.
//!
//! While a call polls its attempt it keeps notes on this thread's stack, and takes them off before
//! the poll returns. So whatever the attempt calls finds them, under any executor, and calls that
//! merely share a thread or a task do not.

#![expect(clippy::inline_always, reason = "as calls these would be most of a note's cost")]

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;

/// What a note is about: the address of a declaration, a profile, a breaker or a limiter.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Key(usize);

impl Key {
    #[inline]
    pub(crate) fn of<T>(subject: &T) -> Self {
        Self(std::ptr::from_ref(subject).addr())
    }
}

/// The notes that fit without an allocation.
const NEAR: usize = 32;

/// Set in `Stack::top` while the notes need more care than a change of the depth: a search may have
/// changed a value, or a note is in `FAR`. It stays until the stack is empty.
const TOUCHED: usize = 1 << (usize::BITS - 1);

struct Stack {
    /// The depth, and `TOUCHED`.
    top: Cell<usize>,
    keys: [Cell<Key>; NEAR],
    values: [Cell<u64>; NEAR],
}

thread_local! {
    // It has no destructor, so using it needs no check.
    static STACK: Stack = const {
        Stack {
            top: Cell::new(0),
            keys: [const { Cell::new(Key(0)) }; NEAR],
            values: [const { Cell::new(0) }; NEAR],
        }
    };
    static FAR: RefCell<Vec<(Key, u64)>> = const { RefCell::new(Vec::new()) };
}

/// What an attempt shows to the calls in it.
pub(crate) trait Subject {
    fn note(&self) -> (Key, u64);

    /// Takes the note's value back, as inner calls have left it.
    fn read_back(&mut self, value: u64);
}

/// Keeps a note on the stack until it is dropped, also by a panic.
pub(crate) struct Noted<'a, S: Subject>(&'a mut S);

#[inline(always)]
pub(crate) fn push<S: Subject>(subject: &mut S) -> Noted<'_, S> {
    let (key, value) = subject.note();
    STACK.with(|stack| match stack.top.get() {
        depth @ ..NEAR => {
            stack.keys[depth].set(key);
            stack.values[depth].set(value);
            stack.top.set(depth + 1);
        }
        _ => push_with_care(key, value),
    });
    Noted(subject)
}

#[cold]
fn push_with_care(key: Key, value: u64) {
    STACK.with(|stack| {
        let depth = stack.top.get() & !TOUCHED;
        if depth < NEAR {
            stack.keys[depth].set(key);
            stack.values[depth].set(value);
        } else {
            FAR.with_borrow_mut(|far| far.push((key, value)));
        }
        stack.top.set((depth + 1) | TOUCHED);
    });
}

impl<S: Subject> Drop for Noted<'_, S> {
    #[inline(always)]
    fn drop(&mut self) {
        let top = STACK.with(|stack| stack.top.replace(stack.top.get() - 1)) - 1;
        if top & TOUCHED != 0 {
            pop_with_care(self.0);
        }
    }
}

#[cold]
#[inline(never)]
fn pop_with_care(subject: &mut impl Subject) {
    subject.read_back(STACK.with(|stack| {
        let depth = stack.top.get() & !TOUCHED;
        if depth == 0 {
            stack.top.set(0);
        }
        let far = || FAR.with_borrow_mut(|far| far.pop().map_or(0, |(_, value)| value));
        stack.values.get(depth).map_or_else(far, Cell::get)
    }));
}

/// Visits the values of the notes about `key`, from the innermost, until `visit` breaks.
#[inline]
pub(crate) fn search<R>(key: Key, visit: impl FnMut(&mut u64) -> ControlFlow<R>) -> Option<R> {
    if STACK.with(|stack| stack.top.get()) == 0 {
        None
    } else {
        search_all(key, visit).break_value()
    }
}

#[inline(never)]
fn search_all<R>(key: Key, mut visit: impl FnMut(&mut u64) -> ControlFlow<R>) -> ControlFlow<R> {
    let depth = STACK.with(|stack| stack.top.replace(stack.top.get() | TOUCHED)) & !TOUCHED;
    if depth > NEAR {
        FAR.with_borrow_mut(|far| {
            far.iter_mut()
                .rev()
                .filter(|note| note.0 == key)
                .try_for_each(|note| visit(&mut note.1))
        })?;
    }
    STACK.with(|stack| {
        let notes = stack.keys.iter().zip(&stack.values).take(depth).rev();
        notes.filter(|(about, _)| about.get() == key).try_for_each(|(_, cell)| {
            let mut value = cell.get();
            let flow = visit(&mut value);
            cell.set(value);
            flow
        })
    })
}
