//! Applies a validated edit or toggle to a webhook.

use super::edit::{Toggle, WebhookValues};
use super::{ActivationState, DeactivationReason, Webhook};
use crate::request::SendOptions;
use crate::sealing::{Nonce, SealingKey, WrongKey};
use crate::time::Time;

impl Webhook {
    /// Decrypts the webhook's writable values. `options` must be the options that `self.options` refers to.
    pub fn open_values(&self, key: &SealingKey, options: SendOptions) -> Result<WebhookValues, WrongKey> {
        let destination = key.open(&self.destination, self.key.id)?;
        Ok(WebhookValues { settings: self.settings.clone(), destination, options, is_active: self.is_active() })
    }

    /// Applies `new`, except for its options, which are stored in a separate item that the caller must replace.
    pub fn apply_edit(
        &mut self,
        new: &WebhookValues,
        key: &SealingKey,
        nonce: Nonce,
        now: Time,
    ) -> Result<(), WrongKey> {
        let old = key.open(&self.destination, self.key.id)?;
        let urls = old.url.as_ref().zip(new.destination.url.as_ref());
        if urls.is_some_and(|(old, new)| !new.is_equivalent_to(old)) {
            self.change_url(now);
        }
        if new.destination != old {
            self.destination = key.reseal(&self.destination, &new.destination, self.key.id, nonce)?;
        }
        self.settings = new.settings.clone();
        self.set_active(new.is_active, now);
        self.updated_at = now;
        Ok(())
    }

    pub fn apply_toggle(&mut self, toggle: Toggle, now: Time) {
        let state_before = self.state;
        self.set_active(toggle.is_active, now);
        if let Some(hold) = toggle.hold {
            self.set_holding(hold, now);
        }
        // Once the owner changes a paused webhook's state, the operator's `resume` no longer applies to it.
        if self.state != state_before {
            self.set_paused_by_operator(false);
        }
    }

    /// Deactivates the webhook and holds its events. An inactive webhook is left unchanged.
    pub fn pause_for_operator(&mut self, now: Time) {
        if self.is_active() {
            self.apply_toggle(Toggle { is_active: false, hold: Some(true) }, now);
            self.set_paused_by_operator(true);
        }
    }

    pub fn is_paused_by_operator(&self) -> bool {
        self.deactivation().is_some_and(|deactivation| deactivation.paused_by_operator)
    }

    /// Returns the deactivation time if the webhook is inactive because of failures.
    pub fn get_failure_deactivation_time(&self) -> Option<Time> {
        self.deactivation()
            .filter(|deactivation| deactivation.reason == DeactivationReason::Failures)
            .map(|deactivation| deactivation.since)
    }

    /// Whether the operator's `resume` activates the webhook: the operator paused it, or failures deactivated it at or
    /// after `deactivated_since`.
    pub fn is_resumable(&self, deactivated_since: Option<Time>) -> bool {
        let has_failed_since = |since| self.get_failure_deactivation_time().is_some_and(|at| at >= since);
        self.is_paused_by_operator() || deactivated_since.is_some_and(has_failed_since)
    }

    /// Records a URL change, and resets the receiver state, which describes the old URL.
    pub(crate) fn change_url(&mut self, now: Time) {
        self.url_changed_at = Some(now);
        self.reset_receiver_state(now);
    }

    /// Resets the health and `retry_after`. Keeps `slow_at`, so that an edit cannot move a slow receiver to the fast
    /// queue.
    pub(super) fn reset_receiver_state(&mut self, now: Time) {
        self.health.reset(now);
        self.responsiveness.retry_after = None;
    }

    fn set_paused_by_operator(&mut self, is_paused: bool) {
        if let ActivationState::Inactive(deactivation) = &mut self.state {
            deactivation.paused_by_operator = is_paused;
        }
    }
}
