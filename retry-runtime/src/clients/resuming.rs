//! A stream that opens itself again after a failure.

use crate::class::mark::AsError;
use crate::{Retries, Wait};
use futures_core::{FusedStream, Stream};
use std::error::Error;
use std::mem;
use std::ops::DerefMut;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

/// How often a stream that has never run asks an open breaker again.
const BREAKER_POLL: Duration = Duration::from_secs(1);

/// A stream that goes on after a failure, from where it was. Needs the feature `stream`.
///
/// `open` starts a stream from a cursor, at first from `first`. `advance` moves the cursor past each
/// item. After an error in opening or in the stream, it waits and opens again from the cursor. Each
/// item starts the count of retries afresh. When the retries end, the last error is the last item.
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
/// tonic's `Status`. While a breaker refuses the first opening there is no error to give, so the
/// stream waits for the breaker. The parameter `Kind` is always inferred.
pub fn resuming<Cursor, Opening, Items, T, E, Kind>(
    retries: Retries,
    first: Cursor,
    open: impl FnMut(Cursor) -> Opening,
    advance: impl FnMut(&mut Cursor, &T),
) -> impl FusedStream<Item = Result<T, E>> + Unpin
where
    Cursor: Clone,
    Opening: Future<Output = Result<Items, E>>,
    Items: Stream<Item = Result<T, E>>,
    E: StreamError<Kind>,
{
    let (cursor, state, as_error) = (first, State::Ready(None), E::as_error);
    Resuming { retries, cursor, open, advance, as_error, state }
}

/// Each blanket impl has a `Kind` of its own, because rustc cannot see that no type matches both.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an `Error + 'static`, a boxed error or an `anyhow::Error`"
)]
pub trait StreamError<Kind> {
    fn as_error(&self) -> &(dyn Error + 'static);
}

pub enum Concrete {}
pub enum Pointed {}

impl<E: Error + 'static> StreamError<Concrete> for E {
    fn as_error(&self) -> &(dyn Error + 'static) {
        self
    }
}

// `DerefMut` leaves out `Arc<dyn Error>`, which is an `Error` itself.
impl<E: DerefMut<Target: AsError>> StreamError<Pointed> for E {
    fn as_error(&self) -> &(dyn Error + 'static) {
        AsError::as_error(&**self)
    }
}

struct Resuming<Cursor, Open, Advance, Opening, Items, E> {
    retries: Retries,
    cursor: Cursor,
    open: Open,
    advance: Advance,
    as_error: fn(&E) -> &(dyn Error + 'static),
    state: State<Opening, Items, E>,
}

/// The last error is kept until the next opening, which a breaker may refuse.
enum State<Opening, Items, E> {
    Ready(Option<E>),
    Waiting(Pin<Box<<Wait as IntoFuture>::IntoFuture>>, Option<E>),
    Opening(Pin<Box<Opening>>),
    Reading { items: Pin<Box<Items>>, has_item: bool },
    Ended,
}

// All that has to be pinned is in a box.
impl<C, O, A, F, S, E> Unpin for Resuming<C, O, A, F, S, E> {}

impl<Cursor, Open, Advance, Opening, Items, T, E> Stream
    for Resuming<Cursor, Open, Advance, Opening, Items, E>
where
    Cursor: Clone,
    Open: FnMut(Cursor) -> Opening,
    Advance: FnMut(&mut Cursor, &T),
    Opening: Future<Output = Result<Items, E>>,
    Items: Stream<Item = Result<T, E>>,
{
    type Item = Result<T, E>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        let waiting = |wait: Wait, error| State::Waiting(Box::pin(wait.into_future()), error);
        loop {
            let stepped = match &mut this.state {
                State::Ready(last) => match (this.retries.begin(), last.take()) {
                    (Ok(()), _) => Ok(State::Opening(Box::pin((this.open)(this.cursor.clone())))),
                    (Err(_), None) => Ok(waiting(Wait(BREAKER_POLL), None)),
                    (Err(_), Some(error)) => {
                        this.state = State::Ended;
                        return Poll::Ready(Some(Err(error)));
                    }
                },
                State::Waiting(wait, last) => {
                    ready!(wait.as_mut().poll(context));
                    Ok(State::Ready(last.take()))
                }
                State::Opening(opening) => ready!(opening.as_mut().poll(context))
                    .map(|items| State::Reading { items: Box::pin(items), has_item: false }),
                State::Reading { items, has_item } => {
                    let item = ready!(items.as_mut().poll_next(context)).transpose();
                    if item.is_ok() && !mem::replace(has_item, true) {
                        this.retries.succeeded();
                    }
                    if let Ok(Some(item)) = item {
                        (this.advance)(&mut this.cursor, &item);
                        return Poll::Ready(Some(Ok(item)));
                    }
                    item.map(|_| State::Ended)
                }
                State::Ended => return Poll::Ready(None),
            };
            this.state = match stepped {
                Ok(state) => state,
                Err(error) => match this.retries.failed_with((this.as_error)(&error)) {
                    Ok(wait) => waiting(wait, Some(error)),
                    Err(_) => {
                        this.state = State::Ended;
                        return Poll::Ready(Some(Err(error)));
                    }
                },
            };
        }
    }
}

impl<C, O, A, F, S, E> FusedStream for Resuming<C, O, A, F, S, E>
where
    Self: Stream,
{
    fn is_terminated(&self) -> bool {
        matches!(self.state, State::Ended)
    }
}
