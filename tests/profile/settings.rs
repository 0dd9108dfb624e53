//! A profile in settings.

use figment::Figment;
use figment::providers::{Env, Format, Toml, Yaml};
use retry_runtime::RetryProfile;
use serde_json::{Value, json};

fn whole() -> Value {
    json!({
        "name": "orders",
        "retry": { "strategy": "fixedDelay", "maxRetryCount": 4, "delayInterval": "00:00:01" },
        "timeout": "00:00:02",
        "deadline": "00:00:10",
        "budget": { "capacity": 7, "refill_per_success": 0.25 },
        "breaker": { "failure_ratio": 0.75, "minimum_attempts": 9, "minimum_duration": "00:00:04", "break_duration": "00:00:30", "slow_threshold": "00:00:08" },
        "limiter": { "max_rate": 2.5, "burst": 6, "max_concurrency": 3 },
        "max_keys": 99,
    })
}

#[test]
fn what_is_read_is_written_again_and_each_key_gets_it_too() {
    let profile: RetryProfile = serde_json::from_value(whole()).unwrap();
    assert_eq!(serde_json::to_value(&profile).unwrap(), whole());
    assert_eq!(serde_json::to_value(&*profile.for_key(1)).unwrap(), whole());
    assert!(format!("{:?}", profile.breaker().unwrap()).contains("orders"));
}

#[test]
fn an_empty_part_has_the_defaults_and_an_absent_one_is_none() {
    let text =
        "{ name: 'a', retry: { strategy: 'lambda' }, budget: {}, limiter: {}, /* no breaker */ }";
    let profile = RetryProfile::from_json(text).unwrap();
    assert_eq!(
        (profile.budget().unwrap().available(), profile.limiter().unwrap().rate()),
        (20, None)
    );
    assert!(profile.breaker().is_none());
}

#[test]
fn a_bad_value_is_an_error_that_names_its_key() {
    let bad = [
        json!(-1),
        json!("soon"),
        json!([]),
        json!(true),
        json!(1e30),
        json!("NaN"),
        json!("inf"),
        json!("400 days"),
    ];
    let sections = whole();
    let parts = ["budget", "breaker", "limiter"].into_iter().flat_map(|part| {
        sections[part].as_object().unwrap().keys().map(move |key| format!("/{part}/{key}"))
    });
    for place in parts.chain(["/timeout", "/deadline", "/max_keys"].map(String::from)) {
        let key = place.rsplit('/').next().unwrap();
        let zero = (!place.starts_with("/budget") && key != "minimum_duration").then_some(json!(0));
        for value in bad.iter().chain(&zero) {
            let mut settings = whole();
            *settings.pointer_mut(&place).unwrap() = value.clone();
            let read = serde_json::from_value::<RetryProfile>(settings);
            if *value == json!(1e30) && ["max_rate", "refill_per_success"].contains(&key) {
                assert!(read.is_ok());
            } else {
                let error = read.unwrap_err().to_string();
                assert!(error.starts_with(&format!("\"{key}\" is ")), "{place} {value}: {error}");
            }
        }
    }
}

#[test]
fn an_unknown_or_a_missing_key_is_an_error_that_names_it() {
    let error = |change: &dyn Fn(&mut Value)| {
        let mut settings = whole();
        change(&mut settings);
        RetryProfile::from_json(&settings.to_string()).unwrap_err().to_string()
    };
    assert_eq!(
        error(&|all| all["timout"] = json!("1s")),
        r#""timout" is no setting of a profile; write "timeout""#
    );
    for part in ["retry", "budget", "breaker", "limiter"] {
        assert!(
            error(&|all| all[part]["colour"] = json!(1))
                .starts_with(r#""colour" is no setting of a "#)
        );
        assert!(error(&|all| all[part] = json!(7)).contains(part));
    }
    for key in ["name", "retry"] {
        assert!(error(&|all| all[key] = Value::Null).starts_with(&format!("\"{key}\" is missing")));
    }
    assert!(error(&|all| all["retry"] = Value::Null).contains(r#"add "base": "standard""#));
}

#[test]
fn the_standard_base_supplies_all_that_is_not_given() {
    let read = |mut settings: Value| {
        (settings["name"], settings["base"]) = (json!("shop"), json!("standard"));
        serde_json::to_value(serde_json::from_value::<RetryProfile>(settings).unwrap()).unwrap()
    };
    let mut standard = serde_json::to_value(RetryProfile::standard("shop")).unwrap();
    assert_eq!(read(json!({})), standard);
    assert_eq!(read(json!({ "retry": {}, "breaker": {}, "limiter": {} })), standard);
    assert_eq!(standard["breaker"].get("failure_ratio"), None);

    let changes = json!({ "retry": { "max_retry_count": 2 }, "breaker": { "minimum_attempts": 5 }, "timeout": "1s" });
    standard["retry"]["maxRetryCount"] = json!(2);
    standard["breaker"]["minimum_attempts"] = json!(5);
    standard["timeout"] = json!("00:00:01");
    assert_eq!(read(changes), standard);
    assert_eq!(read(json!({ "retry": whole()["retry"] }))["retry"], whole()["retry"]);
    assert_eq!(
        read(json!({ "breaker": { "minimum_duration": 0 } }))["breaker"].get("minimum_duration"),
        None
    );
}

#[test]
fn an_unknown_base_and_a_burst_without_a_rate_are_errors_that_name_the_remedy() {
    let error = |text| RetryProfile::from_json(text).unwrap_err().to_string();
    assert!(
        error("{ name: 'a', base: 'default' }")
            .ends_with(r#"write "standard", or leave the key out"#)
    );
    assert!(
        error("{ name: 'a', base: 'standard', limiter: { burst: 5 } }")
            .contains(r#"add "max_rate""#)
    );
}

#[test]
fn a_guard_without_a_value_is_an_error_that_offers_on_and_off() {
    for guard in ["budget", "breaker", "limiter"] {
        let yaml = format!("name: shop\nbase: standard\n{guard}:\n");
        let error = Figment::from(Yaml::string(&yaml)).extract::<RetryProfile>().unwrap_err();
        let expected = format!(
            r#""{guard}" has no value: write {{}} to turn it on with its defaults, or false to turn it off"#
        );
        assert!(error.to_string().starts_with(&expected), "{error}");
    }
}

#[test]
#[expect(clippy::result_large_err, reason = "it is figment's")]
fn false_turns_a_guard_off_and_true_turns_it_on() {
    let guards = |profile: RetryProfile| {
        [profile.budget().is_some(), profile.breaker().is_some(), profile.limiter().is_some()]
    };
    figment::Jail::expect_with(|jail| {
        let file = "name = 'shop'\nbase = 'standard'\n[budget]\n[breaker]\nminimum_attempts = 5";
        let read = || Figment::from(Toml::string(file)).merge(Env::prefixed("SHOP_")).extract();
        assert_eq!(guards(read()?), [true; 3]);
        jail.set_env("SHOP_BREAKER", "false");
        assert_eq!(guards(read()?), [true, false, true]);
        jail.set_env("SHOP_LIMITER", "False");
        let text = "{ name: 'shop', base: 'standard', budget: true, limiter: '%SHOP_LIMITER%' }";
        assert_eq!(guards(RetryProfile::from_json(text).unwrap()), [true, true, false]);
        Ok(())
    });
}

#[test]
fn false_turns_a_time_limit_of_the_base_off() {
    let profile =
        RetryProfile::from_json("{ name: 'a', base: 'standard', deadline: false }").unwrap();
    let written = serde_json::to_value(profile).unwrap();
    assert_eq!((written.get("deadline"), &written["timeout"]), (None, &json!("00:00:30")));
}
