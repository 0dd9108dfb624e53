//! Turns a message's text into its bytes.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::IgnoredAny;

/// How senders write the messages of a [`StorageQueue`](crate::StorageQueue).
///
/// Azure Functions writes base64, and Microsoft's current client libraries write plain text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MessageEncoding {
    /// Reads both. JSON, and whatever is not base64, is plain text. Base64 of UTF-8 text is decoded.
    /// What is left could be a plain word or binary data, so it is poisoned with an error that says so.
    #[default]
    Either,
    /// Every message is base64. One that is not is poisoned.
    Base64,
    /// Every message is plain text.
    Plain,
}

impl MessageEncoding {
    pub(super) fn decode(self, text: &str) -> Result<Vec<u8>, &'static str> {
        let decoded = || BASE64_STANDARD.decode(text.split_ascii_whitespace().collect::<String>());
        match self {
            Self::Plain => Ok(text.into()),
            Self::Base64 => decoded().or(Err(
                "the message is not base64; if its sender writes plain text, set the encoding to `Plain` or `Either`",
            )),
            Self::Either if serde_json::from_str::<IgnoredAny>(text).is_ok() => Ok(text.into()),
            // Base64 may be broken into lines, but text with spaces in it is prose.
            Self::Either if text.trim().contains([' ', '\t']) => Ok(text.into()),
            Self::Either => match decoded() {
                Err(_) => Ok(text.into()),
                Ok(bytes) if str::from_utf8(&bytes).is_ok() => Ok(bytes),
                Ok(_) => Err(
                    "the message could be plain text or base64 of binary data; say which with `with_encoding`",
                ),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::MessageEncoding::{Base64, Either, Plain};

    #[test]
    fn each_encoding_reads_what_it_should() {
        type Read = Option<&'static [u8]>;
        let cases: [(&str, Read, Read); 8] = [
            (r#"{"id":7}"#, Some(br#"{"id":7}"#), None),
            ("eyJpZCI6N30=", Some(br#"{"id":7}"#), Some(br#"{"id":7}"#)),
            ("eyJpZCI6\r\nN30=\n", Some(br#"{"id":7}"#), Some(br#"{"id":7}"#)),
            ("1234", Some(b"1234"), Some(b"\xd7\x6d\xf8")),
            ("order-7", Some(b"order-7"), None),
            ("ship them", Some(b"ship them"), Some(b"\xb2\x18\xa9\xb6\x17\xa6")),
            ("test", None, Some(b"\xb5\xeb\x2d")),
            ("", Some(b""), Some(b"")),
        ];
        for (text, either, base64) in cases {
            assert_eq!(Either.decode(text).ok().as_deref(), either, "{text}");
            assert_eq!(Base64.decode(text).ok().as_deref(), base64, "{text}");
            assert_eq!(Plain.decode(text).unwrap(), text.as_bytes());
        }
    }
}
