//! The way into one function's queue. Events that arrive while a transaction is under way share
//! the next one.

use crate::lock::locked;
use crate::report::{self, Subject};
use crate::store::{
    Admission, Arrival, EXCHANGE_BYTES, Exchange, Lane, Limits, NewEvent, Refusal, Written, write,
};
use crate::{Condition, Error, ErrorKind, Store};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

const GROUP_EVENTS: usize = 1024;
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// Counting many records is slow, so a count is reused. It stays valid for this long for each
/// record beyond the first ten thousand.
const COUNT_LASTS: Duration = Duration::from_micros(5);

/// A duplicate is answered with the first event's request id.
type Caller = oneshot::Sender<Result<Option<String>, Error>>;

/// Makes dead letters of new events, for an invoker whose concurrency is 0.
pub(crate) type Refuser = Box<dyn Fn(&[NewEvent]) -> Refusal + Send + Sync>;

pub(crate) struct Intake {
    pub function: Arc<str>,
    pub store: Store,
    state: Mutex<State>,
    /// Whether a dispatcher writes the arrivals. Otherwise a task is started while there are any.
    has_worker: bool,
    refuser: Option<Refuser>,
    pub arrived: Notify,
    pub exchanged: Notify,
}

/// The task that writes for an intake without a worker. If it is dropped early, with its runtime,
/// the waiting callers fail.
struct Writer(Option<Arc<Intake>>);

#[derive(Default)]
struct State {
    pending: VecDeque<(Arc<Arrival>, Caller)>,
    is_closed: bool,
    has_writer: bool,
    /// As of the last exchange.
    backlog: u64,
    /// The function's rows in each lane of records, as of the last count.
    records: [u64; 3],
    count_expires: Option<Instant>,
}

impl Intake {
    pub(crate) fn new(function: Arc<str>, store: Store, refuser: Option<Refuser>) -> Self {
        Self { has_worker: true, refuser, ..Self::without_worker(function, store) }
    }

    pub(crate) fn without_worker(function: Arc<str>, store: Store) -> Self {
        let (arrived, exchanged) = (Notify::new(), Notify::new());
        Self {
            function,
            store,
            state: Mutex::default(),
            has_worker: false,
            refuser: None,
            arrived,
            exchanged,
        }
    }

    /// Returns once the events are stored, or with the request id of the event that has their key.
    pub(crate) async fn add(
        self: &Arc<Self>,
        mut arrival: Arrival,
    ) -> Result<Option<String>, Error> {
        arrival.refusal = self.refuser.as_ref().map(|refuse| refuse(&arrival.events));
        let used = {
            let state = locked(&self.state);
            arrival.limits.used(state.backlog, state.records.iter().sum())
        };
        let pause = backpressure(used, arrival.limits.capacity);
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        let (caller, answer) = oneshot::channel();
        let needs_writer = {
            let mut state = locked(&self.state);
            if state.is_closed {
                return Err(Error::shut_down());
            }
            state.pending.push_back((Arc::new(arrival), caller));
            !self.has_worker && !std::mem::replace(&mut state.has_writer, true)
        };
        if needs_writer {
            tokio::spawn(Writer(Some(Arc::clone(self))).run());
        }
        self.arrived.notify_one();
        answer.await.map_err(|_| Error::shut_down())?
    }

    pub(crate) fn has_pending(&self) -> bool {
        !locked(&self.state).pending.is_empty()
    }

    /// Refuses further events. Those that have arrived are still written.
    pub(crate) fn close(&self) {
        locked(&self.state).is_closed = true;
    }

    /// Refuses further events, and also fails those that have arrived but are not written yet.
    pub(crate) fn abandon(&self) {
        self.close();
        locked(&self.state).pending.clear();
    }

    /// Adds the next group of arrivals to an exchange, makes it, and answers their callers.
    pub(crate) async fn write(&self, mut exchange: Exchange) -> Written {
        let (arrivals, callers) = self.next_group();
        let backlog = locked(&self.state).backlog;
        let needs_count = |Limits { capacity, record_capacity }| {
            record_capacity.is_some_and(|most| backlog >= most.min(capacity) / 2)
        };
        if arrivals.iter().any(|arrival| needs_count(arrival.limits)) {
            self.count_records().await;
        }
        (exchange.arrivals, exchange.records) = (arrivals.clone(), self.records());
        let mut written = write(&*self.store.backend, &self.store.local, exchange).await;
        self.note(&written);
        self.exchanged.notify_one();
        let mut admissions = std::mem::take(&mut written.admissions);
        self.reconsider(&arrivals, &mut admissions).await;

        for ((arrival, caller), admission) in arrivals.iter().zip(callers).zip(admissions) {
            let _ = caller.send(admission.and_then(|admission| match admission {
                Admission::Stored => {
                    self.report_stored(arrival);
                    Ok(None)
                }
                Admission::Duplicate(first) => Ok(Some(first)),
                Admission::Full => Err(self.full(arrival)),
            }));
        }
        written
    }

    fn report_stored(&self, Arrival { events, refusal, .. }: &Arrival) {
        report::received(&self.function, events.len());
        if refusal.is_some() {
            let condition = Condition::ZeroReservedConcurrency;
            for event in events {
                let subject = Subject::event(&event.request_id);
                report::gave_up(
                    &self.function,
                    subject,
                    1,
                    condition,
                    condition.why_it_never_ran(),
                );
            }
        }
    }

    fn next_group(&self) -> (Vec<Arc<Arrival>>, Vec<Caller>) {
        let mut state = locked(&self.state);
        let (mut events, mut bytes) = (0, 0);
        let fitting = state.pending.iter().take_while(|(arrival, _)| {
            let fits = events < GROUP_EVENTS && bytes < EXCHANGE_BYTES;
            events += arrival.events.len();
            bytes += arrival.events.iter().map(|event| event.payload.len()).sum::<usize>();
            fits
        });
        let count = fitting.count();
        state.pending.drain(..count).unzip()
    }

    fn note(&self, written: &Written) {
        let mut state = locked(&self.state);
        state.backlog = written.backlog.unwrap_or(state.backlog);
        if written.failure.is_some() {
            // Callers that gave up must not pile up for as long as the store is away.
            state.pending.retain(|(_, caller)| !caller.is_closed());
        }
    }

    fn records(&self) -> u64 {
        locked(&self.state).records.iter().sum()
    }

    /// Counts the undelivered records, unless the last count is still valid. If the store fails,
    /// the last count is kept.
    async fn count_records(&self) {
        if locked(&self.state).count_expires.is_some_and(|expires| Instant::now() < expires) {
            return;
        }
        let count = self.store.backend.count(Arc::clone(&self.function), [0, u64::MAX, u64::MAX]);
        let Ok(records) = count.await else { return };
        let costly = u32::try_from(records.iter().sum::<u64>().saturating_sub(10_000));
        let mut state = locked(&self.state);
        state.records = records;
        state.count_expires = Some(Instant::now() + COUNT_LASTS * costly.unwrap_or(u32::MAX))
            .filter(|_| self.store.is_shared());
    }

    /// Counts the records again after an arrival was refused as full. Under a `record_capacity`
    /// records do not count toward the capacity, so if their count has changed, the arrival is
    /// offered once more.
    async fn reconsider(
        &self,
        arrivals: &[Arc<Arrival>],
        admissions: &mut [Result<Admission, Error>],
    ) {
        let refused = arrivals.iter().zip(admissions);
        let mut refused: Vec<_> =
            refused.filter(|(_, answer)| matches!(answer, Ok(Admission::Full))).collect();
        if refused.is_empty() {
            return;
        }
        let before = self.records();
        self.count_records().await;
        refused.retain(|(arrival, _)| arrival.limits.record_capacity.is_some());
        if refused.is_empty() || self.records() == before {
            return;
        }
        let arrivals = refused.iter().map(|(arrival, _)| Arc::clone(arrival)).collect();
        let exchange =
            Exchange { arrivals, records: self.records(), ..Exchange::new(&self.function) };
        let written = write(&*self.store.backend, &self.store.local, exchange).await;
        self.note(&written);
        for ((_, admission), second) in refused.into_iter().zip(written.admissions) {
            *admission = second;
        }
    }

    fn full(&self, Arrival { limits, events, .. }: &Arrival) -> Error {
        let (function, capacity, counts) =
            (&self.function, limits.capacity, locked(&self.state).records);
        let records: u64 = counts.iter().sum();
        let lanes = Lane::ALL.into_iter().filter(|lane| counts[*lane as usize] > 0);
        let destinations = lanes.map(Lane::destination).collect::<Vec<_>>().join("` and `");
        let message = match limits.record_capacity {
            Some(most) if records >= most => format!(
                "{function:?} has {records} records that wait for `{destinations}`, and takes no event at {most}; mend the destination, purge the records, or raise `record_capacity`"
            ),
            _ if events.len() > 1 => format!(
                "the queue of {function:?} has no room for {} more events within its capacity of {capacity}, so none was added; add fewer at a time, or raise the capacity",
                events.len()
            ),
            None if records > 0 => format!(
                "the queue of {function:?} is full at {capacity} events, of which {records} are over and wait for `{destinations}` to take their records; mend the destination, purge the records, or set `record_capacity`"
            ),
            _ => format!(
                "the queue of {function:?} is full at {capacity} events; invoke again later, or raise `capacity`"
            ),
        };
        Error::new(ErrorKind::QueueFull, message)
    }
}

/// How long `invoke` holds a producer back: nothing up to half the capacity, then more and more.
/// A full queue refuses at once.
fn backpressure(backlog: u64, capacity: u64) -> Duration {
    let half = capacity.div_ceil(2);
    if backlog <= half || backlog >= capacity {
        return Duration::ZERO;
    }
    let percent = u128::from(backlog - half) * 100 / u128::from(half);
    LONGEST_PAUSE / 100 * u32::try_from(percent).unwrap_or(100)
}

impl Writer {
    async fn run(mut self) {
        while let Some(intake) = &self.0 {
            intake.write(Exchange::new(&intake.function)).await;
            // Yields, so that the callers that were just answered can add their next events to the
            // next transaction.
            tokio::task::yield_now().await;
            let mut state = locked(&intake.state);
            if state.pending.is_empty() {
                state.has_writer = false;
                drop(state);
                self.0 = None;
            }
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some(intake) = &self.0 {
            let mut state = locked(&intake.state);
            state.has_writer = false;
            state.pending.clear();
        }
    }
}
