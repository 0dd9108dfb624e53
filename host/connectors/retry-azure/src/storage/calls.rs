//! The calls to the service, and what its refusals mean.

use super::account::queue_name;
use crate::Error;
use azure_core::error::ErrorKind;
use azure_core::http::headers::HeaderName;
use azure_storage_queue::QueueClient;
use azure_storage_queue::models::{
    QueueClientReceiveMessagesOptions, QueueClientSendMessageOptions, QueueMessage, ReceivedMessage,
};
use retry_runtime::ErrorClass;
use std::time::Duration;

/// The service's limit on a visibility timeout.
pub(super) const LONGEST_HIDDEN: Duration = Duration::from_hours(7 * 24);

/// A queue's client.
pub(super) struct Queue(pub QueueClient);

impl Queue {
    pub(super) fn name(&self) -> &str {
        queue_name(self.0.url())
    }

    /// Checks that the queue exists, and that its messages may be taken and hidden. It names a
    /// message that cannot exist, so it changes nothing and needs no permission besides those.
    pub(super) async fn check_source(&self) -> Result<(), Error> {
        let (id, receipt) =
            ("00000000-0000-0000-0000-000000000000", "AgAAAAMAAAAAAAAAAAAAAAAAAAA=");
        self.check("take messages from", self.0.delete_message(id, receipt, None).await)?;
        self.check("update messages in", self.0.update_message(id, receipt, 1, None).await)
    }

    /// Creates the queue if that is allowed, and checks that it exists and takes messages.
    pub(super) async fn check_poison(&self) -> Result<(), Error> {
        // A conflict (409) means that the queue exists and has metadata, or is being deleted.
        if let Err(error) = self.0.create(None).await
            && !matches!(status(&error), Some(403 | 409))
        {
            return Err(self.failed("create", &error));
        }
        // This tests the permission to add. The service refuses to hide a message for this long, so
        // none is added.
        let too_long = Some(seconds(LONGEST_HIDDEN * 2));
        let options =
            QueueClientSendMessageOptions { visibility_timeout: too_long, ..Default::default() };
        self.check("add messages to", self.add("", options).await)
    }

    /// Checks the answer to a request that is meant to be refused. The expected refusal is `Ok`.
    /// Any other, such as one for the credential or a missing queue, is an error.
    fn check<T>(&self, action: &str, answer: azure_core::Result<T>) -> Result<(), Error> {
        let Err(error) = answer else { return Ok(()) };
        let is_expected = match code(&error) {
            "MessageNotFound" | "PopReceiptMismatch" => true,
            code => code.ends_with("QueryParameterValue"),
        };
        if is_expected { Ok(()) } else { Err(self.failed(action, &error)) }
    }

    pub(super) async fn receive(
        &self,
        limit: usize,
        hidden_for: Duration,
    ) -> Result<Vec<ReceivedMessage>, Error> {
        let options = QueueClientReceiveMessagesOptions {
            number_of_messages: i32::try_from(limit).ok(),
            visibility_timeout: Some(seconds(hidden_for)),
            ..Default::default()
        };
        let answer = self.0.receive_messages(Some(options)).await;
        let messages = answer.and_then(azure_core::http::Response::into_model);
        Ok(messages
            .map_err(|error| self.failed("take messages from", &error))?
            .items
            .unwrap_or_default())
    }

    /// Returns the new pop receipt.
    pub(super) async fn hide(
        &self,
        id: &str,
        receipt: &str,
        time: Duration,
    ) -> Result<String, Error> {
        let answer = self.0.update_message(id, receipt, seconds(time), None).await;
        let name = HeaderName::from_static("x-ms-popreceipt");
        let receipt = answer.and_then(|answer| answer.headers().get_str(&name).map(str::to_owned));
        receipt.map_err(|error| self.failed("update a message in", &error))
    }

    pub(super) async fn delete(&self, id: &str, receipt: &str) -> Result<(), Error> {
        let answer = self.0.delete_message(id, receipt, None).await;
        answer.map(drop).map_err(|error| self.failed("delete a message from", &error))
    }

    /// Adds a message that never expires. If the queue has been deleted, it is created again.
    pub(super) async fn keep(&self, text: &str) -> Result<(), Error> {
        let options = || QueueClientSendMessageOptions {
            message_time_to_live: Some(-1),
            ..Default::default()
        };
        let mut added = self.add(text, options()).await;
        if added.as_ref().is_err_and(|error| code(error) == "QueueNotFound") {
            self.0.create(None).await.map_err(|error| self.failed("create", &error))?;
            added = self.add(text, options()).await;
        }
        added.map_err(|error| self.failed("add a message to", &error))
    }

    async fn add(
        &self,
        text: &str,
        options: QueueClientSendMessageOptions<'_>,
    ) -> azure_core::Result<()> {
        let message = QueueMessage { message_text: Some(text.to_owned()) };
        self.0.send_message(message.try_into()?, Some(options)).await.map(drop)
    }

    /// The service's own message is left out, because it may quote the request's signature.
    fn failed(&self, action: &str, error: &azure_core::Error) -> Error {
        let failed = format!("cannot {action} the queue {:?}", self.name());
        let Some(status) = status(error) else {
            let cause = retry_host::loggable(error);
            return Error::new(ErrorClass::Transient, format_args!("{failed}: {cause}"));
        };
        let code = code(error);
        let fix = match (status, code) {
            (_, "QueueNotFound") => "; create it, or check its name",
            (_, "MessageNotFound" | "PopReceiptMismatch") => {
                "; the message is gone, or another worker has it"
            }
            (401 | 403, _) => {
                "; check the key, or the expiry, scope and permissions of the SAS or the role"
            }
            _ => "",
        };
        let passes = !(400..500).contains(&status)
            || matches!(status, 408 | 429)
            || code == "QueueBeingDeleted";
        let class = if passes { ErrorClass::Transient } else { ErrorClass::Permanent };
        Error::new(class, format_args!("{failed}: {code} (status {status}){fix}"))
    }
}

fn status(error: &azure_core::Error) -> Option<u16> {
    error.http_status().map(u16::from)
}

fn code(error: &azure_core::Error) -> &str {
    match error.kind() {
        ErrorKind::HttpResponse { error_code: Some(code), .. } => code,
        _ => "an error without a code",
    }
}

/// Rounded up, so that no message comes back early.
pub(super) fn seconds(time: Duration) -> i32 {
    i32::try_from(time.as_nanos().div_ceil(1_000_000_000)).unwrap_or(i32::MAX)
}
