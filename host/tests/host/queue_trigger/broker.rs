//! A memory queue with other rules, which logs its calls and fails when a test says so.

use crate::log::Log;
use retry_host::{BoxError, InvocationRecord, MemoryQueue, QueueMessage, QueueRules, QueueSource};
use retry_runtime::ClassifyExt;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub type Message = QueueMessage<<MemoryQueue as QueueSource>::Receipt>;

#[derive(Clone, Copy)]
pub enum Failure {
    Transient,
    Permanent,
    Silence,
    Panic,
}

#[derive(Clone)]
pub struct Broker {
    pub queue: MemoryQueue,
    pub rules: fn(QueueRules) -> QueueRules,
    pub message: fn(Message) -> Message,
    /// How many messages it takes when it is asked for this many.
    pub takes: fn(usize) -> usize,
    /// The time that an answer with messages is on its way.
    pub latency: Duration,
    pub calls: Log<String>,
    pub failing: Arc<Mutex<HashMap<&'static str, Failure>>>,
}

impl Broker {
    pub fn with(bodies: impl IntoIterator<Item = impl ToString>) -> Self {
        let queue = MemoryQueue::new();
        bodies.into_iter().for_each(|body| queue.push(body.to_string()));
        Self {
            queue,
            rules: |rules| rules,
            message: |message| message,
            takes: |limit| limit,
            latency: Duration::ZERO,
            calls: Log::new(),
            failing: Arc::default(),
        }
    }

    pub fn fail(&self, call: &'static str, failure: Failure) {
        self.failing.lock().unwrap().insert(call, failure);
    }

    pub fn recover(&self) {
        self.failing.lock().unwrap().clear();
    }

    /// The calls that were made with a message.
    pub fn settlements(&self) -> Vec<String> {
        let is_one = |call: &String| {
            ["complete", "retry", "poison"].iter().any(|name| call.starts_with(name))
        };
        self.calls.all().into_iter().filter(is_one).collect()
    }

    pub async fn drained(&self) {
        let drained = tokio::time::timeout(Duration::from_hours(100), self.queue.drained());
        drained.await.expect("messages are left");
    }

    async fn enter(&self, call: String) -> Result<(), BoxError> {
        let failure = self.failing.lock().unwrap().get(call.split(' ').next().unwrap()).copied();
        self.calls.push(call);
        match failure {
            None => Ok(()),
            Some(Failure::Transient) => {
                Err("no answer from https://broker.example/?sig=SECRET".into())
            }
            Some(Failure::Permanent) => Err("access denied").permanent()?,
            Some(Failure::Silence) => std::future::pending().await,
            Some(Failure::Panic) => panic!("the client broke"),
        }
    }
}

impl QueueSource for Broker {
    type Receipt = <MemoryQueue as QueueSource>::Receipt;

    async fn open(&mut self, concurrency: Option<usize>) -> Result<QueueRules, BoxError> {
        self.enter(format!("open {concurrency:?}")).await?;
        self.queue.open(concurrency).await.map(self.rules)
    }

    async fn receive(&self, limit: usize) -> Result<Vec<Message>, BoxError> {
        self.enter(format!("receive {limit}")).await?;
        let messages = self.queue.receive((self.takes)(limit)).await?;
        if !self.latency.is_zero() {
            tokio::time::sleep(self.latency).await;
        }
        Ok(messages.into_iter().map(self.message).collect())
    }

    async fn keep_hidden(&self, message: &mut Message) -> Result<(), BoxError> {
        self.enter("keep_hidden".to_owned()).await?;
        self.queue.keep_hidden(message).await?;
        tokio::time::sleep(self.latency).await;
        Ok(())
    }

    async fn complete(&self, message: &mut Message) -> Result<(), BoxError> {
        self.enter("complete".to_owned()).await?;
        self.queue.complete(message).await
    }

    async fn retry(&self, message: &mut Message, wait: Duration) -> Result<(), BoxError> {
        self.enter(format!("retry {wait:?}")).await?;
        self.queue.retry(message, wait).await
    }

    async fn poison(
        &self,
        message: &mut Message,
        record: &InvocationRecord,
    ) -> Result<(), BoxError> {
        self.enter(format!("poison {}", record.condition())).await?;
        self.queue.poison(message, record).await
    }

    async fn stop_receiving(&self) {
        self.calls.push("stop_receiving".to_owned());
    }

    async fn close(&self) {
        self.calls.push("close".to_owned());
    }
}
