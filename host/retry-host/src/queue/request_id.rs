//! Makes request ids, and reads those that a caller gives.

use crate::Error;
use uuid::Uuid;

pub(super) fn new() -> String {
    Uuid::new_v4().to_string()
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
