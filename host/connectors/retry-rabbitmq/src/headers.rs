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
/// How often a worker was lost while it held the message among others, since its last attempt ended.
const INTERRUPTIONS: &str = "x-retry-interruptions";
/// When the copy's wait ends, in milliseconds since 1970.
const DUE: &str = "x-retry-due";
/// The headers that only a copy which is to run again has.
const PROGRESS: [&str; 4] = [DELIVERIES, SINCE, INTERRUPTIONS, DUE];
/// After this many interruptions a message runs among fewer others.
const SUSPICIOUS: u32 = 2;
/// After this many it runs alone.
const ALONE: u32 = 4;

/// Headers that the broker writes or acts on. `CC` would send each copy to further queues.
const THE_BROKERS: [&str; 4] = ["x-delivery-count", "x-acquired-count", "CC", "x-death"];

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
    /// What is left of a wait that the broker ended early.
    pub wait_left: Duration,
    is_redelivered: bool,
    interruptions: u32,
    since: Duration,
    exchange: String,
    routing_key: String,
    properties: BasicProperties,
}

impl Envelope {
    pub(crate) fn split(delivery: Delivery, frame_max: usize) -> (Self, Vec<u8>) {
        let Delivery { properties, exchange, routing_key, redelivered, data, .. } = delivery;
        let header = |name: &str| properties.headers().as_ref()?.inner().get(name);
        let number = |name| header(name).and_then(as_number);
        let count = |name| number(name).map_or(0, |count| count.try_into().unwrap_or(u32::MAX));
        let (mut earlier, mut interruptions) = (count(DELIVERIES), count(INTERRUPTIONS));
        if redelivered && interruptions >= ALONE {
            // It ran alone, so the loss of its worker counts against it.
            earlier = earlier.saturating_add(1);
        } else if redelivered {
            interruptions += 1;
        }
        // A wait queue lets a message go when that reaches the queue's delivery limit.
        let is_early = header("x-last-death-reason") == Some(&text("delivery_limit"));
        let due = number(DUE).filter(|_| is_early).map(Duration::from_millis);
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
            deliveries: earlier.saturating_add(1),
            wait_left: due.map_or(Duration::ZERO, |due| due.saturating_sub(now())),
            is_redelivered: redelivered,
            interruptions,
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

    /// Whether it has to be handed back before it runs: to note an interruption, or to go on waiting.
    pub(crate) fn is_unready(&self) -> bool {
        !self.is_crowded && (self.is_redelivered || !self.wait_left.is_zero())
    }

    pub(crate) fn is_suspect(&self) -> bool {
        self.interruptions >= SUSPICIOUS
    }

    pub(crate) fn must_run_alone(&self) -> bool {
        self.interruptions >= ALONE
    }

    /// Whether a worker has held it, or the message that it is a copy of, and lost it.
    pub(crate) fn was_interrupted(&self) -> bool {
        self.interruptions > 0
    }

    /// Lets it count as interrupted once, however often it was.
    pub(crate) fn excuse(&mut self) {
        self.interruptions = 1;
    }

    /// The earlier deliveries, as a quorum queue counts them toward its limit.
    pub(crate) fn brokers_count(&self) -> u64 {
        let count =
            self.properties.headers().as_ref().and_then(|all| all.inner().get("x-delivery-count"));
        count.and_then(as_number).filter(|_| self.is_redelivered).unwrap_or(0)
    }

    /// The sender's properties, which are the same in a message and in its copies.
    pub(crate) fn as_sent(&self) -> BasicProperties {
        let mut headers = self.senders_headers(FieldTable::default()).inner().clone();
        headers.retain(|name, _| !name.as_str().starts_with("x-retry-"));
        self.properties(headers.into())
    }

    /// How many messages a worker may hold with this suspect among them: half of its `concurrency`
    /// after two interruptions, and an eighth after three. So kills from outside cost little, and a
    /// guilty message soon has few neighbours left.
    pub(crate) fn share(&self, concurrency: usize) -> usize {
        let share = match self.interruptions {
            ..=SUSPICIOUS => concurrency.div_ceil(2),
            ALONE.. => 1,
            _ => concurrency.div_ceil(8),
        };
        share.max(1)
    }

    /// The properties of a copy that comes back after `millis`, and that counts this delivery.
    pub(crate) fn for_retry(&self, millis: u64) -> BasicProperties {
        self.waiting(self.progress(self.deliveries, 0), millis)
    }

    /// The same for a copy that does not count it.
    pub(crate) fn for_handing_back(&self, millis: u64) -> BasicProperties {
        self.waiting(self.progress(self.deliveries - 1, self.interruptions), millis)
    }

    pub(crate) fn for_suspects(&self) -> BasicProperties {
        self.properties(self.progress(self.deliveries - 1, self.interruptions.max(SUSPICIOUS)))
    }

    fn progress(&self, deliveries: u32, interruptions: u32) -> FieldTable {
        let mut headers = self.headers();
        headers.insert(DELIVERIES.into(), AMQPValue::LongLongInt(deliveries.into()));
        headers.insert(INTERRUPTIONS.into(), AMQPValue::LongLongInt(interruptions.into()));
        headers.insert(SINCE.into(), time(self.since));
        headers
    }

    fn waiting(&self, mut headers: FieldTable, millis: u64) -> BasicProperties {
        headers.insert(DUE.into(), time(now() + Duration::from_millis(millis)));
        self.properties(headers).with_expiration(millis.to_string().into())
    }

    /// The properties of a copy that takes the message's place in its queue. It keeps `x-death`.
    pub(crate) fn unchanged(&self) -> BasicProperties {
        let mut headers = self.properties.headers().clone().unwrap_or_default().inner().clone();
        headers
            .retain(|name, _| name.as_str() == "x-death" || !THE_BROKERS.contains(&name.as_str()));
        self.properties(headers.into())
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
            if !is_death && !THE_BROKERS.contains(&key) && !PROGRESS.contains(&key) {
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

fn time(since_1970: Duration) -> AMQPValue {
    AMQPValue::LongLongInt(since_1970.as_millis().try_into().unwrap_or(i64::MAX))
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
