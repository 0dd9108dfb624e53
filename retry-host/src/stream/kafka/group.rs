//! Membership of the consumer group.
//!
//! A thread of its own polls the consumer, whatever the handlers do, so long retries never exceed
//! `max.poll.interval.ms`. Messages go past it, to a queue for each partition.

use super::partition::{KafkaPartition, Lease};
use crate::BoxError;
use rdkafka::ClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::KafkaError;
use retry_runtime::ClassifyExt;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};
use std::time::Duration;
use tokio::sync::mpsc;

pub(super) type Member = BaseConsumer<Group>;
pub(super) type Assignment = Result<KafkaPartition, BoxError>;

pub(super) struct Group {
    pub member: OnceLock<Weak<Member>>,
    /// Whether a partition without a checkpoint starts somewhere that moves, such as the end.
    pins_start: bool,
    assignments: mpsc::UnboundedSender<Assignment>,
    opened: Mutex<Vec<Assignment>>,
    leases: Mutex<HashMap<(String, i32), Lease>>,
}

impl Group {
    pub(super) fn new(pins_start: bool, assignments: mpsc::UnboundedSender<Assignment>) -> Self {
        Self {
            member: OnceLock::new(),
            pins_start,
            assignments,
            opened: Mutex::default(),
            leases: Mutex::default(),
        }
    }
}

impl ClientContext for Group {}

impl ConsumerContext for Group {
    fn pre_rebalance(&self, _: &Member, rebalance: &Rebalance<'_>) {
        let mut leases = self.leases.lock().unwrap_or_else(PoisonError::into_inner);
        match rebalance {
            // The queues are split off before fetching starts, so no message can go astray.
            Rebalance::Assign(partitions) => {
                let Some(member) = self.member.get().and_then(Weak::upgrade) else { return };
                let opened = partitions.elements().into_iter().map(|element| {
                    let key = (element.topic().to_owned(), element.partition());
                    let (partition, lease) =
                        KafkaPartition::open(&member, key.clone(), self.pins_start)?;
                    leases.insert(key, lease);
                    Ok(partition)
                });
                *self.opened.lock().unwrap_or_else(PoisonError::into_inner) = opened.collect();
            }
            // The group waits for this to return, so retries end before a partition moves.
            Rebalance::Revoke(partitions) => {
                let keys = partitions
                    .elements()
                    .into_iter()
                    .map(|element| (element.topic().to_owned(), element.partition()));
                Lease::end_all(keys.filter_map(|key| leases.remove(&key)).collect());
            }
            Rebalance::Error(_) => Lease::end_all(leases.drain().map(|(_, lease)| lease).collect()),
        }
    }

    fn post_rebalance(&self, _: &Member, _: &Rebalance<'_>) {
        for assignment in self.opened.lock().unwrap_or_else(PoisonError::into_inner).drain(..) {
            let _ = self.assignments.send(assignment);
        }
    }
}

pub(super) fn fatal(cause: impl std::fmt::Display) -> BoxError {
    let marked = Err::<std::convert::Infallible, _>(cause.to_string()).permanent();
    let Err(error) = marked;
    error.into()
}

/// Polls until the source is dropped. Dropping `member` then leaves the group.
pub(super) fn take_part(member: &Arc<Member>, topics: &[String], errors: &mpsc::Sender<BoxError>) {
    if let Err(error) = member.subscribe(&topics.iter().map(String::as_str).collect::<Vec<_>>()) {
        let _ = errors.blocking_send(fatal(error));
        return;
    }
    while !errors.is_closed() {
        match member.poll(Duration::from_millis(100)) {
            None => {}
            Some(Ok(_)) => {
                _ = errors.blocking_send(fatal("a message arrived outside its partition's queue"));
            }
            Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) => {
                _ = errors.blocking_send(fatal(error));
            }
            // The client recovers from these by itself, so one report at a time is enough.
            Some(Err(error)) => _ = errors.try_send(error.into()),
        }
    }
}
