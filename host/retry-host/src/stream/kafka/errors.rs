//! Gives each of the client's errors an outcome: the client recovers, or the trigger stops.

use crate::BoxError;
use crate::stream::notice::Notice;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use retry_runtime::ClassifyExt;
use std::cell::Cell;
use std::fmt::Display;
use std::time::{Duration, Instant};

/// The client repeats some errors many times a second.
const REPORT_EVERY: Duration = Duration::from_secs(1);

const RAISE_THE_LIMIT: &str = "raise `receive.message.max.bytes`";

thread_local! {
    /// The explanation of the last error. A poll returns only the error's code, but just before
    /// that the client passes the explanation to `Group::error`, which stores it here.
    static REASON: Cell<String> = const { Cell::new(String::new()) };
}

pub(super) fn note_reason(reason: &str) {
    REASON.set(reason.to_owned());
}

pub(super) fn fatal(cause: impl Display) -> BoxError {
    let Err(error) = Err::<std::convert::Infallible, _>(cause.to_string()).permanent();
    error.into()
}

pub(super) fn passing(cause: impl Display) -> BoxError {
    Notice::Trouble(cause.to_string()).into()
}

/// What to do about an error after which the client would stall or skip events. After any other it
/// tries again by itself, as it does for lost connections, failed logins and missing topics.
fn remedy(error: &KafkaError) -> Option<&'static str> {
    Some(match error.rdkafka_error_code()? {
        // The client moves on past messages that it cannot decode.
        Code::BadCompression
        | Code::BadMessage
        | Code::NotImplemented
        | Code::CriticalSystemResource
        | Code::UnsupportedCompressionType => {
            "a message cannot be decoded; check its producer, and move the group's offset past it"
        }
        Code::MessageSizeTooLarge => RAISE_THE_LIMIT,
        Code::AutoOffsetReset => "set the group's offset, or change `auto.offset.reset`",
        // The client reports these once, and then waits in silence.
        Code::TopicAuthorizationFailed | Code::GroupAuthorizationFailed => {
            "let this user read the topic and the group"
        }
        Code::InvalidTopic
        | Code::InvalidGroupId
        | Code::InvalidSessionTimeout
        | Code::InconsistentGroupProtocol => "check the topics' names and the group's settings",
        Code::Fatal | Code::FencedInstanceId => "start a new trigger",
        _ if matches!(error, KafkaError::MessageConsumptionFatal(_)) => "start a new trigger",
        _ => return None,
    })
}

/// An error of a request of our own, as [`fatal`] or [`passing`].
pub(super) fn of_request(what: impl Display, error: &KafkaError) -> BoxError {
    match remedy(error) {
        Some(remedy) => fatal(format_args!("{what}: {error}; {remedy}")),
        None => passing(format_args!("{what}: {error}")),
    }
}

/// Whether a commit came between two steps of a rebalance. A moment later it will be taken.
pub(super) fn is_rebalancing(error: &BoxError) -> bool {
    let code = error.downcast_ref().and_then(KafkaError::rdkafka_error_code);
    matches!(
        code,
        Some(Code::RebalanceInProgress | Code::IllegalGeneration | Code::StaleMemberEpoch)
    )
}

/// The errors from polling one queue.
#[derive(Default)]
pub(super) struct Polled {
    recently_reported: Vec<(Option<Code>, Instant)>,
}

impl Polled {
    /// `None` if the client recovers, and an error with this code has just been reported.
    pub(super) fn outcome(&mut self, error: &KafkaError) -> Option<BoxError> {
        let reason = REASON.take();
        // The client calls a response that is too large a bad message, and nobody should skip that one.
        let is_too_large = reason.contains("receive.message.max.bytes");
        if let Some(remedy) = is_too_large.then_some(RAISE_THE_LIMIT).or_else(|| remedy(error)) {
            return Some(fatal(format_args!("{error}: {reason}; {remedy}")));
        }
        let code = error.rdkafka_error_code();
        self.recently_reported.retain(|(_, time)| time.elapsed() < REPORT_EVERY);
        self.recently_reported.iter().all(|(other, _)| *other != code).then(|| {
            self.recently_reported.push((code, Instant::now()));
            passing(format_args!("{error}: {reason}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use KafkaError::{MessageConsumption, MessageConsumptionFatal};

    #[test]
    fn an_error_that_stops_the_trigger_names_its_reason_and_its_remedy() {
        for (error, advice) in [
            (MessageConsumption(Code::BadCompression), "move the group's offset past it"),
            (MessageConsumption(Code::MessageSizeTooLarge), "receive.message.max.bytes"),
            (MessageConsumption(Code::AutoOffsetReset), "auto.offset.reset"),
            (MessageConsumption(Code::GroupAuthorizationFailed), "let this user read"),
            (MessageConsumption(Code::InvalidGroupId), "check the topics' names"),
            (MessageConsumption(Code::FencedInstanceId), "start a new trigger"),
            (MessageConsumptionFatal(Code::Unknown), "start a new trigger"),
        ] {
            note_reason("the reason");
            let text = Polled::default().outcome(&error).unwrap().to_string();
            assert!(text.contains("the reason") && text.contains(advice), "{text}");
        }
    }

    #[test]
    fn a_passing_error_is_reported_again_only_after_a_pause() {
        let mut polled = Polled::default();
        let is_reported = |polled: &mut Polled, code| {
            polled.outcome(&MessageConsumption(code)).is_some_and(|error| error.is::<Notice>())
        };
        assert!(is_reported(&mut polled, Code::AllBrokersDown));
        // A time that is still to come never runs out, however slow this machine is.
        polled.recently_reported[0].1 += Duration::from_secs(3600);
        assert!(!is_reported(&mut polled, Code::AllBrokersDown));
        assert!(is_reported(&mut polled, Code::UnknownTopic));
        polled.recently_reported[0].1 = Instant::now().checked_sub(REPORT_EVERY).unwrap();
        assert!(is_reported(&mut polled, Code::AllBrokersDown));
    }
}
