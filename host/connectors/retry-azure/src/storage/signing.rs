//! Signs the client's requests with an account key.

use aws_lc_rs::{digest, hmac};
use azure_core::error::ErrorKind;
use azure_core::http::policies::{Policy, PolicyResult};
use azure_core::http::{Context, Request};
use reqsign_azure_storage::{Credential, RequestSigner};
use reqsign_core::SignRequest;
use reqsign_core::crypto::CryptoProvider;
use retry_host::BoxError;
use std::fmt;
use std::sync::Arc;

pub(super) struct SharedKey {
    credential: Credential,
    signer: RequestSigner,
    context: reqsign_core::Context,
}

impl SharedKey {
    pub(super) fn new(account: &str, key: &str) -> Self {
        let credential = Credential::with_shared_key(account, key);
        Self {
            credential,
            signer: RequestSigner::new(),
            context: reqsign_core::Context::new().with_crypto(AwsLc),
        }
    }

    async fn sign(&self, request: &mut Request) -> Result<(), BoxError> {
        let mut head =
            http::Request::builder().method(request.method().as_str()).uri(request.url().as_str());
        for (name, value) in request.headers().iter() {
            head = head.header(name.as_str(), value.as_str());
        }
        let (mut head, ()) = head.body(())?.into_parts();
        // The HTTP client adds this header later, but the signature covers it.
        head.headers.insert(http::header::CONTENT_LENGTH, request.body().len().unwrap_or(0).into());
        self.signer.sign_request(&self.context, &mut head, Some(&self.credential), None).await?;
        for name in ["authorization", "x-ms-date"] {
            let value = head.headers.get(name).ok_or("the request was not signed")?;
            request.insert_header(name, value.to_str()?.to_owned());
        }
        Ok(())
    }
}

#[async_trait::async_trait]
impl Policy for SharedKey {
    async fn send(
        &self,
        context: &Context,
        request: &mut Request,
        next: &[Arc<dyn Policy>],
    ) -> PolicyResult {
        let signed = self.sign(request).await;
        signed.map_err(|error| azure_core::Error::new(ErrorKind::Credential, error))?;
        next[0].send(context, request, &next[1..]).await
    }
}

impl fmt::Debug for SharedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedKey").finish_non_exhaustive()
    }
}

/// The signer brings no cryptography of its own. This library is here anyway, for the client's TLS.
#[derive(Debug)]
struct AwsLc;

impl CryptoProvider for AwsLc {
    fn sha1(&self, input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        array(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        array(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}

fn array<const N: usize>(hash: impl AsRef<[u8]>) -> reqsign_core::Result<[u8; N]> {
    hash.as_ref()
        .try_into()
        .map_err(|_| reqsign_core::Error::unexpected("a hash has the wrong length"))
}
