//! SQS and SNS as an invoker's destinations.

use aws_sdk_sqs::types::Message;
use brokerkit::{eventually, fresh_name, moto};
use retry_aws::{SnsDestination, SqsDestination};
use retry_host::{Batch, Destination, InvocationContext, Invoker, MemoryStream, StreamTrigger};
use retry_runtime::ClassifyExt;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::time::Duration;
use testkit::events::Events;

/// Fails each event with the text under its key `error`. Returns the request ids.
async fn fail(destination: impl Destination, events: Vec<Value>) -> Vec<String> {
    let handler = async |event: Value, _: InvocationContext| {
        Err::<(), _>(event["error"].as_str().unwrap().to_owned()).permanent()
    };
    let builder = Invoker::builder("ship", handler).store(retry_host::Store::memory());
    let invoker = builder.on_failure(destination).start().await.unwrap();
    let mut ids = Vec::new();
    for event in events {
        ids.push(invoker.invoke(event).await.unwrap());
        tokio::time::timeout(Duration::from_secs(120), invoker.drained()).await.unwrap().unwrap();
    }
    ids
}

fn body(message: &Message) -> Value {
    message.body().unwrap().parse().unwrap()
}

fn attributes(message: &Message) -> Value {
    let all = message.message_attributes().into_iter().flatten();
    json!(
        all.map(|(name, value)| (name, [value.data_type(), value.string_value().unwrap()]))
            .collect::<BTreeMap<_, _>>()
    )
}

/// A topic's ARN, and the URL of a queue that gets its messages as they are.
async fn topic(suffix: &str) -> (String, String) {
    let (name, sns) = (fresh_name() + suffix, moto::sns());
    let (mut request, mut settings) = (sns.create_topic().name(&name), Vec::new());
    if !suffix.is_empty() {
        request = request.attributes("FifoTopic", "true");
        settings.push(("FifoQueue", "true"));
    }
    let (topic, url) = (
        request.send().await.unwrap().topic_arn.unwrap(),
        moto::create(&moto::sqs(), &name, &settings).await,
    );
    let request = sns.subscribe().topic_arn(&topic).protocol("sqs").endpoint(moto::arn(&name));
    request.attributes("RawMessageDelivery", "true").send().await.unwrap();
    (topic, url)
}

#[tokio::test]
async fn a_queue_and_a_topic_get_the_record_or_the_dead_letter() {
    let event = json!({"id": 7, "error": "declined"});
    for (suffix, is_topic) in [("", false), (".fifo", false), ("", true), (".fifo", true)] {
        let (sqs, (topic, url)) = (moto::sqs(), topic(suffix).await);
        let ids = if is_topic {
            let destination = SnsDestination::open(moto::sns(), &topic).await.unwrap();
            let first = fail(destination.clone(), vec![event.clone()]).await;
            [first, fail(destination.with_dead_letter_form(), vec![event.clone()]).await].concat()
        } else {
            let destination = SqsDestination::open(sqs.clone(), &url).await.unwrap();
            let first = fail(destination.clone(), vec![event.clone()]).await;
            [first, fail(destination.with_dead_letter_form(), vec![event.clone()]).await].concat()
        };
        let [record, letter] = &moto::take(&sqs, &url).await[..] else { panic!("two messages") };
        assert!(record.body().unwrap().starts_with(r#"{"version":"1.0","timestamp":"#));
        assert_eq!(
            (&body(record)["requestContext"]["requestId"], &body(record)["requestPayload"]),
            (&json!(ids[0]), &event)
        );
        assert_eq!(attributes(record), json!({}));
        assert_eq!(letter.body().unwrap(), event.to_string());
        assert_eq!(
            attributes(letter),
            json!({"RequestID": ["String", ids[1]], "ErrorCode": ["Number", "200"], "ErrorMessage": ["String", "declined"]})
        );
    }
}

#[tokio::test]
async fn text_that_sqs_would_refuse_is_made_sendable() {
    let (sqs, (_, url)) = (moto::sqs(), topic("").await);
    let events = ["", "a\0b\u{FFFF}\n", &format!("a{}", "é".repeat(600))]
        .map(|error| json!({"error": error}));
    fail(
        SqsDestination::open(sqs.clone(), &url).await.unwrap().with_dead_letter_form(),
        events.to_vec(),
    )
    .await;
    let letters = moto::take(&sqs, &url).await;
    assert_eq!(letters.iter().map(body).collect::<Vec<_>>(), events);
    assert!(letters[1].body().unwrap().is_ascii());
    let errors: Vec<_> =
        letters.iter().map(|letter| attributes(letter)["ErrorMessage"][1].clone()).collect();
    assert_eq!(errors, ["(empty)", "a?b?\n", &format!("a{}", "é".repeat(511))]);
}

#[tokio::test]
async fn a_record_that_is_too_large_loses_its_payloads_and_blocks_nothing() {
    let (events, sqs, (topic, url)) = (Events::collect(false), moto::sqs(), topic("").await);
    let large = |bytes: usize| json!({"error": "declined", "pad": "x".repeat(bytes - 29)});
    fail(
        SnsDestination::open(moto::sns(), &topic).await.unwrap(),
        vec![large(300_000), large(200_000)],
    )
    .await;
    let payloads: Vec<_> = moto::take(&sqs, &url)
        .await
        .iter()
        .map(|record| body(record)["requestPayload"].clone())
        .collect();
    assert_eq!(payloads, [json!({"omittedBytes": 300_000}), large(200_000)]);
    assert!(events.text().contains("omitted_bytes=300000"));

    // The limit is lowered after the destination has read it.
    let destination = SqsDestination::open(sqs.clone(), &url).await.unwrap();
    sqs.set_queue_attributes()
        .queue_url(&url)
        .attributes("MaximumMessageSize".into(), "1024")
        .send()
        .await
        .unwrap();
    let wordy = json!({"error": "e".repeat(1988)});
    fail(destination.clone(), vec![large(2000), wordy.clone()]).await;
    fail(destination.with_dead_letter_form(), vec![wordy]).await;
    let [first, second, letter] = &moto::take(&sqs, &url).await[..] else {
        panic!("three messages")
    };
    let omitted = json!({"omittedBytes": 2000});
    assert_eq!(
        (&body(first)["requestPayload"], &body(first)["responsePayload"]["errorMessage"]),
        (&omitted, &json!("declined"))
    );
    assert_eq!(
        (&body(second)["requestPayload"], &body(second)["responsePayload"]),
        (&omitted, &json!({"omittedBytes": 2027}))
    );
    assert_eq!(
        (body(letter), &attributes(letter)["ErrorMessage"][1]),
        (omitted, &json!("e".repeat(512)))
    );
}

/// Fails one batch of these events.
async fn fail_batch(
    destination: impl Destination,
    events: &[String],
) -> (MemoryStream<String>, StreamTrigger) {
    let stream = MemoryStream::new(1);
    for event in events {
        stream.push(0, event.clone());
    }
    let handler = async |_: Batch<String>| Err::<(), _>("declined");
    let builder = StreamTrigger::builder("index", stream.clone(), handler).on_failure(destination);
    (stream, builder.start().await.unwrap())
}

#[tokio::test]
async fn a_failed_batch_that_is_too_large_is_split_even_for_a_fifo_topic() {
    let events: Vec<_> = ('a'..='h').map(|letter| letter.to_string().repeat(100_000)).collect();
    for is_dead_letter in [false, true] {
        let (topic, url) = topic(".fifo").await;
        let mut destination = SnsDestination::open(moto::sns(), &topic).await.unwrap();
        if is_dead_letter {
            destination = destination.with_dead_letter_form();
        }
        let (stream, _trigger) = fail_batch(destination, &events).await;
        stream.drained().await;
        let pointer = if is_dead_letter { "/events" } else { "/requestPayload/events" };
        let parts = moto::take(&moto::sqs(), &url).await.into_iter().map(|message| {
            serde_json::from_value::<Vec<String>>(body(&message).pointer(pointer).unwrap().clone())
        });
        assert!(parts.flat_map(Result::unwrap).eq(events.clone()));
    }
}

#[tokio::test]
async fn an_event_that_cannot_fit_waits_until_the_limit_is_raised() {
    let (events, sqs) = (Events::collect(false), moto::sqs());
    let url = moto::create(&sqs, &fresh_name(), &[("MaximumMessageSize", "1024")]).await;
    let destination = SqsDestination::open(sqs.clone(), &url).await.unwrap();
    let (stream, _trigger) = fail_batch(destination, &["x".repeat(2000)]).await;
    eventually(async || (events.text().matches("limit of 1024 bytes").count() > 1).then_some(()))
        .await;
    assert_eq!(stream.checkpoint(0), 0);

    let request = sqs.set_queue_attributes().queue_url(&url);
    request.attributes("MaximumMessageSize".into(), "4096").send().await.unwrap();
    stream.drained().await;
    let [record] = &moto::take(&sqs, &url).await[..] else { panic!("one message") };
    assert_eq!(body(record)["requestPayload"]["events"], json!(["x".repeat(2000)]));
}

#[tokio::test]
async fn a_missing_queue_or_topic_is_an_error() {
    let errors = [
        SqsDestination::open(moto::sqs(), "missing").await.unwrap_err(),
        SnsDestination::open(moto::sns(), "arn:aws:sns:us-east-1:123456789012:missing")
            .await
            .unwrap_err(),
        SnsDestination::open(moto::sns(), "alerts").await.unwrap_err(),
    ];
    for (error, cause) in errors.iter().zip(["does not exist", "does not exist", "is no ARN"]) {
        assert!(error.to_string().contains(cause), "{error}");
    }
}
