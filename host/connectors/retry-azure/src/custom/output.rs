//! Writes a value for an output binding so that the Functions host passes it on as it was given.
//!
//! Unless the binding's `dataType` is binary, the host decodes each string that parses as base64.
//! It makes a message of each element of an array, so bytes cannot go as a list of numbers.

use crate::Error;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::ser::{CompactFormatter, Formatter, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use std::any::type_name;
use std::io;

pub(super) enum Output {
    Text(String),
    Bytes(Vec<u8>),
    Json(Box<RawValue>),
}

impl Output {
    pub(super) fn of<T: Serialize>(value: &T) -> serde_json::Result<Self> {
        let (mut json, mut count) = (Vec::new(), 0);
        value.serialize(&mut Serializer::with_formatter(&mut json, CountBytes(&mut count)))?;
        // An empty list has no element to tell its type by.
        let lists = [type_name::<Vec<u8>>(), type_name::<[u8]>()];
        let has_bytes = count > 0 || lists.contains(&type_name::<T>().trim_start_matches('&'));
        if has_bytes
            && let Ok(bytes) = serde_json::from_slice::<Vec<u8>>(&json)
            && bytes.len() == count
        {
            return Ok(Self::Bytes(bytes));
        }
        let text = serde_json::from_slice(&json).map(Self::Text);
        text.or_else(|_| serde_json::from_slice(&json).map(Self::Json))
    }

    /// `is_decoded` says whether the host decodes base64 for this binding.
    pub(super) fn written(self, binding: &str, is_decoded: bool) -> Result<Box<RawValue>, Error> {
        let text = match self {
            Self::Json(json) => return Ok(json),
            Self::Text(text) if is_decoded && looks_like_base64(&text) => BASE64_STANDARD.encode(text),
            Self::Text(text) => text,
            Self::Bytes(bytes) if is_decoded => BASE64_STANDARD.encode(bytes),
            Self::Bytes(bytes) => String::from_utf8(bytes).map_err(|_| {
                Error::permanent(format_args!(
                    "the host would write the bytes for {binding:?} as text; remove `dataType` from that binding"
                ))
            })?,
        };
        to_raw_value(&text).map_err(Error::permanent)
    }
}

/// By .NET's rules, which skip white space and do not check the last character's spare bits.
fn looks_like_base64(text: &str) -> bool {
    let text = text.replace([' ', '\t', '\r', '\n'], "");
    let digits = text.trim_end_matches('=');
    let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/');
    text.len().is_multiple_of(4) && text.len() - digits.len() <= 2 && digits.bytes().all(is_digit)
}

/// Counts the numbers that are of the type `u8`.
struct CountBytes<'a>(&'a mut usize);

impl Formatter for CountBytes<'_> {
    fn write_u8<W: io::Write + ?Sized>(&mut self, writer: &mut W, byte: u8) -> io::Result<()> {
        *self.0 += 1;
        CompactFormatter.write_u8(writer, byte)
    }
}
