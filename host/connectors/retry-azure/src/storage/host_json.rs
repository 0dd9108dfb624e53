//! Reads `extensions.queues` and `functionTimeout` from a `host.json`.

use super::MessageEncoding;
use super::polling::SHORTEST;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

const LARGEST: usize = 1 << 20;
const DEEPEST: usize = 64;

/// What the file sets.
#[derive(Debug, Default, PartialEq)]
pub(super) struct QueueSettings {
    pub function_timeout: Option<Duration>,
    pub batch_size: Option<u32>,
    pub new_batch_threshold: Option<u32>,
    pub max_dequeue_count: Option<u32>,
    pub visibility_timeout: Option<Duration>,
    pub max_polling_interval: Option<Duration>,
    pub message_encoding: Option<MessageEncoding>,
}

impl QueueSettings {
    pub(super) fn from_file(path: &Path) -> Result<Self, String> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(LARGEST as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| format!("cannot read the file: {error}"))?;
        if bytes.len() > LARGEST {
            return Err("the file is over 1 MiB; pass the function app's host.json".to_owned());
        }
        let Document(entries) = json5::from_str(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|error| {
            format!("cannot read the JSON: {error}; the document must be one object, in UTF-8 or in UTF-16 with a byte order mark")
        })?;
        let mut settings = Self::default();
        for (index, (key, value)) in entries.iter().enumerate() {
            let refuse = |cause| format!("{key:.60?} is {value:.60?}: {cause}");
            if settings.set(key, value).map_err(refuse)?
                && entries[..index].iter().any(|(earlier, _)| earlier.eq_ignore_ascii_case(key))
            {
                return Err(format!("{key:?} is set twice; remove one"));
            }
        }
        Ok(settings)
    }

    /// Returns whether there is such a setting.
    fn set(&mut self, key: &str, value: &str) -> Result<bool, String> {
        let whole = |range: RangeInclusive<u32>| {
            let number = value.trim().parse().ok().filter(|number| range.contains(number));
            number.ok_or_else(|| {
                format!("write a whole number from {} to {}", range.start(), range.end())
            })
        };
        let interval = || retry_runtime::parse_interval(value).map_err(|error| error.to_string());
        match key.to_ascii_lowercase().as_str() {
            "functiontimeout" if value.trim() == "-1" => {
                self.function_timeout = Some(Duration::MAX);
            }
            "functiontimeout" if interval()?.is_zero() => {
                return Err(
                    r#"no message could run; raise it, or write "-1" for no limit"#.to_owned()
                );
            }
            "functiontimeout" => self.function_timeout = Some(interval()?),
            "batchsize" => self.batch_size = Some(whole(1..=32)?),
            "newbatchthreshold" => self.new_batch_threshold = Some(whole(0..=i32::MAX as u32)?),
            "maxdequeuecount" => self.max_dequeue_count = Some(whole(1..=i32::MAX as u32)?),
            "visibilitytimeout" => self.visibility_timeout = Some(interval()?),
            "maxpollinginterval" if interval()? < SHORTEST => {
                return Err("Azure allows no less than 100 ms".to_owned());
            }
            "maxpollinginterval" => self.max_polling_interval = Some(interval()?),
            "messageencoding" => {
                self.message_encoding = Some(match value.trim().to_ascii_lowercase().as_str() {
                    "base64" => MessageEncoding::Base64,
                    "none" => MessageEncoding::Plain,
                    _ => return Err(r#"write "base64" or "none""#.to_owned()),
                });
            }
            _ => {
                tracing::warn!(target: "retry_azure", key = ?key, "an unknown key in extensions.queues is ignored");
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The keys of `extensions.queues` and `functionTimeout`, with their values as text.
struct Document(Vec<(String, String)>);

impl<'de> de::Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut entries = Vec::new();
        Walk { place: Place::Top, depth: 0, entries: &mut entries }.deserialize(deserializer)?;
        Ok(Self(entries))
    }
}

enum Place {
    Top,
    Extensions,
    Queues,
    Setting(String),
    Elsewhere,
}

/// Goes through the whole document, and stops at a depth that the stack can bear.
struct Walk<'a> {
    place: Place,
    depth: usize,
    entries: &'a mut Vec<(String, String)>,
}

impl Walk<'_> {
    fn inside<E: de::Error>(&mut self, place: Place) -> Result<Walk<'_>, E> {
        if self.depth == DEEPEST {
            return Err(E::custom(format_args!(
                "nested more than {DEEPEST} levels deep; flatten it"
            )));
        }
        Ok(Walk { place, depth: self.depth + 1, entries: self.entries })
    }

    /// Takes a value that is not an object, or a description of one.
    fn value<E: de::Error>(self, value: impl fmt::Display) -> Result<(), E> {
        match self.place {
            Place::Setting(key) => self.entries.push((key, value.to_string())),
            Place::Elsewhere => {}
            Place::Top => return Err(E::custom("the document is not an object")),
            _ => return Err(E::custom(r#""extensions" and "queues" must be objects"#)),
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_values {
    ($($method:ident $kind:ty),*) => {$(
        fn $method<E: de::Error>(self, value: $kind) -> Result<(), E> {
            self.value(value)
        }
    )*};
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a host.json")
    }

    visit_values!(visit_bool bool, visit_str &str, visit_f64 f64);
    visit_values!(visit_i64 i64, visit_u64 u64, visit_i128 i128, visit_u128 u128);

    /// `null` leaves a setting at its default.
    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        if matches!(self.place, Place::Top) { self.value("null") } else { Ok(()) }
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self.inside(Place::Elsewhere)?)?.is_some() {}
        self.value("[..]")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            let place = match (&self.place, key.to_ascii_lowercase().as_str()) {
                (Place::Top, "extensions") => Place::Extensions,
                (Place::Top, "queues") => {
                    return Err(de::Error::custom(
                        r#""queues" is at the top level, as in Functions 1.x; move it into "extensions""#,
                    ));
                }
                (Place::Top, "bindings") => {
                    return Err(de::Error::custom(
                        "this is a function.json; pass the app's host.json",
                    ));
                }
                (Place::Extensions, "queues") => Place::Queues,
                (Place::Queues, "functiontimeout") => {
                    return Err(de::Error::custom(
                        r#""functionTimeout" is in "queues"; move it to the top level"#,
                    ));
                }
                (Place::Top, "functiontimeout") | (Place::Queues, _) => Place::Setting(key),
                _ => Place::Elsewhere,
            };
            map.next_value_seed(self.inside(place)?)?;
        }
        if matches!(self.place, Place::Setting(_)) { self.value("{..}") } else { Ok(()) }
    }
}
