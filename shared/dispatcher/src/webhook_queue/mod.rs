//! The worker that processes a webhook queue.

pub mod worker;

mod reader;
