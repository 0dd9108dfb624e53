//! The calls that an invoker has in common with a [`Queue`](crate::Queue).

use super::Invoker;
use crate::{DeadLetter, Error, InvokeOptions, QueueStats, Statement, UndeliveredRecord};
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
        "Deletes a dead letter."
        delete_dead_letter(request_id: &str) -> bool;
        "Deletes some of the dead letters."
        delete_dead_letters_where(choose: impl FnMut(&DeadLetter) -> bool) -> u64;
        "A page of the records that wait for a destination."
        undelivered_records(after: Option<u64>, limit: usize) -> Vec<UndeliveredRecord>;
        "Sends some of the undelivered records at once."
        redrive_records_where(choose: impl FnMut(&UndeliveredRecord) -> bool) -> u64;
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
}
