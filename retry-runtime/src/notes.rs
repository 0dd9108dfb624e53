//! Lets a call see the calls around it.
//!
//! While a call polls its attempt it keeps notes on this thread's stack, and takes them off before
//! the poll returns. So whatever the attempt calls finds them, under any executor, and calls that
//! merely share a thread or a task do not.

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

struct Stack {
    depth: Cell<usize>,
    keys: [Cell<Key>; NEAR],
    values: [Cell<u64>; NEAR],
}

thread_local! {
    // It has no destructor, so using it needs no check.
    static STACK: Stack = const {
        Stack { depth: Cell::new(0), keys: [const { Cell::new(Key(0)) }; NEAR], values: [const { Cell::new(0) }; NEAR] }
    };
    static FAR: RefCell<Vec<(Key, u64)>> = const { RefCell::new(Vec::new()) };
}

/// Runs `work` under a note. Inner calls may change its value.
#[inline]
pub(crate) fn with<R>(key: Key, value: &mut u64, work: impl FnOnce() -> R) -> R {
    let _note = push(key, value);
    work()
}

#[inline]
pub(crate) fn push(key: Key, value: &mut u64) -> Top<'_> {
    let depth = STACK.with(|stack| {
        let depth = stack.depth.get();
        if depth < NEAR {
            stack.keys[depth].set(key);
            stack.values[depth].set(*value);
        } else {
            push_far(key, *value);
        }
        stack.depth.set(depth + 1);
        depth
    });
    Top { depth, value }
}

#[cold]
fn push_far(key: Key, value: u64) {
    FAR.with_borrow_mut(|far| far.push((key, value)));
}

#[cold]
fn pop_far() -> u64 {
    FAR.with_borrow_mut(|far| far.pop().map_or(0, |(_, value)| value))
}

/// Takes the top note off, also after a panic.
pub(crate) struct Top<'a> {
    depth: usize,
    value: &'a mut u64,
}

impl Drop for Top<'_> {
    #[inline]
    fn drop(&mut self) {
        *self.value = STACK.with(|stack| {
            stack.depth.set(self.depth);
            stack.values.get(self.depth).map_or_else(pop_far, Cell::get)
        });
    }
}

/// Visits the values of the notes about `key`, from the innermost, until `visit` breaks.
#[inline]
pub(crate) fn search<R>(key: Key, visit: impl FnMut(&mut u64) -> ControlFlow<R>) -> Option<R> {
    match STACK.with(|stack| stack.depth.get()) {
        0 => None,
        depth => search_among(depth, key, visit).break_value(),
    }
}

#[inline(never)]
fn search_among<R>(
    depth: usize,
    key: Key,
    mut visit: impl FnMut(&mut u64) -> ControlFlow<R>,
) -> ControlFlow<R> {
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
