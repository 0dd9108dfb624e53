//! The numbers in an interval.

use super::error::Mistake;

/// Splits off the leading digits. A huge number saturates, which makes the interval too long.
pub(super) const fn number(mut text: &[u8]) -> Option<(u64, &[u8])> {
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
pub(super) const fn fraction(text: &[u8], most_digits: usize) -> Result<(u64, &[u8]), Mistake> {
    let [b'.' | b',', digits @ ..] = text else {
        return Ok((0, text));
    };
    let Some((mut value, rest)) = number(digits) else {
        return Err(Mistake::Malformed);
    };
    let mut length = digits.len() - rest.len();
    if length > most_digits {
        return Err(Mistake::TooPrecise);
    }
    while length < 9 {
        value *= 10;
        length += 1;
    }
    Ok((value, rest))
}
