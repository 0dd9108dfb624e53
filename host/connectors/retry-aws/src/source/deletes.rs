//! Gathers deletes into batches, since SQS bills each request.

use crate::Error;
use crate::queue::Queue;
use aws_sdk_sqs::Client;
use aws_sdk_sqs::operation::delete_message_batch::DeleteMessageBatchOutput;
use aws_sdk_sqs::types::DeleteMessageBatchRequestEntry;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout_at};

/// The most messages in one request.
pub(super) const BATCH: usize = 10;
/// How long a delete waits for others.
const LINGER: Duration = Duration::from_millis(5);

type Delete = (String, oneshot::Sender<Result<(), Error>>);

/// Its task ends when it is dropped.
pub(super) struct Deletes(mpsc::UnboundedSender<Delete>);

impl Deletes {
    pub(super) fn start(client: Client, queue: Queue) -> Self {
        let ((sender, mut waiting), queue) = (mpsc::unbounded_channel(), Arc::new(queue));
        tokio::spawn(async move {
            while let Some(first) = waiting.recv().await {
                let (mut batch, due) = (vec![first], Instant::now() + LINGER);
                while batch.len() < BATCH
                    && let Ok(Some(next)) = timeout_at(due, waiting.recv()).await
                {
                    batch.push(next);
                }
                tokio::spawn(send(client.clone(), Arc::clone(&queue), batch));
            }
        });
        Self(sender)
    }

    pub(super) async fn delete(&self, receipt_handle: String) -> Result<(), Error> {
        let (sender, answer) = oneshot::channel();
        let _ = self.0.send((receipt_handle, sender));
        answer.await.unwrap_or_else(|_| Err(Error::transient("the delete was not sent")))
    }
}

async fn send(client: Client, queue: Arc<Queue>, batch: Vec<Delete>) {
    let entries = batch.iter().enumerate().filter_map(|(index, (handle, _))| {
        let entry = DeleteMessageBatchRequestEntry::builder().id(index.to_string());
        entry.receipt_handle(handle).build().ok()
    });
    let request = client.delete_message_batch().queue_url(&queue.url);
    let answer = Box::pin(request.set_entries(Some(entries.collect())).send()).await;
    let answer = answer.map_err(|error| Error::of_call("sqs:DeleteMessage", queue.name(), &error));
    for (index, (_, sender)) in batch.into_iter().enumerate() {
        let answer = answer.as_ref().map_err(Error::clone);
        let _ = sender.send(answer.and_then(|answer| outcome(answer, &index.to_string())));
    }
}

/// A batch is answered with status 200 even if its entries fail.
fn outcome(answer: &DeleteMessageBatchOutput, id: &str) -> Result<(), Error> {
    let Some(failure) = answer.failed().iter().find(|entry| entry.id() == id) else {
        return Ok(());
    };
    let message = format!("sqs:DeleteMessage failed: {}", failure.code());
    Err(if failure.sender_fault() { Error::permanent(message) } else { Error::transient(message) })
}
