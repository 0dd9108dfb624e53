//! Headers in which a server says outright whether a request should be sent again.

use super::headers::Headers;

/// The errors that AWS's SDKs take for a throttle. Most come with status 400.
const AMAZON_THROTTLES: &str = "BandwidthLimitExceeded EC2ThrottledException LimitExceededException \
    PriorRequestNotComplete ProvisionedThroughputExceededException RequestLimitExceeded \
    RequestThrottled RequestThrottledException SlowDown ThrottledException Throttling \
    ThrottlingException TooManyRequestsException TransactionInProgressException";

/// What `x-should-retry` or Stripe's form of it says. If two disagree, the no counts.
pub(super) fn should_retry(headers: &Headers<'_>) -> Option<bool> {
    let values = headers.all("x-should-retry").chain(headers.all("stripe-should-retry"));
    values.filter_map(|value| value.to_ascii_lowercase().parse().ok()).min()
}

pub(super) fn is_amazon_throttle(headers: &Headers<'_>) -> bool {
    // The name may stand in `namespace#Name:http://..`.
    let mut words = headers.all("x-amzn-errortype").flat_map(|value| value.split(['#', ':']));
    words.any(|word| AMAZON_THROTTLES.split(' ').any(|throttle| throttle == word))
}
