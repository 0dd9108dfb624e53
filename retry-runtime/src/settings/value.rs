//! A tree of settings from any serde format, of limited depth.

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use std::fmt;

const DEEPEST: usize = 64;

#[derive(Clone, PartialEq)]
pub(super) enum Value {
    Null,
    Bool(bool),
    /// Every number that a policy can hold is exact as an `f64`.
    Number(f64),
    Text(String),
    List(Vec<Value>),
    Map(Vec<(String, Value)>),
}

/// A name without its letter case, `_`, `-` and surrounding space.
pub(super) fn letters(name: &str) -> String {
    name.trim().replace(['_', '-'], "").to_ascii_lowercase()
}

pub(super) fn same_name(written: &str, known: &str) -> bool {
    letters(written) == letters(known)
}

impl Value {
    /// A number, also in quotes: Python's tools and environment variables write them so.
    pub(super) fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(text) => text.trim().parse().ok(),
            _ => None,
        }
    }

    #[expect(
        clippy::cast_possible_truncation,
        reason = "it saturates, and callers check the range"
    )]
    pub(super) fn integer(&self) -> Option<i64> {
        let whole = self.number().filter(|number| number.fract() == 0.0)?;
        Some(whole as i64)
    }

    /// `true` or `false`, also in quotes.
    pub(super) fn switch(&self) -> Option<bool> {
        match self {
            Self::Bool(is_on) => Some(*is_on),
            _ => [true, false].into_iter().find(|is_on| self.is_named(&is_on.to_string())),
        }
    }

    pub(super) fn is_named(&self, name: &str) -> bool {
        matches!(self, Self::Text(text) if same_name(text, name))
    }
}

/// Short and escaped, for a message.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Number(value) => value.fmt(f),
            Self::Text(text) => Quoted(text).fmt(f),
            Self::List(items) => write!(f, "a list of {}", items.len()),
            Self::Map(_) => f.write_str("an object"),
        }
    }
}

pub(super) struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.char_indices().nth(60) {
            Some((end, _)) => write!(f, "{:?}...", &self.0[..end]),
            None => write!(f, "{:?}", self.0),
        }
    }
}

impl<'de> de::Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Room(DEEPEST).deserialize(deserializer)
    }
}

/// The levels of nesting that are still allowed. The parser recurses only when asked to, so
/// stopping here protects the stack.
#[derive(Clone, Copy)]
struct Room(usize);

impl Room {
    fn inside<E: de::Error>(self) -> Result<Self, E> {
        let refusal =
            || E::custom(format_args!("nested more than {DEEPEST} levels deep; flatten it"));
        self.0.checked_sub(1).map(Self).ok_or_else(refusal)
    }
}

impl<'de> DeserializeSeed<'de> for Room {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_integers {
    ($($method:ident $integer:ty),*) => {$(
        #[expect(clippy::cast_precision_loss, reason = "such a number is out of range anyway")]
        fn $method<E>(self, value: $integer) -> Result<Value, E> {
            Ok(Value::Number(value as f64))
        }
    )*};
}

impl<'de> Visitor<'de> for Room {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("retry settings")
    }

    visit_integers!(visit_i64 i64, visit_u64 u64, visit_i128 i128, visit_u128 u128);

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(Value::Number(value))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(Value::Bool(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(Value::Text(value.to_owned()))
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let room = self.inside()?;
        let items = std::iter::from_fn(|| items.next_element_seed(room).transpose());
        items.collect::<Result<_, _>>().map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let room = self.inside()?;
        let mut map = Vec::new();
        while let Some(key) = entries.next_key()? {
            map.push((key, entries.next_value_seed(room)?));
        }
        Ok(Value::Map(map))
    }
}
