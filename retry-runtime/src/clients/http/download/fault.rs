//! Why a download cannot go on with an answer, or at all.

use crate::class::ErrorClass;
use crate::clients::http::error::HttpError;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    OwnRange,
    StreamedBody,
    BadVersion,
    NoFile(u16),
    Changed,
    Shorter { length: u64, offset: u64 },
    NoVersion,
    Elsewhere,
    Compressed,
    UnusablePart,
    Gap { first: u64, offset: u64 },
    Overrun { end: u64 },
    EndedEarly { offset: u64 },
    Over,
}

impl From<Fault> for HttpError {
    fn from(fault: Fault) -> Self {
        let class = match fault {
            Fault::UnusablePart
            | Fault::Gap { .. }
            | Fault::Overrun { .. }
            | Fault::EndedEarly { .. } => ErrorClass::Transient,
            _ => ErrorClass::Permanent,
        };
        Self::new(class, None, fault)
    }
}

impl HttpError {
    /// Whether a [`Download`](crate::Download) ended because the bytes so far are not the start of
    /// the file that the server has now, or are from an earlier run at another URL. Throw them away, and begin again.
    #[must_use]
    pub fn is_file_changed(&self) -> bool {
        matches!(self.made_from(), Some(Fault::Changed | Fault::Shorter { .. } | Fault::Elsewhere))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const AGAIN: &str = "download it again from the start";
        match self {
            Self::OwnRange => f.write_str(
                "the request has a Range or If-Range header, which a download sets itself; use `starting_at`",
            ),
            Self::StreamedBody => {
                f.write_str("the request's body is a stream, which cannot be sent again; give it bytes")
            }
            Self::BadVersion => f.write_str(
                "the version is neither a strong ETag, with its quotes, nor an HTTP date; give what `Download::version` gave",
            ),
            Self::NoFile(status) => write!(f, "the server answered with status {status}, not with a file"),
            Self::Changed => write!(f, "the file has changed on the server; {AGAIN}"),
            Self::Shorter { length, offset } => {
                write!(f, "the file has {length} bytes, but the download is at byte {offset}; {AGAIN}")
            }
            Self::NoVersion => {
                write!(f, "the server does not say whether the file is still the same version; {AGAIN}")
            }
            Self::Elsewhere => write!(f, "the file now comes from another URL than the bytes so far; {AGAIN}"),
            Self::Compressed => {
                write!(f, "the server compresses the file, so an offset means nothing; {AGAIN}")
            }
            Self::UnusablePart => f.write_str(
                "the server sent a part in place of the file, and its headers do not show where it belongs",
            ),
            Self::Gap { first, offset } => {
                write!(f, "the server sent a part from byte {first}, but the download is at byte {offset}")
            }
            Self::Overrun { end } => write!(f, "the body goes on past its stated end at byte {end}"),
            Self::EndedEarly { offset } => {
                write!(f, "the body ended early, and brought nothing after byte {offset}")
            }
            Self::Over => f.write_str("the download has already failed"),
        }
    }
}

impl std::error::Error for Fault {}
