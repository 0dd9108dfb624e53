//! A document that is accepted gives a policy that has delays and reads back equal.

#![no_main]

use retry_runtime::RetryPolicy;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for policy in
        [RetryPolicy::from_json(text), RetryPolicy::from_lambda_json(text)].into_iter().flatten()
    {
        for retry in [1, 2, 17, u32::MAX] {
            assert!(policy.delay(retry).unwrap_or_default().as_secs() <= 365 * 86_400);
        }
        let written = serde_json::to_string(&policy).unwrap();
        assert_eq!(RetryPolicy::from_json(&written).unwrap(), policy);
    }
});
