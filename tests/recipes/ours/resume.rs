use futures_util::{Stream, stream};
use retry_runtime::{Retries, RetryPolicy, resuming};
use std::{future::ready, io, time::Duration};

pub fn keys() -> impl Stream<Item = io::Result<u64>> {
    // This one breaks off after each key.
    // With tonic: `client.clone().list(ListRequest { after }).await.map(Response::into_inner)`.
    let open =
        |after| ready(Ok(stream::iter([Ok(after + 1), Err(io::ErrorKind::BrokenPipe.into())])));
    let retries = Retries::new(RetryPolicy::fixed_delay(4, Duration::from_secs(1)));
    resuming(retries, 0, open, |after: &mut u64, key: &u64| *after = *key)
}
