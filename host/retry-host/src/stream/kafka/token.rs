//! Tokens for `sasl.mechanism=OAUTHBEARER`.

use crate::fault::{Fault, guarded};
use crate::lock::locked;
use crate::{BoxError, BoxFuture};
use rdkafka::client::OAuthToken;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use tokio::runtime::Handle;

const LIMIT: Duration = Duration::from_secs(30);
/// The client asks for a token only when most of the last one's lifetime has passed, even if the broker
/// refuses that one. So it is told of a short lifetime, and mostly gets the same token again.
const TOLD_LIFETIME: Duration = Duration::from_secs(12);

type Token = Result<(String, SystemTime), Fault>;

pub(super) struct TokenProvider {
    function: Arc<dyn Fn() -> BoxFuture<Token> + Send + Sync>,
    kept: Box<Mutex<Option<Kept>>>,
}

#[derive(Clone)]
struct Kept {
    token: String,
    expiry: SystemTime,
    renewal: SystemTime,
}

impl TokenProvider {
    pub(super) fn new<F, E>(fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(String, SystemTime), E>> + Send + 'static,
        E: Into<BoxError>,
    {
        let function = Arc::new(move || -> BoxFuture<Token> {
            let token = fetch();
            Box::pin(async move { token.await.map_err(Fault::from_error) })
        });
        Self { function, kept: Box::default() }
    }

    /// The broker has refused the token.
    pub(super) fn forget(&self) {
        *locked(&self.kept) = None;
    }

    /// The token that is kept, or a new one if that is due.
    pub(super) fn current(&self, runtime: &Handle) -> Result<OAuthToken, String> {
        let kept = locked(&self.kept)
            .take()
            .filter(|kept| SystemTime::now() + TOLD_LIFETIME < kept.renewal);
        let kept = kept.map_or_else(|| self.fetch(runtime), Ok)?;
        *locked(&self.kept) = Some(kept.clone());
        let expiry = kept.expiry.min(SystemTime::now() + TOLD_LIFETIME);
        let expiry = expiry.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        // The broker takes the principal from the token. The client only needs some name.
        Ok(OAuthToken {
            token: kept.token,
            principal_name: "retry-host".to_owned(),
            lifetime_ms: expiry.try_into().unwrap_or_default(),
        })
    }

    /// Runs the user's function on their runtime, and blocks this thread for it.
    fn fetch(&self, runtime: &Handle) -> Result<Kept, String> {
        let (function, (sender, receiver)) = (Arc::clone(&self.function), mpsc::channel());
        let task = runtime
            .spawn(async move { _ = sender.send(guarded(async { function().await }).await) });
        let answer = receiver.recv_timeout(LIMIT);
        task.abort();
        let (token, expiry) = answer
            .map_err(|_| format!("no answer in {LIMIT:?}"))?
            .map_err(|fault| fault.payload.error_message)?;
        let lifetime = expiry.duration_since(SystemTime::now()).unwrap_or_default();
        Ok(Kept { token, expiry, renewal: expiry - lifetime / 5 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    /// The tokens and their lifetimes, as the client is given them. It is refused before the third.
    async fn three_tokens(expiry: SystemTime) -> [(String, i64); 3] {
        let calls = AtomicU32::new(0);
        let provider = TokenProvider::new(move || {
            let token = calls.fetch_add(1, Relaxed).to_string();
            async move { Ok::<_, BoxError>((token, expiry)) }
        });
        let ask = move |is_refused: bool| {
            is_refused.then(|| provider.forget());
            let given = provider.current(&Handle::current()).unwrap();
            (given.token, given.lifetime_ms)
        };
        tokio::task::spawn_blocking(|| [false, false, true].map(ask)).await.unwrap()
    }

    #[tokio::test]
    async fn a_token_is_kept_until_it_is_refused_or_nearly_expired() {
        let lasting = three_tokens(UNIX_EPOCH + Duration::from_secs(1 << 60)).await;
        let latest = (SystemTime::now() + TOLD_LIFETIME).duration_since(UNIX_EPOCH).unwrap();
        assert!(
            lasting
                .iter()
                .all(|(_, expiry)| u128::try_from(*expiry).unwrap() <= latest.as_millis())
        );
        assert_eq!(lasting.map(|(token, _)| token), ["0", "0", "1"]);

        let expired = three_tokens(UNIX_EPOCH + Duration::from_secs(2)).await;
        assert_eq!(expired, ["0", "1", "2"].map(|token| (token.to_owned(), 2000)));
    }
}
