//! The JSON that the API returns and the operator exports. It is separate from the stored formats, so that each can
//! change independently.

pub mod delivery;
pub mod event;
pub mod webhook;
