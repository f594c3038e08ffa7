//! Multi-step operations on the store and the queues that more than one function needs.

pub mod body;
pub mod bulk_redelivery;
pub mod change;
mod dead_letters;
mod delivery_erasure;
mod delivery_purge;
pub mod erasure;
pub mod event_erasure;
pub mod health;
pub mod key_ring;
pub mod search;
