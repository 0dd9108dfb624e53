//! What a source of this crate reports as an error although it goes on by itself. The trigger tells
//! the operator, and does not back off.

use std::fmt;

#[derive(Debug)]
#[cfg_attr(not(feature = "kafka"), expect(dead_code))]
pub(super) enum Notice {
    /// The client recovers from this.
    Trouble(String),
    /// The feed dropped up to this many events before they were read.
    Skipped(u64),
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Trouble(cause) => f.write_str(cause),
            Self::Skipped(events) => {
                write!(f, "up to {events} events were dropped before they were read")
            }
        }
    }
}

impl std::error::Error for Notice {}
