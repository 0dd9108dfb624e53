//! How long a server asks its client to wait.

use super::headers::Headers;
use crate::parse_interval;
use crate::time::platform::time_of_day;
use std::time::{Duration, SystemTime};

/// The wait that a response's headers ask for. A header in milliseconds is the more exact, so it
/// comes first. Values that cannot be read are passed over, and of repeated ones the longest counts.
pub(super) fn in_headers(headers: &Headers<'_>) -> Option<Duration> {
    let milliseconds = |value| numbers(value, Duration::from_millis(1));
    ["retry-after-ms", "x-ms-retry-after-ms", "x-amz-retry-after"]
        .into_iter()
        .find_map(|name| headers.all(name).filter_map(milliseconds).max())
        .or_else(|| {
            let now = now(headers);
            headers.all("retry-after").filter_map(|value| until(value, now)).max()
        })
}

/// The time by the server's clock, which may be minutes from ours.
pub(super) fn now(headers: &Headers<'_>) -> SystemTime {
    let date = headers.all("date").find_map(|date| httpdate::parse_http_date(date).ok());
    date.unwrap_or_else(time_of_day)
}

/// Reads seconds to wait, or the time to wait for: a date in HTTP's form or in that of RFC 3339, or
/// a Unix time in seconds or milliseconds.
pub(super) fn until(value: &str, now: SystemTime) -> Option<Duration> {
    let since_1970 = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).ok();
    let end = match numbers(value, Duration::from_secs(1)) {
        // As waits these would be over 30 years, and as times they are from 2001 to 2286.
        Some(number) => match number.as_secs() {
            1_000_000_000..10_000_000_000 => number,
            1_000_000_000_000..10_000_000_000_000 => number / 1000,
            _ => return Some(number),
        },
        None => since_1970(httpdate::parse_http_date(value).ok().or_else(|| rfc_3339(value))?)?,
    };
    Some(end.saturating_sub(since_1970(now)?))
}

/// Reads `2026-01-05T17:00:00.5+01:00`. A library for it would be one more crate in every build, so
/// this writes the date in HTTP's form, and leaves the calendar to `httpdate`.
fn rfc_3339(text: &str) -> Option<SystemTime> {
    const MONTHS: &str = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec";
    let (date, time) = text.split_once(['T', 't', ' '])?;
    let (time, zone) = time.split_at(time.find(['Z', 'z', '+', '-'])?);
    let (time, fraction) = time.split_once('.').unwrap_or((time, "0"));
    let [year, month, day] = date.split('-').collect::<Vec<_>>()[..] else { return None };
    let month = MONTHS.split(' ').nth(month.parse::<usize>().ok()?.checked_sub(1)?)?;
    // That form begins with the weekday, and only the right one is accepted.
    let mut dates = "Mon Tue Wed Thu Fri Sat Sun"
        .split(' ')
        .map(|weekday| format!("{weekday}, {day} {month} {year} {time} GMT"));
    let local = dates.find_map(|date| httpdate::parse_http_date(&date).ok())?
        + number(&format!("0.{fraction}"), Duration::from_secs(1))?;
    let offset = || parse_interval(&format!("{}:00", &zone[1..])).ok();
    match zone {
        "Z" | "z" => Some(local),
        _ if zone.starts_with('+') => local.checked_sub(offset()?),
        _ => local.checked_add(offset()?),
    }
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
