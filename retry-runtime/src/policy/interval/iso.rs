//! ISO 8601 durations: `"PT10S"`, `"P1DT12H"`.

use super::digits::{fraction, number};
use super::error::Mistake;
use super::units::{DAY, HOUR, MINUTE, SECOND, Sum, WEEK};

/// Reads what follows the `P`.
pub(super) const fn read(mut text: &[u8]) -> Result<u64, Mistake> {
    let mut sum = Sum::EMPTY;
    let mut after_t = false;
    loop {
        if let (false, [b'T' | b't', rest @ ..]) = (after_t, text) {
            after_t = true;
            text = rest;
        }
        if let [b'-', ..] = text {
            return Err(Mistake::Negative);
        }
        let Some((whole, rest)) = number(text) else {
            return Err(Mistake::IsoMalformed);
        };
        let (billionths, letter, rest) = match fraction(rest, 9) {
            Ok((billionths, [letter, rest @ ..])) => (billionths, letter, rest),
            Ok((_, [])) | Err(Mistake::Malformed) => return Err(Mistake::IsoMalformed),
            Err(mistake) => return Err(mistake),
        };
        let unit = match (after_t, letter.to_ascii_uppercase()) {
            (false, b'Y') => return Err(Mistake::MonthsOrYears),
            (false, b'M') => return Err(Mistake::IsoMonth),
            (false, b'W') => WEEK,
            (false, b'D') => DAY,
            (true, b'H') => HOUR,
            (true, b'M') => MINUTE,
            (true, b'S') => SECOND,
            _ => return Err(Mistake::IsoMalformed),
        };
        if let Err(mistake) = sum.add(whole, billionths, unit) {
            return Err(mistake);
        }
        if rest.is_empty() {
            return Ok(sum.nanos);
        }
        text = rest;
    }
}
