//! A response's body that goes on where it broke off. This file sends, waits and reads, and
//! `progress` decides.

mod client;
mod digest;
mod fault;
pub(crate) mod head;
mod progress;
mod version;

use super::error::HttpError;
use crate::class::chain::links;
use crate::time::platform::Instant;
use crate::{Retries, Wait};
use client::{Request, Response, Sender};
use fault::Fault;
use hyper::StatusCode;
use hyper::body::Bytes;
use progress::{Next, Part, Progress};
use std::error::Error;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::{fmt, mem};
use version::Version;

/// A download that resumes: it gives each byte of one version of a file once and in order, or an
/// error. Needs the feature `reqwest-0-13` or `reqwest-0-12`, and is not available on wasm.
///
/// After a failure it asks for the rest with `Range` and `If-Range`. If the server ignores ranges,
/// names no version or compresses, it reads the file from the start again, checks that this begins
/// with the bytes so far, and gives the rest. Each new byte starts the count of retries afresh. It
/// holds one chunk in memory.
///
/// ```
/// # #[cfg(not(feature = "reqwest-0-13"))] use reqwest_0_12 as reqwest;
/// use retry_runtime::{Download, Retries, RetryPolicy};
/// use std::{io::Write, time::Duration};
///
/// async fn save(client: &reqwest::Client, url: &str, mut file: impl Write) -> anyhow::Result<()> {
///     let retries = Retries::new(RetryPolicy::fixed_delay(4, Duration::from_secs(1)));
///     let mut body = Download::new(client.get(url), retries);
///     while let Some(chunk) = body.chunk().await? {
///         file.write_all(&chunk)?;
///     }
///     Ok(())
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> anyhow::Result<()> {
/// # use std::io::BufRead;
/// # let server = std::net::TcpListener::bind("127.0.0.1:0")?;
/// # let (client, url) = (reqwest::Client::builder().no_proxy().build()?, format!("http://{}", server.local_addr()?));
/// # std::thread::spawn(move || {
/// #     let (mut socket, _) = server.accept()?;
/// #     std::io::BufReader::new(&socket).lines().map_while(Result::ok).find(String::is_empty);
/// #     socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nhello")
/// # });
/// let mut file = Vec::new();
/// save(&client, &url, &mut file).await?;
/// assert_eq!(file, b"hello");
/// # Ok(()) }
/// ```
///
/// Under [a profile](Retries::from_profile) the timeout limits each silence: the wait for the answer,
/// and for each chunk. The deadline covers one spell of failures, so neither a long download nor a slow
/// consumer uses it up. Without a profile, set the client's `read_timeout`.
#[must_use = "a download sends nothing until you call `chunk`"]
pub struct Download {
    /// `None` if the request is at fault.
    sender: Option<Sender>,
    /// `None` while `State::Sending` has it.
    retries: Option<Retries>,
    progress: Progress,
    state: State,
    /// Whether the current answer has brought a new byte.
    has_gained: bool,
}

/// Each future is kept here, so that a `chunk` that is dropped loses nothing.
enum State {
    /// The next request is to be sent, after this wait.
    Ready(Option<Wait>),
    Sending(Pin<Box<dyn Future<Output = Sent> + Send>>),
    Reading(Box<Reading>),
    Done,
    Failed(HttpError),
}

/// A request's result, and the `Retries` that it has borrowed.
type Sent = (Retries, Result<Response, HttpError>);

struct Reading {
    response: Response,
    part: Part,
    /// When the caller first asked for the chunk that is yet to come.
    silent_since: Option<Instant>,
}

impl Download {
    /// Downloads what `request` asks for, which is a `reqwest::RequestBuilder` without a `Range`.
    pub fn new(request: impl Request, retries: Retries) -> Self {
        let (sender, url, state) = match request.into_sender() {
            Ok((sender, url)) => (Some(sender), url, State::Ready(None)),
            Err(error) => (None, String::new(), State::Failed(error)),
        };
        Self {
            sender,
            retries: Some(retries),
            progress: Progress::new(url),
            state,
            has_gained: false,
        }
    }

    /// Leaves out the first `offset` bytes. If you hold those from an earlier download, give that
    /// one's [`version`](Self::version), and the rest is of the same version or an error. With
    /// `None` it is the rest of whatever file the server has now.
    pub fn starting_at(mut self, offset: u64, version: Option<&str>) -> Self {
        let parsed = version.and_then(Version::parse);
        let is_valid = parsed.is_some() == version.is_some();
        self.progress = self.progress.starting_at(offset, parsed);
        if self.sender.is_some() {
            self.state =
                if is_valid { State::Ready(None) } else { State::Failed(Fault::BadVersion.into()) };
        }
        self
    }

    /// The place in the file of the next byte.
    #[must_use]
    pub fn offset(&self) -> u64 {
        self.progress.offset
    }

    /// The length of the whole file, once the server has told it.
    #[must_use]
    pub fn total(&self) -> Option<u64> {
        self.progress.total
    }

    /// The file's strong `ETag` or its `Last-Modified`, from the first chunk on. After a redirect, a
    /// space and the file's URL without its query follow. If there is no version,
    /// a later download cannot tell whether the file is still the same.
    #[must_use]
    pub fn version(&self) -> Option<&str> {
        self.progress.version.as_ref().map(|version| &*version.text)
    }

    /// The next bytes, or `None` when the file is complete. It is safe to cancel.
    ///
    /// # Errors
    ///
    /// The retries have ended, the [file has changed](HttpError::is_file_changed), or the rest
    /// cannot be joined to the bytes so far. Every later call fails too.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, HttpError> {
        loop {
            if let State::Sending(sending) = &mut self.state {
                let (retries, answer) = sending.await;
                self.retries = Some(retries);
                let opened = self.open(answer);
                self.step(opened);
            }
            let retries = self.retries.as_mut().ok_or(Fault::Over)?;
            let _awaited = retries.awaited();
            let stepped = match &mut self.state {
                State::Ready(wait) => {
                    let wait = wait.take();
                    self.send(wait)
                }
                State::Sending(_) => continue,
                State::Reading(reading) => {
                    let Reading { response, part, silent_since } = &mut **reading;
                    let since = *silent_since.get_or_insert_with(Instant::now);
                    let chunk = retries.unless_silent(since, response.chunk()).await;
                    *silent_since = None;
                    match chunk.unwrap_or_else(|error| Err(error.into())) {
                        Ok(Some(chunk)) => match self.progress.take(part, &chunk) {
                            Ok(new) if new.is_empty() => continue,
                            Ok(new) => {
                                if !mem::replace(&mut self.has_gained, true) {
                                    retries.progressed();
                                }
                                return Ok(Some(new));
                            }
                            Err(fault) => Err(fault.into()),
                        },
                        Ok(None) => self.progress.close(part).map(State::after).map_err(Into::into),
                        // A part of a compressed body does not decompress, but the whole may.
                        Err(error) if is_undecodable(&error) && self.progress.distrust() => {
                            Ok(State::Ready(None))
                        }
                        Err(error) => Err(error),
                    }
                }
                State::Done => return Ok(None),
                State::Failed(error) => return Err(mem::replace(error, Fault::Over.into())),
            };
            self.step(stepped);
        }
    }

    fn step(&mut self, stepped: Result<State, HttpError>) {
        self.state = match (stepped, &mut self.retries) {
            (Ok(State::Done), Some(retries)) => {
                retries.succeeded();
                State::Done
            }
            (Ok(state), _) => state,
            (Err(error), retries) => {
                match retries.as_mut().map(|retries| retries.failed_with(&error)) {
                    Some(Ok(wait)) => State::Ready(Some(wait)),
                    _ => State::Failed(error),
                }
            }
        };
    }

    fn send(&mut self, wait: Option<Wait>) -> Result<State, HttpError> {
        self.has_gained = false;
        let request = self.sender.as_ref().ok_or(Fault::Over)?(self.progress.headers())?;
        let mut retries = self.retries.take().ok_or(Fault::Over)?;
        Ok(State::Sending(Box::pin(async move {
            let _awaited = retries.awaited();
            if let Some(wait) = wait {
                retries.awake(wait.into_future()).await;
            }
            let answer = retries.attempt(request).await;
            if answer.is_ok() {
                retries.opened();
            }
            (retries, answer)
        })))
    }

    fn open(&mut self, answer: Result<Response, HttpError>) -> Result<State, HttpError> {
        match answer {
            Ok(response) => Ok(match self.progress.open(&response.head())? {
                ControlFlow::Continue(part) => {
                    State::Reading(Box::new(Reading { response, part, silent_since: None }))
                }
                ControlFlow::Break(next) => State::after(next),
            }),
            Err(error) => match client::head_of(&error) {
                Some(head)
                    if head.status == StatusCode::RANGE_NOT_SATISFIABLE
                        && self.progress.asks_for_range() =>
                {
                    Ok(State::after(self.progress.unsatisfiable(&head)))
                }
                _ => Err(error),
            },
        }
    }
}

/// Whether a body failed though its connection is well.
fn is_undecodable(error: &HttpError) -> bool {
    !error.is_timeout() && !links(Some(error)).any(<dyn Error>::is::<hyper::Error>)
}

impl State {
    fn after(next: Next) -> Self {
        match next {
            Next::Ask => Self::Ready(None),
            Next::Done => Self::Done,
        }
    }
}

// The request is left out: its URL and headers may hold secrets.
impl fmt::Debug for Download {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Download")
            .field("offset", &self.offset())
            .field("total", &self.total())
            .field("retries", &self.retries)
            .finish_non_exhaustive()
    }
}
