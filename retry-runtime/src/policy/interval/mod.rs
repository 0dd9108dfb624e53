//! The text form of an interval. Each notation has a file, and gives its result in nanoseconds.

mod clock;
mod digits;
mod error;
mod iso;
mod units;

pub(crate) use clock::Written;
pub use error::IntervalError;

use error::Mistake;
use std::time::Duration;
use units::DAY;

/// The longest interval, and so the longest wait.
pub(crate) const LONGEST: Duration = Duration::from_nanos(365 * DAY);

/// Reads an interval: `[d.]H:mm:ss[.fffffff]` as .NET does, numbers with the units
/// `w d h m s ms us ns` or their names, an ISO 8601 duration, or `"0"`.
///
/// ```
/// use retry_runtime::parse_interval;
/// use std::time::Duration;
///
/// for text in ["00:01:30", "1m30s", "1 minute and 30 seconds", "PT1M30S"] {
///     assert_eq!(parse_interval(text), Ok(Duration::from_secs(90)));
/// }
/// assert!(parse_interval("10").is_err());
/// ```
///
/// # Errors
///
/// Refuses more than 365 days, months and years, and the forms that .NET reads in a way few people
/// mean: `"10"` (10 days there), `"00:10"` (10 minutes), `"24:00:00"` (24 days) and
/// `"00:00:00:50"` (50 seconds).
pub const fn parse_interval(text: &str) -> Result<Duration, IntervalError> {
    if let Some(interval) = usual_clock(text.as_bytes()) {
        return Ok(interval);
    }
    let text = text.as_bytes().trim_ascii();
    let nanos = match (text, count(b':', text)) {
        ([], _) => Err(Mistake::Empty),
        ([b'-', ..], _) => Err(Mistake::Negative),
        ([b'P' | b'p', parts @ ..], _) => iso::read(parts),
        (_, 0) => units::read(text),
        (_, 1) => Err(Mistake::TwoFields),
        (_, 2) => clock::read(text),
        (_, _) => Err(Mistake::FourFields),
    };
    match nanos {
        Ok(nanos) if nanos > 365 * DAY => Err(IntervalError(Mistake::TooLong)),
        Ok(nanos) => Ok(Duration::from_nanos(nanos)),
        Err(_) if count(b'%', text) >= 2 => Err(IntervalError(Mistake::AppSetting)),
        Err(mistake) => Err(IntervalError(mistake)),
    }
}

/// A short cut for `0h:mm:ss`, which most attributes use: the compiler interprets this parser for
/// each of them, and the general path takes it several times as long.
const fn usual_clock(text: &[u8]) -> Option<Duration> {
    let &[
        b'0',
        h @ b'0'..=b'9',
        b':',
        mm @ b'0'..=b'5',
        m @ b'0'..=b'9',
        b':',
        ss @ b'0'..=b'5',
        s @ b'0'..=b'9',
    ] = text
    else {
        return None;
    };
    let minutes = (h - b'0') as u64 * 60 + ((mm - b'0') * 10 + (m - b'0')) as u64;
    Some(Duration::from_secs(minutes * 60 + ((ss - b'0') * 10 + (s - b'0')) as u64))
}

const fn count(wanted: u8, mut text: &[u8]) -> usize {
    let mut count = 0;
    while let [first, rest @ ..] = text {
        if *first == wanted {
            count += 1;
        }
        text = rest;
    }
    count
}
