//! What the source holds of one delivery.

use crate::Error;
use crate::finished::Finished;
use crate::headers::Envelope;
use crate::in_hand::{Counted, InHand};
use crate::publisher::{Publisher, Target};
use crate::subscription::Link;
use lapin::BasicProperties;
use lapin::message::Delivery;
use retry_host::QueueMessage;
use std::fmt;
use std::sync::Arc;
use tokio::task::JoinHandle;

pub(crate) type Message = QueueMessage<Receipt>;

/// Names a delivery.
#[derive(Clone)]
pub(crate) struct Tag {
    pub link: Arc<Link>,
    number: u64,
}

impl Tag {
    pub(crate) async fn acknowledge(self) -> Result<(), Error> {
        self.link.acknowledge(self.number).await
    }
}

/// One delivery's channel and tag, and what its copy needs.
pub struct Receipt {
    pub(crate) envelope: Envelope,
    pub(crate) is_acknowledged: bool,
    first_tag: Tag,
    /// Set while it waits only for a destination.
    pub(crate) finished: Option<Arc<Finished>>,
    /// A publish that outlasted the trigger's time limit. The next call waits for it, because a
    /// second publish would make two copies.
    copying: Option<JoinHandle<Result<bool, Error>>>,
    /// `None` once it is finished.
    pub(crate) counted: Option<Counted>,
}

impl Receipt {
    /// Its latest delivery.
    pub(crate) fn tag(&self) -> Tag {
        self.finished.as_ref().map_or_else(|| self.first_tag.clone(), |finished| finished.tag())
    }

    pub(crate) async fn acknowledge(&mut self) -> Result<(), Error> {
        // This is noted first, because shutdown may drop the call after the frame has gone out.
        self.is_acknowledged = true;
        self.tag().acknowledge().await
    }
}

impl fmt::Debug for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receipt").finish_non_exhaustive()
    }
}

/// The message counts in `in_hand` until it is finished or dropped.
pub(crate) fn read(delivery: Delivery, link: &Arc<Link>, in_hand: &InHand) -> Message {
    let first_tag = Tag { link: Arc::clone(link), number: delivery.delivery_tag };
    let (envelope, body) = Envelope::split(delivery, link.frame_max());
    let (id, count, age) = (envelope.id.clone(), envelope.deliveries, envelope.age());
    let is_crowded = envelope.is_crowded;
    let receipt = Receipt {
        envelope,
        is_acknowledged: false,
        first_tag,
        finished: None,
        copying: None,
        counted: Some(in_hand.count_one()),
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
