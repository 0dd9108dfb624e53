//! Writes an event as JSON, and refuses one that would not reach the handler as it was given.

use crate::{Error, ErrorKind};
use serde::de::DeserializeOwned;
use serde::ser::{self, Serialize};
use std::fmt::Display;

const LARGEST: usize = 1 << 20;
/// `serde_json`'s limit, which it does not apply to a `RawValue` or to a field that is skipped.
const DEEPEST: usize = 127;

pub(super) fn encode<T: Serialize + DeserializeOwned>(event: &T) -> Result<Vec<u8>, Error> {
    let json = serde_json::to_vec(event).map_err(|error| invalid("written as", &error))?;
    if json.len() > LARGEST {
        let message = format!(
            "the event's JSON has {} bytes, over the limit of {LARGEST}; store the data elsewhere and send its key",
            json.len()
        );
        return Err(Error::new(ErrorKind::PayloadTooLarge, message));
    }
    event.serialize(FiniteNumbers).map_err(|error| invalid("written as", &error))?;
    serde_json::from_slice::<T>(&json).map_err(|error| invalid("read back from", &error))?;
    if json.len() > 2 * DEEPEST && is_too_deep(&json) {
        return Err(invalid("read back from", &"it has 128 or more levels of nesting"));
    }
    Ok(json)
}

fn is_too_deep(json: &[u8]) -> bool {
    let (mut bytes, mut depth, mut is_in_string) = (json.iter(), 0, false);
    while depth <= DEEPEST
        && let Some(byte) = bytes.next()
    {
        match (byte, is_in_string) {
            (b'"', _) => is_in_string = !is_in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth -= 1,
            _ => {}
        }
    }
    depth > DEEPEST
}

fn invalid(step: &str, cause: &impl Display) -> Error {
    let message = format!("the event cannot be {step} JSON: {cause}; change the event or its type");
    Error::new(ErrorKind::InvalidPayload, message)
}

/// Walks a value in search of NaN and infinity, which `serde_json` writes as `null` without a word.
#[derive(Clone, Copy)]
struct FiniteNumbers;

type Walked<T = ()> = Result<T, serde_json::Error>;

/// Methods for values that hold no number, or that go on in one of the traits below.
macro_rules! pass {
    ($output:tt: $($method:ident($($kind:ty),*)),*) => {$(
        fn $method(self, $(_: $kind),*) -> Walked<$output> {
            Ok(pass!($output))
        }
    )*};
    ($value:tt) => { $value };
}

/// Methods that are given a further value to walk.
macro_rules! enter {
    ($receiver:ty: $($method:ident($($kind:ty),*)),*) => {$(
        fn $method<T: Serialize + ?Sized>(self: $receiver, $(_: $kind,)* value: &T) -> Walked {
            value.serialize(FiniteNumbers)
        }
    )*};
}

impl ser::Serializer for FiniteNumbers {
    type Ok = ();
    type Error = serde_json::Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f32(self, number: f32) -> Walked {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> Walked {
        if number.is_finite() {
            return Ok(());
        }
        Err(ser::Error::custom(format_args!("it holds {number}, and JSON has no such number")))
    }

    pass!((): serialize_bool(bool), serialize_char(char), serialize_str(&str), serialize_bytes(&[u8]));
    pass!((): serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64), serialize_i128(i128));
    pass!((): serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64), serialize_u128(u128));
    pass!((): serialize_none(), serialize_unit(), serialize_unit_struct(&str), serialize_unit_variant(&str, u32, &str));
    pass!(Self: serialize_seq(Option<usize>), serialize_map(Option<usize>), serialize_tuple(usize));
    pass!(Self: serialize_tuple_struct(&str, usize), serialize_tuple_variant(&str, u32, &str, usize));
    pass!(Self: serialize_struct(&str, usize), serialize_struct_variant(&str, u32, &str, usize));
    enter!(Self: serialize_some(), serialize_newtype_struct(&str), serialize_newtype_variant(&str, u32, &str));
}

macro_rules! compound {
    ($name:ident: $($methods:tt)*) => {
        impl ser::$name for FiniteNumbers {
            type Ok = ();
            type Error = serde_json::Error;

            enter!(&mut Self: $($methods)*);
            pass!((): end());
        }
    };
}

compound!(SerializeSeq: serialize_element());
compound!(SerializeTuple: serialize_element());
compound!(SerializeTupleStruct: serialize_field());
compound!(SerializeTupleVariant: serialize_field());
compound!(SerializeMap: serialize_key(), serialize_value());
compound!(SerializeStruct: serialize_field(&str));
compound!(SerializeStructVariant: serialize_field(&str));
