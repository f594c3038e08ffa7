//! A deleted project's events in a tenant's own history and log. They lie among those of its other projects, so a scan
//! finds them. Until they are purged, reads omit its log entries and its ended deliveries.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use taskhook_rules::delivery::project_deletion::ProjectDeletion;
use taskhook_rules::event::incoming::extract_project_id;
use taskhook_rules::idempotency::StoredResponse;
use taskhook_rules::ids::{LogId, ProjectId, Scope, TenantId, WebhookId, WebhookKey};
use taskhook_rules::log::LoggedEvent;
use taskhook_rules::sealing::{Sealed, SealingKey};
use taskhook_rules::time::Time;

use super::{
    DeliveryEvents, DeliveryRecord, DeliveryRepository, PurgeRepository, Stored, WebhookRepository, get_next_page_start,
};
use crate::ports::{Order, Query};
use crate::records::delivery::ExternalPayload;
use crate::{Result, keys};

const PAGE_SIZE: u32 = 250;

/// A key range in which a tenant stores events. Jobs carry the serialized names, which are therefore permanent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventPartition {
    Log,
    History(WebhookId),
    /// Scanned separately, because a crash can leave a payload that has no delivery record.
    #[serde(rename = "long_payloads")]
    ExternalPayloads(WebhookId),
    #[serde(rename = "answers")]
    StoredResponses(WebhookId),
}

/// The progress of the purge of one partition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PurgeCursor {
    #[serde(rename = "shelf")]
    pub partition: EventPartition,
    /// The lowest remaining sort key. `None` at the start.
    pub from: Option<String>,
}

impl WebhookRepository {
    /// The deleted ones among `projects`. It takes one call, or none if `projects` is empty.
    pub async fn get_project_deletions(
        &self,
        projects: BTreeSet<ProjectId>,
    ) -> Result<BTreeMap<ProjectId, ProjectDeletion>> {
        if projects.is_empty() {
            return Ok(BTreeMap::new());
        }
        let marker_key = |project: &ProjectId| keys::build_deletion_marker_key((*project).into());
        let mut markers = self.table.get_items(projects.iter().map(marker_key).collect()).await?;
        let get_deletion = |project: ProjectId| {
            // An unreadable marker counts as an old one, so its project's deliveries are purged.
            let deleted_at = self.table.decode_item_or_report::<Time>(markers.remove(&marker_key(&project))?);
            Some((project, ProjectDeletion { deleted_at: deleted_at.map(|time| time.value).unwrap_or_default() }))
        };
        Ok(projects.into_iter().filter_map(get_deletion).collect())
    }
}

impl DeliveryRepository {
    pub(super) async fn exclude_deleted_projects(
        &self,
        webhook: WebhookKey,
        mut records: Vec<Stored<DeliveryRecord>>,
    ) -> Result<Vec<Stored<DeliveryRecord>>> {
        // A project's own webhooks are deleted with the project.
        if webhook.project.is_none() {
            let projects = records.iter().filter_map(|record| record.delivery.project).collect();
            let (deletions, now) = (self.webhooks.get_project_deletions(projects).await?, self.table.now());
            records.retain(|record| {
                let deletion = record.delivery.project.and_then(|project| deletions.get(&project));
                deletion.is_none_or(|deletion| deletion.is_visible(&record.delivery, now))
            });
        }
        Ok(records)
    }
}

impl PurgeRepository {
    /// Scans one page of a partition, and deletes the project's log entries and stored responses. Its deliveries may
    /// not have ended, so those are returned, with the cursor of the next page if there is one.
    pub async fn purge_project_page(
        &self,
        tenant: TenantId,
        project: ProjectId,
        PurgeCursor { partition: event_partition, from }: PurgeCursor,
        key: &SealingKey,
    ) -> Result<(DeliveryEvents, Option<PurgeCursor>)> {
        let all_keys = "0".to_owned()..="~".to_owned();
        let (partition, full_range) = match event_partition {
            EventPartition::Log => (keys::build_log_partition(Scope::Tenant(tenant)), all_keys),
            EventPartition::History(webhook) => (keys::build_history_partition(webhook), all_keys),
            EventPartition::ExternalPayloads(webhook) => {
                (keys::build_attachments_partition(webhook), keys::build_payload_range())
            }
            EventPartition::StoredResponses(webhook) => {
                (keys::build_attachments_partition(webhook), keys::build_stored_response_range())
            }
        };
        let (start, end) = full_range.into_inner();
        let range = Some(from.unwrap_or(start)..=end);
        let page =
            self.table.raw.query_items(Query { partition, range, order: Order::Ascending, limit: PAGE_SIZE }).await?;
        let from = get_next_page_start(&page);

        let (mut deliveries, mut purged_keys) = (DeliveryEvents::new(), Vec::new());
        for item in page.items {
            let item_key = item.key.clone();
            let is_project = |owner: Option<ProjectId>| owner == Some(project);
            match event_partition {
                EventPartition::History(_) => {
                    let record = self
                        .table
                        .decode_item_or_report::<DeliveryRecord>(item)
                        .filter(|record| is_project(record.delivery.project));
                    deliveries.extend(record.map(|record| (record.delivery.id, Some(record.delivery.event_id))));
                }
                EventPartition::ExternalPayloads(_) => {
                    let payload = self
                        .table
                        .decode_item_or_report::<ExternalPayload>(item)
                        .filter(|it| is_project(extract_project_id(&it.0)));
                    deliveries.extend(payload.and(keys::parse_payload(&item_key)).map(|id| (id, None)));
                }
                EventPartition::Log => {
                    let event = self.table.decode_item_or_report::<LoggedEvent>(item);
                    purged_keys.extend(is_project(event.map(|event| event.project)).then_some(item_key));
                }
                EventPartition::StoredResponses(webhook) => {
                    let Some(sealed) = self.table.decode_item_or_report::<Sealed<StoredResponse>>(item) else {
                        continue;
                    };
                    purged_keys
                        .extend(is_project(key.open(&sealed, webhook)?.extract_event_project_id()).then_some(item_key));
                }
            }
        }
        self.table.raw.delete_items(purged_keys).await?;
        Ok((deliveries, from.map(|from| PurgeCursor { partition: event_partition, from: Some(from) })))
    }

    /// For an entry that an erasure has written after the deletion's scans.
    pub async fn purge_log_entry(&self, scope: Scope, id: LogId) -> Result<()> {
        Ok(self.table.raw.delete_items(vec![keys::build_logged_event_key(scope, id)]).await?)
    }
}
