//! Numbers with units: `"1m30s"`, `"1 hour and 30 minutes"`.

use super::digits::{fraction, number};
use super::error::Mistake;

const NANOSECOND: u64 = 1;
const MICROSECOND: u64 = 1000;
const MILLISECOND: u64 = 1_000_000;
pub(super) const SECOND: u64 = 1_000_000_000;
pub(super) const MINUTE: u64 = 60 * SECOND;
pub(super) const HOUR: u64 = 60 * MINUTE;
pub(super) const DAY: u64 = 24 * HOUR;
pub(super) const WEEK: u64 = 7 * DAY;

/// The sum of an interval's parts, whose units must get smaller.
pub(super) struct Sum {
    pub(super) nanos: u64,
    last_unit: u64,
}

impl Sum {
    pub(super) const EMPTY: Self = Self { nanos: 0, last_unit: u64::MAX };

    /// Drops what is less than a nanosecond. A huge sum saturates, which makes it too long.
    pub(super) const fn add(
        &mut self,
        whole: u64,
        billionths: u64,
        unit: u64,
    ) -> Result<(), Mistake> {
        if unit >= self.last_unit {
            return Err(Mistake::UnitOrder);
        }
        // Dividing a large unit first keeps the product within 64 bits.
        let part =
            if unit >= SECOND { billionths * (unit / SECOND) } else { billionths * unit / SECOND };
        self.nanos = self.nanos.saturating_add(whole.saturating_mul(unit)).saturating_add(part);
        self.last_unit = unit;
        Ok(())
    }
}

pub(super) const fn read(mut text: &[u8]) -> Result<u64, Mistake> {
    if let Some((0, [])) = number(text) {
        return Ok(0);
    }
    let mut sum = Sum::EMPTY;
    loop {
        let Some((whole, rest)) = number(text) else {
            return Err(Mistake::Malformed);
        };
        // "1,500ms" is one and a half thousand to some readers and one and a half to others.
        if let [b',', ..] = rest {
            return Err(Mistake::Malformed);
        }
        let (billionths, rest) = match fraction(rest, 9) {
            Ok(split) => split,
            Err(mistake) => return Err(mistake),
        };
        let (unit, rest) = match unit(rest.trim_ascii_start()) {
            Ok(split) => split,
            Err(mistake) => return Err(mistake),
        };
        if let Err(mistake) = sum.add(whole, billionths, unit) {
            return Err(mistake);
        }
        if rest.is_empty() {
            return Ok(sum.nanos);
        }
        text = after_separator(rest);
    }
}

/// Skips what may stand between two parts: spaces, a comma, then "and".
const fn after_separator(text: &[u8]) -> &[u8] {
    let text = match text.trim_ascii_start() {
        [b',', rest @ ..] => rest.trim_ascii_start(),
        text => text,
    };
    match text {
        [b'a' | b'A', b'n' | b'N', b'd' | b'D', rest @ ..] => rest.trim_ascii_start(),
        _ => text,
    }
}

/// Splits off a unit's name, and gives the unit in nanoseconds.
const fn unit(mut text: &[u8]) -> Result<(u64, &[u8]), Mistake> {
    let capital_m = match text {
        [] => return Err(Mistake::NoUnit),
        [first, ..] => *first == b'M',
    };
    let mut name = [0; "microseconds".len()];
    let mut length = 0;
    loop {
        let (letter, rest) = match text {
            [letter @ b'a'..=b'z', rest @ ..] => (*letter, rest),
            [letter @ b'A'..=b'Z', rest @ ..] => (letter.to_ascii_lowercase(), rest),
            // The micro sign and the Greek mu, in UTF-8.
            [0xC2, 0xB5, rest @ ..] | [0xCE, 0xBC, rest @ ..] if length == 0 => (b'u', rest),
            _ => break,
        };
        if length == name.len() {
            return Err(Mistake::Malformed);
        }
        name[length] = letter;
        length += 1;
        text = rest;
    }
    let unit = match name.split_at(length).0 {
        b"m" if capital_m => return Err(Mistake::CapitalM),
        b"ns" | b"nsec" | b"nsecs" | b"nano" | b"nanos" | b"nanosec" | b"nanosecs"
        | b"nanosecond" | b"nanoseconds" => NANOSECOND,
        b"us" | b"usec" | b"usecs" | b"micro" | b"micros" | b"microsec" | b"microsecs"
        | b"microsecond" | b"microseconds" => MICROSECOND,
        b"ms" | b"msec" | b"msecs" | b"milli" | b"millis" | b"millisec" | b"millisecs"
        | b"millisecond" | b"milliseconds" => MILLISECOND,
        b"s" | b"sec" | b"secs" | b"second" | b"seconds" => SECOND,
        b"m" | b"min" | b"mins" | b"minute" | b"minutes" => MINUTE,
        b"h" | b"hr" | b"hrs" | b"hour" | b"hours" => HOUR,
        b"d" | b"day" | b"days" => DAY,
        b"w" | b"wk" | b"wks" | b"week" | b"weeks" => WEEK,
        b"mo" | b"mos" | b"month" | b"months" | b"y" | b"yr" | b"yrs" | b"year" | b"years" => {
            return Err(Mistake::MonthsOrYears);
        }
        _ => return Err(Mistake::Malformed),
    };
    Ok((unit, text))
}
