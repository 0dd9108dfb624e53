//! .NET's form of an interval: `[d.]H:mm:ss[.fffffff]`.

use super::digits::{fraction, number};
use super::error::Mistake;
use super::units::{DAY, HOUR, MINUTE, SECOND};
use std::fmt;
use std::time::Duration;

pub(super) const fn read(text: &[u8]) -> Result<u64, Mistake> {
    let (days, text) = match number(text) {
        Some((days, [b'.', rest @ ..])) => (days, rest),
        _ => (0, text),
    };
    let Some((hours, [b':', text @ ..])) = number(text) else {
        return Err(Mistake::Malformed);
    };
    let Some((minutes, [b':', text @ ..])) = number(text) else {
        return Err(Mistake::Malformed);
    };
    let Some((seconds, text)) = number(text) else {
        return Err(Mistake::Malformed);
    };
    match fraction(text, 7) {
        Err(mistake) => Err(mistake),
        Ok((_, [_, ..])) => Err(Mistake::Malformed),
        Ok(_) if hours > 23 => Err(Mistake::Hours),
        Ok(_) if minutes > 59 || seconds > 59 => Err(Mistake::Sixty),
        Ok((nanos, [])) => {
            let time = hours * HOUR + minutes * MINUTE + seconds * SECOND + nanos;
            Ok(days.saturating_mul(DAY).saturating_add(time))
        }
    }
}

/// Writes an interval as Azure does, so that `parse_interval` reads the same value back.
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
