//! Starts an invoker's claims as slots come free, and collects their results.

use super::pace::Load;
use super::slots::Slots;
use super::worker::Worker;
use crate::store::{Claim, Lane, Permit, Request, Settlement};
use crate::{destination, report};
use std::collections::VecDeque;
use std::sync::Arc;
use tokio::sync::mpsc;
use tokio::time::Instant;

/// The slots for each destination.
const SIDE_SLOTS: usize = 16;

pub(super) struct Attempts {
    pub worker: Arc<Worker>,
    pub lanes: Vec<Slots>,
    /// What the store has not been told yet.
    pub results: VecDeque<Arc<Settlement>>,
    sender: mpsc::UnboundedSender<Finished>,
    finished: mpsc::UnboundedReceiver<Finished>,
}

struct Finished {
    /// The index of the attempt's lane in `lanes`.
    index: usize,
    bytes: usize,
    started: Instant,
    /// `None` if the claim was gone before its attempt could start.
    result: Option<(Arc<Settlement>, Load)>,
}

impl Attempts {
    pub(super) fn new(worker: Worker, lanes: &[Lane]) -> Self {
        let lanes = lanes.iter().map(|&lane| {
            let (slots, limit) = match lane {
                Lane::Event => {
                    (worker.settings.concurrency, worker.function.timeout.unwrap_or_default())
                }
                _ => (SIDE_SLOTS, destination::PATIENCE),
            };
            Slots::new(lane, slots, limit, worker.store.is_shared())
        });
        let (sender, finished) = mpsc::unbounded_channel();
        Self {
            lanes: lanes.collect(),
            worker: Arc::new(worker),
            results: VecDeque::new(),
            sender,
            finished,
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.lanes.iter().all(Slots::is_empty)
    }

    /// During shutdown only records are worked on, while the grace period lasts.
    fn is_open(&self, lane: Lane) -> bool {
        let stop = &self.worker.stop;
        !if lane == Lane::Event { stop.is_requested() } else { stop.is_past_grace() }
    }

    /// The two things that can stop this worker from claiming: the time until which the process is
    /// kept free for a suspect claim to run alone, and whether too many of the worker's results are
    /// not written yet.
    fn bars(&self, now: Instant) -> (Option<Instant>, bool) {
        let local = &self.worker.store.local;
        let (closed_until, is_behind) = local
            .ledger(|ledger, time| (ledger.closed_until(time), ledger.is_behind(self.worker.id)));
        (closed_until.map(|time| local.on_own_clock(time, now)), is_behind)
    }

    pub(super) fn requests(&self, now: Instant) -> Vec<Request> {
        let is_free = self.bars(now) == (None, false);
        let open = self.lanes.iter().filter(|slots| is_free && self.is_open(slots.lane));
        open.filter_map(Slots::request).collect()
    }

    /// When there may next be something to claim, and room for it.
    pub(super) fn next_claim(&self, now: Instant) -> Option<Instant> {
        let (closed_until, is_behind) = self.bars(now);
        let open = self.lanes.iter().filter(|slots| !is_behind && self.is_open(slots.lane));
        let times = open.filter_map(|slots| {
            let due = slots.due?;
            closed_until.or(slots.window.closed_until()).or(slots.request().map(|_| due))
        });
        times.min()
    }

    /// Starts or gives back the claims that wait. Returns when to look at the rest again.
    pub(super) fn start(&mut self, now: Instant) -> Option<Instant> {
        while let Ok(finished) = self.finished.try_recv() {
            self.note(finished);
        }
        (0..self.lanes.len()).filter_map(|index| self.start_lane(index, now)).min()
    }

    fn start_lane(&mut self, index: usize, now: Instant) -> Option<Instant> {
        self.lanes[index].waiting.front()?;
        let (worker, is_open) = (Arc::clone(&self.worker), self.is_open(self.lanes[index].lane));
        let local = &worker.store.local;
        let mut suspect = None;
        while let Some(patience_ends) = self.lanes[index].patience_ends() {
            let slots = &mut self.lanes[index];
            let (claim, since) = slots.waiting.pop_front()?;
            let permit = local.ledger(|ledger, time| {
                let is_suspect = ledger.is_suspect(claim.lease);
                if !is_open || ((patience_ends <= now || slots.is_share_taken()) && !is_suspect) {
                    return Some(Permit::Release);
                }
                let is_next = slots.has_free_slot() && !ledger.is_behind(worker.id);
                (is_next || ledger.closed_until(time).is_some())
                    .then(|| ledger.permit(&claim, time))
            });
            match permit {
                Some(Permit::Start) => self.spawn(index, claim, false),
                Some(Permit::StartAlone) => self.spawn(index, claim, true),
                Some(Permit::Wait(until)) => suspect = Some((claim, since, until)),
                Some(Permit::Release) => {
                    slots.note_released(&claim);
                    let release = Arc::new(claim.release());
                    local.ledger(|ledger, time| ledger.finish(&release, time));
                    self.results.push_back(release);
                }
                None => {
                    slots.waiting.push_front((claim, since));
                    return Some(
                        slots
                            .window
                            .closed_until()
                            .map_or(patience_ends, |end| end.min(patience_ends)),
                    );
                }
            }
        }
        let (claim, since, until) = suspect?;
        self.lanes[index].waiting.push_back((claim, since));
        Some(local.on_own_clock(until, now))
    }

    fn spawn(&mut self, index: usize, claim: Claim, is_alone: bool) {
        if is_alone {
            report::running_alone(&self.worker.function.name, &claim.request_id, claim.lapses);
        }
        let slots = &mut self.lanes[index];
        slots.note_started(&claim, is_alone);
        let (worker, sender) = (Arc::clone(&self.worker), self.sender.clone());
        let (lane, limit, started) = (slots.lane, slots.limit, Instant::now());
        tokio::spawn(async move {
            let (bytes, result) = (claim.bytes(), worker.work(lane, claim, limit).await);
            let _ = sender.send(Finished { index, bytes, started, result });
        });
    }

    /// Waits for an attempt to end.
    pub(super) async fn receive(&mut self) {
        if let Some(finished) = self.finished.recv().await {
            self.note(finished);
        }
    }

    fn note(&mut self, Finished { index, bytes, started, result }: Finished) {
        let (result, load) = result.unzip();
        self.lanes[index].note_finished(bytes, started.elapsed(), load.unwrap_or(Load::Unknown));
        self.results.extend(result);
    }
}
