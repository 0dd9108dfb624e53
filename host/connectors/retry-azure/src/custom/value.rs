//! Reads a binding's value, as the Functions host writes it into a request.
//!
//! | the host holds | it writes |
//! |---|---|
//! | an object | that object |
//! | bytes | a string of base64 |
//! | a date | a string with the date |
//! | text, a number, a list or anything else | a string with that value's JSON in it |
//!
//! So the text message `{"id":7}` is JSON inside a quoted string inside a string. A batch of
//! messages is a list of their texts.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;
use std::collections::{HashMap, HashSet};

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

/// Reads the value's bytes as JSON. If that fails, they may be plain text for a type such as
/// `String`, or a batch.
pub(super) fn read<T: DeserializeOwned>(value: &RawValue) -> serde_json::Result<T> {
    let bytes = bytes(value);
    let bytes = without_mark(&bytes);
    serde_json::from_slice(bytes).or_else(|error| {
        let text = str::from_utf8(bytes).ok().filter(|_| value.get().starts_with('"'));
        match text.and_then(|text| serde_json::from_value(text.into()).ok()) {
            Some(read) => Ok(read),
            None => batch(bytes).map_or(Err(error), |json| serde_json::from_str(&json)),
        }
    })
}

fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes)
}

/// Makes one JSON list of a list of messages, if each is JSON as text or in base64.
fn batch(list: &[u8]) -> Option<String> {
    let json = |bytes: &[u8]| serde_json::from_slice::<Box<RawValue>>(without_mark(bytes)).ok();
    let texts: Vec<String> = serde_json::from_slice(list).ok()?;
    let messages = texts
        .iter()
        .map(|text| json(text.as_bytes()).or_else(|| json(&BASE64_STANDARD.decode(text).ok()?)));
    serde_json::to_string(&messages.collect::<Option<Vec<_>>>()?).ok()
}

/// If the message is text with a JSON object in it, the host copies that object's fields over the
/// metadata, except for lists and nulls. This tells whether it may have done so for a name.
pub(super) fn copied_fields(message: &RawValue) -> Option<impl Fn(&str) -> bool + use<>> {
    let text: String =
        serde_json::from_str(&serde_json::from_str::<String>(message.get()).ok()?).ok()?;
    let text = text.trim_start_matches('\u{FEFF}').trim();
    let object = (text.starts_with('{') && text.ends_with('}')).then_some(text)?;
    let fields = serde_json::from_str::<HashMap<String, &RawValue>>(object).map(|fields| {
        let copied = fields.into_iter().filter(|(_, value)| !value.get().starts_with(['[', 'n']));
        copied.map(|(name, _)| name.to_lowercase()).collect::<HashSet<_>>()
    });
    // The host also reads single quotes, bare keys and comments. In those a name may stand anywhere.
    let fields = fields.map_err(|_| object.to_lowercase());
    Some(move |name: &str| match &fields {
        Ok(names) => names.contains(&name.to_lowercase()),
        Err(text) => text.contains(&name.to_lowercase()) || text.contains("\\u"),
    })
}
