//! Taskhook's business rules. Nothing here does I/O or reads a clock: functions that depend on time take `now`.
//!
//! The top-level files define shared types. Each directory may import from those, and from the directories listed
//! before it: `event`, `request`, `webhook`, `delivery`, `log`.

pub mod clock;
pub mod idempotency;
pub mod ids;
pub mod json;
pub mod locale;
pub mod sealing;
pub mod secret;
pub mod time;
pub mod unknown_fields;

pub mod delivery;
pub mod event;
pub mod log;
pub mod request;
pub mod webhook;
