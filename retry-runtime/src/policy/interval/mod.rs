//! The text form of an interval.

use std::fmt;
use std::time::Duration;

const MILLISECOND: u64 = 1_000_000;
const SECOND: u64 = 1_000_000_000;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

/// The longest interval, and so the longest wait.
pub(crate) const LONGEST: Duration = Duration::from_nanos(365 * DAY);

/// Reads an interval: `[d.]H:mm:ss[.fffffff]` as .NET does, numbers with the units
/// `d h m s ms`, or `"0"`.
///
/// ```
/// use retry_runtime::parse_interval;
/// use std::time::Duration;
///
/// assert_eq!(parse_interval("00:01:30"), Ok(Duration::from_secs(90)));
/// assert_eq!(parse_interval("1m30s"), Ok(Duration::from_secs(90)));
/// assert!(parse_interval("10").is_err());
/// ```
///
/// # Errors
///
/// Refuses more than 365 days, and the forms that .NET reads in a way few people mean: `"10"`
/// (10 days there), `"00:10"` (10 minutes), `"24:00:00"` (24 days) and `"00:00:00:50"`
/// (50 seconds).
pub const fn parse_interval(text: &str) -> Result<Duration, IntervalError> {
    if let Some(interval) = usual_clock(text.as_bytes()) {
        return Ok(interval);
    }
    let text = text.as_bytes().trim_ascii();
    let nanos = match (text, colons(text)) {
        ([], _) => Err(Fault::Empty),
        ([b'-', ..], _) => Err(Fault::Negative),
        (_, 0) => with_units(text),
        (_, 1) => Err(Fault::TwoFields),
        (_, 2) => clock(text),
        (_, _) => Err(Fault::FourFields),
    };
    match nanos {
        Ok(nanos) if nanos > 365 * DAY => Err(IntervalError(Fault::TooLong)),
        Ok(nanos) => Ok(Duration::from_nanos(nanos)),
        Err(fault) => Err(IntervalError(fault)),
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

const fn colons(mut text: &[u8]) -> usize {
    let mut count = 0;
    while let [first, rest @ ..] = text {
        if *first == b':' {
            count += 1;
        }
        text = rest;
    }
    count
}

/// Splits off the leading digits. Sums saturate here and below, which makes them too long.
const fn number(mut text: &[u8]) -> Option<(u64, &[u8])> {
    let [b'0'..=b'9', ..] = text else { return None };
    let mut value: u64 = 0;
    while let [digit @ b'0'..=b'9', rest @ ..] = text {
        value = match value {
            0..=LARGEST_PREFIX => value * 10 + (*digit - b'0') as u64,
            _ => u64::MAX,
        };
        text = rest;
    }
    Some((value, text))
}

const LARGEST_PREFIX: u64 = 999_999_999_999_999_999;

/// Splits off a decimal fraction, if there is one, as billionths.
const fn fraction(text: &[u8], most_digits: usize) -> Result<(u64, &[u8]), Fault> {
    let [b'.' | b',', digits @ ..] = text else {
        return Ok((0, text));
    };
    let Some((mut value, rest)) = number(digits) else {
        return Err(Fault::Malformed);
    };
    let mut length = digits.len() - rest.len();
    if length > most_digits {
        return Err(Fault::TooPrecise);
    }
    while length < 9 {
        value *= 10;
        length += 1;
    }
    Ok((value, rest))
}

const fn clock(text: &[u8]) -> Result<u64, Fault> {
    let (days, text) = match number(text) {
        Some((days, [b'.', rest @ ..])) => (days, rest),
        _ => (0, text),
    };
    let Some((hours, [b':', text @ ..])) = number(text) else {
        return Err(Fault::Malformed);
    };
    let Some((minutes, [b':', text @ ..])) = number(text) else {
        return Err(Fault::Malformed);
    };
    let Some((seconds, text)) = number(text) else {
        return Err(Fault::Malformed);
    };
    match fraction(text, 7) {
        Err(fault) => Err(fault),
        Ok((_, [_, ..])) => Err(Fault::Malformed),
        Ok(_) if hours > 23 => Err(Fault::Hours),
        Ok(_) if minutes > 59 || seconds > 59 => Err(Fault::Sixty),
        Ok((nanos, [])) => {
            let time = hours * HOUR + minutes * MINUTE + seconds * SECOND + nanos;
            Ok(days.saturating_mul(DAY).saturating_add(time))
        }
    }
}

const fn with_units(mut text: &[u8]) -> Result<u64, Fault> {
    if let Some((0, [])) = number(text) {
        return Ok(0);
    }
    let mut total: u64 = 0;
    let mut previous_unit = u64::MAX;
    while !text.is_empty() {
        let Some((whole, rest)) = number(text) else {
            return Err(Fault::Malformed);
        };
        // "1,500ms" is one and a half thousand to some readers and one and a half to others.
        if let [b',', ..] = rest {
            return Err(Fault::Malformed);
        }
        let (billionths, rest) = match fraction(rest, 9) {
            Ok(split) => split,
            Err(fault) => return Err(fault),
        };
        let (unit, rest) = match rest.trim_ascii_start() {
            [] => return Err(Fault::NoUnit),
            [b'm', b's', rest @ ..] => (MILLISECOND, rest),
            [b's', rest @ ..] => (SECOND, rest),
            [b'm', rest @ ..] => (MINUTE, rest),
            [b'h', rest @ ..] => (HOUR, rest),
            [b'd', rest @ ..] => (DAY, rest),
            _ => return Err(Fault::Malformed),
        };
        if unit >= previous_unit {
            return Err(Fault::UnitOrder);
        }
        let part = billionths * (unit / MILLISECOND) / 1000;
        total = total.saturating_add(whole.saturating_mul(unit).saturating_add(part));
        previous_unit = unit;
        text = rest.trim_ascii_start();
    }
    Ok(total)
}

/// Why [`parse_interval`] refused its input. The message shows what to write.
///
/// ```
/// let error = retry_runtime::parse_interval("24:00:00").unwrap_err();
/// assert!(error.to_string().contains("1.00:00:00"));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntervalError(Fault);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fault {
    Empty,
    Negative,
    Malformed,
    NoUnit,
    UnitOrder,
    TwoFields,
    FourFields,
    Hours,
    Sixty,
    TooPrecise,
    TooLong,
}

impl IntervalError {
    pub(crate) const TOO_LONG: Self = Self(Fault::TooLong);

    pub(crate) const fn message(self) -> &'static str {
        match self.0 {
            Fault::Empty => {
                r#"the interval is empty; write "00:00:10" or "10s", or "0" for no wait"#
            }
            Fault::Negative => r#"an interval cannot be negative; write "0" for no wait"#,
            Fault::Malformed => {
                r#"not an interval; write [d.]hh:mm:ss[.fff] as in "00:00:10", or numbers with the units d, h, m, s and ms as in "1m30s""#
            }
            Fault::NoUnit => {
                r#"a number needs a unit (.NET reads "10" as 10 days); write "10s", "10ms" or "00:00:10""#
            }
            Fault::UnitOrder => r#"write each unit once, the largest first, as in "1h30m15s""#,
            Fault::TwoFields => {
                r#"two fields are ambiguous (.NET reads "00:10" as 10 minutes); write all three: "00:10:00" for minutes, "00:00:10" for seconds"#
            }
            Fault::FourFields => {
                r#"too many fields (.NET reads "00:00:00:50" as 50 seconds); write "00:00:00.050" for milliseconds, "1.00:00:00" for days"#
            }
            Fault::Hours => {
                r#"hours stop at 23 (.NET reads "24:00:00" as 24 days); write "1.00:00:00" or "24h""#
            }
            Fault::Sixty => r#"minutes and seconds stop at 59; write "00:01:30" or "90s""#,
            Fault::TooPrecise => {
                "too many decimals; write at most 7 in hh:mm:ss.fffffff, or 9 before a unit"
            }
            Fault::TooLong => r#"an interval is at most 365 days; write "365d" or less"#,
        }
    }
}

impl fmt::Display for IntervalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for IntervalError {}

/// Writes an interval as Azure does, so that [`parse_interval`] reads the same value back.
pub(crate) struct Written(pub Duration);

impl fmt::Display for Written {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seconds, nanos) = (self.0.as_secs(), self.0.subsec_nanos());
        // .NET counts in steps of 100 ns, so its form cannot hold anything finer.
        if nanos % 100 != 0 {
            return write!(f, "{seconds}.{nanos:09}s");
        }
        if seconds >= 86_400 {
            write!(f, "{}.", seconds / 86_400)?;
        }
        let (hours, minutes) = (seconds / 3600 % 24, seconds / 60 % 60);
        write!(f, "{hours:02}:{minutes:02}:{:02}", seconds % 60)?;
        if nanos != 0 {
            write!(f, ".{}", format!("{nanos:09}").trim_end_matches('0'))?;
        }
        Ok(())
    }
}
