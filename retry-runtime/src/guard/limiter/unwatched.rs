//! Counts the attempts that run under an idle limiter.
//!
//! An idle limiter gives no permits, so that threads do not slow each other. But its first refusals
//! mean little while other attempts still run. So an attempt signs in here once it has to wait, which
//! costs nothing beside a request. It cannot reach its limiter by then, and has only its key.

use crate::scope::frame::Key;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Each thread writes to one of these, so that few threads share a lock.
static BOOKS: [Book; 16] = [const { Book(Mutex::new(BTreeMap::new())) }; 16];

/// It is aligned to have a cache line of its own.
#[repr(align(128))]
struct Book(Mutex<BTreeMap<Key, usize>>);

impl Book {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<Key, usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// An attempt is counted until this is dropped.
pub(crate) struct Unwatched {
    limiter: Key,
    book: &'static Book,
}

impl Unwatched {
    pub(crate) fn new(limiter: Key) -> Self {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local! {
            static BOOK: &'static Book = &BOOKS[THREADS.fetch_add(1, Relaxed) % BOOKS.len()];
        }
        let book = BOOK.with(|book| *book);
        *book.lock().entry(limiter).or_default() += 1;
        Self { limiter, book }
    }

    pub(super) fn count(limiter: Key) -> usize {
        BOOKS.iter().filter_map(|book| book.lock().get(&limiter).copied()).sum()
    }
}

impl Drop for Unwatched {
    fn drop(&mut self) {
        let mut counts = self.book.lock();
        match counts.get_mut(&self.limiter) {
            Some(count) if *count > 1 => *count -= 1,
            _ => _ = counts.remove(&self.limiter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{BOOKS, Key, Unwatched};

    #[test]
    fn a_limiter_is_in_the_books_only_while_its_attempts_run() {
        let limiter = Key::unique();
        let (first, second) = (Unwatched::new(limiter), Unwatched::new(limiter));
        drop(first);
        assert_eq!(Unwatched::count(limiter), 1);
        drop(second);
        assert!(BOOKS.iter().all(|book| !book.lock().contains_key(&limiter)));
    }
}
