//! The code of the manual's recipes, word for word.

pub mod answer;
pub mod batch;
pub mod blocking;
pub mod body;
pub mod deadline;
pub mod download;
pub mod endpoints;
pub mod generic;
pub mod handed_back;
pub mod log_in;
pub mod reconnect;
pub mod resume;
