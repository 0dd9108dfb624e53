//! No settings make a profile panic, and those that are accepted are written and read back equal.

#![no_main]

use retry_runtime::RetryProfile;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(profile) = RetryProfile::from_json(text) else { return };
    let written = serde_json::to_string(&*profile.for_key(text)).unwrap();
    let mut settings = [&profile, &serde_json::from_str(&written).unwrap()]
        .map(|it| serde_json::to_value(it).unwrap());
    // A refill is held in billionths, so a huge one is rounded.
    for refill in settings.iter_mut().filter_map(|it| it.pointer_mut("/budget/refill_per_success"))
    {
        *refill = refill.as_f64().filter(|refill| *refill < 1000.0).into();
    }
    assert_eq!(settings[0], settings[1]);
});
