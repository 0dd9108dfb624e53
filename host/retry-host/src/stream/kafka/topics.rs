//! Finds out why a topic gives the member no partition. Under `group.protocol=consumer` the client
//! says nothing of a topic that does not exist, or cannot.

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::KafkaError;
use std::time::{Duration, Instant};

/// Most topics have been assigned by then, and need no request.
const FIRST_LOOK: Duration = Duration::from_secs(5);
const BETWEEN_LOOKS: Duration = Duration::from_secs(30);
/// It is short, because the group is not polled meanwhile.
const REQUEST_LIMIT: Duration = Duration::from_secs(1);

/// The topics that are not known to exist.
pub(super) struct Unseen<'a> {
    topics: Vec<&'a str>,
    next_look: Instant,
}

impl<'a> Unseen<'a> {
    /// A name that begins with `^` is a pattern, which need not match anything.
    pub(super) fn new(topics: &[&'a str]) -> Self {
        let topics = topics.iter().copied().filter(|topic| !topic.starts_with('^')).collect();
        Self { topics, next_look: Instant::now() + FIRST_LOOK }
    }

    /// If it is time to look, gives the topics that the broker refuses.
    pub(super) fn look<C: ConsumerContext>(
        &mut self,
        member: &BaseConsumer<C>,
    ) -> Vec<(&'a str, KafkaError)> {
        let mut refused = Vec::new();
        if self.topics.is_empty() || Instant::now() < self.next_look {
            return refused;
        }
        let (assigned, mut is_away) = (member.assignment().unwrap_or_default(), false);
        self.topics.retain(|topic| assigned.elements_for_topic(topic).is_empty());
        self.topics.retain(|&topic| {
            let answer = (!is_away).then(|| member.fetch_metadata(Some(topic), REQUEST_LIMIT).ok());
            let Some(metadata) = answer.flatten() else {
                is_away = true;
                return true;
            };
            let error = metadata.topics().iter().find_map(rdkafka::metadata::MetadataTopic::error);
            refused.extend(error.map(|code| (topic, KafkaError::MetadataFetch(code.into()))));
            error.is_some()
        });
        self.next_look = Instant::now() + BETWEEN_LOOKS;
        refused
    }
}
