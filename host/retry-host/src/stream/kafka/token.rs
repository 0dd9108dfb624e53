//! Tokens for `sasl.mechanism=OAUTHBEARER`.

use crate::fault::{Fault, guarded};
use crate::{BoxError, BoxFuture};
use rdkafka::client::OAuthToken;
use std::sync::{Arc, mpsc};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use tokio::runtime::Handle;

const LIMIT: Duration = Duration::from_secs(30);

type Token = Result<(String, SystemTime), Fault>;

#[derive(Clone)]
pub(super) struct TokenProvider(Arc<dyn Fn() -> BoxFuture<Token> + Send + Sync>);

impl TokenProvider {
    pub(super) fn new<F, E>(fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(String, SystemTime), E>> + Send + 'static,
        E: Into<BoxError>,
    {
        Self(Arc::new(move || {
            let token = fetch();
            Box::pin(async move { token.await.map_err(Fault::from_error) })
        }))
    }

    /// Runs the user's function on their runtime, and blocks this thread for it.
    pub(super) fn fetch(&self, runtime: &Handle) -> Result<OAuthToken, String> {
        let (source, (sender, receiver)) = (self.clone(), mpsc::channel());
        let task = runtime
            .spawn(async move { _ = sender.send(guarded(async { source.0().await }).await) });
        let answer = receiver.recv_timeout(LIMIT);
        task.abort();
        let (token, expiry) = answer
            .map_err(|_| format!("no answer in {LIMIT:?}"))?
            .map_err(|fault| fault.payload.error_message)?;
        let expiry = expiry.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        // The broker takes the principal from the token. The client only needs some name.
        Ok(OAuthToken {
            token,
            principal_name: "retry-host".to_owned(),
            lifetime_ms: expiry.try_into().unwrap_or(i64::MAX).min(i64::MAX / 1000),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// librdkafka multiplies the time by a thousand.
    #[test]
    fn a_token_keeps_its_expiry_as_far_as_the_client_can_count() {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let lifetime = |seconds| {
            let expiry = UNIX_EPOCH + Duration::from_secs(seconds);
            let provider =
                TokenProvider::new(
                    move || async move { Ok::<_, BoxError>((String::new(), expiry)) },
                );
            let fetch = runtime.spawn_blocking(move || provider.fetch(&Handle::current()));
            runtime.block_on(fetch).unwrap().unwrap().lifetime_ms
        };
        assert_eq!([2_000_000_000, 1 << 60].map(lifetime), [2_000_000_000_000, i64::MAX / 1000]);
    }
}
