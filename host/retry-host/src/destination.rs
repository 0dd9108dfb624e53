//! Where records go.

use crate::fault::{Fault, guarded};
use crate::{BoxError, BoxFuture, InvocationRecord};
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

#[derive(Clone)]
pub(crate) struct AnyDestination(
    Arc<dyn Fn(InvocationRecord) -> BoxFuture<Result<(), Fault>> + Send + Sync>,
);

impl AnyDestination {
    pub(crate) fn new(destination: impl Destination) -> Self {
        let destination = Arc::new(destination);
        Self(Arc::new(move |record| {
            let destination = Arc::clone(&destination);
            Box::pin(guarded(
                async move { destination.send(record).await.map_err(Fault::from_error) },
            ))
        }))
    }

    pub(crate) async fn send(&self, record: InvocationRecord) -> Result<(), String> {
        match tokio::time::timeout(PATIENCE, self.0(record)).await {
            Ok(sent) => sent.map_err(|fault| fault.payload.error_message),
            Err(_) => Err(format!("the destination did not answer in {PATIENCE:?}")),
        }
    }
}
