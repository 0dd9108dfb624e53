//! Finds where newly assigned partitions start. The client could do that, but if its request fails
//! it leaves the partition stopped for good.

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};
use retry_runtime::fixed_delay_retry;
use std::time::Duration;

const REQUEST_LIMIT: Duration = Duration::from_secs(5);

/// The setting `auto.offset.reset`.
#[derive(Clone, Copy)]
pub(super) enum Reset {
    Earliest,
    Latest,
    Error,
}

impl Reset {
    /// An unknown value needs no error here, because the client refuses it.
    pub(super) fn read(setting: &str) -> Self {
        match &*setting.to_lowercase() {
            "largest" | "latest" | "end" => Self::Latest,
            "error" => Self::Error,
            _ => Self::Earliest,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Start {
    pub offset: Offset,
    /// Whether the start must be committed first. That is so if it is the partition's end, which
    /// moves: a restart would begin at a later end, and skip events.
    pub needs_pinning: bool,
}

/// One for each of the partitions, in order.
#[fixed_delay_retry(2, "500ms", level = "debug")]
pub(super) fn starts<C: ConsumerContext>(
    member: &BaseConsumer<C>,
    partitions: &TopicPartitionList,
    reset: Reset,
) -> KafkaResult<Vec<Start>> {
    if partitions.count() == 0 {
        return Ok(Vec::new());
    }
    let (committed, mut fresh) =
        (member.committed_offsets(partitions.clone(), REQUEST_LIMIT)?, TopicPartitionList::new());
    for partition in committed.elements() {
        partition.error()?;
        if !matches!(partition.offset(), Offset::Offset(_)) {
            fresh.add_partition_offset(partition.topic(), partition.partition(), Offset::End)?;
        }
    }
    let ends = match reset {
        _ if fresh.count() == 0 => None,
        Reset::Earliest => None,
        // A partition without a leader must not hold the others up. Its start is committed when its
        // first event arrives.
        Reset::Latest => member.offsets_for_times(fresh, REQUEST_LIMIT).ok(),
        Reset::Error => {
            return Err(KafkaError::MessageConsumption(RDKafkaErrorCode::AutoOffsetReset));
        }
    };
    let starts = partitions.elements().into_iter().map(|partition| {
        let offset_in = |list: &TopicPartitionList| {
            let found = list.find_partition(partition.topic(), partition.partition())?;
            Some(found.offset())
                .filter(|offset| found.error().is_ok() && matches!(offset, Offset::Offset(_)))
        };
        match (offset_in(&committed), reset) {
            (Some(offset), _) => Start { offset, needs_pinning: false },
            (None, Reset::Latest) => Start {
                offset: ends.as_ref().and_then(offset_in).unwrap_or(Offset::End),
                needs_pinning: true,
            },
            (None, _) => Start { offset: Offset::Beginning, needs_pinning: false },
        }
    });
    Ok(starts.collect())
}
