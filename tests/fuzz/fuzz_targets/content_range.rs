//! A `Content-Range` that is accepted lies within its file, and is written back as the same value.

#![no_main]

use retry_runtime::__private::ContentRange;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(range) = ContentRange::parse(text) {
        let bytes = range.bytes.as_ref().map_or("*".into(), |bytes| {
            assert!(bytes.start < bytes.end && bytes.end <= range.total.unwrap_or(u64::MAX));
            format!("{}-{}", bytes.start, bytes.end - 1)
        });
        let total = range.total.map_or("*".into(), |total| total.to_string());
        assert_eq!(ContentRange::parse(&format!("bytes {bytes}/{total}")), Some(range));
    }
});
