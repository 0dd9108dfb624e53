//! What the broker can fail with.

use lapin::ErrorKind;
use retry_runtime::{Classify, ErrorClass};
use std::fmt;

// AMQP's reply codes.
const ACCESS_REFUSED: u16 = 403;
const NOT_FOUND: u16 = 404;
const PRECONDITION_FAILED: u16 = 406;
const NOT_ALLOWED: u16 = 530;

/// A setting is wrong, or a call to RabbitMQ failed. The message names the cause and the fix, and
/// holds no password.
///
/// Its [class](Classify) is permanent if the broker refused the call, and transient if the broker
/// could not be reached.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    class: ErrorClass,
    is_missing_queue: bool,
}

impl Error {
    pub(crate) fn permanent(message: impl fmt::Display) -> Self {
        Self { class: ErrorClass::Permanent, ..Self::transient(message) }
    }

    pub(crate) fn transient(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), class: ErrorClass::Transient, is_missing_queue: false }
    }

    pub(crate) fn is_permanent(&self) -> bool {
        self.class == ErrorClass::Permanent
    }

    pub(crate) fn is_missing_queue(&self) -> bool {
        self.is_missing_queue
    }

    /// The error of a failed call. `action` completes the message "cannot ...", as in "connect".
    pub(crate) fn of_call(action: &str, error: &lapin::Error) -> Self {
        match error.kind() {
            // This is permanent, because a new connection would get the same message again, until
            // the queue's delivery limit dropped it and all the messages that were sent with it.
            ErrorKind::ParsingError(_) => {
                return Self::permanent(format_args!(
                    "cannot {action}: the broker sent what lapin cannot read, such as a message with an id or a header's name that is not UTF-8; take that message out of the queue"
                ));
            }
            ErrorKind::SerialisationError(cause) => {
                return Self::permanent(format_args!("cannot {action}: {cause}"));
            }
            _ => {}
        }
        let ErrorKind::ProtocolError(refusal) = error.kind() else {
            return Self::transient(format_args!(
                "cannot {action}: {}",
                retry_host::loggable(error)
            ));
        };
        let text = refusal.get_message().as_str();
        let refused = |fix| Self::permanent(format_args!("cannot {action}: {text}; {fix}"));
        match refusal.get_id() {
            // A queue whose node is down also gives "not found", but with another text, and that is
            // transient.
            NOT_FOUND if text.contains("no queue") => {
                Self { is_missing_queue: true, ..refused("declare the queue, or check its name") }
            }
            // During a failover the last consumer may hold an exclusive queue a little longer.
            ACCESS_REFUSED if !text.contains("exclusive use") => {
                refused("check the user, the password and that user's permissions")
            }
            NOT_ALLOWED if !text.contains("limit") => {
                refused("check the virtual host, which is written %2f in a URL if it is \"/\"")
            }
            // The broker also closes a channel so when its `consumer_timeout` has passed.
            PRECONDITION_FAILED if !text.contains("timed out") => {
                refused("check the queue's settings")
            }
            _ => Self::transient(format_args!("cannot {action}: {text}")),
        }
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
