//! Applies an erasure, cancellation, deletion or edit within 5 s to every HTTP request of an attempt.
//!
//! A request can start long after its attempt did: after a token request, a 401, a slow connect or a broken pooled
//! connection. The webhook and the delivery are then read again, and the request is sent only if neither has changed.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use taskhook_rules::delivery::Delivery;
use taskhook_rules::ids::DeliveryId;
use taskhook_rules::time::Time;
use taskhook_rules::webhook::Webhook;
use taskhook_services::ports::System;
use taskhook_services::store::DeliveryRepository;
use taskhook_services::{Error, Result, Services};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::{DueAttempt, Target};
use crate::transport::Precondition;

/// The maximum age of the read on which a request is based.
pub const MAX_READ_AGE: Duration = Duration::from_secs(4);
/// A slower read defers the attempt, so that a slow table is not recorded as the receiver's timeout.
const READ_TIMEOUT: Duration = Duration::from_secs(1);

/// Fails with [`Error::StaleRead`], after which the attempt is admitted again from the current state.
pub struct FreshnessCheck {
    deliveries: DeliveryRepository,
    system: Arc<dyn System>,
    target: Arc<Target>,
    delivery_id: DeliveryId,
    is_test: bool,
    /// `None` if the delivery had no record in the table yet.
    stored_delivery: Option<Delivery>,
    read_at: Mutex<Time>,
}

impl FreshnessCheck {
    pub fn new(services: &Services, due: &DueAttempt) -> Self {
        Self {
            deliveries: services.store.deliveries.clone(),
            system: services.system.clone(),
            target: due.target.clone(),
            delivery_id: due.id(),
            is_test: due.record.delivery.is_test,
            stored_delivery: due.record.is_in_table().then(|| due.record.delivery.clone()),
            read_at: Mutex::new(due.target.read_at),
        }
    }

    fn is_webhook_unchanged(&self, current: &Webhook, now: Time) -> bool {
        let original = &self.target.webhook;
        current.is_readable()
            && current.settings == original.settings
            && current.destination == original.destination
            && current.options == original.options
            && current.activated_at() == original.activated_at()
            && (self.is_test || !current.responsiveness.is_backing_off(now))
    }
}

#[async_trait]
impl Precondition for FreshnessCheck {
    async fn check(&self) -> Result<()> {
        let mut read_at = self.read_at.lock().await;
        if self.system.now() <= *read_at + MAX_READ_AGE {
            return Ok(());
        }
        let (key, id) = (self.target.webhook.key, self.delivery_id);
        let snapshot = timeout(READ_TIMEOUT, self.deliveries.read_snapshot(&[key], &[(key, id)]))
            .await
            .or(Err(Error::StaleRead))??;
        let is_unchanged =
            snapshot.get_webhook(key)?.is_some_and(|current| self.is_webhook_unchanged(&current, snapshot.taken_at))
                && snapshot.get_delivery_record(key, id)?.map(|row| row.value.delivery) == self.stored_delivery;
        if !is_unchanged {
            return Err(Error::StaleRead);
        }
        *read_at = snapshot.taken_at;
        Ok(())
    }
}
