use crate::log::{Log, logging};
use retry_host::{
    Batch, InvocationContext, InvocationRecord, Invoker, MemoryStream, StreamTrigger, Timer,
    TimerContext,
};
use retry_runtime::ClassifyExt;
use serde_json::json;
use testkit::events::Events;
use testkit::time::secs;

/// One event is throttled and then succeeds. The other fails for good, and so does the first
/// delivery of its record.
async fn two_events() -> [String; 2] {
    let (runs, tries) = (Log::new(), Log::new());
    let handler = logging!(runs, |(): (), _: InvocationContext| match runs.push(()) {
        1 => Err("busy").throttled()?,
        2 => (),
        _ => Err("bad").permanent()?,
    });
    let destination = logging!(tries, |_: InvocationRecord| if tries.push(()) == 1 {
        Err("down")?;
    });
    let invoker = Invoker::builder("resize", handler)
        .on_failure(destination)
        .store(retry_host::Store::memory())
        .start()
        .await
        .unwrap();
    let one = async || {
        let id = invoker.invoke(()).await.unwrap();
        invoker.drained().await.unwrap();
        id
    };
    [one().await, one().await]
}

#[tokio::test(start_paused = true)]
async fn the_invokers_events() {
    let events = Events::collect(true);
    let [first, second] = two_events().await;
    assert_eq!(
        json!(events.json()),
        json!([
            {"level": "WARN", "target": "retry_host", "message": "retrying", "function": "resize", "request_id": first,
             "retry_count": 0, "throttle_count": 1, "delay_ms": 1000, "error": "busy"},
            {"level": "INFO", "target": "retry_host", "message": "recovered", "function": "resize", "request_id": first,
             "retry_count": 0, "throttle_count": 1},
            {"level": "ERROR", "target": "retry_host", "message": "gave up", "function": "resize", "request_id": second,
             "condition": "RetriesExhausted", "error": "bad"},
            {"level": "WARN", "target": "retry_host", "message": "a delivery failed", "function": "resize", "request_id": second, "error": "down"},
        ])
    );
}

#[tokio::test(start_paused = true)]
async fn only_a_success_after_a_failure_is_a_recovery() {
    let handler = async |failures: u32, context: InvocationContext| {
        if context.retry_count() < failures { Err("down") } else { Ok(()) }
    };
    let invoker = Invoker::builder("f", handler).store(retry_host::Store::memory());
    let invoker = invoker.start().await.unwrap();
    for (failures, messages) in [(0, &[][..]), (1, &["retrying", "recovered"])] {
        let events = Events::collect(true);
        invoker.invoke(failures).await.unwrap();
        invoker.drained().await.unwrap();
        assert!(events.json().iter().map(|event| &event["message"]).eq(messages));
    }
}

#[tokio::test(start_paused = true)]
async fn causes_reach_the_log_on_one_line_and_the_dead_letter_with_its_lines() {
    const KEPT: &str = "uploading: http://host said\nno";
    let handler = async |(): (), _: InvocationContext| {
        let error = anyhow::anyhow!("http://host/v1?key=SECRET said\nno").context("uploading");
        Err::<(), _>(error).permanent()
    };
    let (events, records) = (Events::collect(true), Log::<serde_json::Value>::new());
    let keeping = Invoker::builder("keeping", handler)
        .store(retry_host::Store::memory())
        .start()
        .await
        .unwrap();
    let sending = Invoker::builder("sending", handler).on_failure(records.clone());
    for invoker in [&keeping, &sending.store(retry_host::Store::memory()).start().await.unwrap()] {
        invoker.invoke(()).await.unwrap();
        invoker.drained().await.unwrap();
    }
    assert_eq!(events.json()[0]["error"], r"uploading: http://host said\nno");
    assert_eq!(keeping.dead_letters(None, 1).await.unwrap()[0].error_message(), KEPT);
    assert_eq!(records.all()[0]["responsePayload"]["errorMessage"], KEPT);
}

#[cfg(feature = "metrics")]
fn is_gauge(line: &str) -> bool {
    !line.contains("_total") && !line.contains('[')
}

#[cfg(feature = "metrics")]
#[tokio::test(start_paused = true)]
async fn lambdas_metrics() {
    let metrics = testkit::metrics::Metrics::collect();
    two_events().await;
    assert_eq!(
        metrics.lines().into_iter().filter(|line| !is_gauge(line)).collect::<Vec<_>>(),
        [
            "retry_host_destination_failures_total function=resize: 1",
            "retry_host_errors_total function=resize: 1",
            "retry_host_event_age_seconds function=resize: [0.0, 1.0, 0.0]",
            "retry_host_events_dropped_total function=resize condition=RetriesExhausted: 1",
            "retry_host_events_received_total function=resize: 2",
            "retry_host_throttles_total function=resize: 1",
        ]
    );
}

/// Runs `host` under a recorder of its own, which no other host has told anything.
#[cfg(feature = "metrics")]
async fn assert_described(host: impl Future<Output = ()>) {
    let metrics = testkit::metrics::Metrics::collect();
    host.await;
    let units = metrics.units();
    assert!(!units.is_empty());
    for (name, unit) in units {
        let expected = if name.ends_with("_seconds") { "seconds" } else { "count" };
        assert_eq!(unit, Some(expected), "{name}");
    }
}

#[cfg(feature = "metrics")]
#[tokio::test(start_paused = true)]
async fn each_host_gives_its_metrics_a_unit_and_a_description() {
    assert_described(async {
        two_events().await;
    })
    .await;
    assert_described(async {
        let queue = retry_host::Store::memory().queue::<u8>("resize");
        queue.invoke(1).await.unwrap();
        queue.stats().await.unwrap();
    })
    .await;
    assert_described(async {
        let handler = async |_: u8, _: InvocationContext| Err::<(), _>("bad");
        let queue = retry_host::MemoryQueue::new();
        let builder = retry_host::QueueTrigger::builder("ship", queue.clone(), handler);
        let _trigger = builder.start().await.unwrap();
        queue.push("1");
        queue.drained().await;
    })
    .await;
    assert_described(async {
        let (stream, handler) = (MemoryStream::new(1), async |_: Batch<u8>| Err("bad"));
        let builder = StreamTrigger::builder("index", stream.clone(), handler);
        let _trigger = builder.skip_failed_batches().start().await.unwrap();
        stream.push(0, 1);
        stream.drained().await;
    })
    .await;
    assert_described(async {
        let handler = async |_: TimerContext| Err("down");
        let _timer = Timer::builder("job", "1m".parse().unwrap(), handler).start().await.unwrap();
        tokio::time::sleep(secs(90)).await;
    })
    .await;
}

#[cfg(feature = "metrics")]
#[tokio::test(start_paused = true)]
async fn a_worker_keeps_the_gauges_up_to_date() {
    let metrics = testkit::metrics::Metrics::collect();
    let handler = async |ending: u8, _: InvocationContext| match ending {
        0 => Ok(()),
        1 => Err("bad").permanent(),
        _ => std::future::pending().await,
    };
    let down = async |_| Err("down".into());
    let builder = Invoker::builder("f", handler).concurrency(2).timeout(secs(600));
    let invoker =
        builder.on_success(down).store(retry_host::Store::memory()).start().await.unwrap();
    invoker.invoke_all([0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2]).await.unwrap();
    tokio::time::sleep(secs(1)).await;
    invoker.pause().await.unwrap();
    tokio::time::sleep(secs(30)).await;
    let mut gauges = metrics.lines();
    gauges.retain(|line| is_gauge(line));
    assert_eq!(
        gauges,
        [
            "retry_host_dead_letters function=f: 4",
            "retry_host_events_running function=f: 2",
            "retry_host_events_waiting function=f: 5",
            "retry_host_oldest_event_age_seconds function=f: 30",
            "retry_host_paused function=f: 1",
            "retry_host_records_undelivered function=f: 3",
        ]
    );
}

#[cfg(feature = "metrics")]
#[tokio::test(start_paused = true)]
async fn a_dead_letter_that_cannot_be_written_is_counted() {
    let (metrics, stream, tries) =
        (testkit::metrics::Metrics::collect(), MemoryStream::new(1), Log::new());
    let destination = logging!(tries, |_: InvocationRecord| if tries.push(()) < 3 {
        Err("down")?;
    });
    let builder = StreamTrigger::builder("index", stream.clone(), async |_: Batch<u8>| Err("bad"));
    let _trigger = builder.on_failure(destination).start().await.unwrap();
    stream.push(0, 1);
    stream.drained().await;
    assert_eq!(metrics.lines()[0], "retry_host_dead_letter_errors_total function=index: 2");
}

#[tokio::test(start_paused = true)]
async fn the_triggers_report_what_they_give_up() {
    let (events, stream) = (Events::collect(true), MemoryStream::new(1));
    stream.push(0, 1);
    let _trigger = StreamTrigger::builder("index", stream, async |_: Batch<u8>| Err("bad"))
        .skip_failed_batches()
        .start()
        .await
        .unwrap();
    let _timer = Timer::builder("job", "1m".parse().unwrap(), async |_: TimerContext| Err("down"))
        .start()
        .await
        .unwrap();
    tokio::time::sleep(secs(90)).await;
    let seen: Vec<_> = events
        .json()
        .iter()
        .map(|event| {
            json!([event["message"], event["function"], event["partition"], event["error"]])
        })
        .collect();
    assert_eq!(
        seen,
        [json!(["gave up", "index", "0", "bad"]), json!(["gave up", "job", null, "down"])]
    );
}
