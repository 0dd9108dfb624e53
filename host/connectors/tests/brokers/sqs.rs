//! What is particular to SQS as a source.

use crate::starting::{declining, refusal, taking};
use aws_sdk_sqs::types::MessageAttributeValue;
use axum::http::{HeaderMap, StatusCode};
use brokerkit::moto::{self, Moto, SESSION_TOKEN};
use brokerkit::{Broker, fresh_name};
use retry_aws::SqsQueue;
use retry_host::{InvocationContext, QueueMessage, QueueSource, QueueTrigger};
use retry_runtime::ErrorClass::{Permanent, Transient};
use retry_runtime::RetryPolicy;
use serde_json::{Value, json};
use std::time::Duration;
use testkit::events::Events;
use testlog::{Log, logging};

/// A client of a server that gives each operation this answer. It is for what moto never says.
async fn scripted(
    answer: impl Fn(&str, Value) -> (u16, Value) + Clone + Send + Sync + 'static,
) -> aws_sdk_sqs::Client {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = moto::sqs_at(&listener.local_addr().unwrap().to_string());
    let serve = async move |headers: HeaderMap, body: String| {
        let operation = headers["x-amz-target"].to_str().unwrap().trim_start_matches("AmazonSQS.");
        let (status, body) = answer(operation, body.parse().unwrap());
        (StatusCode::from_u16(status).unwrap(), body.to_string())
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
    client
}

#[tokio::test]
async fn the_redrive_policy_limits_the_attempts_and_takes_the_poisoned_message() {
    for policy in [None, Some(RetryPolicy::fixed_delay(-1, Duration::ZERO))] {
        let (name, events) = (fresh_name(), Events::collect(false));
        let (queue, runs, records) =
            (Moto::with_redrive(&name, 2).await, Log::new(), Log::<Value>::new());
        let tenant = MessageAttributeValue::builder()
            .data_type("String")
            .string_value("north")
            .build()
            .unwrap();
        let request = queue.client.send_message().queue_url(&queue.url).message_body("7");
        // It has failed before, and was redriven.
        let id = request
            .message_attributes("RequestID", tenant.clone())
            .message_attributes("ErrorCode", tenant.clone())
            .message_attributes("ErrorMessage", tenant.clone())
            .message_attributes("tenant", tenant)
            .send()
            .await
            .unwrap()
            .message_id
            .unwrap();

        let handler = logging!(runs, |_: u32, _: InvocationContext| Err::<(), _>(format!(
            "run {}",
            runs.push(())
        ))?);
        let mut builder = QueueTrigger::builder("ship", SqsQueue::new(moto::sqs(), name), handler);
        if let Some(policy) = policy {
            builder = builder.policy(policy);
        }
        let _trigger = builder.on_failure(records.clone()).start().await.unwrap();
        records.reaches(1).await;

        let copy = moto::take(&queue.client, &queue.poison_url).await.remove(0);
        let attribute =
            |name: &str| copy.message_attributes().unwrap()[name].string_value().unwrap();
        assert_eq!(
            ["tenant", "RequestID", "ErrorCode", "ErrorMessage"].map(attribute),
            ["north", &id, "200", "run 2"]
        );
        assert_eq!(events.text().contains("fewer deliveries than the policy"), policy.is_some());
    }
}

#[tokio::test]
async fn a_senders_attribute_is_kept_though_a_dead_letter_has_one_of_that_name() {
    let queue = Moto::create().await;
    let theirs = MessageAttributeValue::builder().data_type("String").string_value("theirs");
    let request = queue.client.send_message().queue_url(&queue.url).message_body("7");
    request.message_attributes("RequestID", theirs.build().unwrap()).send().await.unwrap();
    let (_trigger, records) = declining(queue.source()).await;
    records.reaches(1).await;

    let copy = moto::take(&queue.client, &queue.poison_url).await.remove(0);
    let attribute = |name: &str| copy.message_attributes().unwrap()[name].string_value().unwrap();
    assert_eq!(["RequestID", "ErrorCode"].map(attribute), ["theirs", "200"]);
}

#[tokio::test]
async fn a_message_without_room_for_the_error_is_poisoned_as_it_is() {
    let (queue, poison) = (Moto::create().await, fresh_name());
    let poison_url = moto::create(&queue.client, &poison, &[("MaximumMessageSize", "1024")]).await;
    queue.send(&["x".repeat(1000)]).await;
    let mut crowded = queue.client.send_message().queue_url(&queue.url).message_body("7");
    for name in 'a'..='h' {
        let value = MessageAttributeValue::builder().data_type("Number").string_value("1");
        crowded = crowded.message_attributes(name, value.build().unwrap());
    }
    crowded.send().await.unwrap();
    let (_trigger, records) = declining(queue.source().with_poison_queue(moto::arn(&poison))).await;
    records.reaches(2).await;
    let copies = moto::take(&queue.client, &poison_url).await;
    let mut shapes: Vec<_> = (copies.iter())
        .map(|copy| {
            (
                copy.body().unwrap().len(),
                copy.message_attributes().map_or(0, std::collections::HashMap::len),
            )
        })
        .collect();
    shapes.sort_unstable();
    assert_eq!(shapes, [(1, 8), (1000, 0)]);
}

#[tokio::test]
async fn a_fifo_group_keeps_its_order_through_retries_and_poison() {
    let (queue, seen) =
        (Moto::with_redrive(&format!("{}.fifo", fresh_name()), 2).await, Log::new());
    for order in 0..4 {
        let request =
            queue.client.send_message().queue_url(&queue.url).message_body(order.to_string());
        request
            .message_group_id("north")
            .message_deduplication_id(order.to_string())
            .send()
            .await
            .unwrap();
    }
    let handler = logging!(seen, |order: u32, context: InvocationContext| {
        tokio::time::sleep(Duration::from_millis(u64::from(4 - order) * 50)).await;
        seen.push(order);
        if order == 2 || (order, context.retry_count()) == (0, 0) {
            Err("declined")?;
        }
    });
    let builder = QueueTrigger::builder("ship", queue.source(), handler).concurrency(4);
    let _trigger =
        builder.policy(RetryPolicy::fixed_delay(1, Duration::from_secs(1))).start().await.unwrap();
    assert_eq!(seen.reaches(6).await, [0, 0, 1, 2, 2, 3]);
    assert_eq!(queue.take_poisoned().await, ["2"]);
}

#[tokio::test]
async fn a_long_wait_is_cut_to_twelve_hours_or_poisons_a_message_that_would_expire() {
    for (retention, poisoned) in [("345600", &[][..]), ("3600", &["7"])] {
        let (events, queue, runs) = (Events::collect(false), Moto::create().await, Log::new());
        let request = queue.client.set_queue_attributes().queue_url(&queue.url);
        request.attributes("MessageRetentionPeriod".into(), retention).send().await.unwrap();
        queue.send(&["7".to_owned()]).await;
        let handler =
            logging!(runs, |_: u32, _: InvocationContext| Err::<(), _>(runs.push(()).to_string())?);
        let builder = QueueTrigger::builder("ship", queue.source(), handler);
        let trigger = builder
            .policy(RetryPolicy::fixed_delay(1, Duration::from_hours(48)))
            .start()
            .await
            .unwrap();
        runs.reaches(1).await;
        trigger.shutdown().await.unwrap();
        assert_eq!(queue.take_poisoned().await, poisoned);
        assert_eq!(events.text().contains("the wait was cut"), poisoned.is_empty());
        assert!(!events.text().contains("the backend failed"));
    }
}

#[tokio::test]
async fn on_a_dead_letter_queue_only_its_own_receives_count() {
    let (queue, last, counts) =
        (Moto::with_redrive(&fresh_name(), 9).await, fresh_name(), Log::new());
    moto::create(&queue.client, &last, &[]).await;
    queue.send(&["7".to_owned()]).await;
    for _ in 0..10 {
        let request = queue.client.receive_message().queue_url(&queue.url);
        request.visibility_timeout(0).send().await.unwrap();
    }
    let handler = logging!(counts, |_: u32, context: InvocationContext| {
        counts.push(context.retry_count());
        Err::<(), _>("declined")?;
    });
    let (source, records) = (
        SqsQueue::new(moto::sqs(), &queue.poison_url).with_poison_queue(last),
        Log::<Value>::new(),
    );
    let builder = QueueTrigger::builder("ship", source, handler).on_failure(records.clone());
    let _trigger =
        builder.policy(RetryPolicy::fixed_delay(2, Duration::ZERO)).start().await.unwrap();
    records.reaches(1).await;
    assert_eq!(counts.all(), [0, 1, 2]);
}

#[tokio::test]
async fn without_the_permission_to_list_its_sources_a_dead_letter_queue_learns_their_counts() {
    let client = scripted(|operation, request| {
        let message = |(source, count): (Option<&str>, u32)| {
            let mut attributes = json!({"ApproximateReceiveCount": count.to_string()});
            if let Some(source) = source {
                attributes["DeadLetterQueueSourceArn"] = json!(source);
            }
            json!({"MessageId": "id", "ReceiptHandle": "handle", "Attributes": attributes})
        };
        let messages = [(Some("a"), 11), (Some("b"), 4), (Some("a"), 13), (None, 2)].map(message);
        match operation {
            "GetQueueUrl" => (200, json!({"QueueUrl": request["QueueName"]})),
            "GetQueueAttributes" => (200, json!({"Attributes": {"QueueArn": request["QueueUrl"]}})),
            "ReceiveMessage" => (200, json!({"Messages": messages})),
            _ => (403, json!({"__type": "AccessDenied"})),
        }
    });
    let mut source = SqsQueue::new(client.await, "orders").with_poison_queue("poison");
    let _rules = source.open(None).await.unwrap();
    let messages = source.receive(10).await.unwrap();
    assert_eq!(messages.iter().map(QueueMessage::delivery_count).collect::<Vec<_>>(), [1, 1, 3, 2]);
}

/// The server's clock is in another century.
#[tokio::test]
async fn after_a_clock_jump_the_trigger_goes_on() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = moto::sqs_at(&listener.local_addr().unwrap().to_string());
    let serve = async |headers: HeaderMap, body: String| {
        let request: Value = body.parse().unwrap();
        let message = json!({"MessageId": "id", "ReceiptHandle": "handle", "Body": "7", "Attributes": {"ApproximateReceiveCount": "1"}});
        let (status, answer) = if headers["x-amz-date"].as_bytes().starts_with(b"2100") {
            let attributes = json!({"QueueArn": request["QueueUrl"]});
            (
                StatusCode::OK,
                json!({"QueueUrl": request["QueueName"], "Attributes": attributes, "Messages": [message]}),
            )
        } else {
            let text = "Signature expired: 20260105T170000Z is now earlier than 21000601T115500Z";
            (StatusCode::FORBIDDEN, json!({"__type": "SignatureDoesNotMatch", "message": text}))
        };
        (status, [("date", "Tue, 01 Jun 2100 12:00:00 GMT")], answer.to_string())
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
    let (trigger, bodies) =
        taking(SqsQueue::new(client, "orders").with_poison_queue("poison")).await;
    tokio::select! {
        stopped = trigger.stopped() => panic!("{stopped:?}"),
        taken = bodies.reaches(1) => assert_eq!(taken[0], b"7"),
    }
}

#[tokio::test]
async fn a_missing_queue_or_a_wrong_setting_is_an_error_at_start() {
    let (queue, bare) = (Moto::create().await, fresh_name());
    moto::create(&queue.client, &bare, &[]).await;
    let named = |name: &str| SqsQueue::new(moto::sqs(), name);
    for (source, cause) in [
        (named("missing"), "it does not exist; create it"),
        (named(&format!("{}-missing", queue.url)), "it does not exist; create it"),
        (named(&bare), "give it a redrive policy, or call `with_poison_queue`"),
        (named(&bare).with_poison_queue(moto::arn(&bare)), "its own poison queue"),
        (
            named(&moto::arn(&bare).replace("us-east-1", "eu-west-1")),
            "pass a client for \"eu-west-1\"",
        ),
        (queue.source().with_poison_queue("missing"), "it does not exist"),
        (queue.source().with_visibility_timeout(Duration::ZERO), "from 1 second to 12 hours"),
    ] {
        refusal(source, Permanent, cause).await;
    }
}

#[tokio::test]
async fn each_refusal_has_its_class_and_shows_no_secret() {
    for (status, code, class, cause) in [
        (403, "InvalidClientTokenId", Permanent, "check the client's keys"),
        (403, "SignatureDoesNotMatch", Permanent, "check the client's keys"),
        (
            400,
            "AccessDeniedException",
            Permanent,
            "sqs:GetQueueUrl on \"orders\" failed: AccessDeniedException (status 400): grant",
        ),
        (403, "ExpiredToken", Transient, "ExpiredToken"),
        (400, "RequestThrottled", Transient, "RequestThrottled"),
        (500, "InternalFailure", Transient, "status 500"),
    ] {
        let quoted = if cause.contains("keys") { SESSION_TOKEN } else { "try later" };
        let client =
            scripted(move |_, _| (status, json!({"__type": code, "message": quoted}))).await;
        assert!(
            !refusal(SqsQueue::new(client, "orders"), class, cause).await.contains(SESSION_TOKEN)
        );
    }
}

#[tokio::test]
async fn each_delete_of_a_batch_has_its_own_outcome() {
    let client = scripted(|operation, request| {
        let message = |id| json!({"MessageId": id, "ReceiptHandle": id, "Attributes": {"ApproximateReceiveCount": "1"}});
        let failure = |id, is_ours| json!({"Id": id, "Code": "Refused", "SenderFault": is_ours});
        let answer = match operation {
            "GetQueueUrl" => json!({"QueueUrl": request["QueueName"]}),
            "GetQueueAttributes" => json!({"Attributes": {"QueueArn": request["QueueUrl"]}}),
            "ReceiveMessage" => json!({"Messages": (["a", "b", "c"].map(message))}),
            _ => {
                json!({"Successful": [{"Id": "0"}], "Failed": [failure("1", true), failure("2", false)]})
            }
        };
        (200, answer)
    });
    let mut source = SqsQueue::new(client.await, "orders").with_poison_queue("poison");
    let _rules = source.open(None).await.unwrap();
    let mut messages = source.receive(10).await.unwrap();
    let outcomes =
        futures_util::future::join_all(messages.iter_mut().map(|message| source.complete(message)))
            .await;
    let class = |error: &retry_host::BoxError| {
        retry_runtime::Classify::classify(error.downcast_ref::<retry_aws::Error>().unwrap())
    };
    let classes: Vec<_> =
        outcomes.iter().map(|outcome| outcome.as_ref().err().map(class)).collect();
    assert_eq!(classes, [None, Some(Permanent), Some(Transient)]);
}
