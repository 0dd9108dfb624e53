//! The memory source, behind a socket that a proxy can cut as it cuts a server's.

use brokerkit::{Broker, VISIBILITY};
use retry_host::{BoxError, InvocationRecord, MemoryQueue, QueueMessage, QueueRules, QueueSource};
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

type Message = QueueMessage<<MemoryQueue as QueueSource>::Receipt>;

pub struct Memory {
    queue: MemoryQueue,
    address: String,
    taken: AtomicUsize,
}

pub struct Remote {
    queue: MemoryQueue,
    address: String,
}

impl Broker for Memory {
    type Source = Remote;

    async fn named(name: &str) -> Self {
        static QUEUES: Mutex<BTreeMap<String, MemoryQueue>> = Mutex::new(BTreeMap::new());
        let queue = QUEUES.lock().unwrap().entry(name.to_owned()).or_default().clone();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let _ = client.write_u8(1).await;
            }
        });
        Self { queue: queue.with_visibility_timeout(VISIBILITY), address, taken: 0.into() }
    }

    fn address(&self) -> String {
        self.address.clone()
    }

    fn source_via(&self, address: &str) -> Remote {
        Remote { queue: self.queue.clone(), address: address.to_owned() }
    }

    async fn send(&self, bodies: &[String]) {
        for body in bodies {
            self.queue.push(body.as_str());
        }
    }

    async fn is_empty(&self) -> bool {
        tokio::time::timeout(Duration::ZERO, self.queue.drained()).await.is_ok()
    }

    async fn take_poisoned(&self) -> Vec<String> {
        let all = self.queue.poisoned();
        let new = &all[self.taken.swap(all.len(), Relaxed)..];
        new.iter().map(|body| String::from_utf8(body.clone()).unwrap()).collect()
    }
}

impl Remote {
    async fn reach(&self) -> std::io::Result<&MemoryQueue> {
        TcpStream::connect(&self.address).await?.read_u8().await?;
        Ok(&self.queue)
    }
}

impl QueueSource for Remote {
    type Receipt = <MemoryQueue as QueueSource>::Receipt;

    async fn open(&mut self, concurrency: Option<usize>) -> Result<QueueRules, BoxError> {
        self.reach().await?;
        self.queue.open(concurrency).await
    }

    async fn receive(&self, limit: usize) -> Result<Vec<Message>, BoxError> {
        self.reach().await?.receive(limit).await
    }

    async fn keep_hidden(&self, message: &mut Message) -> Result<(), BoxError> {
        self.reach().await?.keep_hidden(message).await
    }

    async fn complete(&self, message: &mut Message) -> Result<(), BoxError> {
        self.reach().await?.complete(message).await
    }

    async fn retry(&self, message: &mut Message, wait: Duration) -> Result<(), BoxError> {
        self.reach().await?.retry(message, wait).await
    }

    async fn poison(
        &self,
        message: &mut Message,
        record: &InvocationRecord,
    ) -> Result<(), BoxError> {
        self.reach().await?.poison(message, record).await
    }
}
