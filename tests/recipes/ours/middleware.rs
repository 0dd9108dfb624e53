use reqwest::{Request, Response};
use reqwest_middleware::{Error, Middleware, Next, Result};
use retry_runtime::{CircuitOpen, ErrorClass, Retries, classify};

pub struct Retrying(pub Retries);

#[async_trait::async_trait]
impl Middleware for Retrying {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut http::Extensions,
        next: Next<'_>,
    ) -> Result<Response> {
        let mut retries = self.0.clone();
        loop {
            // A request whose body is a stream can be sent only once.
            let Some(copy) = request.try_clone() else {
                return next.run(request, extensions).await;
            };
            retries.begin().map_err(|_| Error::middleware(CircuitOpen))?;
            let outcome = next.clone().run(copy, extensions).await;
            let decision = match &outcome {
                Ok(response) if response.error_for_status_ref().is_ok() => {
                    retries.succeeded();
                    return outcome;
                }
                Ok(response) => {
                    let hint = response.headers().get("retry-after").and_then(|h| h.to_str().ok());
                    retries
                        .failed(classify::http(response.status().as_u16(), hint), response.status())
                }
                Err(Error::Reqwest(error)) => retries.failed(classify::reqwest(error), error),
                Err(error) => retries.failed(ErrorClass::Permanent, error),
            };
            let Ok(wait) = decision else { return outcome };
            drop(outcome); // This frees the connection during the wait.
            wait.await;
        }
    }
}
