//! Reads a binding's value, as the Functions host writes it into a request.
//!
//! | the host holds | it writes |
//! |---|---|
//! | an object | that object |
//! | bytes | a string of base64 |
//! | a date | a string with the date |
//! | text, a number, a list or anything else | a string with that value's JSON in it |
//!
//! So the text message `{"id":7}` is JSON inside a quoted string inside a string.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

/// The bytes of the message, or the JSON of a value that is no message.
fn bytes(value: &RawValue) -> Vec<u8> {
    let Ok(outer) = serde_json::from_str::<String>(value.get()) else { return value.get().into() };
    if let Ok(text) = serde_json::from_str::<String>(&outer) {
        return text.into();
    }
    // `1234` and `true` are base64 too, but the host sends numbers far more often than such bytes.
    if serde_json::from_str::<IgnoredAny>(&outer).is_ok() {
        return outer.into();
    }
    BASE64_STANDARD.decode(&outer).unwrap_or_else(|_| outer.into())
}

/// For a trigger whose `dataType` is binary, where base64 is what to expect.
pub(super) fn binary(value: &RawValue) -> Vec<u8> {
    let outer = serde_json::from_str::<String>(value.get()).ok();
    outer.and_then(|outer| BASE64_STANDARD.decode(outer).ok()).unwrap_or_else(|| bytes(value))
}

/// Reads the value's bytes as JSON. If that fails, they may be plain text for a type such as `String`.
pub(super) fn read<T: DeserializeOwned>(value: &RawValue) -> serde_json::Result<T> {
    let bytes = bytes(value);
    let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&bytes);
    serde_json::from_slice(bytes).or_else(|error| {
        let text = str::from_utf8(bytes).ok().filter(|_| value.get().starts_with('"'));
        text.and_then(|text| serde_json::from_value(text.into()).ok()).ok_or(error)
    })
}
