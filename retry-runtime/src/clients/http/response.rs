//! Turns a response with an error status into an [`HttpError`].

use super::error::HttpError;
use std::mem;
#[cfg(not(target_arch = "wasm32"))]
use {
    crate::{call::attempt::within, time::platform::Instant},
    std::time::Duration,
};

#[cfg(not(target_arch = "wasm32"))]
const LONGEST_BODY: usize = 64 * 1024;

/// How long to read an error's body. Its status is known by then, and must not be lost to a timeout.
#[cfg(not(target_arch = "wasm32"))]
fn time_for_body() -> Duration {
    (crate::scope::outer::time_left() / 2).min(Duration::from_millis(500))
}

/// Checks the status of a `reqwest::Response` and keeps what the server said about retrying. Needs
/// the feature `reqwest-0-13` or `reqwest-0-12`, whichever is the program's version of reqwest.
pub trait ResponseExt: Sized + Sealed {
    /// Like reqwest's `error_for_status`, but the error keeps the headers, and its class holds the
    /// wait that [they ask for](crate::classify::response).
    ///
    /// ```
    /// # #[cfg(not(feature = "reqwest-0-13"))] use reqwest_0_12 as reqwest;
    /// # use retry_runtime::{Classify, ErrorClass, ResponseExt};
    /// # let response = reqwest::Response::from(hyper::Response::builder().status(429).header("retry-after", "30").body("").unwrap());
    /// // The response is a 429 with `Retry-After: 30`.
    /// let error = response.check_status().unwrap_err();
    /// assert_eq!(error.status(), Some(reqwest::StatusCode::TOO_MANY_REQUESTS));
    /// assert_eq!(error.headers().unwrap()["retry-after"], "30");
    /// assert_eq!(error.classify(), ErrorClass::RetryAfter(std::time::Duration::from_secs(30)));
    /// ```
    ///
    /// # Errors
    ///
    /// The status is 4xx or 5xx.
    fn check_status(self) -> Result<Self, HttpError>;

    /// Like [`check_status`](Self::check_status), and the error also keeps the first 64 KiB of the
    /// [body](HttpError::body). If that breaks off or takes over half a second, or half of the time that
    /// the attempt has left, the error keeps what came, and its class is still that of the status.
    /// Not available on wasm.
    ///
    /// ```
    /// # #[cfg(not(feature = "reqwest-0-13"))] use reqwest_0_12 as reqwest;
    /// # use retry_runtime::ResponseExt;
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// # let response = reqwest::Response::from(hyper::Response::builder().status(402).body("out_of_credit").unwrap());
    /// let error = response.check_status_with_body().await.unwrap_err();
    /// assert_eq!(error.body(), Some("out_of_credit"));
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// The status is 4xx or 5xx.
    #[cfg(not(target_arch = "wasm32"))]
    fn check_status_with_body(self) -> impl Future<Output = Result<Self, HttpError>> + Send;
}

/// Cannot be named outside this crate, so `ResponseExt` may gain methods.
pub trait Sealed {}

macro_rules! implement {
    ($response:ty) => {
        impl Sealed for $response {}

        impl ResponseExt for $response {
            fn check_status(mut self) -> Result<Self, HttpError> {
                let Err(error) = self.error_for_status_ref() else { return Ok(self) };
                Err(HttpError::from_response(error, self.status(), mem::take(self.headers_mut())))
            }

            #[cfg(not(target_arch = "wasm32"))]
            async fn check_status_with_body(mut self) -> Result<Self, HttpError> {
                let Err(error) = self.error_for_status_ref() else { return Ok(self) };
                let error =
                    HttpError::from_response(error, self.status(), mem::take(self.headers_mut()));
                let mut body = Vec::new();
                let read = async {
                    while body.len() < LONGEST_BODY {
                        let Ok(Some(chunk)) = self.chunk().await else { break };
                        body.extend(chunk.iter().take(LONGEST_BODY - body.len()));
                    }
                };
                let _ = within(Some(Instant::now() + time_for_body()), [None; 2], read).await;
                Err(error.with_body(&body))
            }
        }
    };
}

#[cfg(feature = "reqwest-0-13")]
implement!(reqwest::Response);
#[cfg(feature = "reqwest-0-12")]
implement!(reqwest_0_12::Response);
