//! Connection strings, URLs and `host.json`. Nothing here connects.

use retry_azure::{Error, StorageQueue};
use testkit::events::Events;

fn with_host_json(bytes: impl AsRef<[u8]>) -> Result<String, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let queue = StorageQueue::from_connection_string("UseDevelopmentStorage=true", "orders")?;
    Ok(format!("{:?}", queue.with_host_json(&file)?))
}

fn queues(settings: &str) -> String {
    format!(
        r#"{{"version": "2.0", "logging": {{"list": [1, {{"batchSize": 0}}]}}, "extensions": {{"queues": {{{settings}}}}}}}"#
    )
}

#[test]
fn a_host_json_is_read_however_it_was_saved() {
    let clean = queues(
        r#""batchSize": 8, "newBatchThreshold": 3, "maxDequeueCount": 3, "visibilityTimeout": "00:00:30", "maxPollingInterval": "00:00:02", "messageEncoding": "none""#,
    );
    let read = with_host_json(&clean).unwrap();
    assert_eq!(
        read,
        r#"StorageQueue { queue: "orders", policy: RetryPolicy(fixed delay of 00:00:30, 2 retries), concurrency: 11, batch_size: 8, encoding: Plain, max_polling_interval: 2s, .. }"#
    );
    let utf16 = format!("\u{FEFF}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let loose = format!(
        "\u{FEFF}// a comment\r\n{}",
        clean.replace("\"none\"", "'None',").replace(": 8", ": \"8\"")
    );
    for variant in [utf16, loose.into_bytes(), clean.to_uppercase().into_bytes()] {
        assert_eq!(with_host_json(variant).unwrap(), read);
    }
}

#[test]
fn what_a_host_json_leaves_out_is_as_on_azure() {
    let concurrency = 16 + 8 * std::thread::available_parallelism().unwrap().get();
    let events = Events::collect(false);
    for file in [
        "{}".to_owned(),
        r#"{"functionTimeout": "-1"}"#.to_owned(),
        queues(r#""batchSize": null, "maxDequeCount": 9"#),
    ] {
        let read = with_host_json(file).unwrap();
        assert!(
            read.contains(&format!(
                "4 retries), concurrency: {concurrency}, batch_size: 16, encoding: Either"
            )),
            "{read}"
        );
    }
    assert!(events.text().contains("maxDequeCount"));
}

#[test]
fn a_bad_host_json_is_refused_with_its_cause() {
    for (file, cause) in [
        (queues(r#""batchSize": 33"#), r#""batchSize" is "33": write a whole number from 1 to 32"#),
        (queues(r#""batchSize": 1.5"#), "a whole number"),
        (queues(r#""batchSize": [8]"#), "a whole number"),
        (queues(r#""batchSize": {}"#), "a whole number"),
        (queues(r#""batchSize": 8, "BatchSize": 9"#), "set twice"),
        (queues(r#""maxDequeueCount": 0"#), "from 1 to"),
        (queues(r#""maxPollingInterval": 2000"#), "needs a unit"),
        (queues(r#""maxPollingInterval": "00:00:00.099""#), "no less than 100 ms"),
        (queues(r#""visibilityTimeout": "00:30""#), r#""visibilityTimeout" is "00:30""#),
        (queues(r#""messageEncoding": "utf8""#), r#"write "base64" or "none""#),
        (r#"{"queues": {"batchSize": 8}}"#.to_owned(), "move it into \"extensions\""),
        (r#"{"functionTimeout": "00:00:00"}"#.to_owned(), r#"write "-1" for no limit"#),
        (r#"{"functionTimeout": 600}"#.to_owned(), "needs a unit"),
        (queues(r#""functionTimeout": "00:10:00""#), "move it to the top level"),
        (r#"{"bindings": []}"#.to_owned(), "this is a function.json"),
        (r#"{"extensions": {"queues": 8}}"#.to_owned(), "must be objects"),
        ("[]".to_owned(), "not an object"),
        ("null".to_owned(), "not an object"),
        (String::new(), "cannot read the JSON"),
        (format!("{{\"a\": {}", "[".repeat(100_000)), "more than 64 levels deep"),
        (" ".repeat(1 << 20) + "{}", "over 1 MiB"),
    ] {
        let error = with_host_json(&file).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_bad_connection_string_or_url_is_refused_without_being_quoted() {
    let text = |text| StorageQueue::from_connection_string(text, "orders");
    let named = |name| StorageQueue::from_connection_string("UseDevelopmentStorage=true", name);
    for (result, cause) in [
        (text(""), "neither `AccountName` nor `QueueEndpoint`"),
        (text("SECRET"), "a part without `=`"),
        (text("SECRET=="), "neither `AccountName` nor `QueueEndpoint`"),
        (text("AccountName=shop"), "nor `SharedAccessSignature`"),
        (text("AccountName=shop;AccountKey=SECRET"), "not base64"),
        (text("AccountName=shop;AccountKey=SECRET00;accountkey=SECRET11"), "a setting twice"),
        (text("QueueEndpoint=SECRET;SharedAccessSignature=sig=SECRET"), "no valid URL"),
        (
            text("Endpoint=sb://shop/;SharedAccessKeyName=root;SharedAccessKey=SECRET"),
            "Service Bus",
        ),
        (
            text("UseDevelopmentStorage=true;DevelopmentStorageProxyUri=http://azurite"),
            "not supported",
        ),
        (named("SECRET"), "lower-case"),
        (named("a--b"), "single hyphens"),
        (named("../a"), "not allowed"),
        (named("ab"), "3 to 63"),
        (StorageQueue::from_sas_url("sv=1&sig=SECRET"), "cannot be read"),
        (StorageQueue::from_sas_url("https://shop.example/?sig=SECRET"), "names no queue"),
        (StorageQueue::from_sas_url("https://shop.example/orders"), "has no signature"),
    ] {
        let error = format!("{:?}", result.unwrap_err());
        assert!(error.contains(cause) && !error.contains("SECRET"), "{error}");
    }
}
