//! TLS handshakes that fail.

use crate::certificates::{self, Certificate};
use crate::client::Client;
use crate::server::answer_and_hang_up;
use crate::setup::{Tls, setups};
use axum::Router;
use retry_runtime::Classify;
use retry_runtime::ErrorClass::{Permanent, Transient};

#[tokio::test]
async fn a_refused_certificate_is_permanent() {
    // On these systems native-tls is not OpenSSL.
    let openssl = cfg!(not(any(windows, target_vendor = "apple")));
    for setup in setups().filter(|setup| setup.tls.is_some_and(|tls| tls == Tls::Rustls || openssl))
    {
        let client = Client::new(setup);
        for certificate in [Certificate::Untrusted, Certificate::Expired, Certificate::WrongName] {
            let url = certificates::serve(certificate, Router::new()).await;
            let error = client.get(&url).await.unwrap_err();
            assert_eq!(error.classify(), Permanent, "{certificate:?}: {error:?}");
        }
    }
}

#[tokio::test]
async fn a_handshake_that_is_cut_off_or_garbled_is_transient() {
    const HALF_A_RECORD: &[u8] = &[22, 3, 3, 0, 90, 2, 0];
    const INTERNAL_ERROR_ALERT: &[u8] = &[21, 3, 3, 0, 2, 2, 80];
    for setup in setups().filter(|setup| setup.tls.is_some()) {
        let client = Client::new(setup);
        for answer in [b"", HALF_A_RECORD, INTERNAL_ERROR_ALERT, b"HTTP/1.1 503 Busy\r\n\r\n"] {
            let address = answer_and_hang_up(answer.to_vec()).await;
            // Words in the URL are no verdict on the certificate.
            let url = format!("https://{address}/certificate verify failed");
            let error = client.get(&url).await.unwrap_err();
            assert_eq!(error.classify(), Transient, "{answer:?}: {error:?}");
        }
    }
}
