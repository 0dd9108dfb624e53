//! The calls that an invoker has in common with a [`Queue`](crate::Queue).

use super::Invoker;
use crate::{
    DeadLetter, Error, EventPosition, EventRef, InvokeOptions, QueueStats, QueueWorker,
    QueuedEvent, RedriveOptions, RedriveOutcome, Statement, UndeliveredRecord, WaitingCounts,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

macro_rules! from_the_queue {
    ($($summary:literal $name:ident($($parameter:ident: $kind:ty),*) -> $output:ty;)*) => {$(
        #[doc = concat!($summary, " See [`Queue::", stringify!($name), "`](crate::Queue::", stringify!($name), ").")]
        ///
        /// # Errors
        ///
        /// The same as there.
        pub async fn $name(&self, $($parameter: $kind),*) -> Result<$output, Error> {
            self.queue.$name($($parameter),*).await
        }
    )*};
}

impl<T: Serialize + DeserializeOwned> Invoker<T> {
    from_the_queue! {
        "Queues an event with a delay or a key."
        invoke_with(event: T, options: InvokeOptions) -> String;
        "Queues all of the events, or none."
        invoke_all(events: impl IntoIterator<Item = T>) -> Vec<String>;
        "Queues all of the events with a delay, or none."
        invoke_all_with(events: impl IntoIterator<Item = T>, options: InvokeOptions) -> Vec<String>;
        "A page of the events that wait."
        waiting_events(after: Option<EventPosition>, limit: usize) -> Vec<QueuedEvent>;
        "A page of the events that workers hold."
        running_events(after: Option<EventPosition>, limit: usize) -> Vec<QueuedEvent>;
        "One event that waits or runs."
        find(event: EventRef<'_>) -> Option<QueuedEvent>;
        "Deletes a waiting event."
        cancel(event: EventRef<'_>) -> Option<QueuedEvent>;
        "Makes a waiting event the next to run."
        run_now(event: EventRef<'_>) -> Option<QueuedEvent>;
        "Counts the due, delayed and retrying events."
        count_waiting(most: u64) -> WaitingCounts;
        "The queue's living workers."
        workers() -> Vec<QueueWorker>;
        "Whether the queue is paused."
        is_paused() -> bool;
        "The queue's numbers, over all its workers."
        stats() -> QueueStats;
        "Stops all the queue's workers from claiming events."
        pause() -> ();
        "Ends a pause."
        resume() -> ();
        "A page of dead letters, oldest first."
        dead_letters(after: Option<u64>, limit: usize) -> Vec<DeadLetter>;
        "Queues a dead letter again."
        redrive(request_id: &str) -> bool;
        "Redrives the dead letters that are there now."
        redrive_all() -> u64;
        "Redrives some of the dead letters."
        redrive_where(choose: impl FnMut(&DeadLetter) -> bool) -> u64;
        "Redrives dead letters up to a limit, or as a dry run."
        redrive_with(options: RedriveOptions, choose: impl FnMut(&DeadLetter) -> bool) -> RedriveOutcome;
        "One dead letter."
        dead_letter(request_id: &str) -> Option<DeadLetter>;
        "Deletes a dead letter."
        delete_dead_letter(request_id: &str) -> bool;
        "Deletes some of the dead letters."
        delete_dead_letters_where(choose: impl FnMut(&DeadLetter) -> bool) -> u64;
        "A page of the records that wait for a destination."
        undelivered_records(after: Option<u64>, limit: usize) -> Vec<UndeliveredRecord>;
        "Sends some of the undelivered records at once."
        redrive_records_where(choose: impl FnMut(&UndeliveredRecord) -> bool) -> u64;
        "Sends undelivered records up to a limit, or counts them as a dry run."
        redrive_records_with(options: RedriveOptions, choose: impl FnMut(&UndeliveredRecord) -> bool) -> RedriveOutcome;
        "Deletes some of the undelivered records."
        delete_records_where(choose: impl FnMut(&UndeliveredRecord) -> bool) -> u64;
    }

    /// An `INSERT` that adds the event in a transaction of your own. See
    /// [`Queue::statement`](crate::Queue::statement).
    ///
    /// # Errors
    ///
    /// The same as there.
    pub fn statement(&self, event: T) -> Result<Statement, Error> {
        self.queue.statement(event)
    }

    /// The same, with a delay or a key. See [`Queue::statement_with`](crate::Queue::statement_with).
    ///
    /// # Errors
    ///
    /// The same as there.
    pub fn statement_with(&self, event: T, options: InvokeOptions) -> Result<Statement<5>, Error> {
        self.queue.statement_with(event, options)
    }
}
