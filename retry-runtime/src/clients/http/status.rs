//! The class of each status code.

use super::headers::Headers;
use super::hint;
use super::quota::quotas;
use crate::class::ErrorClass;

pub(crate) fn class(status: u16, headers: &Headers<'_>) -> ErrorClass {
    let unhinted = match status {
        // The server lacks the method or the HTTP version, and will lack it next time too.
        501 | 505 => return ErrorClass::Permanent,
        // A hint is how a server says that "forbidden" or "too large" holds only for now.
        403 | 413 => ErrorClass::Permanent,
        429 => ErrorClass::Throttled,
        // 529 is in no standard. Some APIs send it for "overloaded".
        503 | 529 => ErrorClass::Overloaded,
        408 | 425 | 500..=599 => ErrorClass::Transient,
        _ => return ErrorClass::Permanent,
    };
    if let Some(wait) = hint::in_headers(headers) {
        return ErrorClass::RetryAfter(wait);
    }
    // A 429 says by itself that a quota is spent. No quota makes a request smaller.
    let spent = quotas(headers).into_iter().filter(|quota| quota.is_spent.unwrap_or(status == 429));
    match spent.map(|quota| quota.reset).max() {
        Some(reset) if status != 413 => reset.map_or(ErrorClass::Throttled, ErrorClass::RetryAfter),
        _ => unhinted,
    }
}
