//! A request and a response of either version of reqwest.

use super::fault::Fault;
use super::head::Head;
use super::version::less_query;
use crate::clients::http::error::HttpError;
use crate::clients::http::response::ResponseExt;
use hyper::body::Bytes;
use hyper::header::{ACCEPT_ENCODING, HeaderValue, IF_RANGE, RANGE};
use hyper::{HeaderMap, Version};
use std::pin::Pin;

pub(super) type Sending = Pin<Box<dyn Future<Output = Result<Response, HttpError>> + Send>>;

/// Makes the request once more, with these headers added. It is sent when it is polled.
pub(super) type Sender = Box<dyn Fn(HeaderMap) -> Result<Sending, HttpError> + Send>;

#[diagnostic::on_unimplemented(
    message = "a download needs reqwest's `RequestBuilder`, not `{Self}`",
    note = "pass `client.get(url)`, and turn on the feature `reqwest-0-13` or `reqwest-0-12` for your version of reqwest"
)]
pub trait Request {
    /// It also gives the URL, less its query.
    fn into_sender(self) -> Result<(Sender, String), HttpError>;
}

macro_rules! versions {
    ($($feature:literal $variant:ident $reqwest:ident,)*) => {
        pub enum Response {
            $(#[cfg(feature = $feature)] $variant($reqwest::Response),)*
        }

        impl Response {
            pub(super) fn head(&self) -> Head<'_> {
                match self {$(
                    #[cfg(feature = $feature)]
                    Self::$variant(response) => Head {
                        url: less_query(response.url().as_str()),
                        status: response.status(),
                        headers: response.headers(),
                        is_http_1: response.version() < Version::HTTP_2,
                    },
                )*}
            }

            pub(super) async fn chunk(&mut self) -> Result<Option<Bytes>, HttpError> {
                match self {$(
                    #[cfg(feature = $feature)]
                    Self::$variant(response) => Ok(response.chunk().await?),
                )*}
            }
        }

        /// The head of an answer whose status is an error.
        pub(super) fn head_of(error: &HttpError) -> Option<Head<'_>> {
            let urls = [$(#[cfg(feature = $feature)] error.made_from().and_then($reqwest::Error::url),)*];
            let url = less_query(urls.into_iter().flatten().next()?.as_str());
            Some(Head { url, status: error.status()?, headers: error.headers()?, is_http_1: true })
        }

        $(
            #[cfg(feature = $feature)]
            impl Request for $reqwest::RequestBuilder {
                fn into_sender(self) -> Result<(Sender, String), HttpError> {
                    let (client, request) = self.build_split();
                    let mut request = request?;
                    prepare(request.headers_mut())?;
                    let url = less_query(request.url().as_str()).to_owned();
                    let sender: Sender = Box::new(move |headers| {
                        let mut request = request.try_clone().ok_or(Fault::StreamedBody)?;
                        request.headers_mut().extend(headers);
                        // reqwest starts its own timeout in `execute`, so that has to follow any wait.
                        let client = client.clone();
                        Ok(Box::pin(async move { Ok(Response::$variant(client.execute(request).await?.check_status()?)) }))
                    });
                    Ok((sender, url))
                }
            }
        )*
    };
}

versions! {
    "reqwest-0-12" V0_12 reqwest_0_12,
    "reqwest-0-13" V0_13 reqwest,
}

fn prepare(headers: &mut HeaderMap) -> Result<(), Fault> {
    if headers.contains_key(RANGE) || headers.contains_key(IF_RANGE) {
        return Err(Fault::OwnRange);
    }
    // A compressed body cannot be resumed.
    headers.entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static("identity"));
    Ok(())
}
