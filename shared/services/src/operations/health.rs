//! Reads the statistics from which a webhook's health is computed.

use std::time::Duration;

use taskhook_rules::delivery::Status;
use taskhook_rules::delivery::health::{self, DeliveryStatistics, HealthIndicators, HealthState};
use taskhook_rules::ids::DeliveryId;
use taskhook_rules::webhook::Webhook;
use tokio::time::Instant;

use super::bulk_redelivery::BulkRedeliveries;
use crate::ports::Order;
use crate::store::HistoryRange;
use crate::{Result, Services};

/// Covers a week of a low-volume webhook, so that few older records are read.
const FIRST_PAGE_SIZE: usize = 100;
const LATER_PAGE_SIZE: usize = 500;
/// No history read starts after this long, so that large records or a slow table cannot exhaust the API's timeout.
const STATISTICS_TIMEOUT: Duration = Duration::from_secs(4);
const PENDING_READ_LIMIT: u32 = 100;

pub struct HealthReport {
    pub state: HealthState,
    pub statistics: DeliveryStatistics,
}

#[derive(Clone, Copy)]
pub struct HealthReader<'a> {
    pub services: &'a Services,
    pub webhook: &'a Webhook,
}

impl HealthReader<'_> {
    pub async fn build_report(self) -> Result<HealthReport> {
        let statistics = self.collect_statistics(|_| false).await?;
        Ok(HealthReport { state: self.compute_state(statistics.indicators).await?, statistics })
    }

    /// Computes only the state, which requires reading the history only back to the newest success.
    pub async fn get_state(self) -> Result<HealthState> {
        let statistics = self.collect_statistics(|statistics| statistics.indicators.has_success).await?;
        self.compute_state(statistics.indicators).await
    }

    async fn collect_statistics(self, is_enough: impl Fn(&DeliveryStatistics) -> bool) -> Result<DeliveryStatistics> {
        let mut statistics = DeliveryStatistics::new(self.webhook, self.services.now());
        let mut range = HistoryRange { webhook: self.webhook.key, ids: DeliveryId::ALL, order: Order::Descending };
        let (mut read_size, deadline) = (FIRST_PAGE_SIZE, Instant::now() + STATISTICS_TIMEOUT);
        while statistics.count_remaining() > 0 && !is_enough(&statistics) {
            let page = self
                .services
                .store
                .deliveries
                .list_deliveries(&range, read_size.min(statistics.count_remaining()) as u32)
                .await?;
            page.records.iter().for_each(|record| statistics.add_delivery(&record.delivery));
            let Some(rest) = page.rest else { break };
            if Instant::now() >= deadline {
                statistics.truncate_period(rest.ids.end().created_at());
                break;
            }
            range = rest;
            read_size = LATER_PAGE_SIZE;
        }
        Ok(statistics)
    }

    /// A backlog may be older than the statistics cover. It is queried only if it would change the state.
    async fn compute_state(self, indicators: HealthIndicators) -> Result<HealthState> {
        let state = health::compute_state(self.webhook, indicators);
        let state_if_behind = health::compute_state(self.webhook, HealthIndicators { has_backlog: true, ..indicators });
        if state != state_if_behind && self.is_behind().await? {
            return Ok(state_if_behind);
        }
        Ok(state)
    }

    async fn is_behind(self) -> Result<bool> {
        let Self { services, webhook } = self;
        let oldest_first = HistoryRange { webhook: webhook.key, ids: DeliveryId::ALL, order: Order::Ascending };
        let pending =
            services.store.deliveries.list_by_status(&oldest_first, Status::Pending, PENDING_READ_LIMIT).await?;
        let now = services.now();
        if pending.records.iter().any(|record| health::is_late(&record.delivery, now)) {
            return Ok(true);
        }
        // Deliveries that a replay has yet to send do not count as missed.
        let recovery = services
            .store
            .bulk_redeliveries
            .get_latest(webhook.key)
            .await?
            .filter(|bulk_redelivery| bulk_redelivery.replay.is_none());
        Ok(BulkRedeliveries { services, webhook }.count_waiting(recovery.as_deref(), 1).await?.count > 0)
    }
}
