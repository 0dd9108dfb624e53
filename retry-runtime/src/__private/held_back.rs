//! Finds a guard's refusal in an error, for a call that could not tell the host of it.

use crate::class::chain::{Link, links};
use crate::{CircuitOpen, TimedOut};

/// Whether the error or one of its causes says that a breaker or a limiter let no attempt run.
pub fn is_refusal(error: Link<'_>) -> bool {
    links(Some(error)).any(|link| {
        #[cfg(any(feature = "reqwest-0-12", feature = "reqwest-0-13"))]
        let link = link.downcast_ref().map_or(link, crate::HttpError::origin);
        link.is::<CircuitOpen>() || link.downcast_ref().copied().is_some_and(TimedOut::is_unsent)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{io, time::Duration};

    #[test]
    fn a_refusal_is_found_in_the_errors_that_convert_from_it() {
        let (unsent, sent) = (TimedOut::unsent(Duration::ZERO), TimedOut::timeout(Duration::ZERO));
        assert!(is_refusal(&io::Error::from(CircuitOpen)) && is_refusal(&io::Error::from(unsent)));
        assert!(!is_refusal(&io::Error::from(sent)));
        assert!(!is_refusal(&io::Error::other(CircuitOpen.to_string())));
        #[cfg(any(feature = "reqwest-0-12", feature = "reqwest-0-13"))]
        {
            use crate::HttpError;
            assert!(
                is_refusal(&HttpError::from(CircuitOpen)) && is_refusal(&HttpError::from(unsent))
            );
            assert!(!is_refusal(&HttpError::from(sent)));
        }
    }
}
