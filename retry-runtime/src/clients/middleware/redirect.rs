//! Notices a redirect that reqwest has followed, even one to the request's own URL.
//!
//! reqwest does not tell of it. But it keeps a request's body until it has the response, in case it has to
//! send that again. After a 303, or a 301 or 302 to a `POST`, it lets go of the body and asks with a `GET`. So
//! a body that is dropped while the response is still to come shows such a redirect.

use bytes::Bytes;
use reqwest::{Body, Request};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Weak};

/// It watches one attempt.
#[derive(Default)]
pub(super) struct Watch {
    body: Option<Weak<()>>,
    pub may_be_redirected: bool,
}

struct Watched {
    body: Option<Body>,
    _alive: Arc<()>,
}

impl AsRef<[u8]> for Watched {
    fn as_ref(&self) -> &[u8] {
        self.body.as_ref().and_then(Body::as_bytes).unwrap_or_default()
    }
}

impl Watch {
    /// Gives `request`, whose body is no stream, the same bytes under watch.
    pub(super) fn of(request: &mut Request) -> Self {
        let alive = Arc::new(());
        let watch = Self { body: Some(Arc::downgrade(&alive)), may_be_redirected: false };
        let watched = Watched { body: request.body_mut().take(), _alive: alive };
        *request.body_mut() = Some(Bytes::from_owner(watched).into());
        watch
    }

    pub(super) async fn during<F: Future>(&mut self, sending: F) -> F::Output {
        let Some(body) = &self.body else { return sending.await };
        let mut sending = pin!(sending);
        let response = poll_fn(|context| {
            self.may_be_redirected |= body.strong_count() == 0;
            sending.as_mut().poll(context)
        });
        let response = response.await;
        // A connection that is still sending the body hides when reqwest has let go of it.
        self.may_be_redirected |= body.strong_count() > 0;
        response
    }
}
