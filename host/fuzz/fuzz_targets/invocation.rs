//! No request from the Functions host makes the custom handler's decoding panic, and a message
//! comes through the host's encoding unchanged.

#![no_main]

use retry_azure::Invocation;
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    if let Ok(invocation) = Invocation::from_request("id", body) {
        let _ = (invocation.retry_count(), invocation.max_retry_count());
        let _ = (invocation.input::<Value>("a"), invocation.input::<Option<String>>("a"));
        let _ = invocation.metadata::<Vec<u32>>("a");
    }

    let Ok(text) = str::from_utf8(body) else { return };
    let request = json!({"Data": {"a": json!(text).to_string()}}).to_string();
    let invocation = Invocation::from_request("id", request.as_bytes()).unwrap();
    let text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
    let as_text = serde_json::from_str(text).unwrap_or_else(|_| text.to_owned());
    assert_eq!(invocation.input::<String>("a").unwrap(), Some(as_text));
    let as_json = serde_json::from_str(text).unwrap_or_else(|_| json!(text));
    assert_eq!(invocation.input::<Value>("a").unwrap(), Some(as_json));
});
