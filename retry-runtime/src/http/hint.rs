//! How long a server asks its client to wait.

use crate::wait::platform::time_of_day;
use std::time::Duration;

/// The wait that a response's headers ask for. A header in milliseconds is the more exact, so it
/// comes first. Values that cannot be read are passed over, and of repeated ones the longest counts.
#[cfg(any(feature = "reqwest-0-12", feature = "reqwest-0-13"))]
pub(super) fn in_headers(headers: &hyper::HeaderMap) -> Option<Duration> {
    let longest = |name, read: fn(&str) -> Option<Duration>| {
        headers.get_all(name).iter().filter_map(|value| read(value.to_str().ok()?)).max()
    };
    let milliseconds = |value: &str| numbers(value, Duration::from_millis(1));
    longest("retry-after-ms", milliseconds)
        .or_else(|| longest("x-ms-retry-after-ms", milliseconds))
        .or_else(|| longest("retry-after", retry_after))
}

/// Reads the value of `Retry-After`: seconds or a date.
pub(crate) fn retry_after(value: &str) -> Option<Duration> {
    numbers(value, Duration::from_secs(1)).or_else(|| {
        let date = httpdate::parse_http_date(value.trim()).ok()?;
        Some(date.duration_since(time_of_day()).unwrap_or_default())
    })
}

/// The longest in a list of numbers: a proxy may join repeated headers with commas.
fn numbers(value: &str, unit: Duration) -> Option<Duration> {
    value
        .split(',')
        .try_fold(Duration::ZERO, |longest, text| Some(longest.max(number(text.trim(), unit)?)))
}

/// Reads `digits[.digits]` of a unit that is a power of ten nanoseconds. It rounds up and
/// saturates, so that the wait is never shorter than the server asked.
fn number(text: &str, unit: Duration) -> Option<Duration> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits(whole) || !is_digits(fraction) {
        return None;
    }
    let digits = |part| str::bytes(part).map(|digit| u32::from(digit - b'0'));
    let mut wait = Duration::ZERO;
    for digit in digits(whole) {
        wait = wait.saturating_mul(10).saturating_add(unit * digit);
    }
    let mut place = unit;
    for digit in digits(fraction) {
        place /= 10;
        if place.is_zero() && digit > 0 {
            return Some(wait.saturating_add(Duration::from_nanos(1)));
        }
        wait = wait.saturating_add(place * digit);
    }
    Some(wait)
}
