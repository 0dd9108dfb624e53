//! What SQS and SNS can fail with, without the secrets that their answers may repeat.

use aws_sdk_sqs::error::{ProvideErrorMetadata, SdkError};
use retry_runtime::{Classify, ErrorClass};
use std::fmt;

/// Error codes that are transient although their status is 4xx. The codes for throttling are too,
/// but are matched separately.
const PASSING: [&str; 6] = [
    "ExpiredToken",
    "ExpiredTokenException",
    "OverLimit",
    "RequestExpired",
    "RequestTimeTooSkewed",
    "RequestTimeout",
];

/// How the message of a refused signature begins if only its time is wrong.
const SKEW: [&str; 2] = ["Signature expired", "Signature not yet current"];

/// A call to SQS or SNS failed. The message names the cause and the fix, and holds no secret.
///
/// Its [class](Classify) is permanent if the service refused the call, and transient if the service
/// was busy or could not be reached.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    class: ErrorClass,
}

impl Error {
    pub(crate) fn permanent(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), class: ErrorClass::Permanent }
    }

    pub(crate) fn transient(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), class: ErrorClass::Transient }
    }

    /// `action` is the name of the IAM permission that the call needs.
    pub(crate) fn of_call<E>(action: &str, target: &str, error: &SdkError<E>) -> Self
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        let failed = |cause: &str| format!("{action} on {target:?} failed: {cause}");
        let SdkError::ServiceError(answer) = error else {
            return Self::transient(failed(&retry_host::loggable(error)));
        };
        let status = answer.raw().status().as_u16();
        let code = error.code().unwrap_or("an error without a code");
        let has = |words: &[&str]| words.iter().any(|word| code.contains(word));
        // The SDK reads the service's time from this answer, and signs the next request by that.
        let is_skew =
            error.message().is_some_and(|text| SKEW.iter().any(|skew| text.starts_with(skew)));
        let detail = if is_skew {
            "this machine's clock differs from AWS's; set it"
        } else if has(&["NonExistentQueue", "QueueDoesNotExist"]) || code == "NotFound" {
            "it does not exist; create it, or check its name and the client's region"
        } else if code.to_uppercase().contains("KMS") {
            error.message().unwrap_or_default()
        } else if has(&["AccessDenied", "AuthorizationError"]) {
            "grant this action to the client's role"
        } else if has(&["Signature", "Token", "Security", "UnrecognizedClient", "AccessKey"]) {
            // AWS's own message may quote the request, with its session token.
            "the credentials were not accepted; check the client's keys"
        } else {
            error.message().unwrap_or_default()
        };
        let message = failed(&format!("{code} (status {status}): {detail}"));
        let passes =
            is_skew || has(&["Throttl"]) || PASSING.contains(&code) || matches!(status, 408 | 429);
        if (400..500).contains(&status) && !passes {
            Self::permanent(message)
        } else {
            Self::transient(message)
        }
    }

    pub(crate) fn is_permanent(&self) -> bool {
        self.class == ErrorClass::Permanent
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl Classify for Error {
    fn classify(&self) -> ErrorClass {
        self.class
    }
}

retry_runtime::register_classify!(Error);
