//! lapin logs from threads of its own, so this test needs the process's subscriber.

use brokerkit::Broker;
use brokerkit::rabbit::Quorum;
use retry_host::{InvocationContext, QueueTrigger};

#[tokio::test]
async fn a_first_start_logs_no_error_and_no_password_at_any_level() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let subscriber =
        tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_ansi(false);
    subscriber.with_writer(file.reopen().unwrap()).init();

    let handler = async |_: u32, _: InvocationContext| Ok::<(), String>(());
    let trigger = QueueTrigger::builder("ship", Quorum::create().await.source(), handler)
        .start()
        .await
        .unwrap();
    trigger.shutdown().await.unwrap();

    let log = std::fs::read_to_string(&file).unwrap();
    let is_bad = |line: &&str| line.contains(" ERROR ") || line.contains("dummy-password");
    assert!(log.contains("lapin"));
    assert_eq!(log.lines().find(is_bad), None);
}
