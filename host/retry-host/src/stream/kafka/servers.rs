//! Gives the client its bootstrap servers again when it has forgotten them.
//!
//! The last broker to shut down answers for a moment that the cluster has no brokers. librdkafka then
//! drops every address that it has, and never connects again:
//! <https://github.com/confluentinc/librdkafka/issues/5301>.
#![expect(unsafe_code, reason = "rdkafka has no safe form of these two calls")]

use super::group::Member;
use rdkafka::bindings::{rd_kafka_brokers_add, rd_kafka_controllerid};
use rdkafka::consumer::Consumer;
use std::ffi::CStr;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

/// Runs `work` while another thread watches the client. `work` cannot do that itself, because a
/// commit blocks it for as long as the client has no broker.
pub(super) fn kept_known(member: &Member, servers: &CStr, work: impl FnOnce()) {
    std::thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            let mut misses = 0_u64;
            while ended.recv_timeout(BETWEEN_LOOKS) == Err(RecvTimeoutError::Timeout) {
                misses = if has_heard_of_a_broker(member) { 0 } else { misses + 1 };
                // The client keeps a copy of each list that it is given, so this gets ever rarer.
                if misses.is_power_of_two() {
                    add(member, servers);
                }
            }
        });
        work();
    });
}

/// An answer without brokers names no controller. This reads the last answer, and sends nothing.
fn has_heard_of_a_broker(member: &Member) -> bool {
    // SAFETY: the handle lives as long as `member`, and librdkafka allows the call on any thread.
    unsafe { rd_kafka_controllerid(member.client().native_ptr(), 0) != -1 }
}

/// It does no harm to a client that has the servers already.
fn add(member: &Member, servers: &CStr) {
    // SAFETY: as above, and the call copies `servers`, which ends in a NUL.
    unsafe { rd_kafka_brokers_add(member.client().native_ptr(), servers.as_ptr()) };
}
