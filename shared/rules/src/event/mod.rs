//! Incoming events: parsing, the catalog of event types, and matching against subscriptions and filters.

pub mod catalog;
pub mod filter;
pub mod incoming;
pub mod payload;
pub mod subscription;

mod name;

pub use name::EventName;
