//! A stream that opens itself again after a failure.

use crate::call::attempt::{Cut, Refusal};
use crate::class::mark::AsError;
use crate::class::registry::Registered;
use crate::time::platform::Instant;
use crate::{ErrorClass, Retries, TimedOut, Wait};
use futures_core::{FusedStream, Stream};
use std::error::Error;
use std::future::poll_fn;
use std::ops::DerefMut;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

/// How long a stream waits to begin again, if its retries have ended and it has no error to give.
const PAUSE: Duration = Duration::from_secs(1);

/// A stream that stays open this long shows that the server works, even if it brings nothing.
const HEALTHY: Duration = Duration::from_secs(60);

/// A stream that goes on after a failure, from where it was. Needs the feature `stream`.
///
/// `open` starts a stream from a cursor, at first from `first`. `advance` moves the cursor past each
/// item. After an error in opening or in the stream, it waits and opens again from the cursor. When
/// the retries end, the last error is the last item.
///
/// Progress starts the count of retries afresh. That is an item that moves the cursor, or a stream that has
/// stayed open for a minute. A cursor without size, such as `()`, counts as moved by every item.
///
/// ```
/// use futures_util::{Stream, StreamExt, stream};
/// use retry_runtime::{Retries, RetryPolicy, resuming};
/// use std::{io, time::Duration};
///
/// /// Breaks off after one row.
/// async fn rows_after(key: u32) -> io::Result<impl Stream<Item = io::Result<u32>>> {
///     Ok(stream::iter([Ok(key + 1), Err(io::ErrorKind::ConnectionReset.into())]))
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// let retries = Retries::new(RetryPolicy::fixed_delay(1, Duration::from_secs(1)));
/// let rows = resuming(retries, 0, rows_after, |after: &mut u32, row: &u32| *after = *row);
/// assert_eq!(rows.take(3).map(Result::unwrap).collect::<Vec<_>>().await, [1, 2, 3]);
/// # }
/// ```
///
/// The error is any `Error`, a boxed error or an `anyhow::Error`. Its class is found as by
/// [`Retries::failed_with`], so [register](crate::register_classify) another crate's error, such as
/// tonic's `Status`. The parameter `Kind` is always inferred.
///
/// Under [a profile](Retries::from_profile) the timeout limits each opening, and an open stream may
/// be quiet for any time. A timeout becomes an item if the error is an `io::Error`, a boxed error or
/// anyhow's, or has a derived or registered class and converts from [`TimedOut`].
///
/// The stream never ends without an error. While it has none to give, as when a breaker refuses the
/// first opening, it keeps trying.
pub fn resuming<Cursor, Opening, Items, T, E, Kind>(
    retries: Retries,
    first: Cursor,
    open: impl FnMut(Cursor) -> Opening,
    advance: impl FnMut(&mut Cursor, &T),
) -> impl FusedStream<Item = Result<T, E>> + Unpin
where
    Cursor: Clone + PartialEq,
    Opening: Future<Output = Result<Items, E>>,
    Items: Stream<Item = Result<T, E>>,
    E: StreamError<Kind>,
{
    let reader = Reader {
        retries: retries.into(),
        cursor: first,
        open,
        advance,
        items: None,
        unproven: None,
    };
    let next = Reader::next::<Opening, T, E, Kind>;
    Resuming { future: Some(Box::pin(next(reader))), next }
}

/// Each blanket impl has a `Kind` of its own, because rustc cannot see that no type matches both.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an `Error + 'static`, a boxed error or an `anyhow::Error`"
)]
pub trait StreamError<Kind>: Sized + 'static {
    fn as_error(&self) -> &(dyn Error + 'static);
    fn timed_out(error: TimedOut) -> Option<Self>;
}

pub enum Concrete {}
pub enum Pointed {}
pub enum Listed {}

impl<E: Error + 'static> StreamError<Concrete> for E {
    fn as_error(&self) -> &(dyn Error + 'static) {
        self
    }

    fn timed_out(error: TimedOut) -> Option<Self> {
        Registered::timed_out(error)
    }
}

// `DerefMut` leaves out `Arc<dyn Error>`, which is an `Error` itself.
impl<E: DerefMut<Target: AsError> + From<TimedOut> + 'static> StreamError<Pointed> for E {
    fn as_error(&self) -> &(dyn Error + 'static) {
        AsError::as_error(&**self)
    }

    fn timed_out(error: TimedOut) -> Option<Self> {
        Some(error.into())
    }
}

// std has no conversion to this one box.
impl StreamError<Listed> for Box<dyn Error + Send> {
    fn as_error(&self) -> &(dyn Error + 'static) {
        &**self
    }

    fn timed_out(error: TimedOut) -> Option<Self> {
        Some(Box::new(error))
    }
}

struct Reader<Cursor, Open, Advance, Items> {
    /// Boxed, because the reader moves with each item.
    retries: Box<Retries>,
    cursor: Cursor,
    open: Open,
    advance: Advance,
    /// The stream that is open.
    items: Option<Pin<Box<Items>>>,
    /// Until that stream has made progress: the cursor at its opening, and when it will count as healthy.
    unproven: Option<(Cursor, Instant)>,
}

impl<Cursor: Clone + PartialEq, Open, Advance, Items> Reader<Cursor, Open, Advance, Items> {
    /// Tells the retries of the open stream's first progress.
    fn notice_progress(&mut self, is_sure: bool) {
        let has_progressed = |(first, healthy_at): &mut (Cursor, Instant)| {
            is_sure || *first != self.cursor || Instant::now() >= *healthy_at
        };
        if self.unproven.take_if(has_progressed).is_some() {
            self.retries.progressed();
        }
    }

    /// The next item, and the reader that goes on from it.
    async fn next<Opening, T, E, Kind>(mut self) -> Result<(T, Self), Option<E>>
    where
        Open: FnMut(Cursor) -> Opening,
        Advance: FnMut(&mut Cursor, &T),
        Opening: Future<Output = Result<Items, E>>,
        Items: Stream<Item = Result<T, E>>,
        E: StreamError<Kind>,
    {
        let _awaited = self.retries.awaited();
        // It is kept until the next opening, which may be refused.
        let mut last_error = None;
        loop {
            let failure = if let Some(items) = &mut self.items {
                let healthy_at = self.unproven.as_ref().map(|(_, time)| *time);
                let next = poll_fn(|context| items.as_mut().poll_next(context));
                let Some(next) = self.retries.awake_until(healthy_at, next).await else {
                    self.notice_progress(false);
                    continue;
                };
                match next {
                    Some(Ok(item)) => {
                        (self.advance)(&mut self.cursor, &item);
                        self.notice_progress(size_of::<Cursor>() == 0);
                        return Ok((item, self));
                    }
                    Some(Err(error)) => {
                        self.notice_progress(false);
                        Ok(error)
                    }
                    None => {
                        self.retries.succeeded();
                        return Err(None);
                    }
                }
            } else {
                let (open, cursor) = (&mut self.open, self.cursor.clone());
                match self.retries.run(async move { open(cursor).await }, true).await {
                    Ok(Ok(items)) => {
                        self.retries.opened();
                        self.items = Some(Box::pin(items));
                        self.unproven = Some((self.cursor.clone(), Instant::now() + HEALTHY));
                        continue;
                    }
                    Ok(Err(error)) => Ok(error),
                    Err(cut) => Err(cut),
                }
            };
            self.items = None;
            let wait = match failure {
                Ok(error) => self.retries.failed_with(last_error.insert(error).as_error()),
                Err(cut) => {
                    last_error = match cut {
                        Cut::TimedOut(error, _) => E::timed_out(error).or(last_error),
                        Cut::Refused(Refusal::Late(error)) => last_error.or(E::timed_out(error)),
                        _ => last_error,
                    };
                    let text = cut.into_error(|error| error.to_string(), |error| error.to_string());
                    self.retries.failed(ErrorClass::Transient, text)
                }
            };
            let wait = match wait {
                Ok(wait) => wait,
                Err(_) if last_error.is_some() => return Err(last_error),
                Err(_) => {
                    self.retries.reset();
                    Wait(PAUSE)
                }
            };
            self.retries.awake(wait.into_future()).await;
        }
    }
}

/// A stream of what `next` gives, for as long as that gives a reader too.
struct Resuming<Next, F> {
    next: Next,
    future: Option<Pin<Box<F>>>,
}

// All that has to be pinned is in a box.
impl<Next, F> Unpin for Resuming<Next, F> {}

impl<Next, F, R, T, E> Stream for Resuming<Next, F>
where
    Next: Fn(R) -> F,
    F: Future<Output = Result<(T, R), Option<E>>>,
{
    type Item = Result<T, E>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        let Some(future) = &mut this.future else { return Poll::Ready(None) };
        Poll::Ready(match ready!(future.as_mut().poll(context)) {
            Ok((item, reader)) => {
                future.set((this.next)(reader));
                Some(Ok(item))
            }
            Err(last_error) => {
                this.future = None;
                last_error.map(Err)
            }
        })
    }
}

impl<Next, F> FusedStream for Resuming<Next, F>
where
    Self: Stream,
{
    fn is_terminated(&self) -> bool {
        self.future.is_none()
    }
}
