//! What is particular to Queue Storage.

use crate::starting::{declining, refusal, taking};
use azure_core::credentials::{AccessToken, TokenCredential, TokenRequestOptions};
use azure_core::time::OffsetDateTime;
use azure_storage_queue::QueueClient;
use azure_storage_queue::models::QueueClientSendMessageOptions;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use brokerkit::azurite::{self, Azurite, account_sas, connection_string, queue_sas};
use brokerkit::{Broker, address_in, eventually, fresh_name};
use retry_azure::{MessageEncoding, StorageQueue};
use retry_host::{InvocationContext, QueueTrigger};
use retry_runtime::ErrorClass::{Permanent, Transient};
use retry_runtime::RetryPolicy;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::{Duration, Instant};
use testkit::events::Events;
use testkit::proxy::Proxy;
use testlog::{Log, logging};

const DAY: Duration = Duration::from_hours(24);

/// Starts a trigger whose handler always fails. Returns the times of its runs, and the records.
async fn failing(
    source: StorageQueue,
    policy: Option<RetryPolicy>,
) -> (QueueTrigger, Log<Instant>, Log<Value>) {
    let (runs, records) = (Log::new(), Log::new());
    let handler = logging!(runs, |_: Value, _: InvocationContext| {
        runs.push(Instant::now());
        Err::<(), _>("declined")?;
    });
    let mut builder = QueueTrigger::builder("ship", source, handler).on_failure(records.clone());
    if let Some(policy) = policy {
        builder = builder.policy(policy);
    }
    (builder.start().await.unwrap(), runs, records)
}

#[tokio::test]
async fn after_five_attempts_the_text_is_in_the_poison_queue_for_good() {
    let queue = Azurite::create().await;
    queue.send(&["eyJpZCI6N30=".to_owned()]).await;
    let (_trigger, runs, records) = failing(queue.source(), None).await;
    assert_eq!(records.reaches(1).await[0]["requestPayload"], json!({"id": 7}));
    assert_eq!(runs.all().len(), 5);
    let copy =
        azurite::receive(&azurite::client(&format!("{}-poison", queue.name))).await.remove(0);
    assert_eq!(copy.message_text.unwrap(), "eyJpZCI6N30=");
    assert_eq!(copy.expiration_time.unwrap().year(), 9999);
}

#[tokio::test]
async fn a_host_jsons_function_timeout_limits_an_attempt() {
    let (queue, file) = (Azurite::create().await, tempfile::NamedTempFile::new().unwrap());
    let settings =
        json!({"functionTimeout": "00:00:01", "extensions": {"queues": {"maxDequeueCount": 1}}});
    std::fs::write(&file, settings.to_string()).unwrap();
    queue.send(&["7".to_owned()]).await;
    let (source, records) = (queue.source().with_host_json(&file).unwrap(), Log::<Value>::new());
    let hang = |_: u32, _| std::future::pending::<Result<(), String>>();
    let builder = QueueTrigger::builder("ship", source, hang).on_failure(records.clone());
    let _trigger = builder.start().await.unwrap();
    let error = &records.reaches(1).await[0]["responsePayload"]["errorMessage"];
    assert_eq!(error, "Task timed out after 1.00 seconds");
}

#[tokio::test]
async fn a_host_json_sets_the_attempts_the_wait_and_the_encoding() {
    let (queue, file) = (Azurite::create().await, tempfile::NamedTempFile::new().unwrap());
    let settings =
        json!({"maxDequeueCount": 2, "visibilityTimeout": "00:00:02", "messageEncoding": "base64"});
    std::fs::write(&file, json!({"extensions": {"queues": settings}}).to_string()).unwrap();
    queue.send(&["Nw==".to_owned(), "{}".to_owned()]).await;
    let (_trigger, runs, records) =
        failing(queue.source().with_host_json(&file).unwrap(), None).await;
    let records = records.reaches(2).await;
    assert!(records[0]["responsePayload"]["errorMessage"].as_str().unwrap().contains("not base64"));
    let [first, second] = runs.all()[..] else { panic!("two runs") };
    assert!(second - first >= Duration::from_secs(2));
}

#[tokio::test]
async fn binary_messages_need_their_encoding_named() {
    let queue = Azurite::create().await;
    queue.send(&["/wA=".to_owned()]).await;
    let (trigger, bodies) = taking(queue.source()).await;
    assert_eq!(eventually(async || queue.take_poisoned().await.pop()).await, "/wA=");
    trigger.shutdown().await.unwrap();
    assert!(bodies.all().is_empty());

    queue.send(&["/wA=".to_owned(), String::new()]).await;
    let (_trigger, bodies) = taking(queue.source().with_encoding(MessageEncoding::Base64)).await;
    let mut bodies = bodies.reaches(2).await;
    bodies.sort();
    assert_eq!(bodies, [&b""[..], b"\xff\x00"]);
}

#[tokio::test]
async fn a_long_wait_is_cut_to_seven_days_or_poisons_a_message_that_would_expire() {
    let (events, queue) = (Events::collect(false), Azurite::create().await);
    let client = azurite::client(&queue.name);
    for (body, time_to_live) in [("1", None), ("2", Some(-1))] {
        let options = QueueClientSendMessageOptions {
            message_time_to_live: time_to_live,
            ..Default::default()
        };
        client
            .send_message(azurite::message(body).try_into().unwrap(), Some(options))
            .await
            .unwrap();
    }
    let (trigger, runs, records) =
        failing(queue.source(), Some(RetryPolicy::fixed_delay(1, DAY * 30))).await;
    runs.reaches(2).await;
    trigger.shutdown().await.unwrap();
    assert_eq!(records.all()[0]["requestContext"]["condition"], "EventAgeExceeded");
    assert_eq!(queue.take_poisoned().await, ["1"]);
    assert!(!queue.is_empty().await && azurite::receive(&client).await.is_empty());
    assert!(
        events.text().contains("the wait was cut") && !events.text().contains("the backend failed")
    );
}

#[tokio::test]
async fn a_poison_queue_that_was_deleted_is_made_again() {
    let queue = Azurite::create().await;
    let (_trigger, records) = declining(queue.source()).await;
    azurite::client(&format!("{}-poison", queue.name)).delete(None).await.unwrap();
    queue.send(&["7".to_owned()]).await;
    records.reaches(1).await;
    assert_eq!(queue.take_poisoned().await, ["7"]);
}

#[tokio::test]
async fn a_queue_that_is_deleted_stops_the_trigger() {
    let queue = Azurite::create().await;
    let (trigger, _) = taking(queue.source()).await;
    azurite::client(&queue.name).delete(None).await.unwrap();
    let error = tokio::time::timeout(Duration::from_secs(120), trigger.stopped())
        .await
        .unwrap()
        .unwrap_err();
    assert!(error.to_string().contains("QueueNotFound"), "{error}");
}

#[tokio::test]
async fn each_kind_of_credential_can_poison_a_message() {
    for kind in 0..4 {
        let queue = Azurite::create().await;
        let (name, poison) = (&queue.name, &format!("{}-poison", queue.name));
        let source = match kind {
            0 => StorageQueue::from_sas_url(account_sas(name, "wacup").as_str()).unwrap(),
            1 => {
                azurite::client(poison).create(None).await.unwrap();
                let poison = StorageQueue::from_sas_url(queue_sas(poison, "a").as_str()).unwrap();
                StorageQueue::from_sas_url(queue_sas(name, "up").as_str())
                    .unwrap()
                    .with_poison_queue(poison)
            }
            2 => {
                let url = account_sas("", "wacup");
                let text = url.as_str().replacen('?', ";SharedAccessSignature=", 1);
                StorageQueue::from_connection_string(&format!("QueueEndpoint={text}"), name)
                    .unwrap()
            }
            _ => StorageQueue::from_clients(azurite::client(name), azurite::client(poison)),
        };
        queue.send(&["7".to_owned()]).await;
        let (trigger, records) = declining(source).await;
        records.reaches(1).await;
        trigger.shutdown().await.unwrap();
        assert_eq!(
            (queue.take_poisoned().await, queue.is_empty().await),
            (vec!["7".to_owned()], true)
        );
    }
}

/// Makes tokens for this audience. Azurite checks their claims, and not their signature.
#[derive(Debug)]
struct Tokens(&'static str);

#[async_trait::async_trait]
impl TokenCredential for Tokens {
    async fn get_token(
        &self,
        _: &[&str],
        _: Option<TokenRequestOptions<'_>>,
    ) -> azure_core::Result<AccessToken> {
        let (now, issuer) = (OffsetDateTime::now_utc(), "https://sts.windows.net/dummy/");
        let (from, until) = (now.unix_timestamp() - 60, (now + DAY).unix_timestamp());
        let claims = json!({"aud": self.0, "iss": issuer, "iat": from, "nbf": from, "exp": until});
        let parts = [json!({"alg": "HS256", "typ": "JWT"}), claims, json!("dummy")];
        Ok(AccessToken::new(
            parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join("."),
            now + DAY,
        ))
    }
}

#[tokio::test]
async fn entra_id_tokens_are_sent_over_tls() {
    let url = format!("https://{}/tests/{}", address_in("AZURITE_OAUTH_ENDPOINT"), fresh_name());
    let tokens = Arc::new(Tokens("https://storage.azure.com"));
    let client = QueueClient::new(url.parse().unwrap(), Some(tokens.clone()), None).unwrap();
    client.create(None).await.unwrap();
    client.send_message(azurite::message("7").try_into().unwrap(), None).await.unwrap();

    let wrong =
        StorageQueue::from_entra_id(&url, Arc::new(Tokens("https://other.example"))).unwrap();
    refusal(wrong, Permanent, "status 403").await;
    let (_trigger, records) = declining(StorageQueue::from_entra_id(&url, tokens).unwrap()).await;
    assert_eq!(records.reaches(1).await[0]["requestPayload"], 7);
}

#[tokio::test]
async fn a_wrong_credential_or_a_missing_queue_is_an_error_at_start_that_shows_no_secret() {
    let (events, queue) = (Events::collect(false), Azurite::create().await);
    let (name, proxy) = (&queue.name, Proxy::to(&queue.address()).await.unwrap());
    proxy.go_down();
    let keyed = |key: &str, name: &str| {
        StorageQueue::from_connection_string(
            &connection_string().replace(&azurite::key(), key),
            name,
        )
        .unwrap()
    };
    let signed = |url: &str| StorageQueue::from_sas_url(url).unwrap();
    let forged = format!(
        "http://{}/tests/{name}?sv=2019-12-12&sp=up&se=2100-01-01&sig=SECRET",
        queue.address()
    );
    let mut shown = format!("{:?}", signed(&forged));
    for (source, class, cause) in [
        (keyed("SECRET00", name), Permanent, "(status 403); check the key"),
        (
            keyed(&azurite::key(), "missing"),
            Permanent,
            "\"missing\": QueueNotFound (status 404); create it",
        ),
        (keyed(&azurite::key(), &"a".repeat(57)), Permanent, "call `with_poison_queue`"),
        (signed(&forged), Permanent, "status 403"),
        (
            signed(&forged.replace(&queue.address(), &proxy.address)),
            Transient,
            "cannot take messages from",
        ),
        (signed(queue_sas(name, "ru").as_str()), Permanent, "cannot take messages from"),
        (signed(queue_sas(name, "rp").as_str()), Permanent, "cannot update messages in"),
        (signed(queue_sas(name, "raup").as_str()), Permanent, "cannot add messages to"),
        (signed(account_sas(name, "puwc").as_str()), Permanent, "cannot add messages to"),
        (queue.source().with_poison_queue(queue.source()), Permanent, "its own poison queue"),
        (queue.source().with_visibility_timeout(DAY * 8), Permanent, "from 1 second to 7 days"),
    ] {
        shown += &refusal(source, class, cause).await;
    }
    shown += &events.text();
    assert!(!shown.contains("SECRET") && !shown.contains(&azurite::key()), "{shown}");
}
