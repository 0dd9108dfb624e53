//! Plays the Functions host: starts the app, waits for it, and calls each function's folder.

use serde_json::{Value, json};
use std::process::Stdio;
use std::time::Duration;
use tokio::process::Command;

const APP: &str = env!("CARGO_BIN_EXE_function_app");

/// Text, as the host writes it.
fn text(text: &str) -> Value {
    json!(json!(text).to_string())
}

#[tokio::test]
async fn each_trigger_reaches_its_function() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut command = Command::new(APP);
    command.env("FUNCTIONS_CUSTOMHANDLER_PORT", port.to_string()).stderr(Stdio::piped());
    let mut app = command.kill_on_drop(true).spawn().unwrap();
    let (client, root) = (reqwest::Client::new(), format!("http://127.0.0.1:{port}"));
    let up = async {
        while client.get(&root).send().await.is_err() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), up).await.unwrap();

    let call = async |function: &str, value: Value, metadata: Value| {
        let settings: Value =
            std::fs::read_to_string(format!("{function}/function.json")).unwrap().parse().unwrap();
        let body = json!({"Data": {settings["bindings"][0]["name"].as_str().unwrap(): value}, "Metadata": metadata});
        let request = client
            .post(format!("{root}/{function}"))
            .header("X-Azure-Functions-InvocationId", "id-1");
        request
            .json(&body)
            .send()
            .await
            .unwrap()
            .error_for_status()
            .ok()?
            .json::<Value>()
            .await
            .ok()
    };
    let order = || text(r#"{"id":7}"#);
    assert_eq!(call("orders", order(), json!({"DequeueCount": "1"})).await, None);
    assert_eq!(
        call("orders", order(), json!({"DequeueCount": "2"})).await,
        Some(json!({"Outputs": {"shipped": {"id": 7}}, "Logs": [], "ReturnValue": null}))
    );
    assert_eq!(
        call("payments", order(), json!({"DeliveryCount": "3"})).await,
        Some(
            json!({"Outputs": {}, "Logs": ["charged with the key order-7 in delivery Some(3)"], "ReturnValue": {"id": 7}})
        )
    );
    let retry = json!({"RetryContext": {"RetryCount": 1, "MaxRetryCount": 5}});
    for (function, value, metadata, log) in [
        ("signups", json!({"subject": "users/7", "data": {}}), json!({}), "welcomed users/7"),
        ("uploads", json!("/wA="), json!({"name": text("a.png")}), "a.png has 2 bytes"),
        (
            "prices",
            text(r#"[{"cents":1},{"cents":2}]"#),
            retry,
            "3 cents in retry Some(1) of Some(5)",
        ),
    ] {
        assert_eq!(call(function, value, metadata).await.unwrap()["Logs"], json!([log]));
    }

    app.start_kill().unwrap();
    let errors = String::from_utf8(app.wait_with_output().await.unwrap().stderr).unwrap();
    assert_eq!(errors, "\"orders\", invocation \"id-1\": failed: the warehouse is busy\n");
}

#[tokio::test]
async fn without_the_host_it_says_how_to_start() {
    let output =
        Command::new(APP).env_remove("FUNCTIONS_CUSTOMHANDLER_PORT").output().await.unwrap();
    assert!(
        !output.status.success()
            && String::from_utf8_lossy(&output.stderr).contains("`func start`")
    );
}
