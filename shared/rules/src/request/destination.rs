//! Where a webhook's requests go, and with which credentials.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::receiver_url::ReceiverUrl;
use super::signing::Secrets;
use crate::secret::Secret;

/// The settings that are stored encrypted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Destination {
    /// `None` for a pull receiver, to which no requests are sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<ReceiverUrl>,
    pub secrets: Secrets,
    pub headers: BTreeMap<String, Secret>,
}
