//! Where records go.

use crate::fault::{Fault, guarded, links};
use crate::{BoxError, BoxFuture, InvocationRecord};
use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// How long a destination may take over one record.
pub(crate) const PATIENCE: Duration = Duration::from_secs(10);

/// Receives records: an async function or closure, a [`JsonLines`](crate::JsonLines) file, or a
/// type of your own.
///
/// Return `Ok` only once the record is safe. An error, a panic or no answer in 10 seconds is a
/// failed delivery. A record may arrive more than once.
///
/// ```
/// use retry_host::{BoxError, Destination, InvocationRecord};
///
/// struct Pager;
///
/// impl Destination for Pager {
///     async fn send(&self, record: InvocationRecord) -> Result<(), BoxError> {
///         println!("{} failed", record.request_id());
///         Ok(())
///     }
/// }
/// ```
pub trait Destination: Send + Sync + 'static {
    /// Delivers one record.
    fn send(&self, record: InvocationRecord) -> impl Future<Output = Result<(), BoxError>> + Send;
}

impl<F, Sent> Destination for F
where
    F: Fn(InvocationRecord) -> Sent + Send + Sync + 'static,
    Sent: Future<Output = Result<(), BoxError>> + Send,
{
    fn send(&self, record: InvocationRecord) -> impl Future<Output = Result<(), BoxError>> + Send {
        self(record)
    }
}

/// A destination's error for a record that it cannot take whole, and that is the
/// [only copy](InvocationRecord::is_only_copy) of its events. A stream trigger then sends them in
/// smaller records.
///
/// ```
/// use retry_host::{BoxError, InvocationRecord, RecordTooLarge};
///
/// async fn keep(record: InvocationRecord) -> Result<(), BoxError> {
///     if record.is_only_copy() && record.request_payload().len() > 65_536 {
///         return Err(RecordTooLarge::new(65_536).into());
///     }
///     Ok(())
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct RecordTooLarge {
    limit: usize,
}

impl RecordTooLarge {
    /// `limit` is the most bytes that the destination takes.
    #[must_use]
    pub fn new(limit: usize) -> Self {
        Self { limit }
    }
}

impl fmt::Display for RecordTooLarge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the record is over the destination's limit of {} bytes; raise that, or use another destination",
            self.limit
        )
    }
}

impl Error for RecordTooLarge {}

/// Why a destination did not take a record.
pub(crate) struct Refusal {
    pub cause: String,
    pub is_too_large: bool,
}

impl Refusal {
    fn of(error: BoxError) -> Self {
        let is_too_large = links(&*error).any(<dyn Error>::is::<RecordTooLarge>);
        Self { is_too_large, ..Fault::from_error(error).into() }
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self { cause: fault.payload.error_message, is_too_large: false }
    }
}

#[derive(Clone)]
pub(crate) struct AnyDestination(
    Arc<dyn Fn(InvocationRecord) -> BoxFuture<Result<(), BoxError>> + Send + Sync>,
);

impl AnyDestination {
    pub(crate) fn new(destination: impl Destination) -> Self {
        let destination = Arc::new(destination);
        Self(Arc::new(move |record| {
            let destination = Arc::clone(&destination);
            Box::pin(async move { destination.send(record).await })
        }))
    }

    pub(crate) async fn send(&self, record: InvocationRecord) -> Result<(), Refusal> {
        let silence = |_| Err(format!("the destination did not answer in {PATIENCE:?}").into());
        let sent = guarded(async {
            let sent = tokio::time::timeout(PATIENCE, self.0(record)).await;
            Ok(sent.unwrap_or_else(silence).map_err(Refusal::of))
        });
        sent.await?
    }
}
