//! A repository for each aggregate in the table. Every write is a compare-and-swap of whole items, and an unreadable
//! item affects no other.

mod audit;
mod bulk_redelivery;
mod claims;
mod deleted_projects;
mod deliveries;
mod delivery_purge;
mod directory;
mod event_types;
mod external_ids;
mod history;
mod idempotency;
mod log;
mod options;
mod probes;
mod purge;
mod related_deliveries;
mod sealing;
mod slow_queue;
mod stored;
mod tenants;
mod transaction;
mod typed_table;
mod webhooks;

use std::sync::Arc;
use std::time::Duration;

pub use self::audit::{AuditPage, AuditQuery, AuditRepository};
pub use self::bulk_redelivery::BulkRedeliveryRepository;
pub use self::deleted_projects::{EventPartition, PurgeCursor};
pub use self::deliveries::{DeliveryRepository, Snapshot};
pub use self::delivery_purge::DeliveryEvents;
pub use self::event_types::EventTypeRepository;
pub use self::history::{HistoryPage, HistoryRange};
pub use self::idempotency::{IdempotencyRepository, KeyLookup, KeyUsage, UnusedKey};
pub use self::log::{EventLogRepository, LogReader};
pub use self::probes::ProbeRepository;
pub use self::purge::PurgeRepository;
pub use self::related_deliveries::RelatedDeliveries;
pub use self::sealing::{KeyRepository, KeysInUse};
pub use self::slow_queue::{SlowJob, SlowJobRepository};
pub use self::stored::Stored;
pub use self::tenants::{NotificationSettings, TenantRepository};
pub use self::transaction::Transaction;
pub use self::typed_table::BatchInsertion;
pub(crate) use self::typed_table::{TypedTable, get_next_page_start};
pub use self::webhooks::{ScopeContents, WebhookRepository};
use crate::metrics::Metrics;
use crate::ports::{System, Table};
pub use crate::records::{DeliveryRecord, RecordPayload};

#[derive(Clone)]
pub struct Store {
    pub audit: AuditRepository,
    pub bulk_redeliveries: BulkRedeliveryRepository,
    pub deliveries: DeliveryRepository,
    pub event_log: EventLogRepository,
    pub event_types: EventTypeRepository,
    pub idempotency: IdempotencyRepository,
    pub keys: KeyRepository,
    pub probes: ProbeRepository,
    pub purges: PurgeRepository,
    pub slow_jobs: SlowJobRepository,
    pub tenants: TenantRepository,
    pub webhooks: WebhookRepository,
    pub(crate) table: Arc<TypedTable>,
}

impl Store {
    /// The event log is disabled until `with_log` is called.
    pub fn new(table: Arc<dyn Table>, system: Arc<dyn System>, retention: Duration) -> Self {
        let table = Arc::new(TypedTable { raw: table, system, retention, metrics: Metrics::default() });
        let keys = KeyRepository { table: table.clone() };
        let webhooks = WebhookRepository { table: table.clone() };
        let deliveries = DeliveryRepository { table: table.clone(), webhooks: webhooks.clone() };
        Self {
            audit: AuditRepository { table: table.clone(), keys: keys.clone() },
            bulk_redeliveries: BulkRedeliveryRepository { table: table.clone() },
            event_log: EventLogRepository {
                table: table.clone(),
                webhooks: webhooks.clone(),
                log_retention: Duration::ZERO,
            },
            event_types: EventTypeRepository { table: table.clone() },
            idempotency: IdempotencyRepository { table: table.clone(), keys: keys.clone(), webhooks: webhooks.clone() },
            probes: ProbeRepository { table: table.clone() },
            purges: PurgeRepository { table: table.clone(), deliveries: deliveries.clone() },
            slow_jobs: SlowJobRepository { table: table.clone() },
            tenants: TenantRepository { table: table.clone(), webhooks: webhooks.clone() },
            deliveries,
            keys,
            webhooks,
            table,
        }
    }

    pub fn with_log(mut self, log_retention: Duration) -> Self {
        self.event_log.log_retention = log_retention;
        self
    }

    /// The metrics in which the repositories count unreadable items.
    pub fn metrics(&self) -> &Metrics {
        &self.table.metrics
    }
}
