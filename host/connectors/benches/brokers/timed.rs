//! Notes when a source last removed a message, so that a run's time includes its last deletes.

use retry_host::{BoxError, InvocationRecord, QueueMessage, QueueRules, QueueSource};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub struct Timed<S>(S, Arc<Mutex<Instant>>);

impl<S> Timed<S> {
    pub fn new(source: S) -> (Self, Arc<Mutex<Instant>>) {
        let completed = Arc::new(Mutex::new(Instant::now()));
        (Self(source, Arc::clone(&completed)), completed)
    }
}

impl<S: QueueSource> QueueSource for Timed<S> {
    type Receipt = S::Receipt;

    async fn open(&mut self, concurrency: Option<usize>) -> Result<QueueRules, BoxError> {
        self.0.open(concurrency).await
    }

    async fn receive(&self, limit: usize) -> Result<Vec<QueueMessage<S::Receipt>>, BoxError> {
        self.0.receive(limit).await
    }

    async fn keep_hidden(&self, message: &mut QueueMessage<S::Receipt>) -> Result<(), BoxError> {
        self.0.keep_hidden(message).await
    }

    async fn complete(&self, message: &mut QueueMessage<S::Receipt>) -> Result<(), BoxError> {
        self.0.complete(message).await?;
        *self.1.lock().unwrap() = Instant::now();
        Ok(())
    }

    async fn retry(&self, _: &mut QueueMessage<S::Receipt>, _: Duration) -> Result<(), BoxError> {
        unreachable!("no message fails")
    }

    async fn poison(
        &self,
        _: &mut QueueMessage<S::Receipt>,
        _: &InvocationRecord,
    ) -> Result<(), BoxError> {
        unreachable!("no message fails")
    }

    async fn close(&self) {
        self.0.close().await;
    }
}
