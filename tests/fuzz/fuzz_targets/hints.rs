//! Hints never make a permanent status a retry or the other way round, and their order does not
//! change a `Retry-After`.

#![no_main]

use retry_runtime::{ErrorClass, classify};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let lines = bytes.split(|byte| *byte == b'\n');
    let headers = lines.filter_map(|line| {
        let (name, value) = line.split_at(line.iter().position(|byte| *byte == b':')?);
        Some((str::from_utf8(name).ok()?, &value[1..]))
    });
    assert_eq!(classify::response(200_u16, headers.clone()), None);
    // These overrule the status.
    let advice = ["x-should-retry", "stripe-should-retry", "x-amzn-errortype"];
    let headers = headers.filter(move |(name, _)| !advice.contains(&&*name.to_ascii_lowercase()));
    let class = |status: u16| classify::response(status, headers.clone());
    assert_eq!(class(404), Some(ErrorClass::Permanent));
    assert!(matches!(class(429), Some(ErrorClass::Throttled | ErrorClass::RetryAfter(_))));
    assert_ne!(class(503), Some(ErrorClass::Permanent));
    assert_eq!(
        class(403) == Some(ErrorClass::Permanent),
        class(503) == Some(ErrorClass::Overloaded)
    );

    // A fixed date keeps the clock out of it.
    let mut dated = Vec::from_iter(headers.filter(|(name, _)| !name.eq_ignore_ascii_case("date")));
    dated.push(("date", b"Tue, 14 Nov 2023 22:13:20 GMT"));
    let backwards = dated.iter().rev().copied();
    assert_eq!(classify::response(413_u16, backwards), classify::response(413_u16, dated.clone()));
});
