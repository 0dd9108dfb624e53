//! Each connector's example, on its server. `cargo test` builds them unless it is told a target.

use std::time::Duration;

async fn check(example: &str, server: &str) {
    brokerkit::address_in(server);
    let program =
        std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples").join(example);
    let output = tokio::process::Command::new(program).kill_on_drop(true).output();
    let output = tokio::time::timeout(Duration::from_secs(120), output).await.unwrap().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(
        String::from_utf8(output.stdout).unwrap().lines().collect::<Vec<_>>(),
        ["order 7, attempt 1", "order 7, attempt 2", "order 7, attempt 3", r#"poisoned: {"id":7}"#]
    );
}

#[tokio::test]
async fn storage_queue() {
    check("storage_queue", "AZURE_STORAGE_CONNECTION_STRING").await;
}

#[tokio::test]
async fn rabbitmq() {
    check("rabbitmq", "AMQP_URL").await;
}

#[tokio::test]
async fn sqs() {
    check("sqs", "AWS_ENDPOINT_URL").await;
}
