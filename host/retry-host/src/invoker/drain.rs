//! The callers of `drained`, and when to look whether their wait is over.

use crate::report;
use crate::store::Lane;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

pub(super) type DrainRequest = oneshot::Sender<()>;

pub(super) struct Drain {
    requests: mpsc::UnboundedReceiver<DrainRequest>,
    waiting: Vec<DrainRequest>,
    /// How many of the waiting requests came before the present turn began. The turn can answer
    /// only those.
    covered: usize,
    next_check: Option<Instant>,
}

impl Drain {
    pub(super) fn new() -> (mpsc::UnboundedSender<DrainRequest>, Self) {
        let (sender, requests) = mpsc::unbounded_channel();
        (sender, Self { requests, waiting: Vec::new(), covered: 0, next_check: None })
    }

    /// Takes the next request. `None` once there can be no more.
    pub(super) async fn receive(&mut self) -> Option<()> {
        self.waiting.push(self.requests.recv().await?);
        self.next_check = Some(Instant::now());
        Some(())
    }

    pub(super) fn next_check(&self) -> Option<Instant> {
        self.next_check.filter(|_| !self.waiting.is_empty())
    }

    /// Returns whether the turn that begins should check if the queue is empty. While the worker is
    /// busy there is no need, because the queue is known to have work.
    pub(super) fn begin_turn(&mut self, is_idle: bool) -> bool {
        self.waiting.retain(|request| !request.is_closed());
        self.covered = if is_idle { self.waiting.len() } else { 0 };
        self.next_check = (!is_idle).then(Instant::now);
        self.covered > 0
    }

    pub(super) fn check_again_by(&mut self, time: Instant) {
        self.next_check.get_or_insert(time);
    }

    /// `left` has the function's rows in each lane. Records are waited for only in `served` lanes.
    pub(super) fn checked(&mut self, function: &str, left: [u64; 3], served: &[Lane]) {
        let left = Lane::ALL.into_iter().filter(|lane| left[*lane as usize] > 0);
        if left.clone().any(|lane| lane == Lane::Event || served.contains(&lane)) {
            return;
        }
        for lane in left {
            report::records_without_destination(function, lane.destination());
        }
        for request in self.waiting.drain(..self.covered) {
            let _ = request.send(());
        }
    }
}
