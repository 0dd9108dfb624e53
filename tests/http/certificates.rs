//! Certificates, made afresh for each run, and a TLS server that shows one.

use axum::Router;
use axum::serve::Listener;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{ServerConfig, crypto};
use tokio_rustls::server::TlsStream;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Certificate {
    Good,
    Untrusted,
    Expired,
    WrongName,
}

static TRUSTED: LazyLock<CertifiedIssuer<KeyPair>> = LazyLock::new(|| authority("trusted"));

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

pub fn trusted_root() -> &'static [u8] {
    TRUSTED.der()
}

#[expect(deprecated, reason = "ring needs only a C compiler, and builds quickly")]
fn provider() -> crypto::CryptoProvider {
    crypto::ring::default_provider()
}

/// reqwest 0.13 is built without a provider, and takes the one of the process.
pub fn install_provider() {
    // It fails when another test has done it.
    let _ = provider().install_default();
}

/// Serves `app` over TLS on a free port until the runtime ends, and returns its URL.
pub async fn serve(certificate: Certificate, app: Router) -> String {
    let name = if certificate == Certificate::WrongName { "other.invalid" } else { "127.0.0.1" };
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    if certificate == Certificate::Expired {
        params.not_after = rcgen::date_time_ymd(2001, 1, 1);
    }
    let issuer =
        if certificate == Certificate::Untrusted { &authority("other") } else { &*TRUSTED };
    let key = KeyPair::generate().unwrap();
    let chain = vec![params.signed_by(&key, issuer).unwrap().into()];

    let mut config = ServerConfig::builder_with_provider(provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())
        .unwrap();
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];

    let tcp = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", tcp.local_addr().unwrap());
    let listener = TlsListener { tcp, acceptor: Arc::new(config).into() };
    tokio::spawn(axum::serve(listener, app).into_future());
    url
}

struct TlsListener {
    tcp: TcpListener,
    acceptor: TlsAcceptor,
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (socket, address) = Listener::accept(&mut self.tcp).await;
            if let Ok(stream) = self.acceptor.accept(socket).await {
                return (stream, address);
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}
