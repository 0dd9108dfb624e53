//! The class of each status code.

use super::headers::Headers;
use super::quota::quotas;
use super::{advice, hint};
use crate::class::ErrorClass;

pub(crate) fn class(status: u16, headers: &Headers<'_>) -> ErrorClass {
    let should_retry = advice::should_retry(headers);
    let unhinted = match status {
        _ if should_retry == Some(false) => return ErrorClass::Permanent,
        429 => ErrorClass::Throttled,
        _ if advice::is_amazon_throttle(headers) => ErrorClass::Throttled,
        // 529 is in no standard. Some APIs send it for "overloaded".
        503 | 529 => ErrorClass::Overloaded,
        _ if should_retry == Some(true) => ErrorClass::Transient,
        // The server lacks the method or the HTTP version, and will lack it next time too.
        501 | 505 => return ErrorClass::Permanent,
        // A hint is how a server says that "forbidden" or "too large" holds only for now.
        403 | 413 => ErrorClass::Permanent,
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
