//! Rust functions on Azure Functions, through its custom handler protocol.

mod bindings;
mod invocation;
mod output;
mod server;
mod value;

pub use invocation::Invocation;

use crate::Error;
use bindings::Bindings;
use output::Output;
use retry_host::BoxError;
use retry_runtime::ErrorClass;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use std::fmt;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use tokio::net::TcpListener;

/// Ends with the return value.
type Call = Pin<Box<dyn Future<Output = Result<Output, BoxError>> + Send>>;
type Function = Arc<dyn Fn(Invocation) -> Call + Send + Sync>;

/// The program that the Azure Functions host starts and calls. The host runs the triggers and makes
/// the retries, so Service Bus, Event Grid, Blob and Cosmos DB all reach a Rust function this way.
///
/// An error, a panic or an event that cannot be read fails the invocation, and is written to
/// standard error. The host then retries by its own rules: the protocol has no way to say that an
/// error is permanent.
///
/// ```no_run
/// use retry_azure::{CustomHandler, Invocation};
///
/// async fn ship(order: u32, invocation: Invocation) -> std::io::Result<()> {
///     invocation.log(format!("order {order}, retry {:?}", invocation.retry_count()));
///     Ok(())
/// }
///
/// # async fn run() -> Result<(), retry_azure::Error> {
/// CustomHandler::new().function("orders", ship).serve().await
/// # }
/// ```
#[derive(Default)]
#[must_use = "nothing runs until `serve`"]
pub struct CustomHandler {
    functions: Vec<(String, Function)>,
}

impl CustomHandler {
    /// A handler without functions.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the function whose `function.json` is in the folder `name`. It takes the trigger's
    /// value as a `T`: a message's JSON, or its text if `T` is a `String`. What it returns goes to
    /// the binding `$return`.
    pub fn function<T, H, F, R, E>(self, name: impl Into<String>, handler: H) -> Self
    where
        T: DeserializeOwned + 'static,
        H: Fn(T, Invocation) -> F + Send + Sync + 'static,
        F: Future<Output = Result<R, E>> + Send + 'static,
        R: Serialize,
        E: Into<BoxError>,
    {
        self.add(name.into(), handler, invocation::read)
    }

    /// Like [`function`](Self::function), for one that takes the bytes of a message or a blob. Set
    /// `"dataType": "binary"` on its trigger, or the host reads them as text first.
    pub fn bytes_function<H, F, R, E>(self, name: impl Into<String>, handler: H) -> Self
    where
        H: Fn(Vec<u8>, Invocation) -> F + Send + Sync + 'static,
        F: Future<Output = Result<R, E>> + Send + 'static,
        R: Serialize,
        E: Into<BoxError>,
    {
        self.add(name.into(), handler, |_, value| Ok(value::binary(value)))
    }

    fn add<T: 'static, F, R: Serialize, E: Into<BoxError>>(
        mut self,
        name: String,
        handler: impl Fn(T, Invocation) -> F + Send + Sync + 'static,
        read: fn(&str, &RawValue) -> Result<T, Error>,
    ) -> Self
    where
        F: Future<Output = Result<R, E>> + Send + 'static,
    {
        let function = move |invocation: Invocation| -> Call {
            let event = invocation.trigger().and_then(|(name, value)| read(name, value));
            let call = event.map(|event| handler(event, invocation));
            Box::pin(async move { Ok(Output::of(&call?.await.map_err(Into::into)?)?) })
        };
        self.functions.push((name, Arc::new(function)));
        self
    }

    /// Serves the host on 127.0.0.1, at the port in `FUNCTIONS_CUSTOMHANDLER_PORT`, until the host
    /// ends the process.
    ///
    /// # Errors
    ///
    /// That variable is not set to a port, the port is taken, two functions have one name, or a
    /// `function.json` cannot be read.
    pub async fn serve(self) -> Result<(), Error> {
        let port = std::env::var("FUNCTIONS_CUSTOMHANDLER_PORT")
            .ok()
            .and_then(|port| port.trim().parse().ok());
        let port: u16 = port.ok_or_else(|| {
            Error::permanent("FUNCTIONS_CUSTOMHANDLER_PORT is not set to a port; let the Functions host start this program, as with `func start`")
        })?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| {
            Error::new(ErrorClass::Transient, format_args!("cannot listen on port {port}: {error}"))
        })?;
        self.serve_on(listener).await
    }

    /// Serves on a listener of your own, as in a test.
    ///
    /// # Errors
    ///
    /// Two functions have one name, or a `function.json` cannot be read.
    pub async fn serve_on(self, listener: TcpListener) -> Result<(), Error> {
        for (index, (name, _)) in self.functions.iter().enumerate() {
            if self.functions[..index].iter().any(|(earlier, _)| earlier.eq_ignore_ascii_case(name))
            {
                return Err(Error::permanent(format_args!(
                    "two functions are named {name:?}; remove one"
                )));
            }
        }
        // The host sets this variable, and by default also starts the program in that folder.
        let app = PathBuf::from(std::env::var_os("AzureWebJobsScriptRoot").unwrap_or(".".into()));
        let served = self.functions.into_iter().map(|(name, function)| {
            Ok(server::Served { bindings: Bindings::read(&app, &name)?, name, function })
        });
        axum::serve(listener, server::routes(served.collect::<Result<_, Error>>()?))
            .await
            .map_err(Error::permanent)
    }
}

impl fmt::Debug for CustomHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.functions.iter().map(|(name, _)| name).collect();
        f.debug_struct("CustomHandler").field("functions", &names).finish()
    }
}
