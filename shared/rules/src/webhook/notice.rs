//! The notifications sent to the publisher, which informs its own users.

use serde::{Deserialize, Serialize};

use super::{DeactivationReason, Webhook};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActivationChange {
    Activated,
    Deactivated(DeactivationReason),
}

impl ActivationChange {
    /// Returns `None` if the activation state of `webhook` still equals `was_active`.
    pub fn from_transition(was_active: bool, webhook: &Webhook) -> Option<Self> {
        let change =
            webhook.deactivation().map_or(Self::Activated, |deactivation| Self::Deactivated(deactivation.reason));
        (webhook.is_active() != was_active).then_some(change)
    }
}
