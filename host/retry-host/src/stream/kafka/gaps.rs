//! Finds out whether a jump in a partition's offsets stands for events that retention has deleted.

use super::errors::passing;
use super::group::Assignment;
use crate::BoxError;
use crate::stream::notice::Notice;
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaResult;
use std::ops::Range;
use std::time::{Duration, Instant};
use tokio::task::JoinHandle;

/// Compaction and transactions leave gaps between offsets all the time, so the broker is asked
/// about them only this often.
const BETWEEN_CHECKS: Duration = Duration::from_secs(1);
const REQUEST_LIMIT: Duration = Duration::from_secs(5);

type Ends = JoinHandle<KafkaResult<(i64, i64)>>;

#[derive(Default)]
pub(super) struct Gaps {
    /// The widest jump since the last check.
    widest: Range<i64>,
    last_check: Option<Instant>,
    /// A gap, and the request for the partition's ends that will explain it.
    question: Option<(Range<i64>, Ends)>,
}

impl Gaps {
    pub(super) fn note(&mut self, gap: Range<i64>) {
        if gap.end - gap.start > self.widest.end - self.widest.start {
            self.widest = gap;
        }
    }

    /// Reports a gap as skipped events if the partition no longer reaches back to the gap's start.
    ///
    /// The broker answers only after the fetch that it is holding. So this waits only for the first
    /// answer, since a loss mostly shows at the start.
    pub(super) async fn check(&mut self, partition: &Assignment) -> Result<(), BoxError> {
        let is_first = self.last_check.is_none();
        let is_due = || self.last_check.is_none_or(|time| time.elapsed() >= BETWEEN_CHECKS);
        if !self.widest.is_empty() && self.question.is_none() && is_due() {
            let ends = partition.ask(|member, (topic, number)| {
                member.fetch_watermarks(topic, *number, REQUEST_LIMIT)
            });
            self.question = Some((std::mem::take(&mut self.widest), ends));
        }
        let Some((gap, ends)) = self.question.take_if(|(_, ends)| is_first || ends.is_finished())
        else {
            return Ok(());
        };
        let ends = ends.await;
        self.last_check = Some(Instant::now());
        let (first, _) = ends?.map_err(passing).inspect_err(|_| self.note(gap.clone()))?;
        if first > gap.start {
            return Err(Notice::Skipped(gap.end.abs_diff(gap.start)).into());
        }
        Ok(())
    }
}
