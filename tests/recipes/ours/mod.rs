//! The code of the manual's recipes, word for word.

pub mod answer;
pub mod batch;
pub mod deadline;
pub mod download;
pub mod endpoints;
pub mod generic;
pub mod log_in;
pub mod reconnect;
pub mod resume;
