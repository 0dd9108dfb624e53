//! What every store must do. Databases keep real time, so the delays here are short.

use crate::log::{Log, logging};
use crate::place::{Place, on_every_store};
use futures_util::future::join_all;
use retry_host::{BoxError, Condition, ErrorKind, InvocationContext, Invoker, Timer, TimerContext};
use retry_runtime::ClassifyExt;
use serde_json::{Value, json};
use std::future::pending;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use testkit::time::secs;

async fn fail(text: String, _: InvocationContext) -> Result<(), BoxError> {
    Err(text.into())
}

async fn retries_keep_the_id_the_count_and_the_age(place: Place) {
    let (runs, successes) = (Log::new(), Log::<Value>::new());
    let handler = logging!(runs, |text: String, context: InvocationContext| {
        if runs.push(context) < 3 { Err("not yet")? } else { text }
    });
    let invoker = place.start(Invoker::builder("f", handler).on_success(successes.clone())).await;
    let text = "nul \0, quote ' and '); DROP TABLE retry_queue; --";
    let id = invoker.invoke(text.to_owned()).await.unwrap();
    invoker.drained().await.unwrap();

    for (count, run) in (0..).zip(runs.all()) {
        assert_eq!((run.request_id(), run.retry_count()), (&*id, count));
        assert!(run.event_age() >= Duration::from_millis(30) * count);
    }
    let [record] = &successes.all()[..] else { panic!() };
    assert_eq!(
        (&record["requestContext"]["approximateInvokeCount"], &record["responsePayload"]),
        (&json!(3), &json!(text))
    );
    assert!(invoker.dead_letters(None, 10).await.unwrap().is_empty());
}

async fn dead_letters_are_paged_redriven_and_deleted(place: Place) {
    let invoker = place.start(Invoker::builder("it's \"f\"", fail)).await;
    let mut ids = Vec::new();
    for number in 0..5 {
        ids.push(invoker.invoke(format!("\0{number}")).await.unwrap());
        invoker.drained().await.unwrap();
    }
    let first = invoker.dead_letters(None, 3).await.unwrap();
    let second = invoker.dead_letters(Some(first[2].position()), 3).await.unwrap();
    assert_eq!(
        first
            .iter()
            .chain(&second)
            .map(|letter| letter.request_id().to_owned())
            .collect::<Vec<_>>(),
        ids
    );
    assert_eq!(
        (first[1].payload(), first[1].error_message(), first[1].error_code()),
        (&br#""\u00001""#[..], "\u{0}1", 200)
    );
    assert!(SystemTime::now().duration_since(first[1].failed_at()).unwrap() < secs(3600));
    assert!(invoker.dead_letters(Some(u64::MAX), 3).await.unwrap().is_empty());
    invoker.shutdown().await.unwrap();

    let runs = Log::new();
    let mended = logging!(runs, |text: String, context: InvocationContext| runs.push((
        text,
        context.request_id().to_owned(),
        context.retry_count()
    )));
    let invoker = place.start(Invoker::builder("it's \"f\"", mended)).await;
    assert!(
        invoker.redrive(&ids[1]).await.unwrap()
            && invoker.delete_dead_letter(&ids[2]).await.unwrap()
    );
    for gone in [&ids[1], &ids[2], "' OR 1=1 \0"] {
        assert!(
            !invoker.redrive(gone).await.unwrap()
                && !invoker.delete_dead_letter(gone).await.unwrap()
        );
    }
    assert_eq!(runs.reaches(1).await, [("\u{0}1".to_owned(), ids[1].clone(), 0)]);
    assert_eq!(invoker.dead_letters(None, 10).await.unwrap().len(), 3);
}

async fn functions_share_a_store_but_nothing_else(place: Place) {
    let runs = Log::new();
    let failing = place.start(Invoker::builder("failing", fail)).await;
    let working = place
        .start(Invoker::builder(
            "working",
            logging!(runs, |text: String, _: InvocationContext| runs.push(text)),
        ))
        .await;
    let id = failing.invoke("a".into()).await.unwrap();
    working.invoke("b".into()).await.unwrap();
    tokio::try_join!(failing.drained(), working.drained()).unwrap();
    assert_eq!(runs.all(), ["b"]);
    assert!(
        working.dead_letters(None, 10).await.unwrap().is_empty()
            && !working.redrive(&id).await.unwrap()
    );
    assert_eq!(failing.dead_letters(None, 10).await.unwrap().len(), 1);
}

async fn eight_workers_run_each_event_once(place: Place) {
    let runs = Log::new();
    let builder = || {
        Invoker::builder(
            "f",
            logging!(runs, |number: usize, _: InvocationContext| runs.push(number)),
        )
        .concurrency(4)
    };
    let workers = join_all((0..8).map(|_| place.start(builder()))).await;
    assert!(
        join_all((0..600).map(|number| workers[number % 7].invoke(number)))
            .await
            .iter()
            .all(Result::is_ok)
    );
    workers[7].drained().await.unwrap();
    let mut numbers = runs.all();
    numbers.sort_unstable();
    assert_eq!(numbers, (0..600).collect::<Vec<_>>());
}

async fn a_late_worker_cannot_overwrite_a_newer_result(place: Place) {
    // The first worker's thread is stuck, so neither its timeout nor its result comes in time.
    let (started, (release, released)) = (Log::new(), std::sync::mpsc::channel::<()>());
    let (store, starts, released) =
        (place.store().await, started.clone(), std::sync::Mutex::new(released));
    let stuck = move |(): (), _: InvocationContext| {
        starts.push(());
        released.lock().unwrap().recv().unwrap();
        std::future::ready(Err::<(), _>("too late").permanent())
    };
    let late = tokio::task::spawn_blocking(|| {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(
            async {
                let invoker = Invoker::builder("f", stuck)
                    .store(store)
                    .timeout(Duration::from_millis(1))
                    .start()
                    .await
                    .unwrap();
                invoker.invoke(()).await.unwrap();
                invoker.drained().await.unwrap();
                invoker.shutdown().await.unwrap();
            },
        );
    });
    started.reaches(1).await;

    // It is released while the second worker holds the event, so only the token tells them apart.
    let successes = Log::<Value>::new();
    let handler = logging!(release, |(): (), context: InvocationContext| {
        release.send(())?;
        tokio::time::sleep(Duration::from_millis(300)).await;
        context.retry_count()
    });
    let invoker = place.start(Invoker::builder("f", handler).on_success(successes.clone())).await;
    invoker.drained().await.unwrap();
    late.await.unwrap();
    let [record] = &successes.all()[..] else { panic!("{:?}", successes.all()) };
    assert_eq!(record["responsePayload"], 1, "the lost attempt counts");
    assert!(invoker.dead_letters(None, 10).await.unwrap().is_empty());
}

async fn an_event_that_no_longer_deserializes_blocks_nothing(place: Place) {
    let old = place.start(Invoker::builder("f", fail).concurrency(0)).await;
    let id = old.invoke("old shape".into()).await.unwrap();
    old.drained().await.unwrap();
    old.shutdown().await.unwrap();

    let (runs, failures) = (Log::new(), Log::<Value>::new());
    let handler = logging!(runs, |number: u32, _: InvocationContext| runs.push(number));
    let new = place
        .start(Invoker::builder("f", handler).concurrency(1).on_failure(failures.clone()))
        .await;
    new.redrive(&id).await.unwrap();
    new.invoke(7).await.unwrap();
    new.drained().await.unwrap();
    assert_eq!(runs.all(), [7]);
    let letter = &new.dead_letters(None, 10).await.unwrap()[0];
    assert_eq!(
        (letter.payload(), letter.condition()),
        (&br#""old shape""#[..], Condition::RetriesExhausted)
    );
    assert_eq!(failures.all()[0]["responsePayload"]["errorType"], "Runtime.UnmarshalError");
}

async fn a_full_queue_refuses_until_there_is_room(place: Place) {
    let gate = Log::new();
    let handler = logging!(gate, |_: u8, _: InvocationContext| gate.reaches(1).await);
    let invoker = place.start(Invoker::builder("f", handler).capacity(3)).await;
    let results = join_all((0..5).map(|number| invoker.invoke(number))).await;
    let refusals: Vec<_> = results.into_iter().filter_map(Result::err).collect();
    assert_eq!((refusals.len(), refusals[0].kind()), (2, ErrorKind::QueueFull));
    assert_eq!(
        refusals[0].to_string(),
        r#"the queue of "f" is full at 3 events; invoke again later, or raise `capacity`"#
    );
    gate.push(());
    invoker.drained().await.unwrap();
    assert!(join_all((0..3).map(|number| invoker.invoke(number))).await.iter().all(Result::is_ok));
}

async fn shutdown_loses_nothing_and_counts_nothing(place: Place) {
    let started = Log::new();
    let handler = logging!(started, |_: u8, _: InvocationContext| {
        started.push(());
        pending::<()>().await;
    });
    let first = place
        .start(
            Invoker::builder("f", handler).concurrency(2).grace_period(Duration::from_millis(20)),
        )
        .await;
    for number in 0..4 {
        first.invoke(number).await.unwrap();
    }
    started.reaches(2).await;
    let handed_back = first.shutdown().await.unwrap();
    assert_eq!(first.invoke(9).await.unwrap_err().kind(), ErrorKind::ShutDown);
    assert_eq!(
        handed_back,
        if matches!(place, Place::Memory(_)) { vec![0, 1, 2, 3] } else { vec![] }
    );

    let runs = Log::new();
    let handler = logging!(runs, |number: u8, context: InvocationContext| runs
        .push((number, context.retry_count())));
    let second = place.start(Invoker::builder("f", handler)).await;
    join_all(handed_back.into_iter().map(|number| second.invoke(number))).await;
    second.drained().await.unwrap();
    let mut runs = runs.all();
    runs.sort_unstable();
    assert_eq!((runs, started.all().len()), (vec![(0, 0), (1, 0), (2, 0), (3, 0)], 2));
}

async fn an_undelivered_record_outlives_its_invoker(place: Place) {
    let tries = Log::new();
    let broken = logging!(tries, |_: retry_host::InvocationRecord| Err::<(), _>(format!(
        "try {}",
        tries.push(())
    ))?);
    let first = place.start(Invoker::builder("f", fail).on_failure(broken)).await;
    let id = first.invoke("x".into()).await.unwrap();
    tries.reaches(1).await;
    first.shutdown().await.unwrap();

    let failures = Log::<Value>::new();
    let second = place.start(Invoker::builder("f", fail).on_failure(failures.clone())).await;
    second.drained().await.unwrap();
    assert_eq!(failures.all()[0]["requestContext"]["requestId"], id);
    assert_eq!(second.dead_letters(None, 10).await.unwrap().len(), 1);
}

async fn a_timers_status_outlives_the_timer(place: Place) {
    let runs = Log::new();
    for (day, expected_runs) in [(0, 0), (3, 1), (9, 2)] {
        let handler = logging!(runs, |timer: TimerContext| _ =
            runs.push((timer.scheduled(), timer.last(), timer.is_past_due())));
        let builder = Timer::builder("daily", "0 0 0 * * *".parse().unwrap(), handler)
            .store(place.store().await);
        let timer =
            builder.clock_starts_at(UNIX_EPOCH + secs(day * 86_400 + 5)).start().await.unwrap();
        runs.reaches(expected_runs).await;
        timer.shutdown().await.unwrap();
    }
    let day = |day: u64| UNIX_EPOCH + secs(day * 86_400);
    assert_eq!(runs.all(), [(day(1), None, true), (day(4), Some(day(1)), true)]);
}

on_every_store!(
    retries_keep_the_id_the_count_and_the_age,
    dead_letters_are_paged_redriven_and_deleted,
    functions_share_a_store_but_nothing_else,
    eight_workers_run_each_event_once,
    a_late_worker_cannot_overwrite_a_newer_result,
    an_event_that_no_longer_deserializes_blocks_nothing,
    a_full_queue_refuses_until_there_is_room,
    shutdown_loses_nothing_and_counts_nothing,
    an_undelivered_record_outlives_its_invoker,
    a_timers_status_outlives_the_timer
);
