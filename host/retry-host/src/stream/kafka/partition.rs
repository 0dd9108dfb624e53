//! Reads and commits one Kafka partition.

use super::KafkaEvent;
use super::errors::{Polled, passing};
use super::group::{Assignment, Key, Member, commit};
use crate::stream::notice::Notice;
use crate::{BoxError, BoxFuture, StreamPartition};
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaResult;
use rdkafka::{Message, Offset};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Notify;
use tokio::task::JoinHandle;

/// Compaction and transactions leave gaps between offsets all the time, so the broker is asked
/// about them only this often.
const GAP_CHECK: Duration = Duration::from_secs(1);

type Ends = JoinHandle<KafkaResult<(i64, i64)>>;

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
    /// The widest jump in the offsets since the last check.
    gap: Range<i64>,
    gap_checked: Option<Instant>,
    /// A gap, and the request for the partition's ends that will explain it.
    question: Option<(Range<i64>, Ends)>,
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
            gap: 0..0,
            gap_checked: None,
            question: None,
            position_due: Some(Instant::now() + GAP_CHECK),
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
            drop(message);
            let expected = self.expected.replace(offset + 1).unwrap_or(offset);
            if offset < expected {
                return Err(passing(format_args!(
                    "the offset went back from {expected} to {offset}, as when a topic is made anew"
                )));
            }
            self.note_gap(expected..offset);
        }
        Ok(())
    }

    /// Starts a blocking call about this partition.
    fn ask<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Member, &Key) -> T + Send + 'static,
    ) -> JoinHandle<T> {
        let (member, key) = (Arc::clone(&self.assignment.member), self.assignment.key.clone());
        self.assignment.member.context().threads.run(move || call(&member, &key))
    }

    fn note_gap(&mut self, gap: Range<i64>) {
        if gap.end - gap.start > self.gap.end - self.gap.start {
            self.gap = gap;
        }
    }

    /// Moves the checkpoint of an idle partition past what the client has passed over: aborted events,
    /// and the marks that end transactions. Otherwise the group would seem to lag for ever, and
    /// retention would pass its checkpoint.
    async fn follow_position(&mut self) -> Result<(), BoxError> {
        if self.position_due.take_if(|due| *due <= Instant::now()).is_none() {
            return Ok(());
        }
        let positions = self.ask(|member, _| member.position()).await?.map_err(passing)?;
        let (topic, number) = &self.assignment.key;
        let position = positions.find_partition(topic, *number).map(|found| found.offset());
        let Some(Offset::Offset(position)) = position else { return Ok(()) };
        if self.expected.is_some_and(|expected| expected >= position) {
            return Ok(());
        }
        let expected = self.expected.replace(position).unwrap_or(position);
        self.note_gap(expected..position);
        self.returned = Some(position);
        let loss = self.check_gap().await;
        let committed = self.checkpoint().await;
        loss.and(committed)
    }

    fn has_had_arrivals(&mut self) {
        self.position_due.get_or_insert_with(|| Instant::now() + GAP_CHECK);
    }

    /// Reports a gap in the offsets as skipped events if the partition no longer reaches back to
    /// the gap's start. The topic's retention has then deleted events before they were read.
    ///
    /// The broker answers only after the fetch that it is holding. So the events wait only for the first
    /// answer, since a loss mostly shows at the start.
    async fn check_gap(&mut self) -> Result<(), BoxError> {
        let is_first = self.gap_checked.is_none();
        let is_due = self.gap_checked.is_none_or(|time| time.elapsed() >= GAP_CHECK);
        if is_due && self.question.is_none() && !self.gap.is_empty() {
            let ends = self.ask(|member, (topic, number)| {
                member.fetch_watermarks(topic, *number, GAP_CHECK * 5)
            });
            self.question = Some((std::mem::take(&mut self.gap), ends));
        }
        let Some((gap, ends)) = self.question.take_if(|(_, ends)| is_first || ends.is_finished())
        else {
            return Ok(());
        };
        let ends = ends.await;
        self.gap_checked = Some(Instant::now());
        let (first, _) = ends?.map_err(passing).inspect_err(|_| self.note_gap(gap.clone()))?;
        if first > gap.start {
            return Err(Notice::Skipped(gap.end.abs_diff(gap.start)).into());
        }
        Ok(())
    }

    /// The next batch is taken while the broker answers.
    async fn commit(&mut self, offset: i64) -> Result<(), BoxError> {
        let committing = self.ask(move |member, key| commit(member, &[(key, offset)]));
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
        self.check_gap().await?;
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
