//! What the source holds of one delivery.

use crate::Error;
use crate::finished::Finished;
use crate::headers::Envelope;
use crate::publisher::{Publisher, Target};
use crate::subscription::Link;
use lapin::BasicProperties;
use lapin::message::Delivery;
use retry_host::QueueMessage;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

pub(crate) type Message = QueueMessage<Receipt>;

/// How long a finished message whose delivery was lost waits to be delivered to this worker again.
const REDELIVERY: Duration = Duration::from_secs(5);

/// Names a delivery.
#[derive(Clone)]
pub(crate) struct Tag {
    pub link: Arc<Link>,
    number: u64,
}

/// One delivery's channel and tag, and what its copy needs.
pub struct Receipt {
    pub(crate) envelope: Envelope,
    pub(crate) is_acknowledged: bool,
    /// Whether it is a suspect for which its group is too large.
    pub(crate) is_one_too_many: bool,
    first_tag: Tag,
    /// Set while it waits only for a destination.
    pub(crate) finished: Option<Arc<Finished>>,
    /// A publish that outlasted the trigger's time limit. The next call waits for it, because a
    /// second publish would make two copies.
    copying: Option<JoinHandle<Result<bool, Error>>>,
    _in_hand: TaskTrackerToken,
}

impl Receipt {
    /// Whether it has to be handed back before it runs.
    pub(crate) fn is_unready(&self) -> bool {
        self.is_one_too_many || self.envelope.is_unready()
    }

    /// Its latest delivery.
    pub(crate) fn tag(&self) -> Tag {
        self.finished.as_ref().map_or_else(|| self.first_tag.clone(), |finished| finished.tag())
    }

    pub(crate) async fn acknowledge(&mut self) -> Result<(), Error> {
        if self.finished.is_some() {
            let redelivered = async {
                while !self.tag().link.is_open() {
                    sleep(REDELIVERY / 50).await;
                }
            };
            let _ = timeout(REDELIVERY, redelivered).await;
        }
        // This is noted first, because shutdown may drop the call after the frame has gone out.
        self.is_acknowledged = true;
        let Tag { link, number } = self.tag();
        link.acknowledge(number).await
    }
}

impl fmt::Debug for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receipt").finish_non_exhaustive()
    }
}

/// The message counts in `in_hand` until it is dropped.
pub(crate) fn read(delivery: Delivery, link: &Arc<Link>, in_hand: &TaskTracker) -> Message {
    let first_tag = Tag { link: Arc::clone(link), number: delivery.delivery_tag };
    let (envelope, body) = Envelope::split(delivery, link.frame_max());
    let (id, count, age) = (envelope.id.clone(), envelope.deliveries, envelope.age());
    let is_crowded = envelope.is_crowded;
    let receipt = Receipt {
        envelope,
        is_acknowledged: false,
        is_one_too_many: false,
        first_tag,
        finished: None,
        copying: None,
        _in_hand: in_hand.token(),
    };
    let message = QueueMessage::new(id, body, count, receipt).with_age(age);
    if is_crowded {
        let cause = "the message's headers leave no room for a retry count; keep them 6 KiB under the broker's `frame_max`";
        return message.with_decoding_error(cause);
    }
    message
}

/// Returns whether the target took the copy.
pub(crate) async fn copy(
    message: &mut Message,
    publisher: &Arc<Publisher>,
    target: Target,
    properties: BasicProperties,
) -> Result<bool, Error> {
    if !message.receipt().tag().link.is_open() {
        return Err(Link::lost());
    }
    let (publisher, body) = (Arc::clone(publisher), message.body().to_vec());
    let copying = &mut message.receipt_mut().copying;
    let publish = async move { publisher.publish(&target, &body, properties).await };
    let copied = copying.get_or_insert_with(|| tokio::spawn(publish)).await;
    *copying = None;
    copied.map_err(Error::transient)?
}
