//! The queues in which messages wait between attempts.
//!
//! A message has its wait as its expiration, and goes back to its queue when that has passed.
//! RabbitMQ expires only the message at a queue's head, so one with a long wait holds up those
//! behind it. Each queue therefore takes only waits that are within a quarter of each other.

use lapin::types::{AMQPValue, FieldTable};
use std::time::Duration;

/// The longest wait of the first queue, in milliseconds.
const FIRST: u64 = 128;

/// Rounded up, so that no message comes back early.
pub(crate) fn millis(wait: Duration) -> u64 {
    u64::try_from(wait.as_nanos().div_ceil(1_000_000)).unwrap_or(u64::MAX).min(1 << 38)
}

/// The name of the queue for a wait of `millis`. It holds the longest wait that the queue takes,
/// which is `millis` rounded up to three significant bits.
pub(crate) fn queue_name(queue: &str, millis: u64) -> String {
    let millis = millis.max(FIRST);
    format!("{queue}-wait-{}ms", millis.next_multiple_of(1 << (millis.ilog2() - 2)))
}

/// Only a quorum queue with these settings keeps a message until `queue` has confirmed it.
pub(crate) fn queue_arguments(queue: &str) -> FieldTable {
    let mut arguments = FieldTable::default();
    for (name, value) in [
        ("x-queue-type", "quorum"),
        ("x-dead-letter-exchange", ""),
        ("x-dead-letter-routing-key", queue),
        ("x-dead-letter-strategy", "at-least-once"),
        ("x-overflow", "reject-publish"),
    ] {
        arguments.insert(name.into(), AMQPValue::LongString(value.into()));
    }
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    #[test]
    fn the_waits_of_one_queue_differ_by_at_most_a_quarter() {
        let mut ranges = BTreeMap::new();
        for wait in (FIRST + 1..100_000).chain((100_000..32_000_000_000).step_by(999_983)) {
            ranges.entry(queue_name("orders", wait)).or_insert((wait, wait)).1 = wait;
        }
        assert!(ranges.values().all(|(shortest, longest)| longest * 4 <= shortest * 5));
        assert!(ranges.len() <= 112, "{} queues", ranges.len());
        assert_eq!(queue_name("orders", 0), "orders-wait-128ms");
        assert_eq!(queue_name("orders", 10_000), "orders-wait-10240ms");
        assert_eq!(millis(Duration::from_micros(1001)), 2);
    }
}
