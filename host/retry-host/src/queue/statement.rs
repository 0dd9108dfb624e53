//! An event as SQL, for the caller's own transaction.

use crate::json;
use crate::store::NewEvent;
use std::time::Duration;

/// The `INSERT` from [`statement`](crate::Queue::statement). Any driver can run it. Each run adds
/// an event with this request id, so commit it once. `N` is the number of its parameters.
///
/// ```
/// fn show(insert: &retry_host::Statement) {
///     let [function, request_id, payload] = insert.parameters();
///     println!("{} with {function}, {request_id} and {payload}", insert.sql());
///     assert_eq!(request_id, insert.request_id());
/// }
/// ```
#[derive(Clone, Debug)]
#[must_use = "there is no event until the statement is run and committed"]
pub struct Statement<const N: usize = 3> {
    sql: &'static str,
    /// The first three are the function, the request id and the payload.
    parameters: [String; N],
}

impl Statement {
    pub(super) fn new(sql: &'static str, function: &str, event: NewEvent) -> Self {
        let payload = json::escaped(String::from_utf8_lossy(&event.payload).into_owned());
        Self { sql, parameters: [function.to_owned(), event.request_id, payload] }
    }

    /// The key goes in hex, because a database's text cannot hold every character.
    pub(super) fn with(self, key: Option<&[u8]>, delay: Duration) -> Statement<5> {
        let [function, request_id, payload] = self.parameters;
        let (key, delay) = (hex::encode(key.unwrap_or_default()), delay.as_micros().to_string());
        Statement { sql: self.sql, parameters: [function, request_id, payload, key, delay] }
    }
}

impl<const N: usize> Statement<N> {
    /// The SQL, with the placeholders `$1`, `$2` and so on.
    #[must_use]
    pub fn sql(&self) -> &'static str {
        self.sql
    }

    /// The placeholders' values in order. Bind each as text.
    #[must_use]
    pub fn parameters(&self) -> [&str; N] {
        self.parameters.each_ref().map(String::as_str)
    }

    /// The id that the event will have.
    #[must_use]
    pub fn request_id(&self) -> &str {
        &self.parameters[1]
    }
}
