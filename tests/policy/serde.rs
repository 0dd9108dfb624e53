use crate::random;
use figment::providers::{Env, Format, Json, Toml};
use figment::{Figment, Jail};
use proptest::proptest;
use retry_runtime::{Jitter, RetryPolicy};
use serde::Deserialize;
use serde_json::json;
use testkit::properties::seeded;
use testkit::time::secs;

#[derive(Deserialize)]
struct Settings {
    name: String,
    retry: RetryPolicy,
}

#[test]
fn writes_azures_block() {
    assert_eq!(
        serde_json::to_string(&RetryPolicy::fixed_delay(4, secs(10))).unwrap(),
        r#"{"strategy":"fixedDelay","maxRetryCount":4,"delayInterval":"00:00:10"}"#
    );
    assert_eq!(
        serde_json::to_string(&RetryPolicy::exponential_backoff(-1, secs(4), secs(900))).unwrap(),
        r#"{"strategy":"exponentialBackoff","maxRetryCount":-1,"minimumInterval":"00:00:04","maximumInterval":"00:15:00"}"#
    );
}

/// Users store these keys, so they must go on meaning the same.
#[test]
fn writes_and_reads_the_keys_that_azure_lacks() {
    for (policy, written) in [
        (
            RetryPolicy::schedule(&[secs(1), std::time::Duration::from_nanos(1)])
                .with_jitter(Jitter::Equal)
                .with_max_retry_after(secs(60)),
            json!({"strategy": "schedule", "maxRetryCount": 2, "delayIntervals": ["00:00:01", "0.000000001s"], "jitter": "equal", "maxRetryAfter": "00:01:00"}),
        ),
        (
            RetryPolicy::lambda(),
            json!({"strategy": "lambda", "maxRetryCount": 2, "maxElapsed": "06:00:00"}),
        ),
        (
            RetryPolicy::lambda().with_max_elapsed(std::time::Duration::MAX),
            json!({"strategy": "lambda", "maxRetryCount": 2, "maxElapsed": "unlimited"}),
        ),
        (
            RetryPolicy::exponential_backoff(1, secs(1), secs(2)).with_multiplier(1.5),
            json!({"strategy": "exponentialBackoff", "maxRetryCount": 1, "minimumInterval": "00:00:01", "maximumInterval": "00:00:02", "multiplier": 1.5}),
        ),
    ] {
        assert_eq!(serde_json::to_value(policy).unwrap(), written);
        assert_eq!(serde_json::from_value::<RetryPolicy>(written).unwrap(), policy);
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn every_policy_reads_back_equal((policy, _) in random::policy()) {
        let value = serde_json::to_value(policy).unwrap();
        assert_eq!(RetryPolicy::from_json(&value.to_string()).unwrap(), policy);
        assert_eq!(serde_json::from_value::<RetryPolicy>(value).unwrap(), policy);
    }
}

#[test]
fn reads_inside_settings_from_json_and_toml() {
    let json = r#"{"name": "shop", "retry": {"strategy": "fixedDelay", "maxRetryCount": -1, "delayInterval": "10s"}}"#;
    let toml = "name = 'shop'\n[retry]\nstrategy = 'fixed_delay'\nmax_retry_count = -1\ndelay_interval = { seconds = 10 }";
    for figment in [Figment::from(Json::string(json)), Figment::from(Toml::string(toml))] {
        let settings: Settings = figment.extract().unwrap();
        assert_eq!(
            (&*settings.name, settings.retry),
            ("shop", RetryPolicy::fixed_delay(-1, secs(10)))
        );
    }
}

#[test]
#[expect(clippy::result_large_err, reason = "figment's own error")]
fn reads_from_environment_variables() {
    Jail::expect_with(|jail| {
        jail.set_env("SHOP_NAME", "shop");
        jail.set_env("SHOP_RETRY__STRATEGY", "schedule");
        jail.set_env("SHOP_RETRY__DELAY_INTERVALS", "1s, 00:00:30");
        jail.set_env("SHOP_RETRY__MAX_RETRY_COUNT", "5");
        jail.set_env("SHOP_RETRY__MAX_RETRY_AFTER", "0");
        let settings: Settings = Figment::from(Env::prefixed("SHOP_").split("__")).extract()?;
        let expected = RetryPolicy::schedule(&[secs(1), secs(30)]).with_max_retry_count(5);
        assert_eq!(settings.retry, expected.with_max_retry_after(secs(0)));
        Ok(())
    });
}

/// Layers merge by exact key, so an override in another spelling arrives beside the file's value.
#[test]
fn two_spellings_with_two_values_are_refused() {
    let block = |other| json!({"strategy": "lambda", "maxRetryCount": 1, "max_retry_count": other});
    assert!(serde_json::from_value::<RetryPolicy>(block(1)).is_ok());
    let message = serde_json::from_value::<RetryPolicy>(block(2)).unwrap_err().to_string();
    assert_eq!(message, r#""maxRetryCount" is 1, but "max_retry_count" is 2; keep one of them"#);
}

#[test]
fn bytes_are_no_settings() {
    let bytes = serde::de::value::BytesDeserializer::<serde::de::value::Error>::new(b"x");
    assert!(
        RetryPolicy::deserialize(bytes)
            .unwrap_err()
            .to_string()
            .contains("expected retry settings")
    );
}

#[test]
fn every_unknown_key_is_refused() {
    for key in ["max_elapsed_time", "timeout", "owner"] {
        let block = json!({"strategy": "lambda", key: "1m"});
        let message = serde_json::from_value::<RetryPolicy>(block).unwrap_err().to_string();
        assert!(message.starts_with(&format!("{key:?} is no ")), "{message}");
    }
}
