//! Builds outgoing HTTP requests, and interprets their responses.

pub mod attempt;
pub mod explain;
pub mod guard;
pub mod headers;
pub mod interpretation;
pub mod location;
pub mod masking;
pub mod oauth;
pub mod receiver_url;
pub mod rejection;
pub mod response;
pub mod retry_after;
pub mod signing;
pub mod template;
pub mod tls;

mod compression;
mod destination;
mod format;
mod options;

pub use destination::Destination;
pub use format::Format;
pub use options::{OptionsId, SendOptions};
