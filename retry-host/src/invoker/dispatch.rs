//! The invoker's one loop. Each turn gathers all that has happened into one transaction: results,
//! new events, and claims for the free slots. So concurrent writes are committed in groups.

use super::pace::Window;
use super::worker::{Load, Worker};
use crate::report::{self, Subject};
use crate::runtime::caught;
use crate::store::{Arrival, Exchange, Lane, Reply, Settlement, Want};
use crate::{Error, ErrorKind, Store, destination};
use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use tokio::sync::{mpsc, oneshot, watch};

/// How often a database is asked for other processes' events, or again after a failure.
const POLL: Duration = Duration::from_millis(250);
/// A lease outlasts the time limit of its work by this much, for the result to be written.
const LEASE_MARGIN: Duration = Duration::from_secs(3);
/// The slots for each destination, and for dead-lettering when the concurrency is 0.
const SIDE_SLOTS: usize = 16;
const GROUP_ROWS: usize = 1024;
const GROUP_BYTES: usize = 16 << 20;

pub(super) type Answer = oneshot::Sender<Result<(), Error>>;

pub(super) enum Request {
    Store(Arrival, Answer),
    Drained(Answer),
}

/// `None` if the work panicked outside the handler. Its lease then lapses.
type Finished = (Lane, Option<(Settlement, Load)>);

pub(super) struct Dispatcher {
    worker: Arc<Worker>,
    store: Store,
    capacity: u64,
    backlog: Arc<AtomicU64>,
    requests: mpsc::Receiver<Request>,
    finished: (mpsc::UnboundedSender<Finished>, mpsc::UnboundedReceiver<Finished>),
    changes: watch::Sender<u64>,
    window: Window,
    /// The rows in work, by lane.
    running: [usize; 3],
    settlements: VecDeque<Settlement>,
    arrivals: Vec<(Arrival, Answer)>,
    awaiting_drain: Vec<Answer>,
}

impl Dispatcher {
    pub(super) fn new(
        worker: Worker,
        store: Store,
        capacity: u64,
        backlog: Arc<AtomicU64>,
    ) -> (Self, mpsc::Sender<Request>) {
        let (sender, requests) = mpsc::channel(GROUP_ROWS);
        let dispatcher = Self {
            changes: store.changes(&worker.function),
            window: Window::new(if worker.concurrency == 0 {
                SIDE_SLOTS
            } else {
                worker.concurrency
            }),
            worker: Arc::new(worker),
            store,
            capacity,
            backlog,
            requests,
            finished: mpsc::unbounded_channel(),
            running: [0; 3],
            settlements: VecDeque::new(),
            arrivals: Vec::new(),
            awaiting_drain: Vec::new(),
        };
        (dispatcher, sender)
    }

    pub(super) async fn run(mut self) -> Result<(), Error> {
        loop {
            let stopping = self.worker.stop.is_requested();
            if stopping {
                self.requests.close();
            }
            self.gather();
            let mut seen = *self.changes.borrow();
            let turn = self.turn(&mut seen).await;
            let quiet = stopping && self.running == [0; 3] && self.requests.is_empty();
            let nap = match turn {
                Ok(_) if !self.settlements.is_empty() => Some(Duration::ZERO),
                Ok(_) if quiet => return Ok(()),
                Ok(nap) if self.store.backend.is_shared() => {
                    Some(nap.map_or(POLL, |nap| nap.min(POLL)))
                }
                Ok(nap) => nap,
                Err(_) if quiet && self.settlements.is_empty() => return Ok(()),
                Err(error) if quiet && self.worker.stop.is_past_grace() => return Err(error),
                Err(_) => Some(POLL),
            };
            self.wait(nap, seen, stopping).await;
        }
    }

    async fn wait(&mut self, nap: Option<Duration>, seen: u64, stopping: bool) {
        if nap != Some(Duration::ZERO) {
            let (stop, mut changes) = (self.worker.stop.clone(), self.changes.subscribe());
            tokio::select! {
                Some(request) = self.requests.recv() => { self.note_request(request); }
                Some(finished) = self.finished.1.recv() => self.note_finished(finished),
                () = async { _ = changes.wait_for(|count| *count != seen).await } => {}
                () = tokio::time::sleep(nap.unwrap_or_default()), if nap.is_some() => {}
                () = stop.requested(), if !stopping => {}
            }
        }
        // Lets the other tasks that are ready join the group.
        tokio::task::yield_now().await;
    }

    fn gather(&mut self) {
        while let Ok(finished) = self.finished.1.try_recv() {
            self.note_finished(finished);
        }
        let mut bytes = 0;
        while self.arrivals.len() < GROUP_ROWS
            && bytes < GROUP_BYTES
            && let Ok(request) = self.requests.try_recv()
        {
            bytes += self.note_request(request);
        }
    }

    /// Returns the bytes that the request adds to the group.
    fn note_request(&mut self, request: Request) -> usize {
        match request {
            Request::Store(arrival, answer) => {
                let bytes = arrival.payload.len();
                self.arrivals.push((arrival, answer));
                bytes
            }
            Request::Drained(answer) => {
                self.awaiting_drain.retain(|earlier| !earlier.is_closed());
                self.awaiting_drain.push(answer);
                0
            }
        }
    }

    fn note_finished(&mut self, (lane, outcome): Finished) {
        self.running[lane as usize] -= 1;
        if let Some((settlement, load)) = outcome {
            self.window.note(load);
            self.settlements.push_back(settlement);
        }
    }

    /// The slots of a lane. During shutdown only records are claimed, while the grace period lasts.
    fn slots(&self, lane: Lane) -> usize {
        match lane {
            Lane::Event if self.worker.stop.is_requested() => 0,
            Lane::Event => self.window.size(),
            _ if self.worker.stop.is_past_grace() => 0,
            _ => SIDE_SLOTS,
        }
    }

    fn free(&self, lane: Lane) -> usize {
        self.slots(lane).saturating_sub(self.running[lane as usize])
    }

    fn opens_in(&self, lane: Lane) -> Duration {
        if lane == Lane::Event { self.window.opens_in() } else { Duration::ZERO }
    }

    fn wants(&self) -> Vec<Want> {
        let lanes = [Lane::Event, Lane::SuccessRecord, Lane::FailureRecord].into_iter();
        let served =
            lanes.filter(|lane| *lane == Lane::Event || self.worker.destination(*lane).is_some());
        let wants = served.map(|lane| {
            let limit =
                if lane == Lane::Event { self.worker.timeout } else { destination::PATIENCE };
            // Results that wait for a later group come first, or they would pile up.
            let may_claim = self.settlements.is_empty() && self.opens_in(lane).is_zero();
            Want {
                lane,
                most: if may_claim { self.free(lane).min(GROUP_ROWS) } else { 0 },
                lease: limit + LEASE_MARGIN,
            }
        });
        wants.collect()
    }

    fn next_settlements(&mut self) -> Vec<Settlement> {
        let mut bytes = 0;
        let fitting = self.settlements.iter().take_while(|settlement| {
            let payload = settlement.next.as_ref().and_then(|next| next.payload.as_ref());
            let fits = bytes < GROUP_BYTES;
            bytes += payload.map_or(0, Vec::len);
            fits
        });
        let count = fitting.count();
        self.settlements.drain(..count).collect()
    }

    /// One exchange with the store. Returns the time until there is something to claim.
    async fn turn(&mut self, seen: &mut u64) -> Result<Option<Duration>, Error> {
        let (arrivals, answers): (Vec<Arrival>, Vec<Answer>) =
            mem::take(&mut self.arrivals).into_iter().unzip();
        let function = self.worker.function.clone();
        let (settlements, token) =
            (self.next_settlements(), uuid::Uuid::new_v4().as_u64_pair().0.cast_signed());
        let exchange = Arc::new(Exchange {
            function,
            settlements,
            arrivals,
            capacity: self.capacity,
            wants: self.wants(),
            token,
        });
        match self.store.backend.exchange(Arc::clone(&exchange)).await {
            Ok(reply) => {
                if reply.accepted > 0 || !exchange.settlements.is_empty() {
                    self.changes.send_modify(|count| *count += 1);
                    *seen += 1;
                }
                self.answer(answers, &reply);
                Ok(self.start(&exchange.wants, reply))
            }
            Err(error) => {
                let function = &exchange.function;
                report::backend_failed(function, Subject::default(), "store", &error.to_string());
                report::dead_letters_failed(
                    function,
                    exchange.settlements.iter().filter(|row| row.dead_letter.is_some()).count(),
                );
                for answer in answers {
                    let _ = answer.send(Err(error.clone()));
                }
                // A settlement is safe to send twice: the first takes its token away.
                self.settlements.extend(exchange.settlements.iter().cloned());
                Err(error)
            }
        }
    }

    fn answer(&mut self, answers: Vec<Answer>, reply: &Reply) {
        self.backlog.store(reply.backlog, Relaxed);
        report::received(&self.worker.function, reply.accepted);
        for (index, answer) in answers.into_iter().enumerate() {
            let _ = answer.send(if index < reply.accepted { Ok(()) } else { Err(self.full()) });
        }
        if self.running == [0; 3] && reply.offers.iter().all(|offer| offer.next_due.is_none()) {
            for answer in self.awaiting_drain.drain(..) {
                let _ = answer.send(Ok(()));
            }
        }
    }

    fn full(&self) -> Error {
        let (function, capacity) = (&self.worker.function, self.capacity);
        Error::new(
            ErrorKind::QueueFull,
            format_args!(
                "the queue of {function:?} is full at {capacity} events; invoke again later, or raise `capacity`"
            ),
        )
    }

    fn start(&mut self, wants: &[Want], reply: Reply) -> Option<Duration> {
        let naps = wants.iter().zip(reply.offers).filter_map(|(&Want { lane, .. }, offer)| {
            for claim in offer.claims {
                self.running[lane as usize] += 1;
                let (worker, finished) = (Arc::clone(&self.worker), self.finished.0.clone());
                tokio::spawn(async move {
                    _ = finished.send((lane, caught(worker.work(lane, claim)).await.ok()));
                });
            }
            // A row that is due but was not claimed is locked by another worker: do not spin on it.
            let soonest = self.opens_in(lane).max(Duration::from_millis(1));
            offer.next_due.filter(|_| self.free(lane) > 0).map(|due| due.max(soonest))
        });
        naps.min()
    }
}
