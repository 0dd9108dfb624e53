//! Makes a record into a message that SQS and SNS accept, whatever its size and its characters.

use indexmap::IndexMap;
use retry_host::{BoxError, InvocationRecord, RecordTooLarge};
use serde_json::value::{RawValue, to_raw_value};
use std::time::UNIX_EPOCH;

/// Lambda's limit on `ErrorMessage`.
const LONGEST_ERROR: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Form {
    Record,
    DeadLetter,
}

pub(crate) struct Outgoing {
    pub body: String,
    pub attributes: Attributes,
    /// For a FIFO queue or topic: the message group, and the deduplication id.
    pub group: String,
    pub identity: String,
}

/// The name, the data type and the value of each.
#[derive(Default)]
pub(crate) struct Attributes(pub Vec<(&'static str, &'static str, String)>);

impl Attributes {
    /// Those of Lambda's dead-letter queue.
    pub(crate) fn of_dead_letter(record: &InvocationRecord, longest_error: usize) -> Self {
        let mut all = vec![("RequestID", "String", sendable(record.request_id(), 256))];
        all.extend(record.error_code().map(|code| ("ErrorCode", "Number", code.to_string())));
        let longest = longest_error.min(LONGEST_ERROR);
        let message = record.error_message().map(|message| sendable(&message, longest));
        all.extend(message.map(|message| ("ErrorMessage", "String", message)));
        Self(all)
    }

    /// What they count toward a message's size.
    pub(crate) fn bytes(&self) -> usize {
        self.0
            .iter()
            .map(|(name, data_type, value)| name.len() + data_type.len() + value.len())
            .sum()
    }
}

impl Outgoing {
    /// A payload that does not fit in `largest` bytes is replaced by `{"omittedBytes":N}`, unless
    /// it holds the only copy of its events.
    pub(crate) fn of(
        record: &InvocationRecord,
        form: Form,
        largest: usize,
    ) -> Result<Self, BoxError> {
        let made = record.timestamp().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let made = made.unwrap_or_default().as_millis();
        let mut message = Self {
            body: String::new(),
            attributes: Attributes::default(),
            group: fifo_id(record.request_id()),
            identity: fifo_id(&format!("{made}/{}", record.request_id())),
        };
        let omitted = match form {
            Form::Record => message.fill_with_record(record, largest)?,
            Form::DeadLetter => message.fill_with_event(record, largest)?,
        };
        if omitted > 0 {
            tracing::warn!(
                target: "retry_aws",
                request_id = message.group,
                omitted_bytes = omitted,
                largest,
                "a payload was left out of a record that is too large"
            );
        }
        Ok(message)
    }

    /// Returns how many bytes were left out.
    fn fill_with_event(
        &mut self,
        record: &InvocationRecord,
        largest: usize,
    ) -> Result<usize, RecordTooLarge> {
        // A queue may allow as little as 1 KiB, and the error must leave room for the rest.
        self.attributes = Attributes::of_dead_letter(record, largest / 2);
        let event = record.request_payload();
        self.body = escaped(event);
        if self.body.len() + self.attributes.bytes() <= largest {
            return Ok(0);
        } else if record.is_only_copy() {
            return Err(RecordTooLarge::new(largest));
        }
        self.body = omission(event.len()).to_string();
        Ok(event.len())
    }

    /// Leaves out the larger payload first. Returns how many bytes were left out.
    fn fill_with_record(
        &mut self,
        record: &InvocationRecord,
        largest: usize,
    ) -> Result<usize, BoxError> {
        let json = serde_json::to_string(record)?;
        self.body = escaped(&json);
        if self.body.len() <= largest {
            return Ok(0);
        }
        let mut fields: IndexMap<&str, Box<RawValue>> = serde_json::from_str(&json)?;
        let mut payloads = [
            (record.request_payload().len(), "requestPayload"),
            (record.response_payload().map_or(0, str::len), "responsePayload"),
        ];
        payloads.sort_unstable();
        let mut omitted = 0;
        for (bytes, key) in payloads.into_iter().rev() {
            if self.body.len() > largest && bytes > 0 {
                if key == "requestPayload" && record.is_only_copy() {
                    return Err(RecordTooLarge::new(largest).into());
                }
                fields.insert(key, to_raw_value(&omission(bytes))?);
                self.body = escaped(&serde_json::to_string(&fields)?);
                omitted += bytes;
            }
        }
        Ok(omitted)
    }
}

fn omission(bytes: usize) -> serde_json::Value {
    serde_json::json!({ "omittedBytes": bytes })
}

/// SQS refuses two characters that JSON allows. They stand in strings, where an escape means the same.
fn escaped(json: &str) -> String {
    json.replace('\u{FFFE}', "\\ufffe").replace('\u{FFFF}', "\\uffff")
}

/// The start of `text`, made fit to be an attribute's value. Such a value may not be empty, nor
/// hold characters that XML forbids.
fn sendable(text: &str, bytes: usize) -> String {
    let is_refused = |character: char| {
        (character < ' ' && !matches!(character, '\t' | '\n' | '\r'))
            || matches!(character, '\u{FFFE}' | '\u{FFFF}')
    };
    let text = text[..text.floor_char_boundary(bytes)].replace(is_refused, "?");
    if text.trim().is_empty() { "(empty)".to_owned() } else { text }
}

/// Makes `text` into a FIFO group id or deduplication id, which is 1 to 128 characters of visible
/// ASCII.
fn fifo_id(text: &str) -> String {
    let visible = |character: char| if character.is_ascii_graphic() { character } else { '_' };
    let id: String = text.chars().take(128).map(visible).collect();
    if id.is_empty() { "_".to_owned() } else { id }
}
