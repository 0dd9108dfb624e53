//! Reads and commits one Kafka partition.

use super::KafkaEvent;
use super::errors::{Polled, passing};
use super::gaps::Gaps;
use super::group::{Assignment, commit};
use crate::{BoxError, BoxFuture, StreamPartition};
use rdkafka::consumer::Consumer;
use rdkafka::{Message, Offset};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Notify;

/// How soon after an arrival an idle partition looks at the client's position.
const POSITION_CHECK: Duration = Duration::from_secs(1);

pub struct KafkaPartition {
    assignment: Assignment,
    /// The events share it.
    topic: Arc<str>,
    /// Whether the group commits, now and then, in place of this reader.
    spaces_commits: bool,
    arrived: Arc<Notify>,
    polled: Polled,
    /// Taken from the queue, but not yet returned.
    taken: Vec<KafkaEvent>,
    /// An error that came after the events in `taken` while a commit was under way. The next read
    /// returns it.
    error: Option<BoxError>,
    batch_size: usize,
    /// The offset after the last event that was taken, or where the partition starts.
    expected: Option<i64>,
    /// The offset after the last event that was returned.
    returned: Option<i64>,
    gaps: Gaps,
    /// Set if anything has arrived since the client's position was last looked at: when to look again.
    position_due: Option<Instant>,
}

impl KafkaPartition {
    pub(super) fn new(mut assignment: Assignment, spaces_commits: bool) -> Self {
        let arrived = Arc::new(Notify::new());
        let notifier = Arc::clone(&arrived);
        assignment.queue.set_nonempty_callback(move || notifier.notify_one());
        Self {
            expected: if let Offset::Offset(start) = assignment.start.offset {
                Some(start)
            } else {
                None
            },
            topic: assignment.key.0.as_str().into(),
            assignment,
            spaces_commits,
            arrived,
            polled: Polled::default(),
            taken: Vec::new(),
            error: None,
            batch_size: 0,
            returned: None,
            gaps: Gaps::default(),
            position_due: Some(Instant::now() + POSITION_CHECK),
        }
    }

    fn take(&mut self) -> Result<(), BoxError> {
        self.error.take().map_or(Ok(()), Err)?;
        while self.taken.len() < self.batch_size
            && let Some(message) = self.assignment.queue.poll(Duration::ZERO)
        {
            let message = match message {
                Ok(message) => message,
                Err(error) => return self.polled.outcome(&error).map_or(Ok(()), Err),
            };
            let offset = message.offset();
            self.taken.push(KafkaEvent::new(Arc::clone(&self.topic), &message));
            let expected = self.expected.replace(offset + 1).unwrap_or(offset);
            if offset < expected {
                return Err(passing(format_args!(
                    "the offset went back from {expected} to {offset}, as when a topic is made anew"
                )));
            }
            self.gaps.note(expected..offset);
        }
        Ok(())
    }

    /// Moves the checkpoint of an idle partition past what the client has passed over: aborted events,
    /// and the marks that end transactions. Otherwise the group would seem to lag for ever, and
    /// retention would pass its checkpoint.
    async fn follow_position(&mut self) -> Result<(), BoxError> {
        if self.position_due.take_if(|due| *due <= Instant::now()).is_none() {
            return Ok(());
        }
        let positions =
            self.assignment.ask(|member, _| member.position()).await?.map_err(passing)?;
        let (topic, number) = &self.assignment.key;
        let position = positions.find_partition(topic, *number).map(|found| found.offset());
        let Some(Offset::Offset(position)) = position else { return Ok(()) };
        if self.expected.is_some_and(|expected| expected >= position) {
            return Ok(());
        }
        let expected = self.expected.replace(position).unwrap_or(position);
        self.gaps.note(expected..position);
        self.returned = Some(position);
        let loss = self.gaps.check(&self.assignment).await;
        let committed = self.checkpoint().await;
        loss.and(committed)
    }

    fn has_had_arrivals(&mut self) {
        self.position_due.get_or_insert_with(|| Instant::now() + POSITION_CHECK);
    }

    /// The next batch is taken while the broker answers.
    async fn commit(&mut self, offset: i64) -> Result<(), BoxError> {
        let committing = self.assignment.ask(move |member, key| commit(member, &[(key, offset)]));
        self.error = self.take().err();
        committing.await?
    }
}

impl StreamPartition for KafkaPartition {
    type Event = KafkaEvent;

    fn id(&self) -> String {
        let (topic, number) = &self.assignment.key;
        format!("{topic}/{number}")
    }

    async fn read(&mut self, limit: usize) -> Result<Option<Vec<KafkaEvent>>, BoxError> {
        self.batch_size = limit;
        self.take()?;
        if self.assignment.start.needs_pinning
            && let Some(start) = self.taken.first().map(KafkaEvent::offset).or(self.expected)
        {
            self.commit(start).await?;
            self.assignment.start.needs_pinning = false;
        }
        if self.taken.is_empty() {
            self.follow_position().await?;
        }
        self.gaps.check(&self.assignment).await?;
        let Some(last) = self.taken.last() else {
            // The callback fires only when the queue was empty, and it may hold more than messages.
            if tokio::time::timeout(Duration::from_millis(500), self.arrived.notified())
                .await
                .is_ok()
            {
                self.has_had_arrivals();
            }
            return Ok(Some(Vec::new()));
        };
        self.returned = Some(last.offset() + 1);
        self.has_had_arrivals();
        let next = Vec::with_capacity(self.taken.len());
        Ok(Some(std::mem::replace(&mut self.taken, next)))
    }

    async fn checkpoint(&mut self) -> Result<(), BoxError> {
        match self.returned {
            Some(offset) if self.spaces_commits => self.assignment.hold.leave_to_commit(offset),
            Some(offset) => self.commit(offset).await?,
            None => {}
        }
        Ok(())
    }

    fn event_name(event: &KafkaEvent) -> Option<String> {
        Some(format!("offset {}", event.offset()))
    }

    fn lost(&self) -> BoxFuture<()> {
        Box::pin(self.assignment.hold.lost.clone().cancelled_owned())
    }
}
