//! Opens connections, at the start and after each loss.

use crate::Error;
use futures_util::future::BoxFuture;
use lapin::Connection;
use std::sync::Arc;
use std::time::Duration;

/// How long the broker may take to accept a connection and set it up.
const LIMIT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(crate) struct Connector(
    Arc<dyn Fn() -> BoxFuture<'static, lapin::Result<Connection>> + Send + Sync>,
);

impl Connector {
    pub(crate) fn new<F>(connect: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = lapin::Result<Connection>> + Send + 'static,
    {
        Self(Arc::new(move || Box::pin(connect())))
    }

    /// Connects, and gives the connection to `set_up`.
    pub(crate) async fn connect<T, F>(
        &self,
        set_up: impl FnOnce(Connection) -> F,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let connecting = async {
            set_up(self.0().await.map_err(|error| Error::of_call("connect", &error))?).await
        };
        tokio::time::timeout(LIMIT, connecting).await.unwrap_or_else(|_| {
            Err(Error::transient(format_args!("cannot connect: no answer in {LIMIT:?}")))
        })
    }
}
