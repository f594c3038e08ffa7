//! The JSON that only the API uses. Webhooks and deliveries are in `taskhook_services::views`.

pub mod health;
pub mod preview;
pub mod pull;
pub mod recovery;
