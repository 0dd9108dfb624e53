//! HTTP on loopback, for tests.

use axum::Router;
use std::io;
use tokio::net::TcpListener;

/// Serves `app` on a free port until the runtime ends, and returns its URL.
///
/// # Errors
///
/// No port could be bound.
pub async fn serve(app: Router) -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, app).into_future());
    Ok(url)
}

/// A client that goes past any proxy in the environment.
///
/// # Errors
///
/// The client could not be built.
pub fn client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder().no_proxy().build()
}
