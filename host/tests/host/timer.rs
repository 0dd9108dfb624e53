use crate::log::{Log, logging};
use retry_host::{Store, Timer, TimerBuilder, TimerContext};
use retry_runtime::fixed_delay_retry;
use serde_json::{Value, json};
use std::time::{SystemTime, UNIX_EPOCH};
use testkit::time::{secs, timed};
use tokio::time::{Instant, sleep};

/// The scheduled second, the second of the attempt, and whether it was past due.
type Attempts = Log<(u64, u64, bool)>;

fn second(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap().as_secs()
}

#[fixed_delay_retry(4, "00:01:40", context = ctx)]
async fn job(
    timer: TimerContext,
    attempts: Attempts,
    origin: Instant,
    failures: fn(u64) -> u32,
) -> Result<(), &'static str> {
    attempts.push((second(timer.scheduled()), origin.elapsed().as_secs(), timer.is_past_due()));
    if ctx.retry_count() < failures(second(timer.scheduled())) { Err("down") } else { Ok(()) }
}

/// A timer on a clock that showed 0 at `origin`.
fn builder(
    schedule: &str,
    attempts: &Attempts,
    origin: Instant,
    failures: fn(u64) -> u32,
) -> TimerBuilder {
    let attempts = attempts.clone();
    let handler = move |timer| job(timer, attempts.clone(), origin, failures);
    Timer::builder("job", schedule.parse().unwrap(), handler)
        .clock_starts_at(UNIX_EPOCH + origin.elapsed())
}

async fn run_for(builder: TimerBuilder, seconds: u64) {
    let timer = builder.start().await.unwrap();
    sleep(secs(seconds)).await;
    timer.shutdown().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn retries_are_part_of_the_run_and_an_overrun_gives_one_catch_up() {
    let (attempts, failures) = (Log::new(), Log::<Value>::new());
    let always_at_first = |scheduled| if scheduled == 120 { 9 } else { 0 };
    run_for(
        builder("0 */2 * * * *", &attempts, Instant::now(), always_at_first)
            .on_failure(failures.clone()),
        730,
    )
    .await;
    let retries = [120, 220, 320, 420, 520].map(|at| (120, at, false));
    assert_eq!(attempts.all()[..5], retries);
    assert_eq!(attempts.all()[5..], [(240, 520, true), (600, 600, false), (720, 720, false)]);

    let [record] = &failures.all()[..] else { panic!() };
    let expected = json!({"scheduled": "1970-01-01T00:02:00Z", "last": null, "next": "1970-01-01T00:04:00Z", "isPastDue": false});
    assert_eq!(
        (&record["requestPayload"], &record["responsePayload"]["errorMessage"]),
        (&expected, &json!("down"))
    );
}

#[tokio::test(start_paused = true)]
async fn an_interval_runs_from_start_to_start_and_can_run_on_startup() {
    let attempts = Log::new();
    run_for(builder("5m", &attempts, Instant::now(), |_| 1).run_on_startup(true), 450).await;
    assert_eq!(
        attempts.all(),
        [(0, 0, false), (0, 100, false), (300, 300, false), (300, 400, false)]
    );
}

#[tokio::test(start_paused = true)]
async fn a_run_cut_off_in_mid_retry_comes_once_as_past_due() {
    let (attempts, store, origin) = (Log::new(), Store::memory(), Instant::now());
    let timer = builder("0 0 * * * *", &attempts, origin, |_| 9)
        .store(store.clone())
        .start()
        .await
        .unwrap();
    sleep(secs(3750)).await;
    assert_eq!(timed(timer.shutdown()).await.1, secs(10));
    sleep(secs(20_000 - 3760)).await;
    run_for(
        builder("0 0 * * * *", &attempts, origin, |_| 0).store(store.clone()).run_on_startup(true),
        100,
    )
    .await;
    run_for(builder("0 0 * * * *", &attempts, origin, |_| 0).store(store), 2000).await;
    assert_eq!(
        attempts.all(),
        [(3600, 3600, false), (3600, 3700, false), (3600, 20_000, true), (21_600, 21_600, false)]
    );
}

#[tokio::test(start_paused = true)]
async fn an_error_during_shutdown_is_not_the_end_of_a_run() {
    let (attempts, failures, store, origin) =
        (Log::new(), Log::<Value>::new(), Store::memory(), Instant::now());
    let first =
        builder("1h", &attempts, origin, |_| 9).store(store.clone()).on_failure(failures.clone());
    run_for(first.grace_period(secs(1000)), 3650).await;
    run_for(builder("1h", &attempts, origin, |_| 0).store(store), 1).await;
    assert_eq!((attempts.all().last(), failures.all().len()), (Some(&(3600, 4000, true)), 0));
}

#[tokio::test(start_paused = true)]
async fn a_changed_schedule_starts_afresh() {
    let (attempts, store, origin) = (Log::new(), Store::memory(), Instant::now());
    run_for(builder("0 * * * * *", &attempts, origin, |_| 0).store(store.clone()), 30).await;
    sleep(secs(100)).await;
    run_for(builder("0 */5 * * * *", &attempts, origin, |_| 0).store(store), 200).await;
    assert_eq!(attempts.all(), [(300, 300, false)]);
}

#[tokio::test(start_paused = true)]
async fn the_system_clock_follows_a_paused_one_and_a_panic_stops_nothing() {
    let runs = Log::new();
    let handler = logging!(runs, |timer: TimerContext| {
        if runs.push(timer) == 1 {
            std::panic::resume_unwind(Box::new("boom"));
        }
    });
    let timer = Timer::builder("job", "* * * * *".parse().unwrap(), handler).start().await.unwrap();
    let [first, second] = &runs.reaches(2).await[..] else { panic!() };
    assert_eq!((first.next(), second.last()), (Some(second.scheduled()), Some(first.scheduled())));
    assert_eq!(second.scheduled(), first.scheduled() + secs(60));

    drop(timer);
    sleep(secs(600)).await;
    assert_eq!(runs.all().len(), 2);
}
