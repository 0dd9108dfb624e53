//! `QueueTrigger` under a paused clock. The connectors' suite runs it against real brokers.

mod broker;
mod outcomes;
mod receiving;
mod trouble;
