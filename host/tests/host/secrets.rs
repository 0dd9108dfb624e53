//! What an error says is scrubbed wherever it goes, and an event's values stay out of the log.

use crate::log::Log;
use retry_host::{BoxError, InvocationContext, Invoker, Store};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use testkit::events::Events;

#[tokio::test(start_paused = true)]
async fn letters_and_records_have_no_secret_of_an_error_or_a_panic() {
    const TEXT: &str =
        "no answer from postgres://app:hunter2@db:5432/shop?sig=hunter2\nwith password=hunter2";
    let handler = async |panics: bool, _: InvocationContext| {
        if panics {
            std::panic::resume_unwind(Box::new(TEXT))
        }
        Err::<(), _>(TEXT)
    };
    let records = Log::<Value>::new();
    let builder = Invoker::builder("f", handler).on_failure(records.clone());
    let invoker = builder.store(Store::memory()).start().await.unwrap();
    invoker.invoke_all([false, true]).await.unwrap();
    invoker.drained().await.unwrap();
    let (letters, records) = (invoker.dead_letters(None, 10).await.unwrap(), records.all());
    assert_eq!((letters.len(), records.len()), (2, 2));
    for (letter, record) in letters.iter().zip(records) {
        let expected = "no answer from postgres://db:5432\nwith password=***";
        assert_eq!(
            (letter.error_message(), &record["responsePayload"]["errorMessage"]),
            (expected, &json!(expected))
        );
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
enum Order {
    Pay { cents: u8 },
    Note(#[serde(deserialize_with = "quoting")] String),
}

fn quoting<'a, D: serde::Deserializer<'a>>(from: D) -> Result<String, D::Error> {
    Err(serde::de::Error::custom(String::deserialize(from)?))
}

#[tokio::test(start_paused = true)]
async fn the_log_has_no_value_of_an_unreadable_event() {
    let (store, events) = (Store::memory(), Events::collect(true));
    let handler = async |_: Order, _: InvocationContext| Ok::<(), BoxError>(());
    let start = || Invoker::builder("f", handler).store(store.clone()).start();
    let (invoker, _other) = tokio::try_join!(start(), start()).unwrap();
    let unreadable = [
        json!("hunter2"),
        json!({ "Pay": { "cents": "a, expected hunter2" } }),
        json!({ "Pay": { "cents": 4_242_424_242_u32 } }),
        json!({ "Pay": { "hunter2": 1 } }),
        json!({ "Note": "hunter2" }),
        json!({ "Pay": {} }),
    ];
    store.queue("f").invoke_all(unreadable).await.unwrap();
    invoker.drained().await.unwrap();
    let log = events.text();
    assert!(!log.contains("hunter2") && !log.contains("4242424242"), "{log}");
    for cause in [
        "left to another",
        "invalid value, expected u8",
        "missing field `cents`",
        "does not fit its type",
    ] {
        assert!(log.contains(cause), "{log}");
    }
}
