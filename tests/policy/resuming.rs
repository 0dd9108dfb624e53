use futures_util::stream::{self, FusedStream, Stream, StreamExt};
use retry_runtime::{
    CircuitBreaker, CircuitState, Classify, ClassifyExt, ErrorClass, HttpError, Limiter, Retries,
    RetryBudget, RetryPolicy, RetryProfile, TimedOut, resuming,
};
use std::error::Error;
use std::io;
use std::sync::{Arc, Mutex};
use testkit::time::{secs, timed};
use tokio::time::{sleep, timeout};

type Openings = Arc<Mutex<Vec<u32>>>;

/// Each opening takes one entry of `script`: `None` fails, and `Some(n)` gives n rows and then
/// fails. After the script the stream opens and is empty.
fn rows(
    retries: Retries,
    script: &[Option<u32>],
) -> (impl FusedStream<Item = io::Result<u32>> + Unpin + Send + use<>, Openings) {
    let (mut script, openings) = (Vec::from(script).into_iter(), Openings::default());
    let seen = openings.clone();
    let open = move |after: u32| {
        seen.lock().unwrap().push(after);
        let entry = script.next();
        async move {
            let count = entry.unwrap_or(Some(0)).ok_or(io::Error::other("refused"))?;
            let end = entry.map(|_| Err(io::Error::other("lost")));
            Ok(stream::iter((after + 1..=after + count).map(Ok).chain(end)))
        }
    };
    (resuming(retries, 10, open, |after: &mut u32, row: &u32| *after = *row), openings)
}

fn twice() -> Retries {
    Retries::new(RetryPolicy::schedule(&[secs(1), secs(10)]))
}

async fn texts<E: ToString>(rows: impl FusedStream<Item = Result<u32, E>>) -> String {
    let text =
        |row: Result<u32, E>| row.map_or_else(|error| error.to_string(), |row| row.to_string());
    rows.map(text).collect::<Vec<_>>().await.join(" ")
}

#[tokio::test(start_paused = true)]
async fn each_item_starts_the_count_afresh() {
    let (rows, openings) = rows(twice(), &[None, Some(0), Some(2), None, Some(1)]);
    let done = tokio::spawn(timed(texts(rows))).await.unwrap();
    assert_eq!(done, ("11 12 13".into(), secs(1 + 10 + 1 + 10 + 1)));
    assert_eq!(*openings.lock().unwrap(), [10, 10, 10, 12, 12, 13]);
}

#[tokio::test(start_paused = true)]
async fn an_opening_without_an_item_does_not_and_the_last_error_ends_the_stream() {
    let (mut rows, _) = rows(twice(), &[Some(1), Some(0), Some(0), Some(1)]);
    assert!(!rows.is_terminated());
    assert_eq!(texts(&mut rows).await, "11 lost");
    assert!(rows.is_terminated() && rows.next().await.is_none());
}

#[tokio::test(start_paused = true)]
async fn a_class_counts_in_every_kind_of_error() {
    macro_rules! check {
        ($($kind:ty),*) => {$(
            let mut errors = vec![Err("gone").permanent(), Err("busy").retry_after(secs(30))];
            let open = |()| {
                let row: Result<u32, $kind> = errors.pop().unwrap().map_err(Into::into);
                async { Ok(stream::iter([row])) }
            };
            let rows = resuming(twice(), (), open, |(), _| {});
            assert_eq!(timed(texts(rows)).await, ("gone".into(), secs(30)));
        )*};
    }
    check!(io::Error, anyhow::Error, eyre::Report, Box<dyn Error>, Box<dyn Error + Send + Sync>);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_poll_does_not_shorten_the_wait() {
    let (mut rows, openings) = rows(twice(), &[None, None, Some(1)]);
    assert!(timeout(secs(5), rows.next()).await.is_err());
    let (row, waited) = timed(rows.next()).await;
    assert_eq!((row.unwrap().unwrap(), waited, openings.lock().unwrap().len()), (11, secs(6), 3));
}

#[tokio::test(start_paused = true)]
async fn an_open_breaker_holds_the_first_opening_and_ends_a_retry() {
    let breaker = Arc::new(CircuitBreaker::new());
    let (mut rows, openings) = rows(twice().with_breaker(breaker.clone()), &[Some(1)]);
    breaker.hold_open();
    assert!(timeout(secs(60), rows.next()).await.is_err() && openings.lock().unwrap().is_empty());
    breaker.reset();
    assert_eq!(rows.next().await.unwrap().unwrap(), 11);
    assert!(timeout(secs(1) / 2, rows.next()).await.is_err());
    breaker.hold_open();
    assert_eq!((&*texts(rows).await, openings.lock().unwrap().len()), ("lost", 1));
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_gains_ground_is_no_burden_for_its_guards() {
    let (breaker, budget) = (Arc::new(CircuitBreaker::new()), Arc::new(RetryBudget::new(20, 0.1)));
    let retries = twice().with_breaker(breaker.clone()).with_budget(budget.clone());
    let all: Vec<_> = rows(retries, &[Some(1); 200]).0.map(Result::unwrap).collect().await;
    assert_eq!((all.len(), budget.available()), (200, 20));

    // Openings that gain nothing still count.
    breaker.reset();
    let retries = Retries::new(RetryPolicy::fixed_delay(99, secs(1))).with_breaker(breaker);
    let (rows, openings) = rows(retries, &[Some(0); 99]);
    assert_eq!((&*texts(rows).await, openings.lock().unwrap().len()), ("lost", 20));
}

fn profile() -> Arc<RetryProfile> {
    let profile = RetryProfile::new("feed", RetryPolicy::fixed_delay(3, secs(1)));
    Arc::new(
        profile
            .with_timeout(secs(5))
            .with_deadline(secs(20))
            .with_limiter(Limiter::new().with_max_concurrency(1)),
    )
}

#[tokio::test(start_paused = true)]
async fn a_quiet_stream_and_a_slow_consumer_use_no_time_and_no_seat() {
    /// Every other stream breaks after a quiet hour, and the rest bring an item first.
    fn quiet(profile: &Arc<RetryProfile>) -> impl Stream<Item = io::Result<u32>> + Unpin + use<> {
        let mut openings = 0;
        let open = move |after: u32| {
            openings += 1;
            let item = (openings % 2 == 0).then_some(Ok(after + 1));
            let items = stream::iter(item.into_iter().chain([Err(io::Error::other("reset"))]));
            async { Ok(items.then(async |item| (sleep(secs(3600)).await, item).1)) }
        };
        resuming(Retries::from_profile(profile.clone()), 0, open, |after: &mut u32, row: &u32| {
            *after = *row;
        })
    }
    let profile = profile();
    let read = async |pause| {
        quiet(&profile)
            .take(3)
            .then(async |row| (sleep(secs(pause)).await, row.unwrap()).1)
            .collect::<Vec<_>>()
            .await
    };
    assert_eq!(tokio::join!(read(0), read(9999)), (vec![1, 2, 3], vec![1, 2, 3]));
}

#[derive(Debug, thiserror::Error, Classify)]
#[classify(transient)]
#[error("slow: {0}")]
struct Derived(#[from] TimedOut);

#[tokio::test(start_paused = true)]
async fn the_timeout_limits_each_opening_and_the_deadline_the_spell() {
    macro_rules! check {
        ($($kind:ty),*) => {$(
            let open = |()| std::future::pending::<Result<stream::Empty<Result<u32, $kind>>, $kind>>();
            let (text, elapsed) = timed(texts(resuming(Retries::from_profile(profile()), (), open, |(), _| {}))).await;
            assert!(text.ends_with("deadline after 20s") && elapsed == secs(20), "{text} {elapsed:?}");
        )*};
    }
    check!(io::Error, anyhow::Error, Box<dyn Error>, Box<dyn Error + Send>, Derived, HttpError);
}

#[tokio::test(start_paused = true)]
async fn without_an_error_to_give_for_a_timeout_it_keeps_trying() {
    let mut openings = 0;
    let open = |()| {
        openings += 1;
        let hangs = openings < 10;
        async move {
            if hangs {
                std::future::pending::<()>().await;
            }
            Ok::<_, std::fmt::Error>(stream::iter([Ok(7)]))
        }
    };
    assert_eq!(texts(resuming(Retries::from_profile(profile()), (), open, |(), _| {})).await, "7");
}

/// Each connection sends `greetings` items that leave the cursor where it is, and is reset after `open_for`.
/// Gives the number of connections in a day, and whether the stream has ended by then.
async fn greeted<Cursor: Clone + PartialEq>(
    retries: Retries,
    cursor: Cursor,
    greetings: usize,
    open_for: u64,
) -> (u32, bool) {
    let mut openings = 0;
    let open = |_| {
        openings += 1;
        let reset =
            stream::once(
                async move { (sleep(secs(open_for)).await, Err(io::Error::other("reset"))).1 },
            );
        async move { Ok(stream::repeat_with(|| Ok(())).take(greetings).chain(reset)) }
    };
    let has_ended =
        timeout(secs(86_400), resuming(retries, cursor, open, |_, ()| {}).count()).await.is_ok();
    (openings, has_ended)
}

#[tokio::test(start_paused = true)]
async fn an_item_that_leaves_the_cursor_where_it_was_is_no_progress() {
    assert_eq!(greeted(twice(), 7, 1, 0).await, (3, true));
    assert_eq!(greeted(twice(), 7, 5, 59).await, (3, true));
    // Nothing else could show that a stream without a cursor gains ground.
    assert_eq!(greeted(twice(), (), 1, 58).await, (86_400 / 59 + 1, false));
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_stays_open_for_a_minute_is_progress() {
    let (breaker, budget) = (Arc::new(CircuitBreaker::new()), Arc::new(RetryBudget::new(2, 0.0)));
    let guarded = twice().with_breaker(breaker).with_budget(budget.clone());
    assert_eq!(greeted(guarded, 7, 0, 3600).await, (24, false));
    assert_eq!(budget.available(), 2);
    assert_eq!(greeted(twice(), 7, 0, 60).await, (86_400 / 61 + 1, false));
    assert_eq!(greeted(Retries::from_profile(profile()), 7, 1, 61).await, (86_400 / 62 + 1, false));
}

#[tokio::test(start_paused = true)]
async fn a_quiet_stream_that_is_a_probe_closes_the_breaker_after_a_minute() {
    let breaker =
        Arc::new(CircuitBreaker::new().with_minimum_attempts(1).with_break_duration(secs(5)));
    twice().with_breaker(breaker.clone()).failed(ErrorClass::Transient, "down").unwrap_err();
    sleep(secs(5)).await;
    let open = async |_| io::Result::Ok(stream::pending::<io::Result<u32>>());
    let mut rows = resuming(twice().with_breaker(breaker.clone()), 0, open, |_, _| {});
    assert!(timeout(secs(61), rows.next()).await.is_err());
    assert_eq!(breaker.state(), CircuitState::Closed);
}
