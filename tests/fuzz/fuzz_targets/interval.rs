//! An interval that is accepted makes a valid policy, and is written back as the same value.

#![no_main]

use retry_runtime::{RetryPolicy, parse_interval};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(interval) = parse_interval(text) {
        let block = serde_json::to_value(RetryPolicy::fixed_delay(1, interval)).unwrap();
        assert_eq!(parse_interval(block["delayInterval"].as_str().unwrap()), Ok(interval));
    }
});
