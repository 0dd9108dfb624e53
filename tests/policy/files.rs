use retry_runtime::RetryPolicy;
use std::time::Duration;
use testkit::events::Events;
use testkit::table::{rows, unquoted};
use testkit::time::secs;

const FIXED: RetryPolicy = RetryPolicy::fixed_delay(4, secs(10));
const CLEAN: &str = r#"{
  "bindings": [{ "name": "café", "type": "timerTrigger", "runOnStartup": false }],
  "retry": { "strategy": "fixedDelay", "maxRetryCount": 4, "delayInterval": "00:00:10" }
}"#;

fn described(cell: &str) -> Option<RetryPolicy> {
    let nanos = |cell: &str| Duration::from_nanos(cell.parse().unwrap());
    match cell.split(' ').collect::<Vec<_>>()[..] {
        ["fixed", count, delay] => {
            Some(RetryPolicy::fixed_delay(count.parse().unwrap(), nanos(delay)))
        }
        ["exponential", count, least, most] => Some(RetryPolicy::exponential_backoff(
            count.parse().unwrap(),
            nanos(least),
            nanos(most),
        )),
        _ => None,
    }
}

fn from_bytes(bytes: &[u8]) -> Result<RetryPolicy, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("function.json");
    std::fs::write(&path, bytes).unwrap();
    RetryPolicy::from_file(&path)
        .map_err(|error| error.to_string().replace(path.to_str().unwrap(), "FILE"))
}

fn refusal(document: &str) -> String {
    RetryPolicy::from_json(document).unwrap_err().to_string()
}

#[test]
fn conformance_table() {
    for [document, azure, expected] in rows(include_str!("../data/function_json.tsv")) {
        let ours = RetryPolicy::from_json(&unquoted(document)).ok();
        if expected == "either" {
            assert!(
                ours.is_none() || described(azure).is_none() || ours == described(azure),
                "{document}"
            );
        } else {
            assert_eq!(ours, described(expected), "{document}");
        }
    }
}

#[test]
fn python_node_and_bare_blocks() {
    for document in [
        r#"{"strategy": "fixed_delay", "max_retry_count": "4", "delay_interval": "00:00:10"}"#,
        "{Retry: {strategy: 'fixedDelay', maxRetryCount: 4, delayInterval: {seconds: 9.5, milliseconds: 500}}}",
    ] {
        assert_eq!(RetryPolicy::from_json(document).unwrap(), FIXED, "{document}");
    }
    let node = "{strategy: 'fixedDelay', maxRetryCount: 4, delayInterval: {hours: 2, minutes: 3}}";
    assert_eq!(RetryPolicy::from_json(node).unwrap().delay(1), Some(secs(7380)));
}

#[test]
fn files_as_people_save_them() {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(bytes).collect::<Vec<u8>>()
    };
    let latin1_comment = [b"// caf\xe9\r\n", CLEAN.as_bytes()].concat();
    for bytes in [
        CLEAN.into(),
        format!("\u{feff}{}\r\n", CLEAN.replace('\n', "\r\n")).into(),
        CLEAN.replace(" }", ", /* why */ }").into(),
        CLEAN.replace("retry", "RETRY").replace("fixedDelay", "FIXEDDELAY").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        latin1_comment,
    ] {
        assert_eq!(from_bytes(&bytes), Ok(FIXED));
    }
}

#[test]
fn an_error_names_the_file_the_key_the_value_and_what_is_allowed() {
    assert_eq!(
        from_bytes(CLEAN.replace(": 4", ": -7").as_bytes()).unwrap_err(),
        r#"FILE: "maxRetryCount" is -7: the retry count must be a whole number from 0 to 4294967295, or -1 for no limit"#
    );
    let missing = RetryPolicy::from_file("no/such.json").unwrap_err().to_string();
    assert!(missing.starts_with("no/such.json: cannot read the file"), "{missing}");
}

#[test]
fn each_mistake_gets_its_own_message() {
    let delay = |value: &str| {
        format!("{{strategy: 'fixedDelay', maxRetryCount: 1, delayInterval: {value}}}")
    };
    for (document, expected) in [
        ("{version: '2.0'}", r#"no "retry" block"#),
        ("[1, 2]", "the document is a list of 2"),
        ("{\n  retry: }", "line 2"),
        ("{retry: true}", "the retry block is true"),
        ("{strategy: 'linear'}", r#""strategy" is "linear": write "fixedDelay""#),
        ("{maxRetryCount: 1, delayInterval: '1s'}", r#"applies when "strategy" is absent"#),
        ("{strategy: 'fixedDelay'}", r#""maxRetryCount" is missing: fixedDelay needs it"#),
        (
            "{maxRetryCount: 1, minimumInterval: '2s', maximumInterval: '1s'}",
            r#""maximumInterval" is "1s": the maximum"#,
        ),
        ("{strategy: 'lambda', multiplier: 2}", "only exponential"),
        ("{strategy: 'lambda', multiplier: 'x'}", "finite number"),
        ("{strategy: 'lambda', jitter: true}", r#"write "none", "full" or "equal""#),
        ("{strategy: 'lambda', maxRetryCount: 1e300}", "whole number"),
        ("{strategy: 'schedule', delayIntervals: []}", "1 to 16 delays"),
        ("{strategy: 'schedule', delayIntervals: 5}", "write a list"),
        ("{strategy: 'schedule', delayIntervals: [null]}", "is null: write an interval"),
        (&delay("10"), "milliseconds in Node but days in host.json"),
        (&delay("{}"), "is an object: its keys must be among"),
        (&delay("{minutes: 1, secs: 5}"), "its keys must be among"),
        (&delay("{seconds: -1}"), r#""seconds" is -1"#),
        (&delay("{hours: 9000}"), "at most 365 days"),
        (&delay("'a\\nb'"), r#"is "a\nb""#),
        (&delay(&format!("'{}'", "é".repeat(500))), r#"éé"...: not an interval"#),
    ] {
        assert!(refusal(document).contains(expected), "{document}: {}", refusal(document));
    }
}

#[test]
#[expect(clippy::result_large_err, reason = "figment's own error")]
fn values_come_from_the_environment() {
    let document = CLEAN.replace("00:00:10", "%RetryDelay%").replace(": 4", ": '%RETRY_COUNT%'");
    figment::Jail::expect_with(|jail| {
        jail.set_env("RETRY_COUNT", "4");
        assert!(refusal(&document).contains(r#"not found; set "RetryDelay""#));
        jail.set_env("RetryDelay", "10");
        assert!(refusal(&document).contains(r#"is "10" (from the variable "RetryDelay")"#));
        jail.set_env("RetryDelay", "10s");
        assert_eq!(RetryPolicy::from_json(&document).unwrap(), FIXED);
        let through_serde =
            serde_json::json!({"strategy": "lambda", "maxRetryCount": "%RETRY_COUNT%"});
        assert!(serde_json::from_value::<RetryPolicy>(through_serde).is_err());
        Ok(())
    });
}

#[test]
fn a_key_that_resembles_a_setting_is_refused() {
    for (key, advice) in [
        ("max_elapsed_time", r#"write "maxElapsed""#),
        ("timeout", "the option `timeout`"),
        ("Deadline", "the option `deadline`"),
        ("jiter", r#"write "jitter""#),
        ("startegy", r#"write "strategy""#),
        ("maxAttempts", "the keys are strategy, maxRetryCount"),
        ("backoff_factor", "the keys are"),
    ] {
        let message = refusal(&CLEAN.replace(": 4", &format!(": 4, {key}: '1m'")));
        assert!(message.starts_with(&format!("{key:?} is no ")), "{message}");
        assert!(message.contains(advice), "{message}");
    }
    for key in ["_comment", "description", "account", "admin", "$schema"] {
        let document = CLEAN.replace(": 4", &format!(": 4, {key}: 'x', timeout: null"));
        assert_eq!(RetryPolicy::from_json(&document).unwrap(), FIXED);
    }
}

#[test]
fn any_other_unknown_key_is_ignored_with_a_warning() {
    let events = Events::collect(true);
    assert_eq!(RetryPolicy::from_json(&CLEAN.replace(": 4", ": 4, owner: 'shop'")).unwrap(), FIXED);
    let [event] = &events.json()[..] else { panic!("{}", events.text()) };
    assert_eq!((&event["level"], &event["key"]), (&"WARN".into(), &"owner".into()));
}

#[test]
fn size_and_depth_are_limited() {
    let padded = |size: usize| CLEAN.to_owned() + &" ".repeat(size - CLEAN.len());
    assert_eq!(from_bytes(padded(1 << 20).as_bytes()), Ok(FIXED));
    assert!(from_bytes(padded((1 << 20) + 1).as_bytes()).unwrap_err().contains("over 1 MiB"));
    assert!(refusal(&padded((1 << 20) + 1)).contains("over 1 MiB"));

    let nested = |depth| {
        CLEAN.replacen('{', &format!("{{x: {}{},", "[".repeat(depth), "]".repeat(depth)), 1)
    };
    assert_eq!(RetryPolicy::from_json(&nested(63)).unwrap(), FIXED);
    for document in [nested(64), "[".repeat(1_000_000), "{a:".repeat(300_000)] {
        assert!(refusal(&document).contains("more than 64 levels deep"));
    }
    assert_eq!(RetryPolicy::from_json(&("/**/".repeat(250_000) + CLEAN)).unwrap(), FIXED);
}

#[test]
fn lambdas_event_invoke_config() {
    let printed = r#"{"LastModified": 1.7e9, "FunctionArn": "arn:aws:lambda:eu-west-1:1:function:f:$LATEST",
        "MaximumRetryAttempts": 1, "MaximumEventAgeInSeconds": 600, "DestinationConfig": {"OnSuccess": {}}}"#;
    let expected = RetryPolicy::lambda().with_max_retry_count(1).with_max_elapsed(secs(600));
    assert_eq!(RetryPolicy::from_lambda_json(printed).unwrap(), expected);
    for unset in [
        "{}",
        r#"{"FunctionArn": "f"}"#,
        "{MaximumRetryAttempts: 2, MaximumEventAgeInSeconds: 21600}",
    ] {
        assert_eq!(RetryPolicy::from_lambda_json(unset).unwrap(), RetryPolicy::lambda());
    }
    for (document, expected) in [
        ("{MaximumRetryAttempts: 3}", "is 3: Lambda allows a whole number from 0 to 2"),
        ("{MaximumRetryAttempts: -1}", "from 0 to 2"),
        ("{MaximumEventAgeInSeconds: 59}", "from 60 to 21600"),
        ("{MaximumEventAgeInSeconds: 21601}", "from 60 to 21600"),
        ("{FunctionArn: 'f', MaximumRetryAttempt: 0}", r#"write "MaximumRetryAttempts""#),
        (CLEAN, "no event invoke config"),
    ] {
        assert!(
            RetryPolicy::from_lambda_json(document).unwrap_err().to_string().contains(expected),
            "{document}"
        );
    }
}
