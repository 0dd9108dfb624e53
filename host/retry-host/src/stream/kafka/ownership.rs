//! The two ends of a partition's assignment: the group's and the reader's.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use tokio_util::sync::{CancellationToken, DropGuard};

const NOTHING: i64 = -1;

pub(super) struct Ownership {
    /// Dropped to say that the partition is lost.
    held: Option<DropGuard>,
    /// Disconnects when the reader has let go.
    released: mpsc::Receiver<()>,
    done: Arc<AtomicI64>,
    pub committed: Option<i64>,
}

pub(super) struct Hold {
    pub lost: CancellationToken,
    done: Arc<AtomicI64>,
    _released: mpsc::Sender<()>,
}

impl Ownership {
    pub(super) fn new() -> (Self, Hold) {
        let (lost, (guard, released)) = (CancellationToken::new(), mpsc::channel());
        let held = Some(lost.clone().drop_guard());
        let done = Arc::new(AtomicI64::new(NOTHING));
        let ownership = Self { held, released, done: Arc::clone(&done), committed: None };
        (ownership, Hold { lost, done, _released: guard })
    }

    /// The offset that the reader has left for the group to commit.
    pub(super) fn uncommitted(&self) -> Option<i64> {
        Some(self.done.load(Relaxed))
            .filter(|done| *done != NOTHING && Some(*done) != self.committed)
    }

    pub(super) fn end(&mut self) {
        self.held = None;
    }

    pub(super) fn wait_for_release(&self) {
        let _ = self.released.recv();
    }
}

impl Hold {
    pub(super) fn leave_to_commit(&self, offset: i64) {
        self.done.store(offset, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offset_is_due_from_when_it_is_left_until_it_is_committed() {
        let (mut ownership, hold) = Ownership::new();
        assert_eq!(ownership.uncommitted(), None);
        hold.leave_to_commit(7);
        assert_eq!(ownership.uncommitted(), Some(7));
        ownership.committed = Some(7);
        assert_eq!(ownership.uncommitted(), None);
    }

    #[test]
    fn the_group_waits_for_the_last_offset_of_a_reader_that_is_told_to_end() {
        let (mut ownership, hold) = Ownership::new();
        ownership.end();
        assert!(hold.lost.is_cancelled());
        std::thread::spawn(move || {
            std::thread::sleep(std::time::Duration::from_millis(20));
            hold.leave_to_commit(7);
        });
        ownership.wait_for_release();
        assert_eq!(ownership.uncommitted(), Some(7));
    }
}
