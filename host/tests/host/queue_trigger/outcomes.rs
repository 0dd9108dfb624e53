//! What the count and the error's class make of a delivery.

use super::broker::Broker;
use crate::log::{Log, logging};
use retry_host::{BoxError, InvocationContext, InvocationRecord, QueueSource, QueueTrigger};
use retry_runtime::{ClassifyExt, ErrorClass, RetryPolicy};
use serde_json::{Value, json};
use testkit::events::Events;
use testkit::time::secs;
use tokio::time::sleep;

/// Works the queue off with a handler that always fails so. Returns the failure records.
async fn fail_all(broker: &Broker, policy: RetryPolicy, class: ErrorClass) -> Vec<Value> {
    let records = Log::new();
    let handler = async |_: u32, _: InvocationContext| Err::<(), _>("declined");
    let builder = QueueTrigger::builder("ship", broker.clone(), handler).policy(policy);
    let _trigger =
        builder.classify(move |_| class).on_failure(records.clone()).start().await.unwrap();
    broker.drained().await;
    records.all()
}

#[tokio::test(start_paused = true)]
async fn a_message_comes_back_after_each_wait_and_is_then_poisoned() {
    let (broker, seen, records) = (Broker::with([7]), Log::new(), Log::<Value>::new());
    let handler = logging!(seen, |order: u32, context: InvocationContext| {
        seen.push((
            order,
            context.retry_count(),
            context.event_age(),
            context.request_id().to_owned(),
        ));
        Err::<(), _>("declined")?;
    });
    let policy = RetryPolicy::schedule(&[secs(10), secs(100)]);
    let builder = QueueTrigger::builder("ship", broker.clone(), handler).policy(policy);
    let _trigger = builder.on_failure(records.clone()).start().await.unwrap();
    broker.drained().await;

    let id = &seen.all()[0].3;
    let runs = [(0, 0), (1, 10), (2, 110)].map(|(count, age)| (7, count, secs(age), id.clone()));
    assert_eq!(seen.all(), runs);
    assert_eq!(
        broker.settlements(),
        ["retry 10s", "retry 100s", "poison RetriesExhausted", "complete"]
    );
    assert_eq!(broker.queue.poisoned(), [b"7"]);
    let [record] = &records.all()[..] else { panic!("one record") };
    assert_eq!(
        record["requestContext"],
        json!({"requestId": id, "functionArn": "ship", "condition": "RetriesExhausted", "approximateInvokeCount": 3})
    );
    assert_eq!(
        (&record["requestPayload"], &record["responsePayload"]["errorMessage"]),
        (&json!(7), &json!("declined"))
    );
}

#[tokio::test(start_paused = true)]
async fn the_source_supplies_the_default_policy() {
    let (broker, runs) = (Broker::with([7]), Log::new());
    let handler =
        logging!(runs, |_: u32, _: InvocationContext| Err::<(), _>(runs.push(()).to_string())?);
    let _trigger = QueueTrigger::builder("ship", broker.clone(), handler).start().await.unwrap();
    broker.drained().await;
    assert_eq!(runs.all().len(), 5);
}

#[tokio::test(start_paused = true)]
async fn the_source_supplies_the_timeout_unless_the_builder_has_one() {
    for (own, seconds) in [(None, 500), (Some(7), 35)] {
        let broker = Broker { rules: |rules| rules.with_timeout(secs(100)), ..Broker::with([7]) };
        let hang = |_: u32, _| std::future::pending::<Result<(), BoxError>>();
        let mut builder = QueueTrigger::builder("ship", broker.clone(), hang);
        if let Some(own) = own {
            builder = builder.timeout(secs(own));
        }
        let _trigger = builder.start().await.unwrap();
        assert_eq!(testkit::time::timed(broker.drained()).await.1, secs(seconds));
    }
}

#[tokio::test(start_paused = true)]
async fn each_class_has_its_outcome() {
    let (twice, poison) = (RetryPolicy::fixed_delay(1, secs(5)), "poison RetriesExhausted");
    for (policy, class, waits) in [
        (twice, ErrorClass::Permanent, &[][..]),
        (twice, ErrorClass::Throttled, &["retry 5s"]),
        (twice, ErrorClass::RetryAfter(secs(1)), &["retry 5s"]),
        (twice, ErrorClass::RetryAfter(secs(40)), &["retry 40s"]),
        (twice, ErrorClass::RetryAfter(secs(301)), &[]),
        // On an invoker these would use up no retry.
        (RetryPolicy::lambda(), ErrorClass::Throttled, &["retry 60s", "retry 120s"]),
        (RetryPolicy::lambda(), ErrorClass::RetryAfter(secs(90)), &["retry 90s", "retry 120s"]),
    ] {
        let broker = Broker::with([7]);
        let records = fail_all(&broker, policy, class).await;
        assert_eq!(broker.settlements(), [waits, &[poison, "complete"]].concat(), "{class:?}");
        assert_eq!(records[0]["responsePayload"]["errorMessage"], "declined");
    }
}

#[tokio::test(start_paused = true)]
async fn a_timeout_and_a_panic_are_retried() {
    let (broker, records) = (Broker::with([7]), Log::<Value>::new());
    let handler = async |order: u32, context: InvocationContext| match context.retry_count() {
        0 => std::future::pending().await,
        1 => panic!("out of boxes"),
        _ => Ok::<_, BoxError>(order * 2),
    };
    let start = tokio::time::Instant::now();
    let builder = QueueTrigger::builder("ship", broker.clone(), handler).timeout(secs(45));
    let _trigger = builder.on_success(records.clone()).start().await.unwrap();
    broker.drained().await;
    assert_eq!(start.elapsed(), secs(45));
    let [record] = &records.all()[..] else { panic!("one record") };
    assert_eq!(record["requestContext"]["condition"], "Success");
    assert_eq!(record["requestContext"]["approximateInvokeCount"], 3);
    assert_eq!(record["responsePayload"], 14);
}

#[tokio::test(start_paused = true)]
async fn what_cannot_be_read_is_poisoned_with_its_bytes() {
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let bad: [&[u8]; 5] = [b"\"seven\"", b"seven", b"\xff\x00", b"", deep.as_bytes()];
    let (broker, orders, records) = (Broker::with([1]), Log::new(), Log::new());
    bad.iter().chain([&&b"\xEF\xBB\xBF2\r\n"[..]]).for_each(|body| broker.queue.push(*body));
    let handler = logging!(orders, |order: u32, _: InvocationContext| orders.push(order));
    let destination = logging!(records, |record: InvocationRecord| _ = records.push(record));
    let builder = QueueTrigger::builder("ship", broker.clone(), handler).concurrency(1);
    let _trigger = builder.on_failure(destination).start().await.unwrap();
    broker.drained().await;

    assert_eq!(orders.all(), [1, 2]);
    assert_eq!(broker.queue.poisoned(), bad);
    let records = records.all();
    let payloads: Vec<_> = records.iter().map(InvocationRecord::request_payload).collect();
    assert_eq!(
        payloads,
        [r#""seven""#, r#"{"text":"seven"}"#, r#"{"base64":"/wA="}"#, r#"{"text":""}"#, &deep]
    );
    assert!(records[0].response_payload().unwrap().contains("Runtime.UnmarshalError"));
    assert!(records[0].error_message().unwrap().contains("expected u32"));
}

#[tokio::test(start_paused = true)]
async fn a_handler_can_take_the_bytes_unless_the_source_could_not_decode_them() {
    let (mut broker, bodies, records) =
        (Broker::with(["a,b", "?"]), Log::new(), Log::<Value>::new());
    broker.message = |message| match message.body() {
        b"?" => message.with_decoding_error("it is not base64"),
        _ => message,
    };
    let handler = logging!(bodies, |body: Vec<u8>, _: InvocationContext| bodies.push(body));
    let builder = QueueTrigger::bytes_builder("store", broker.clone(), handler);
    let _trigger = builder.on_failure(records.clone()).start().await.unwrap();
    broker.drained().await;
    assert_eq!(bodies.all(), [b"a,b"]);
    assert_eq!(broker.queue.poisoned(), [b"?"]);
    assert_eq!(records.all()[0]["responsePayload"]["errorMessage"], "it is not base64");
}

#[tokio::test(start_paused = true)]
async fn a_message_whose_deliveries_were_all_lost_gets_two_more_and_is_then_poisoned() {
    for (lost, error_type, count) in
        [(1, "Error", 2), (2, "Error", 3), (3, "Error", 4), (4, "Runtime.ExitError", 4)]
    {
        let broker = Broker::with([7]);
        for _ in 0..lost {
            broker.queue.receive(1).await.unwrap();
        }
        let records =
            fail_all(&broker, RetryPolicy::fixed_delay(1, secs(5)), ErrorClass::Transient).await;
        assert_eq!(records[0]["responsePayload"]["errorType"], error_type);
        assert_eq!(records[0]["requestContext"]["approximateInvokeCount"], count);
    }
}

#[tokio::test(start_paused = true)]
async fn the_maximum_age_looks_ahead_and_an_old_message_does_not_run() {
    let policy = RetryPolicy::fixed_delay(-1, secs(40)).with_max_elapsed(secs(100));
    let never_ran = "the event never ran: it reached the maximum age in the queue";
    for (age, runs, error) in [(0, 3, "declined"), (30, 2, "declined"), (100, 0, never_ran)] {
        let (broker, events) = (Broker::with([7]), Events::collect(true));
        sleep(secs(age)).await;
        let records = fail_all(&broker, policy, ErrorClass::Transient).await;
        assert_eq!(records[0]["requestContext"]["condition"], "EventAgeExceeded");
        assert_eq!(records[0]["requestContext"]["approximateInvokeCount"], runs);
        assert_eq!(events.json().pop().unwrap()["error"], error);
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_is_poisoned_before_the_broker_would_delete_it() {
    for (wait, runs) in [(899, 2), (900, 1)] {
        let broker = Broker {
            message: |message| message.with_time_to_live(secs(1000)),
            ..Broker::with([7])
        };
        let records =
            fail_all(&broker, RetryPolicy::fixed_delay(9, secs(wait)), ErrorClass::Transient).await;
        assert_eq!(records[0]["requestContext"]["condition"], "EventAgeExceeded");
        assert_eq!(records[0]["requestContext"]["approximateInvokeCount"], runs);
    }
}

#[tokio::test(start_paused = true)]
async fn the_brokers_limits_cut_the_policy_with_a_warning() {
    let events = Events::collect(true);
    let mut broker = Broker::with([7]);
    broker.rules = |rules| rules.with_longest_wait(secs(60)).with_delivery_limit(3);
    fail_all(&broker, RetryPolicy::schedule(&[secs(60), secs(61), secs(1)]), ErrorClass::Transient)
        .await;
    assert_eq!(
        broker.settlements(),
        ["retry 60s", "retry 60s", "poison RetriesExhausted", "complete"]
    );
    let fields = |event: &Value| {
        json!([event["message"], event["delivery_limit"], event["delay_ms"], event["asked_s"]])
    };
    assert_eq!(
        json!(events.json().iter().map(fields).collect::<Vec<_>>()),
        json!([
            ["the queue allows fewer deliveries than the policy", 3, null, null],
            ["retrying", null, 60_000, null],
            ["retrying", null, 60_000, null],
            ["the wait was cut to the broker's longest", null, null, 61],
            ["gave up", null, null, null],
        ])
    );
}

#[tokio::test(start_paused = true)]
async fn a_record_tells_the_errors_code_and_message() {
    let mut told = Vec::new();
    for (order, concurrency) in [(1, 1), (2, 1), (3, 1), (1, 0)] {
        let (broker, records) = (Broker::with([order]), Log::new());
        let handler = async |order: u32, _: InvocationContext| {
            (order != 3).then_some(()).ok_or("busy").throttled()?;
            (order == 1).then_some(()).ok_or("declined").permanent()
        };
        let destination = logging!(records, |record: InvocationRecord| _ = records.push(record));
        let builder = QueueTrigger::builder("ship", broker, handler).concurrency(concurrency);
        let _trigger =
            builder.on_success(destination.clone()).on_failure(destination).start().await.unwrap();
        let record = records.reaches(1).await.remove(0);
        told.push(json!([record.condition(), record.error_code(), record.error_message()]));
    }
    assert_eq!(
        json!(told),
        json!([
            ["Success", null, null],
            ["RetriesExhausted", 200, "declined"],
            ["RetriesExhausted", 429, "busy"],
            ["ZeroReservedConcurrency", 429, "the event never ran: the concurrency is 0"],
        ])
    );
}

#[cfg(feature = "metrics")]
#[tokio::test(start_paused = true)]
async fn the_metrics_are_the_invokers() {
    let metrics = testkit::metrics::Metrics::collect();
    fail_all(&Broker::with([7]), RetryPolicy::fixed_delay(2, secs(0)), ErrorClass::Transient).await;
    assert_eq!(
        metrics.lines(),
        [
            "retry_host_errors_total function=ship: 3",
            "retry_host_event_age_seconds function=ship: [0.0, 0.0, 0.0]",
            "retry_host_events_dropped_total function=ship condition=RetriesExhausted: 1",
            "retry_host_events_received_total function=ship: 1"
        ]
    );
}
