//! `invoke`, with input as people save it.

use crate::admin::Admin;
use retry_host::{BoxError, InvocationContext, Invoker};
use serde_json::{Value, json};

/// Takes the events that wait out of the queue.
async fn waiting(admin: &Admin) -> Vec<Value> {
    let fail = async |_: Value, _: InvocationContext| Err::<(), BoxError>("no".into());
    let builder = Invoker::builder("f", fail).store(admin.store().await).concurrency(1);
    let builder = builder.classify(|_| retry_runtime::ErrorClass::Permanent);
    let worker = builder.start().await.unwrap();
    worker.drained().await.unwrap();
    let exported = admin.json("dead-letters export f").await;
    admin.ok("dead-letters purge f --yes").await;
    worker.shutdown().await.unwrap();
    exported.into_iter().map(|letter| letter["payload"].clone()).collect()
}

#[tokio::test]
async fn saved_files_read_like_clean_ones() {
    const CLEAN: &str = "{\"path\":\"é.png\"}\n[1]\n";
    let admin = Admin::sqlite();
    admin.ok("migrate --create").await;
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(bytes).collect()
    };
    let inputs: [Vec<u8>; 7] = [
        CLEAN.into(),
        CLEAN.replace('\n', "\r").into(),
        format!("\u{feff}{}", CLEAN.trim_end().replace('\n', "\r\n")).into(),
        format!("\n \n{}", CLEAN.replace('\n', " \t\n\n")).into(),
        "{\n\t\"path\": \"é.png\"\n}\n[\n1\n]".into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for input in inputs {
        assert_eq!(
            admin.run(&["invoke", "f", "--create"], &input).await.unwrap(),
            "Added 2 events to f.\n"
        );
        assert_eq!(waiting(&admin).await, [json!({"path": "é.png"}), json!([1])]);
    }

    std::fs::write(admin.path("list.json"), "[1,\n 2]").unwrap();
    admin.refused("invoke f list.json", "pass `--array events`").await;
    let [added] = &admin.json("invoke f list.json --array events").await[..] else { panic!() };
    assert_eq!((&added["added"], added["requestIds"].as_array().unwrap().len()), (&json!(2), 2));
    admin.ok("invoke f list.json --array event").await;
    assert_eq!(waiting(&admin).await, [json!(1), json!(2), json!([1, 2])]);
}

#[tokio::test]
async fn a_bad_line_is_named_and_nothing_is_added() {
    let admin = Admin::sqlite();
    admin.ok("migrate --create").await;
    let (deep, large) =
        ("[".repeat(200) + &"]".repeat(200), format!("\"{}\"", "x".repeat(1 << 20)));
    let mistakes: [(&[u8], &str); 8] = [
        (
            b"{'a': 1}",
            "line 3 is not JSON: key must be a string at line 3 column 2, near `{'a': 1}`",
        ),
        (b"{\"a\": 1", "line 3 is not JSON"),
        (b"12 345", "line 3 has more than one value"),
        (b"\"caf\xe9\"", "line 3 is not UTF-8"),
        (b"1\x002\x00", "line 3 is not UTF-8"),
        (b"1e999", "line 3 cannot be read: number out of range"),
        (deep.as_bytes(), "line 3 cannot be read: recursion limit"),
        (large.as_bytes(), "line 3 has 1048578 bytes"),
    ];
    for (line, cause) in mistakes {
        let input = [b"1\r\n\r\n", line, b"\r\n2\r\n"].concat();
        let message = admin.run(&["invoke", "f", "-", "--create"], &input).await.unwrap_err();
        assert!(message.contains(cause) && message.contains("No event was added"), "{message}");
    }
    admin.refused("invoke f --create", "the input is empty").await;
    admin.refused("invoke f missing.jsonl --create", "missing.jsonl: No such file").await;
    let full = admin.run(&["invoke", "f", "--create", "--capacity", "1"], b"1\n2").await;
    assert!(full.unwrap_err().contains("No event was added; --capacity"));
    assert!(admin.json("queues").await.is_empty());
}
