//! `retry-host`: the invoker, the timer, and the queue and stream triggers.

mod classes;
mod clock;
mod conformance;
mod crashes;
mod destinations;
#[cfg(feature = "postgres")]
mod failover;
mod failures;
#[cfg(feature = "postgres")]
mod freezes;
mod guards;
mod intake;
mod isolation;
#[cfg(feature = "kafka")]
mod kafka;
mod late;
mod leases;
mod limits;
mod operating;
mod payloads;
mod place;
#[cfg(feature = "postgres")]
mod postgres;
mod printing;
mod queue;
mod queue_trigger;
mod repeats;
mod replicas;
mod rules;
mod schedules;
mod secrets;
mod shutdown;
mod sources;
mod stored;
mod stream;
mod telemetry;
mod timer;
mod timer_records;
mod timer_trouble;
mod transactions;

use testlog as log;
