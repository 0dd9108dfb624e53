//! Makes request ids, and reads those that a caller gives.

use crate::Error;
use std::time::UNIX_EPOCH;
use uuid::{Builder, Uuid};

/// A UUID of version 7: the time in milliseconds, and 74 random bits. Dead letters have an index on
/// their request ids. With ids that are wholly random, each letter of a batch would change another
/// page of it, and a redrive would slow down as the list grows.
pub(super) fn new() -> String {
    let millis = UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis().try_into().unwrap_or(0));
    let [_, _, _, _, _, _, random @ ..] = Uuid::new_v4().into_bytes();
    Builder::from_unix_timestamp_millis(millis, &random).into_uuid().to_string()
}

/// The id as it is stored.
pub(super) fn parse(given: &str) -> Result<String, Error> {
    Uuid::try_parse(given).map(|id| id.to_string()).map_err(|_| {
        let shown: String = given.chars().take(60).flat_map(char::escape_debug).collect();
        Error::setting(format_args!(
            "the request id `{shown}` is not a UUID; give one that `invoke` returned"
        ))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn ids_differ_and_sort_by_their_time() {
        let batch = || {
            std::thread::sleep(std::time::Duration::from_millis(2));
            (0..100).map(|_| super::new()).collect::<std::collections::BTreeSet<String>>()
        };
        let (earlier, later) = (batch(), batch());
        assert!(earlier.len() == 100 && earlier.last() < later.first());
    }
}
