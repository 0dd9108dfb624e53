//! What every backend does with one exchange. The PostgreSQL tests need `DATABASE_URL`.

use super::{
    Admission, Arrival, Claim, Exchange, Grant, Lane, Lease, Letter, Limits, List, NewEvent, Next,
    Order, Outcome, Page, Release, Reply, Request, Settlement, Store, Success, WorkerSettings,
};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

const HOUR: Duration = Duration::from_secs(3600);
const PLENTY: usize = 1000;

/// One function's queue, with a name of its own.
struct Rig {
    store: Store,
    function: Arc<str>,
    exchanges: AtomicI64,
}

/// Events of ten bytes.
fn arrival(events: usize, delay: Duration, capacity: u64) -> Arc<Arrival> {
    let event =
        |number: usize| NewEvent { request_id: number.to_string(), payload: vec![b'1'; 10] };
    let limits = Limits { capacity, record_capacity: None };
    Arc::new(Arrival {
        events: (0..events).map(event).collect(),
        limits,
        delay,
        key: None,
        refusal: None,
    })
}

impl Rig {
    fn new(store: Store) -> Self {
        Self { store, function: uuid::Uuid::new_v4().to_string().into(), exchanges: 1.into() }
    }

    /// A worker's id or a token.
    fn id(&self, number: i64) -> i64 {
        self.store.local.process << Lease::COUNTER_BITS | number
    }

    async fn write(&self, results: Vec<Settlement>, arrivals: Vec<Arc<Arrival>>) -> Reply {
        let settlements = results.into_iter().map(Arc::new).collect();
        let exchange = Exchange { settlements, arrivals, ..Exchange::new(&self.function) };
        self.store.backend.exchange(exchange.into()).await.unwrap()
    }

    async fn add(&self, events: usize, delay: Duration) {
        self.write(Vec::new(), vec![arrival(events, delay, u64::MAX)]).await;
    }

    async fn settle(&self, claim: &Claim, outcome: Outcome) {
        self.write(vec![claim.lease.settle(outcome)], Vec::new()).await;
    }

    /// Asks again for as long as the store says that it has not looked everywhere yet.
    async fn ask(&self, worker: i64, rows: usize, bytes: usize) -> Grant {
        for _ in 0..100 {
            let token = self.id(self.exchanges.fetch_add(1, Relaxed));
            let requests = vec![Request { lane: Lane::Event, rows, bytes, lease: HOUR }];
            let order = Some(Order {
                worker: self.id(worker),
                token,
                requests,
                settings: WorkerSettings::default(),
            });
            let exchange = Exchange { order, ..Exchange::new(&self.function) };
            let grant =
                self.store.backend.exchange(exchange.into()).await.unwrap().grants.remove(0);
            match grant.next_due {
                Some(wait) if grant.claims.is_empty() && wait < Duration::from_secs(3) => {
                    tokio::time::sleep(wait).await;
                }
                _ => return grant,
            }
        }
        panic!("the store never says that it has nothing");
    }

    async fn claims(&self, worker: i64) -> Vec<Claim> {
        self.ask(worker, PLENTY, PLENTY).await.claims
    }
}

async fn a_grant_ends_at_its_rows_or_its_bytes(rig: Rig) {
    rig.add(8, Duration::ZERO).await;
    for (rows, bytes, expected) in [(2, PLENTY, 2), (PLENTY, 20, 2), (PLENTY, 21, 3)] {
        let grant = rig.ask(1, rows, bytes).await;
        assert_eq!((grant.claims.len(), grant.next_due), (expected, Some(Duration::ZERO)));
    }
    assert_eq!([rig.claims(1).await.len(), rig.claims(2).await.len()], [1, 0]);
}

async fn a_removal_makes_room_in_the_same_exchange(rig: Rig) {
    rig.add(5, Duration::ZERO).await;
    let claims = rig.ask(1, 3, PLENTY).await.claims;
    let removals = claims.iter().map(|claim| claim.lease.settle(Outcome::Remove)).collect();
    let reply = rig.write(removals, vec![arrival(2, Duration::ZERO, 5); 2]).await;
    assert_eq!((reply.admissions, reply.backlog), (vec![Admission::Stored, Admission::Full], 4));
}

/// PostgreSQL makes an exchange with so many removals on two connections.
async fn many_removals_beside_a_claim_leave_the_backlog_right(rig: Rig) {
    rig.add(301, Duration::ZERO).await;
    let claims = rig.ask(1, 300, usize::MAX).await.claims;
    let removals = claims.iter().map(|claim| Arc::new(claim.lease.settle(Outcome::Remove)));
    let order = Some(Order {
        worker: rig.id(1),
        token: rig.id(0),
        requests: Vec::new(),
        settings: WorkerSettings::default(),
    });
    let exchange =
        Exchange { settlements: removals.collect(), order, ..Exchange::new(&rig.function) };
    rig.store.backend.exchange(exchange.into()).await.unwrap();
    assert_eq!(rig.write(Vec::new(), Vec::new()).await.backlog, 1);
}

async fn a_row_comes_when_it_is_due_and_no_sooner(rig: Rig) {
    rig.add(1, HOUR).await;
    rig.add(300, HOUR).await;
    rig.add(1, Duration::from_millis(100)).await;
    let [claim] = &rig.claims(1).await[..] else { panic!("one event is due") };
    rig.write(vec![claim.put_back(Lane::Event, HOUR, String::new())], Vec::new()).await;
    assert!(rig.claims(1).await.is_empty());
}

async fn a_row_keeps_its_lapses_and_a_late_result_wins_over_its_charge(rig: Rig) {
    rig.add(1, Duration::ZERO).await;
    let (lane, delay, progress) = (Lane::Event, Duration::ZERO, String::new());
    let retry = Outcome::Next(Next { lane, delay, progress, payload: None, lapses: 3 });
    rig.settle(&rig.claims(1).await[0], retry).await;
    let lapse = || Outcome::Release(Release { charged: true, lapsed: true });
    rig.settle(&rig.claims(1).await[0], lapse()).await;

    let claim = rig.claims(1).await.remove(0);
    assert_eq!((claim.lapses, claim.charged), (4, true));
    rig.settle(&claim, lapse()).await;
    assert_eq!(rig.write(vec![claim.lease.settle(Outcome::Remove)], Vec::new()).await.backlog, 0);
}

fn success(claim: &Claim, outcome: Outcome) -> Settlement {
    let success = Success { request_id: claim.request_id.clone(), is_overdue: true };
    Settlement { success: Some(success), ..claim.lease.settle(outcome) }
}

fn record(lane: Lane) -> Outcome {
    let (delay, progress, payload) = (Duration::ZERO, String::new(), Some(b"{}".to_vec()));
    Outcome::Next(Next { lane, delay, progress, payload, lapses: 0 })
}

async fn of_two_settlements_of_one_claim_the_result_wins_in_either_order(rig: Rig) {
    rig.add(4, Duration::ZERO).await;
    let [a, b, c, d] = &rig.claims(1).await[..] else { panic!("four events are due") };
    let remove = |claim: &Claim| claim.lease.settle(Outcome::Remove);
    let letter = |claim| Settlement { dead_letter: Some(Letter::default()), ..remove(claim) };
    let twice = vec![
        a.release(),
        remove(a),
        letter(b),
        b.release(),
        letter(c),
        letter(c),
        letter(d),
        success(d, Outcome::Remove),
    ];
    assert_eq!(rig.write(twice, Vec::new()).await.backlog, 0);
    let tally = rig.store.backend.tally(Arc::clone(&rig.function)).await.unwrap();
    assert_eq!((tally.rows, tally.dead_letters), (0, 2));
}

/// What the worker that counts the lost attempt has done by then: nothing, a retry, a dead letter,
/// and one with a record.
async fn a_late_success_undoes_what_its_lapse_has_caused(rig: Rig) {
    let (backend, function) = (&rig.store.backend, || Arc::clone(&rig.function));
    let mut records = 0;
    for (step, has_record) in (0..4).flat_map(|step| [(step, false), (step, true)]) {
        rig.add(1, Duration::ZERO).await;
        let late = rig.claims(1).await.remove(0);
        rig.settle(&late, Outcome::Release(Release { charged: true, lapsed: true })).await;
        let charged = rig.claims(2).await.remove(0);
        let letter = |outcome| Settlement {
            dead_letter: Some(Letter::default()),
            ..charged.lease.settle(outcome)
        };
        let meanwhile = match step {
            0 => vec![],
            1 => vec![charged.put_back(Lane::Event, HOUR, "{}".to_owned())],
            2 => vec![letter(Outcome::Remove)],
            _ => vec![letter(record(Lane::FailureRecord))],
        };
        rig.write(meanwhile, Vec::new()).await;
        let result = || {
            success(&late, if has_record { record(Lane::SuccessRecord) } else { Outcome::Remove })
        };
        assert!(rig.write(vec![result()], Vec::new()).await.too_late.is_empty());
        // It may be sent twice, and the other worker's result comes to nothing.
        let reply = rig.write(vec![result(), letter(Outcome::Remove)], Vec::new()).await;
        records += u64::from(has_record);
        assert_eq!(backend.count(function(), [9; 3]).await.unwrap(), [0, records, 0], "{step}");
        assert_eq!(
            (reply.backlog, backend.tally(function()).await.unwrap().dead_letters),
            (records, 0)
        );
    }
}

async fn a_late_success_does_not_count_once_another_attempt_has_begun(rig: Rig) {
    rig.add(1, Duration::ZERO).await;
    let late = rig.claims(1).await.remove(0);
    rig.settle(&late, Outcome::Release(Release { charged: false, lapsed: true })).await;
    let next = rig.claims(2).await.remove(0);
    let reply = rig.write(vec![success(&late, Outcome::Remove)], Vec::new()).await;
    assert_eq!((reply.backlog, reply.too_late), (1, vec![late.request_id.clone()]));

    let letter =
        Settlement { dead_letter: Some(Letter::default()), ..next.lease.settle(Outcome::Remove) };
    rig.write(vec![letter], Vec::new()).await;
    assert_eq!(
        rig.write(vec![success(&late, Outcome::Remove)], Vec::new()).await.too_late.len(),
        1
    );
    assert_eq!(rig.store.backend.tally(Arc::clone(&rig.function)).await.unwrap().dead_letters, 1);
}

async fn a_row_that_a_worker_cannot_read_goes_to_the_others(rig: Rig) {
    rig.add(1, Duration::ZERO).await;
    let started = std::time::Instant::now();
    for worker in [1, 2] {
        let refusal = Outcome::Unreadable { worker: rig.id(worker) };
        rig.settle(&rig.claims(worker).await[0], refusal).await;
    }
    rig.add(1, Duration::ZERO).await;
    let own = rig.claims(1).await;
    // On a machine that stalls for this long, the worker may rightly have its row back.
    if started.elapsed() < super::LEFT_TO_OTHERS {
        assert!(matches!(&own[..], [claim] if claim.refused_by.is_empty()));
        assert_eq!(rig.claims(3).await[0].refused_by, [rig.id(1), rig.id(2)]);
    }
}

async fn a_row_that_no_other_worker_takes_comes_back_to_the_one_that_refused_it(rig: Rig) {
    rig.add(1, Duration::ZERO).await;
    let (claim, started) = (rig.claims(1).await.remove(0), std::time::Instant::now());
    rig.settle(&claim, Outcome::Unreadable { worker: rig.id(1) }).await;
    while rig.claims(1).await.is_empty() {
        assert!(started.elapsed() < Duration::from_secs(120), "it never comes back");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    // A database reads its own clock, in coarser steps.
    assert!(started.elapsed() + Duration::from_millis(100) >= super::LEFT_TO_OTHERS);
}

async fn a_pause_keeps_events_back_and_names_its_function(rig: Rig) {
    let backend = &rig.store.backend;
    let is_named = async || backend.functions().await.unwrap().contains(&rig.function.to_string());
    backend.set_paused(Arc::clone(&rig.function), true).await.unwrap();
    assert!(is_named().await);
    rig.add(1, Duration::ZERO).await;
    backend.set_paused(Arc::clone(&rig.function), false).await.unwrap();
    assert!(is_named().await);
    backend.set_paused(Arc::clone(&rig.function), true).await.unwrap();
    assert!(rig.claims(1).await.is_empty());
}

async fn a_page_ends_at_its_bytes(rig: Rig) {
    rig.add(4, Duration::ZERO).await;
    let letter = |claim: Claim| Settlement {
        dead_letter: Some(Letter::default()),
        ..claim.lease.settle(Outcome::Remove)
    };
    rig.write(rig.claims(1).await.into_iter().map(letter).collect(), Vec::new()).await;
    for (bytes, expected) in [(20, 2), (21, 3)] {
        let page = Page { list: List::DeadLetters, after: 0, last: i64::MAX, rows: 9, bytes };
        let letters = rig.store.backend.page(Arc::clone(&rig.function), page).await.unwrap();
        assert_eq!(letters.len(), expected);
    }
}

async fn a_timers_lock_and_its_status_belong_to_one_worker_until_it_leaves(rig: Rig) {
    let (backend, timer) = (&rig.store.backend, || Arc::clone(&rig.function));
    let lock = async |worker| {
        let lock = backend.lock_timer(timer(), rig.id(worker)).await.unwrap();
        (lock.is_taken, lock.status)
    };
    assert_eq!([lock(1).await, lock(2).await], [(true, None), (false, None)]);
    backend.unlock_timer(timer(), rig.id(2), Some("2".to_owned())).await.unwrap();
    backend.leave(rig.store.local.process, rig.id(2)).await.unwrap();
    assert_eq!(lock(3).await, (false, None));
    backend.leave(rig.store.local.process, rig.id(1)).await.unwrap();
    assert_eq!(lock(3).await, (true, None));
}

#[tokio::test]
async fn the_memory_store_hands_over_only_events_that_wait() {
    let (rig, mut taken) = (Rig::new(Store::memory()), 0);
    rig.add(3, Duration::ZERO).await;
    let claims = rig.ask(1, 2, PLENTY).await.claims;
    rig.write(vec![claims[0].put_back(Lane::SuccessRecord, HOUR, String::new())], Vec::new()).await;
    rig.store.backend.leave(rig.store.local.process, rig.id(1)).await.unwrap();
    rig.store.backend.take_volatile(&rig.function, &mut |_| {
        taken += 1;
        true
    });
    assert_eq!((taken, rig.write(Vec::new(), Vec::new()).await.backlog), (1, 2));
}

#[cfg(feature = "sqlite")]
#[tokio::test]
async fn each_opening_of_a_database_is_a_process_of_its_own() {
    let process = async || Store::sqlite(":memory:").await.unwrap().local.process;
    assert_ne!(process().await, process().await);
}

macro_rules! on_every_backend {
    ($($test:ident),*) => {$(
        mod $test {
            use super::{Rig, Store};

            #[tokio::test]
            async fn memory() {
                super::$test(Rig::new(Store::memory())).await;
            }

            #[cfg(feature = "sqlite")]
            #[tokio::test]
            async fn sqlite() {
                super::$test(Rig::new(Store::sqlite(":memory:").await.unwrap())).await;
            }

            #[cfg(feature = "postgres")]
            #[tokio::test]
            #[ignore = "it needs a server: see scripts/with-postgres"]
            async fn postgres() {
                // The scheme's long form, which no other test uses.
                let url = std::env::var("DATABASE_URL").unwrap().replace("postgres://", "postgresql://");
                super::$test(Rig::new(Store::postgres(url).await.unwrap())).await;
            }
        }
    )*};
}

on_every_backend!(
    a_grant_ends_at_its_rows_or_its_bytes,
    a_removal_makes_room_in_the_same_exchange,
    many_removals_beside_a_claim_leave_the_backlog_right,
    a_row_comes_when_it_is_due_and_no_sooner,
    a_row_keeps_its_lapses_and_a_late_result_wins_over_its_charge,
    a_row_that_a_worker_cannot_read_goes_to_the_others,
    a_row_that_no_other_worker_takes_comes_back_to_the_one_that_refused_it,
    a_pause_keeps_events_back_and_names_its_function,
    a_page_ends_at_its_bytes,
    of_two_settlements_of_one_claim_the_result_wins_in_either_order,
    a_late_success_undoes_what_its_lapse_has_caused,
    a_late_success_does_not_count_once_another_attempt_has_begun,
    a_timers_lock_and_its_status_belong_to_one_worker_until_it_leaves
);
