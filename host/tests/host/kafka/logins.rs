//! Logins over TLS, and permissions.

use super::{Rig, fresh, stops_with};
use crate::log::Log;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::future::join_all;
use hostkit::kafka::{PROTOCOLS, run, setting};
use retry_host::{BoxError, KafkaStream};
use serde_json::json;
use std::time::{SystemTime, UNIX_EPOCH};
use testkit::events::Events;
use testkit::time::{secs, until};

const GUEST: [(&str, &str); 3] =
    [("sasl.mechanism", "PLAIN"), ("sasl.username", "guest"), ("sasl.password", "dummy-password")];
const BY_TOKEN: [(&str, &str); 1] = [("sasl.mechanism", "OAUTHBEARER")];

fn secure(rig: &Rig, login: &[(&str, &str)]) -> KafkaStream {
    let (servers, authority) = (setting("KAFKA_SECURE_SERVERS"), setting("KAFKA_CA"));
    let tls = [
        ("bootstrap.servers", &*servers),
        ("security.protocol", "SASL_SSL"),
        ("ssl.ca.location", &authority),
    ];
    rig.source(&[&tls, login].concat())
}

/// The settings that the manual gives for Event Hubs.
fn event_hubs(connection_string: &str) -> [(&str, &str); 5] {
    [
        ("sasl.mechanism", "PLAIN"),
        ("sasl.username", "$ConnectionString"),
        ("sasl.password", connection_string),
        ("socket.keepalive.enable", "true"),
        ("metadata.max.age.ms", "180000"),
    ]
}

#[tokio::test]
async fn a_connection_string_logs_in() {
    let rig = Rig::new(&[&["one", "two"]]).await;
    let source =
        secure(&rig, &event_hubs("Endpoint=sb://127.0.0.1/;SharedAccessKey=dummy-password"));
    let trigger = rig.start("well", source.with_commit_interval(secs(1))).await;
    rig.sees("well", "two", 0).await;
    trigger.shutdown().await.unwrap();
    assert_eq!(rig.topic.committed(0), Some(2));
}

#[tokio::test]
async fn a_wrong_password_is_reported_and_not_shown() {
    let (rig, events) = (Rig::new(&[&["one"]]).await, Events::collect(true));
    let trigger = rig.start("well", secure(&rig, &event_hubs("s3cret"))).await;
    until(async || events.text().contains("Invalid username or password")).await;
    trigger.shutdown().await.unwrap();
    assert!(rig.seen_by("well").is_empty() && !events.text().contains("s3cret"));
}

/// A JSON web token without a signature.
fn token(expiry: SystemTime) -> String {
    let claims =
        json!({"sub": "robot", "exp": expiry.duration_since(UNIX_EPOCH).unwrap().as_secs_f64()});
    let parts = [json!({"alg": "none"}), claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
    format!("{}.", parts.join("."))
}

#[tokio::test]
async fn tokens_are_renewed_while_a_handler_retries() {
    let (rig, events, tokens) =
        (Rig::new(&[&["hard"], &[]]).await, Events::collect(true), Log::new());
    let log = tokens.clone();
    let source = secure(&rig, &BY_TOKEN).with_token_provider(move || {
        let expiry = SystemTime::now() + secs(5);
        log.push(token(expiry));
        async move { Ok::<_, BoxError>((token(expiry), expiry)) }
    });
    let trigger = rig.start("stuck", source).await;
    // By the fourth, the first two have expired.
    let tokens = tokens.reaches(4).await;
    rig.topic.push(1, "later").await;
    until(async || rig.topic.committed(1) == Some(1)).await;
    trigger.shutdown().await.unwrap();
    let firsts: Vec<_> =
        rig.seen_by("stuck").into_iter().filter(|(_, count)| *count == 0).collect();
    assert_eq!(firsts, fresh(&["hard", "later"]));
    assert!(tokens.iter().all(|token| !events.text().contains(token)));
}

#[tokio::test]
async fn a_token_provider_that_fails_or_gives_a_bad_token_is_asked_again() {
    let (rig, events, calls) = (Rig::new(&[&["one"]]).await, Events::collect(true), Log::new());
    stops_with(rig.start("well", secure(&rig, &BY_TOKEN)).await, "with_token_provider").await;

    let source = secure(&rig, &BY_TOKEN).with_token_provider(move || {
        let (call, now) = (calls.push(()), SystemTime::now());
        async move {
            match call {
                1 => Err::<_, BoxError>("the vault is sealed".into()),
                2 => Ok(("s3cret".to_owned(), now + secs(3600))),
                _ => Ok((token(now + secs(3600)), now + secs(3600))),
            }
        }
    });
    let trigger = rig.start("well", source).await;
    rig.sees("well", "one", 0).await;
    trigger.shutdown().await.unwrap();
    let log = events.text();
    assert!(
        log.contains("the vault is sealed")
            && log.contains("invalid_token")
            && !log.contains("s3cret"),
        "{log}"
    );
}

/// `resource` is `topic` or `group`.
async fn deny(rig: &Rig, resource: &str) {
    run(
        "KAFKA_ACLS",
        &format!(
            "--add --deny-principal User:guest --operation Read --{resource} {}",
            rig.topic.name
        ),
    )
    .await;
}

#[tokio::test]
async fn a_user_who_may_not_read_stops_at_the_start_or_later() {
    let under = async |settings: &[(&str, &str)]| {
        for resource in ["topic", "group"] {
            let (rig, login) = (Rig::new(&[&["one"]]).await, [&GUEST, settings].concat());
            let running = rig.start("well", secure(&rig, &login)).await;
            until(async || rig.topic.committed(0) == Some(1)).await;
            deny(&rig, resource).await;
            stops_with(running, "let this user read").await;
            stops_with(rig.start("well", secure(&rig, &login)).await, "let this user read").await;
        }
    };
    join_all(PROTOCOLS.map(under)).await;
}

#[tokio::test]
async fn a_spaced_commit_that_fails_at_the_end_is_reported() {
    for (resource, cause) in [("topic", "TopicAuthorizationFailed"), ("group", "")] {
        let (rig, events) = (Rig::new(&[&["one", "two", "hard"]]).await, Events::collect(true));
        let trigger =
            rig.start("stuck", secure(&rig, &GUEST).with_commit_interval(secs(3600))).await;
        rig.sees("stuck", "hard", 3).await;
        deny(&rig, resource).await;
        // A partition whose handler still retries does not read, so it does not see the refusal.
        match resource {
            "topic" => trigger.shutdown().await.unwrap(),
            _ => stops_with(trigger, "let this user read").await,
        }
        let report = events.json().pop().unwrap();
        assert_eq!(report["message"], "the last commit failed, so events will come again");
        assert!(report["error"].as_str().unwrap().contains(cause), "{report}");
        assert_eq!(
            (&report["topics"], rig.topic.committed(0)),
            (&rig.topic.name.as_str().into(), None)
        );
    }
}
