//! SQS and SNS as destinations for records.

#[cfg(feature = "sns")]
mod sns;
mod sqs;

#[cfg(feature = "sns")]
pub use sns::SnsDestination;
pub use sqs::SqsDestination;
