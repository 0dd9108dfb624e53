//! An event as SQL, for the caller's own transaction.

use crate::json;
use crate::store::NewEvent;
use std::sync::Arc;

/// The `INSERT` from [`statement`](crate::Queue::statement). Any driver can run it. Each run adds
/// an event with this request id, so commit it once.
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
pub struct Statement {
    sql: &'static str,
    function: Arc<str>,
    request_id: String,
    payload: String,
}

impl Statement {
    pub(super) fn new(sql: &'static str, function: Arc<str>, event: NewEvent) -> Self {
        let payload = json::escaped(String::from_utf8_lossy(&event.payload).into_owned());
        Self { sql, function, request_id: event.request_id, payload }
    }

    /// The SQL, with the placeholders `$1`, `$2` and `$3`.
    #[must_use]
    pub fn sql(&self) -> &'static str {
        self.sql
    }

    /// The placeholders' values in order. Bind each as text.
    #[must_use]
    pub fn parameters(&self) -> [&str; 3] {
        [&self.function, &self.request_id, &self.payload]
    }

    /// The id that the event will have.
    #[must_use]
    pub fn request_id(&self) -> &str {
        &self.request_id
    }
}
