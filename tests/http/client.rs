//! A client of either version of reqwest.

use crate::setup::{Reqwest, Setup};
#[cfg(feature = "protocols")]
use crate::{certificates, setup::Tls};

pub enum Client {
    V0_12(reqwest_0_12::Client),
    V0_13(reqwest::Client),
}

/// Compiles the expression once for each version, with `$client` as that version's client.
macro_rules! with {
    ($client:ident, $expression:expr) => {
        match &$client {
            $crate::client::Client::V0_12($client) => $expression,
            $crate::client::Client::V0_13($client) => $expression,
        }
    };
}

pub(crate) use with;

macro_rules! build {
    ($reqwest:ident, $setup:ident) => {{
        // A timer for idle connections would move a paused clock.
        let builder = $reqwest::Client::builder().no_proxy().pool_idle_timeout(None);
        #[cfg(feature = "protocols")]
        let builder = {
            certificates::install_provider();
            let root = $reqwest::Certificate::from_der(certificates::trusted_root()).unwrap();
            let builder = match $setup.tls {
                Some(Tls::Rustls) => builder.use_rustls_tls().add_root_certificate(root),
                Some(Tls::Native) => builder.use_native_tls().add_root_certificate(root),
                None => builder,
            };
            if $setup.http2 { builder.http2_prior_knowledge() } else { builder.http1_only() }
        };
        builder.build().unwrap()
    }};
}

impl Client {
    pub fn new(setup: Setup) -> Self {
        match setup.reqwest {
            Reqwest::V0_12 => Self::V0_12(build!(reqwest_0_12, setup)),
            Reqwest::V0_13 => Self::V0_13(build!(reqwest, setup)),
        }
    }

    /// One attempt, written as the manual writes it.
    pub async fn get(&self, url: &str) -> Result<String, retry_runtime::HttpError> {
        use retry_runtime::ResponseExt;
        let client = self;
        with!(client, Ok(client.get(url).send().await?.check_status()?.text().await?))
    }
}
