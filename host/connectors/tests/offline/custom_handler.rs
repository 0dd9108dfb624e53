//! `CustomHandler` against the Functions host's protocol. The host itself does not run here.

use base64::prelude::{BASE64_STANDARD, Engine};
use retry_azure::{CustomHandler, Invocation};
use retry_host::BoxError;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use tokio::net::TcpListener;

/// Text, as the host writes it.
fn text(text: &str) -> Value {
    json!(json!(text).to_string())
}

async fn post(
    handler: CustomHandler,
    function: &str,
    body: impl Into<reqwest::Body>,
) -> (u16, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/{function}", listener.local_addr().unwrap());
    tokio::spawn(handler.serve_on(listener));
    let request = reqwest::Client::new().post(url).header("X-Azure-Functions-InvocationId", "id-1");
    let response = request.body(body).send().await.unwrap();
    if response.status() == 200 {
        assert_eq!(response.headers()["content-type"], "application/json");
    }
    (response.status().as_u16(), response.text().await.unwrap())
}

/// In a list, the value comes back as plain JSON.
async fn echo<T: Serialize>(event: T, _: Invocation) -> Result<Value, BoxError> {
    Ok(json!([event]))
}

/// What a function that takes a `T` gets for this value.
async fn read<T: DeserializeOwned + Serialize + Send + 'static>(value: Value) -> Option<Value> {
    let handler = CustomHandler::new().function("echo", echo::<T>);
    let (status, body) = post(handler, "echo", json!({"Data": {"event": value}}).to_string()).await;
    (status == 200).then(|| body.parse::<Value>().unwrap()["ReturnValue"][0].clone())
}

#[tokio::test]
async fn each_form_of_value_is_read() {
    #[derive(serde::Deserialize, Serialize)]
    struct Id(String);
    type Order = BTreeMap<String, u64>;
    let order = Some(json!({"id": 7}));
    for value in [
        json!({"id": 7}),
        json!("\"{\\\"id\\\":7}\""),
        json!("eyJpZCI6N30="),
        text("\u{FEFF}{\"id\":7}\r\n"),
    ] {
        assert_eq!(read::<Order>(value.clone()).await, order);
        assert_eq!(read::<Value>(value).await, order);
    }
    assert_eq!(read::<u64>(json!("1234")).await, Some(json!(1234)));
    assert_eq!(read::<u64>(text("18446744073709551615")).await, Some(json!(u64::MAX)));
    assert_eq!(read::<Vec<u8>>(json!("[1,2]")).await, Some(json!([1, 2])));
    for message in ["test", "two words", "1234", "null", r#"{"id":7}"#, "", "é\n\\"] {
        assert_eq!(read::<String>(text(message)).await, Some(json!(message)));
    }
    assert_eq!(
        read::<String>(json!("2026-01-05T17:00:00Z")).await,
        Some(json!("2026-01-05T17:00:00Z"))
    );
    assert_eq!(read::<Option<String>>(text("order-7")).await, Some(json!("order-7")));
    assert_eq!(read::<Id>(text("order-7")).await, Some(json!("order-7")));
    assert_eq!(read::<String>(json!({"id": 7})).await, None);
    assert_eq!(read::<String>(json!("/wA=")).await, None);
}

#[tokio::test]
async fn a_function_can_take_the_bytes() {
    for (value, bytes) in [
        (json!("/wA="), &b"\xff\x00"[..]),
        (json!("1234"), b"\xd7\x6d\xf8"),
        (text("[1]"), b"[1]"),
        (json!(""), b""),
    ] {
        let handler = CustomHandler::new().bytes_function("echo", echo);
        let (_, body) = post(handler, "echo", json!({"Data": {"blob": value}}).to_string()).await;
        assert_eq!(body.parse::<Value>().unwrap()["ReturnValue"][0], json!(bytes));
    }
}

#[tokio::test]
async fn a_batch_of_texts_or_of_bytes_is_read() {
    type Orders = Vec<BTreeMap<String, u64>>;
    let list = |messages: &[&str]| json!(json!(messages).to_string());
    let batch = list(&[r#"{"id":7}"#, "\u{FEFF}{\"id\": 8}", "eyJpZCI6OX0="]);
    assert_eq!(read::<Orders>(batch).await, Some(json!([{"id": 7}, {"id": 8}, {"id": 9}])));
    assert_eq!(read::<Vec<u32>>(json!(["7", "1234"])).await, Some(json!([7, 1234])));
    assert_eq!(read::<Vec<String>>(list(&["7", "{}"])).await, Some(json!(["7", "{}"])));
    assert_eq!(read::<Orders>(list(&[r#"{"id":7},{"id":8}"#])).await, None);
}

/// The messages that the host makes of an output, for a binding that is not binary.
fn messages(output: &Value) -> Vec<Vec<u8>> {
    let plain =
        |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned).into_bytes();
    match output {
        Value::Array(values) => values.iter().map(plain).collect(),
        Value::String(text) => {
            vec![BASE64_STANDARD.decode(text.replace(' ', "")).unwrap_or_else(|_| plain(output))]
        }
        _ => vec![plain(output)],
    }
}

#[tokio::test]
async fn a_binding_gets_what_the_function_gave() {
    async fn bound<T: Serialize + Clone + Send + Sync + 'static>(value: T) -> Vec<Vec<u8>> {
        let function = move |_: u32, invocation: Invocation| {
            std::future::ready(invocation.set_output("out", &value).map(|()| value.clone()))
        };
        let handler = CustomHandler::new().function("f", function);
        let answer: Value = post(handler, "f", r#"{"Data": {"a": "7"}}"#).await.1.parse().unwrap();
        assert_eq!(answer["Outputs"]["out"], answer["ReturnValue"]);
        messages(&answer["ReturnValue"])
    }
    for text in ["paid", "was paid out it", "1234", "cGFpZA==", "", "paid!", r#"{"id":7}"#] {
        assert_eq!(bound(text).await, [text.as_bytes()]);
    }
    for bytes in [&b"\xff\x00"[..], b"paid", b""] {
        assert_eq!([bound(bytes.to_vec()).await, bound(bytes).await], [[bytes]; 2]);
    }
    assert_eq!(bound(Some([1_u8, 2])).await, [[1, 2]]);
    assert_eq!(bound(vec![1_u32, 2]).await, [b"1", b"2"]);
    assert_eq!(bound(vec!["paid", "sent"]).await, [b"paid", b"sent"]);
    assert_eq!(bound(7_u8).await, [b"7"]);
    assert!(bound(Vec::<String>::new()).await.is_empty());
}

#[test]
fn a_messages_field_is_not_passed_off_as_the_brokers() {
    for (message, is_copied) in [
        (r#"{"MessageId": "forged", "DeliveryCount": 1}"#, true),
        (r#" {"messageid": "forged", "delivery\u0063ount": 1} "#, true),
        ("{MessageId: 'forged', /* the host reads this */ DeliveryCount: 1}", true),
        (r#"{"MessageId": null, "DeliveryCount": [1]}"#, false),
        (r#"{"note": "MessageId", "inner": {"DeliveryCount": 1}}"#, false),
        ("MessageId DeliveryCount", false),
    ] {
        let metadata =
            json!({"MessageId": text("m-1"), "DeliveryCount": "3", "Label": text("rush")});
        let body = json!({"Data": {"order": text(message)}, "Metadata": metadata}).to_string();
        let invocation = Invocation::from_request("id-1", body.as_bytes()).unwrap();
        let value = |name| invocation.metadata::<String>(name).unwrap();
        let expected = if is_copied { (None, None) } else { (Some("m-1".to_owned()), Some(3)) };
        assert_eq!((value("MessageId"), invocation.delivery_count()), expected, "{message}");
        assert_eq!(value("Label").unwrap(), "rush");
    }
}

#[test]
fn the_counts_come_from_the_policy_or_the_trigger() {
    let policy = |most: i32| json!({"RetryCount": 1, "MaxRetryCount": most, "Exception": {"Message": "busy"}});
    for (metadata, counts) in [
        (json!(null), [None, None, None]),
        (json!({"DequeueCount": "1"}), [Some(0), None, Some(1)]),
        (json!({"DeliveryCount": 10}), [Some(9), None, Some(10)]),
        (json!({"RetryContext": policy(4), "DequeueCount": "3"}), [Some(1), Some(4), Some(3)]),
        (json!({"RetryContext": policy(-1)}), [Some(1), None, None]),
        (json!({"DeliveryCountArray": "[1,2]"}), [None, None, None]),
    ] {
        let body = json!({"Data": {}, "Metadata": metadata}).to_string();
        let invocation = Invocation::from_request("id-1", body.as_bytes()).unwrap();
        assert_eq!(
            [invocation.retry_count(), invocation.max_retry_count(), invocation.delivery_count()],
            counts,
            "{metadata}"
        );
    }
}

#[tokio::test]
async fn the_trigger_is_the_first_binding_and_the_others_are_inputs() {
    let function = async |order: u32, invocation: Invocation| {
        let inputs: [Option<u32>; 3] = [
            invocation.input("Customer")?,
            invocation.input("coupon")?,
            invocation.input("other")?,
        ];
        assert!(
            invocation
                .input::<bool>("customer")
                .unwrap_err()
                .to_string()
                .contains("cannot be read as `bool`")
        );
        Ok::<_, BoxError>(json!([invocation.id(), order, inputs]))
    };
    let body = r#"{"Data": {"order": "7", "customer": "3", "coupon": null}}"#;
    let (_, body) = post(CustomHandler::new().function("orders", function), "Orders", body).await;
    assert_eq!(body, r#"{"Outputs":{},"Logs":[],"ReturnValue":["id-1",7,[3,null,null]]}"#);
}

#[tokio::test]
async fn every_failure_has_a_status_that_fails_the_invocation() {
    let function = async |order: u32, _: Invocation| match order {
        0 => panic!("out of boxes"),
        _ => Err::<(), _>("no answer from https://shop.example/?sig=SECRET\nforged line"),
    };
    let deep =
        format!(r#"{{"Data": {{"order": {}{}}}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    for (name, body, status, cause) in [
        (
            "orders",
            r#"{"Data": {"order": "7"}}"#,
            500,
            "no answer from https://shop.example\\nforged line",
        ),
        ("orders", r#"{"Data": {"order": "0"}}"#, 500, "out of boxes"),
        ("orders", r#"{"Data": {"order": "\"seven\""}}"#, 500, "\"order\" cannot be read as `u32`"),
        ("orders", r#"{"Data": {"order": "-4111"}}"#, 500, "as `u32`: expected u32 at line 1"),
        ("orders", &deep, 500, "cannot be read"),
        ("orders", r#"{"Data": {}}"#, 500, "give the function a trigger"),
        ("orders", "seven", 400, "the request is not an invocation"),
        ("other", "{}", 404, "the name of its folder"),
    ] {
        let answer =
            post(CustomHandler::new().function("orders", function), name, body.to_owned()).await;
        assert!(answer.0 == status && answer.1.contains(cause), "{answer:?}");
    }
}

#[tokio::test]
async fn a_request_of_several_megabytes_is_served() {
    let length = async |blob: Vec<u8>, _: Invocation| Ok::<_, BoxError>(blob.len());
    let body = json!({"Data": {"blob": "AAAA".repeat(1 << 20)}}).to_string();
    let (_, body) =
        post(CustomHandler::new().bytes_function("uploads", length), "uploads", body).await;
    assert_eq!(body.parse::<Value>().unwrap()["ReturnValue"], 3 << 20);
}

#[tokio::test]
async fn two_functions_of_one_name_are_refused() {
    let handler =
        CustomHandler::new().function("orders", echo::<u32>).function("Orders", echo::<u32>);
    let error =
        handler.serve_on(TcpListener::bind("127.0.0.1:0").await.unwrap()).await.unwrap_err();
    assert_eq!(error.to_string(), "two functions are named \"Orders\"; remove one");
}
