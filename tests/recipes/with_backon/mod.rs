//! The same jobs with backon. They pass the same tests, and leave
//! out what those do not ask for, such as `Retry-After`.

pub mod batch;
pub mod deadline;
pub mod download;
pub mod endpoints;
pub mod generic;
pub mod log_in;
pub mod reconnect;

/// Not counted in any recipe's length.
fn is_transient(error: &reqwest::Error) -> bool {
    error.status().is_none_or(|status| status.is_server_error())
}
