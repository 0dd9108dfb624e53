//! JSON for a text column. It is all ASCII, so a database of any encoding takes it.

use serde::Serialize;
use std::fmt::Write;

pub(crate) fn ascii(value: &impl Serialize) -> String {
    escaped(serde_json::to_string(value).unwrap_or_default())
}

/// Escapes every character that is not ASCII. JSON has those only inside strings, where an escape
/// means the same.
pub(crate) fn escaped(json: String) -> String {
    if json.is_ascii() {
        return json;
    }
    let mut ascii = String::with_capacity(json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => ascii.push(byte.into()),
            _ => _ = write!(ascii, "\\u{unit:04x}"),
        }
    }
    ascii
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_letter_that_fits_in_a_byte_is_escaped_too() {
        assert_eq!(super::escaped("\"é😀\"".to_owned()), r#""\u00e9\ud83d\ude00""#);
    }
}
