//! `every_fault`, `leave_alone` and `inject`.

mod forms;
mod inject;
mod injected_types;
mod layers;
mod messages;
mod mistakes;
mod notes;
mod options;
mod places;
mod random;
mod reach;
mod trace;
