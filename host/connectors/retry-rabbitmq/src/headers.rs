//! What a message carries from one attempt to the next, and into the poison queue.

use lapin::BasicProperties;
use lapin::message::Delivery;
use lapin::types::generation::gen_field_table;
use lapin::types::{AMQPValue, FieldTable};
use retry_host::InvocationRecord;
use std::time::{Duration, UNIX_EPOCH};

/// The deliveries that ended before this copy was made.
const DELIVERIES: &str = "x-retry-deliveries";
/// The time of the first delivery, in milliseconds since 1970.
const SINCE: &str = "x-retry-since";
/// Stands in for a missing `message_id`.
const ID: &str = "x-retry-id";
/// A quorum queue's count of this copy's deliveries that were never settled.
const UNSETTLED: &str = "x-delivery-count";

/// Headers that the broker writes or acts on. `CC` would send each copy to further queues.
const THE_BROKERS: [&str; 4] = [UNSETTLED, "x-acquired-count", "x-death", "CC"];

/// Room in a frame for the other properties, and for the headers that a copy gains here and from
/// the broker.
const RESERVE: usize = 6 << 10;

/// A delivery without its body.
pub(crate) struct Envelope {
    pub id: String,
    /// How often the message has been delivered, this time included.
    pub deliveries: u32,
    /// Whether its headers nearly fill a frame, so that no header can be added to a copy.
    pub is_crowded: bool,
    since: Duration,
    exchange: String,
    routing_key: String,
    properties: BasicProperties,
}

impl Envelope {
    pub(crate) fn split(delivery: Delivery, frame_max: usize) -> (Self, Vec<u8>) {
        let Delivery { properties, exchange, routing_key, data, .. } = delivery;
        let header = |name: &str| properties.headers().as_ref()?.inner().get(name);
        let number = |name| header(name).and_then(as_number);
        let earlier =
            number(DELIVERIES).unwrap_or(0).saturating_add(number(UNSETTLED).unwrap_or(0));
        let id = (properties.message_id().as_ref().map(ToString::to_string))
            .filter(|id| !id.is_empty())
            .or_else(|| header(ID)?.as_long_string().map(ToString::to_string));
        let bytes = |headers| {
            gen_field_table(headers)(Vec::new().into()).map_or(usize::MAX, |out| out.write.len())
        };
        let header_bytes = properties.headers().as_ref().map_or(0, bytes);
        // A copy has used some of the reserve already.
        let reserve = if header(DELIVERIES).is_some() { RESERVE / 3 } else { RESERVE };
        let envelope = Self {
            is_crowded: header_bytes > frame_max.saturating_sub(reserve),
            id: id.unwrap_or_else(|| uuid::Uuid::new_v4().to_string()),
            deliveries: u32::try_from(earlier).unwrap_or(u32::MAX).saturating_add(1),
            since: number(SINCE).map_or_else(now, Duration::from_millis),
            exchange: exchange.to_string(),
            routing_key: routing_key.to_string(),
            properties,
        };
        (envelope, data)
    }

    pub(crate) fn age(&self) -> Duration {
        now().saturating_sub(self.since)
    }

    /// The properties of a copy that comes back after `millis`, and that records `deliveries`
    /// earlier deliveries.
    pub(crate) fn for_wait(&self, deliveries: u32, millis: u64) -> BasicProperties {
        let mut headers = self.headers();
        headers.insert(DELIVERIES.into(), AMQPValue::LongLongInt(deliveries.into()));
        let since = i64::try_from(self.since.as_millis()).unwrap_or(i64::MAX);
        headers.insert(SINCE.into(), AMQPValue::LongLongInt(since));
        self.properties(headers).with_expiration(millis.to_string().into())
    }

    /// The properties of the copy for the poison queue. It has no count, so it starts afresh if
    /// someone moves it back.
    pub(crate) fn for_poison(&self, record: &InvocationRecord) -> BasicProperties {
        if self.is_crowded {
            return self.properties(self.senders_headers(FieldTable::default()));
        }
        let mut headers = self.headers();
        let error = record.error_message().unwrap_or_default();
        headers.insert("x-retry-condition".into(), text(&record.condition().to_string()));
        headers.insert("x-retry-error".into(), text(&error[..error.floor_char_boundary(1024)]));
        self.properties(headers)
    }

    /// The sender's headers, and what a copy would otherwise lose.
    fn headers(&self) -> FieldTable {
        let mut headers = FieldTable::default();
        headers.insert(ID.into(), text(&self.id));
        headers.insert("x-retry-exchange".into(), text(&self.exchange));
        headers.insert("x-retry-routing-key".into(), text(&self.routing_key));
        if let Some(user) = self.properties.user_id() {
            headers.insert("x-retry-user-id".into(), text(user.as_str()));
        }
        // What an earlier copy says about the message's origin replaces the above.
        self.senders_headers(headers)
    }

    fn senders_headers(&self, mut headers: FieldTable) -> FieldTable {
        for (name, value) in self.properties.headers().iter().flat_map(FieldTable::inner) {
            let key = name.as_str();
            let is_death = key.starts_with("x-first-death-") || key.starts_with("x-last-death-");
            if !is_death && !THE_BROKERS.contains(&key) && ![DELIVERIES, SINCE].contains(&key) {
                headers.insert(name.clone(), value.clone());
            }
        }
        headers
    }

    /// The sender's properties, persistent. The expiration is left out, and so is the user id,
    /// which the broker would refuse from another user.
    fn properties(&self, headers: FieldTable) -> BasicProperties {
        let mut copy = BasicProperties::default().with_headers(headers).with_delivery_mode(2);
        macro_rules! keep {
            ($($get:ident $set:ident),*) => {$(
                if let Some(value) = self.properties.$get().to_owned() {
                    copy = copy.$set(value);
                }
            )*};
        }
        keep!(content_type with_content_type, content_encoding with_content_encoding);
        keep!(priority with_priority, correlation_id with_correlation_id, reply_to with_reply_to);
        keep!(message_id with_message_id, timestamp with_timestamp, kind with_type, app_id with_app_id);
        copy
    }
}

fn now() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn text(text: &str) -> AMQPValue {
    AMQPValue::LongString(text.into())
}

/// A shovel or another client may write a number back in another width.
fn as_number(value: &AMQPValue) -> Option<u64> {
    let number: i64 = match *value {
        AMQPValue::ShortShortInt(number) => number.into(),
        AMQPValue::ShortShortUInt(number) => number.into(),
        AMQPValue::ShortInt(number) => number.into(),
        AMQPValue::ShortUInt(number) => number.into(),
        AMQPValue::LongInt(number) => number.into(),
        AMQPValue::LongUInt(number) => number.into(),
        AMQPValue::LongLongInt(number) => number,
        _ => return None,
    };
    number.try_into().ok()
}
