//! Azure Queue Storage as a source.

mod account;
mod calls;
mod encoding;
mod host_json;
mod polling;
mod signing;
mod source;

pub use encoding::MessageEncoding;

use crate::Error;
use account::Account;
use azure_core::credentials::TokenCredential;
use azure_storage_queue::QueueClient;
use calls::Queue;
use host_json::QueueSettings;
use polling::Polling;
use retry_runtime::RetryPolicy;
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

/// An Azure storage queue, as the source of a [`QueueTrigger`](retry_host::QueueTrigger).
///
/// The defaults are those of Azure Functions: five attempts with no wait between them, and then the
/// queue `<name>-poison`, which is created if it is missing. A wait is in whole seconds, and at most
/// 7 days.
///
/// ```no_run
/// use retry_azure::{MessageEncoding, StorageQueue};
///
/// let source = StorageQueue::from_connection_string("UseDevelopmentStorage=true", "orders")?
///     .with_host_json("host.json")?
///     .with_encoding(MessageEncoding::Base64);
/// # Ok::<(), retry_azure::Error>(())
/// ```
#[must_use]
pub struct StorageQueue {
    queue: Queue,
    /// `None` if the usual name would be too long.
    poison_queue: Option<Queue>,
    policy: RetryPolicy,
    concurrency: usize,
    timeout: Option<Duration>,
    batch_size: usize,
    encoding: MessageEncoding,
    visibility_timeout: Duration,
    max_polling_interval: Duration,
    polling: Polling,
}

impl StorageQueue {
    /// Takes a connection string with an account key or a SAS, or `UseDevelopmentStorage=true`.
    ///
    /// # Errors
    ///
    /// The text is no storage account's connection string, or the queue's name is not allowed.
    pub fn from_connection_string(text: &str, queue: &str) -> Result<Self, Error> {
        Self::in_account(&Account::from_connection_string(text)?, queue)
    }

    /// Takes the queue's URL with a shared access signature, which needs the permissions to process
    /// and to update, and to add to the poison queue. A signature that is for this queue alone does
    /// not cover that one, so give it its own through [`with_poison_queue`](Self::with_poison_queue).
    ///
    /// # Errors
    ///
    /// The URL cannot be read, names no queue, or has no signature.
    pub fn from_sas_url(queue_url: &str) -> Result<Self, Error> {
        let (account, queue) = Account::from_queue_url(queue_url, None)?;
        Self::in_account(&account, &queue)
    }

    /// Takes the queue's URL and a credential from the crate `azure_identity`. The role "Storage
    /// Queue Data Contributor" has the permissions that it needs.
    ///
    /// # Errors
    ///
    /// The URL cannot be read, names no queue, or is not `https`.
    pub fn from_entra_id(
        queue_url: &str,
        credential: Arc<dyn TokenCredential>,
    ) -> Result<Self, Error> {
        let (account, queue) = Account::from_queue_url(queue_url, Some(credential))?;
        Self::in_account(&account, &queue)
    }

    /// Takes clients of your own, as for a proxy. Turn their retries off: the trigger makes its own.
    pub fn from_clients(queue: QueueClient, poison_queue: QueueClient) -> Self {
        Self::new(queue, Some(poison_queue))
    }

    fn in_account(account: &Account, queue: &str) -> Result<Self, Error> {
        let is_word = |word: &str| {
            !word.is_empty()
                && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
        };
        if !(3..=63).contains(&queue.len()) || !queue.split('-').all(is_word) {
            // It is not quoted, in case a secret was passed in its place.
            return Err(Error::permanent(
                "the queue's name is not allowed; Azure takes 3 to 63 lower-case letters and digits, with single hyphens between them",
            ));
        }
        let poison = Some(format!("{queue}-poison")).filter(|name| name.len() <= 63);
        Ok(Self::new(account.client(queue)?, poison.map(|name| account.client(&name)).transpose()?))
    }

    fn new(queue: QueueClient, poison_queue: Option<QueueClient>) -> Self {
        Self {
            queue: Queue(queue),
            poison_queue: poison_queue.map(Queue),
            policy: RetryPolicy::fixed_delay(4, Duration::ZERO),
            concurrency: 16,
            timeout: None,
            batch_size: 32,
            encoding: MessageEncoding::default(),
            visibility_timeout: Duration::from_secs(30),
            max_polling_interval: Duration::from_secs(60),
            polling: Polling::default(),
        }
    }

    /// Microsoft's client for this queue, to create it or to send to it. That client cannot sign
    /// with an account key by itself. It makes no retries.
    #[must_use]
    pub fn client(&self) -> &QueueClient {
        &self.queue.0
    }

    /// Applies the `extensions.queues` settings of a function app's `host.json`, and its timeout.
    ///
    /// | setting | becomes |
    /// |---|---|
    /// | `maxDequeueCount`, `visibilityTimeout` | the default policy: that many attempts, that far apart |
    /// | `functionTimeout` | the default limit on an attempt |
    /// | `batchSize` | the most messages in one request |
    /// | `batchSize` + `newBatchThreshold` | the default concurrency |
    /// | `maxPollingInterval` | [`with_max_polling_interval`](Self::with_max_polling_interval) |
    /// | `messageEncoding` | [`with_encoding`](Self::with_encoding) |
    ///
    /// # Errors
    ///
    /// The file cannot be read, is over 1 MiB or 64 levels deep, or has a value that is not allowed.
    pub fn with_host_json(self, path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let file = QueueSettings::from_file(path)
            .map_err(|cause| Error::permanent(format_args!("{}: {cause}", path.display())))?;
        let batch_size = file.batch_size.unwrap_or(16) as usize;
        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        let threshold =
            file.new_batch_threshold.map_or(batch_size / 2 * processors, |count| count as usize);
        let retries = i64::from(file.max_dequeue_count.unwrap_or(5)) - 1;
        Ok(Self {
            policy: RetryPolicy::fixed_delay(retries, file.visibility_timeout.unwrap_or_default()),
            concurrency: batch_size + threshold,
            timeout: file.function_timeout,
            batch_size,
            encoding: file.message_encoding.unwrap_or(self.encoding),
            max_polling_interval: file.max_polling_interval.unwrap_or(self.max_polling_interval),
            ..self
        })
    }

    /// Where poisoned messages go, in place of `<name>-poison`. Only the address and the credential
    /// of `queue` are used.
    pub fn with_poison_queue(self, queue: StorageQueue) -> Self {
        Self { poison_queue: Some(queue.queue), ..self }
    }

    /// How senders write their messages. The default reads [either](MessageEncoding::Either) form.
    pub fn with_encoding(self, encoding: MessageEncoding) -> Self {
        Self { encoding, ..self }
    }

    /// How long a message stays hidden after its worker is lost: from 1 second to 7 days, and 30
    /// seconds by default. It does not limit a handler. It is not the `visibilityTimeout` of a
    /// `host.json`, which is the wait after a failure.
    pub fn with_visibility_timeout(self, timeout: Duration) -> Self {
        Self { visibility_timeout: timeout, ..self }
    }

    /// While the queue is empty, the time between two looks at it doubles from 100 ms up to this. It
    /// is one minute by default, as on Azure, and never more than 7 days.
    pub fn with_max_polling_interval(self, interval: Duration) -> Self {
        Self { max_polling_interval: interval.min(calls::LONGEST_HIDDEN), ..self }
    }
}

impl fmt::Debug for StorageQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StorageQueue")
            .field("queue", &self.queue.name())
            .field("policy", &self.policy)
            .field("concurrency", &self.concurrency)
            .field("batch_size", &self.batch_size)
            .field("encoding", &self.encoding)
            .field("max_polling_interval", &self.max_polling_interval)
            .finish_non_exhaustive()
    }
}
