//! `QueueTrigger` under a paused clock. The connectors' suite runs it against real brokers.

mod broker;
mod crashes;
mod outcomes;
mod receiving;
mod trouble;
