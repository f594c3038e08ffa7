//! The table's key layout, which is permanent.

use std::ops::RangeInclusive;

use taskhook_rules::delivery::Status;
use taskhook_rules::delivery::webhook_queue::QueueEntry;
use taskhook_rules::event::EventName;
use taskhook_rules::idempotency::{IdempotencyRecord, KeyedRequest};
use taskhook_rules::ids::{AuditId, DeliveryId, EventId, LogId, ProjectId, Scope, TenantId, WebhookId};
use taskhook_rules::request::OptionsId;
use taskhook_rules::time::Time;
use uuid::Uuid;

use crate::ports::Key;

/// The index partition that lists the webhooks of all projects.
pub const ALL_WEBHOOKS: &str = "webhooks";
pub const EVENT_TYPES: &str = "TYPES";
pub const SLOW_JOBS: &str = "SLOW";

/// Ordered entries sort after the others, so that a test delivery is pulled first.
const ORDERED_ENTRY_PREFIX: &str = "wait#2#";
const STACK: &str = "STACK";
pub const WEBHOOK_PREFIX: &str = "webhook#";

// ---- Scope keys

/// The partition of a scope's webhooks, its deletion marker, and a project's links to tenants.
pub fn build_scope_partition(scope: Scope) -> String {
    format!("P#{scope}")
}

/// Parses the scope from the name of its webhook or audit trail partition.
pub fn parse_scope(partition: &str) -> Option<Scope> {
    let name = partition.strip_prefix("P#").or_else(|| partition.strip_prefix("U#"))?;
    match name.strip_prefix("tenant:") {
        Some(tenant) => tenant.parse().ok().map(Scope::Tenant),
        None => name.parse().ok().map(Scope::Project),
    }
}

pub fn build_webhook_key(owner: Scope, webhook: WebhookId) -> Key {
    build_key(build_scope_partition(owner), format!("{WEBHOOK_PREFIX}{:05}", webhook.slot()))
}

/// Returns `None` if `key` is not a webhook's key.
pub fn parse_slot(key: &Key) -> Option<u16> {
    key.sort.strip_prefix(WEBHOOK_PREFIX)?.parse().ok()
}

pub fn build_deletion_marker_key(deleted: Scope) -> Key {
    build_key(build_scope_partition(deleted), "deleted")
}

pub fn build_latest_move_key(moved: Scope) -> Key {
    build_key(build_scope_partition(moved), "tenant")
}

/// The key of the marker that `tenant`'s own history or log may contain `project`'s events.
pub fn build_seen_by_key(project: ProjectId, tenant: TenantId) -> Key {
    build_key(build_scope_partition(project.into()), format!("seen-by#{tenant}"))
}

pub fn parse_seen_by(key: &Key) -> Option<TenantId> {
    key.sort.strip_prefix("seen-by#")?.parse().ok()
}

/// The partition of a scope's short-lived items, which deduplicate or rate-limit actions.
pub fn build_short_lived_partition(scope: Scope) -> String {
    format!("I#{scope}")
}

pub fn build_claim_key(scope: Scope, event: EventId) -> Key {
    build_key(build_short_lived_partition(scope), event.to_string())
}

pub fn build_gone_mails_key(scope: Scope) -> Key {
    build_key(build_short_lived_partition(scope), "gone-mails")
}

pub fn build_external_ids_key(scope: Scope) -> Key {
    build_key(build_short_lived_partition(scope), "external-ids")
}

pub fn build_idempotency_record_key(request: &KeyedRequest) -> Key {
    build_key(build_short_lived_partition(request.scope), format!("request#{}", request.key_digest))
}

pub fn build_log_partition(scope: Scope) -> String {
    format!("E#{scope}")
}

pub fn build_logged_event_key(scope: Scope, id: LogId) -> Key {
    build_key(build_log_partition(scope), id.to_string())
}

pub fn build_audit_partition(scope: Scope) -> String {
    format!("U#{scope}")
}

pub fn build_audit_entry_key(scope: Scope, entry: AuditId) -> Key {
    build_key(build_audit_partition(scope), entry.to_string())
}

// ---- Webhook keys

/// The partition that contains only the deliveries of `webhook`, so that a page of history is one key range.
pub fn build_history_partition(webhook: WebhookId) -> String {
    format!("D#{webhook}")
}

pub fn build_delivery_key(webhook: WebhookId, delivery: DeliveryId) -> Key {
    build_key(build_history_partition(webhook), delivery.to_string())
}

pub fn parse_delivery(key: &Key) -> Option<(WebhookId, DeliveryId)> {
    Some((key.partition.strip_prefix("D#")?.parse().ok()?, key.sort.parse().ok()?))
}

/// The index partition of the recoverable deliveries of `webhook` that have `status`.
pub fn build_unfinished_index_partition(webhook: WebhookId, status: Status) -> String {
    format!("{}#{webhook}", get_status_name(status))
}

/// The index partition of the deliveries with `status` that are not recoverable. Only the history filter reads it.
pub fn build_closed_index_partition(webhook: WebhookId, status: Status) -> String {
    format!("{}-closed#{webhook}", get_status_name(status))
}

/// The partition of a webhook's options, large payloads, redelivery lists, latest bulk redelivery, and responses stored
/// for idempotent requests.
pub fn build_attachments_partition(webhook: WebhookId) -> String {
    format!("A#{webhook}")
}

pub fn build_payload_key(webhook: WebhookId, delivery: DeliveryId) -> Key {
    build_key(build_attachments_partition(webhook), format!("payload#{delivery}"))
}

pub fn build_payload_range() -> RangeInclusive<String> {
    "payload#".to_owned()..="payload#~".to_owned()
}

/// Marks a cancelled or erased delivery whose record was purged with its project, so that its job sends nothing.
pub fn delivery_tombstone(webhook: WebhookId, delivery: DeliveryId) -> Key {
    build_key(build_attachments_partition(webhook), format!("tombstone#{delivery}"))
}

pub fn purge_chain(webhook: WebhookId, chain_id: Uuid) -> Key {
    build_key(build_attachments_partition(webhook), format!("purge#{chain_id}"))
}

pub fn parse_payload(key: &Key) -> Option<DeliveryId> {
    key.sort.strip_prefix("payload#")?.parse().ok()
}

pub fn build_options_key(webhook: WebhookId, options: OptionsId) -> Key {
    build_key(build_attachments_partition(webhook), format!("options#{options}"))
}

pub fn build_redeliveries_key(webhook: WebhookId, event: EventId) -> Key {
    build_key(build_attachments_partition(webhook), format!("lineage#{event}"))
}

pub fn build_bulk_redelivery_key(webhook: WebhookId) -> Key {
    build_key(build_attachments_partition(webhook), "recovery")
}

/// Includes the idempotency record's timestamp, because an idempotency key can be reused before its expired response is
/// deleted.
pub fn build_stored_response_key(request: &KeyedRequest, idempotency_record: &IdempotencyRecord) -> Key {
    build_key(
        build_attachments_partition(idempotency_record.webhook),
        format!("answer#{}#{}", request.key_digest, idempotency_record.at.millis()),
    )
}

pub fn build_stored_response_range() -> RangeInclusive<String> {
    "answer#".to_owned()..="answer#~".to_owned()
}

/// The partition of a webhook's queue state and queue entries. It is separate from the payloads, whose writes may be
/// throttled.
pub fn build_queue_partition(webhook: WebhookId) -> String {
    format!("L#{webhook}")
}

pub fn build_queue_state_key(webhook: WebhookId) -> Key {
    build_key(build_queue_partition(webhook), "lane")
}

/// The keys sort in the same order as the entries.
pub fn build_entry_key(webhook: WebhookId, entry: QueueEntry) -> Key {
    let sort = match entry.position {
        Some(position) => format!("{ORDERED_ENTRY_PREFIX}{position:016}#{}#{}", entry.delivery, entry.attempt_number),
        None => build_entry_sort_key(entry.is_first_attempt, entry.delivery, entry.attempt_number),
    };
    build_key(build_queue_partition(webhook), sort)
}

pub fn build_entry_range() -> RangeInclusive<String> {
    "wait#".to_owned()..="wait#~".to_owned()
}

pub fn build_ordered_entry_range() -> RangeInclusive<String> {
    ORDERED_ENTRY_PREFIX.to_owned()..=format!("{ORDERED_ENTRY_PREFIX}~")
}

/// The sort key range of the entries for `ids`: first attempts if `is_first_attempt`, and otherwise retries.
pub fn build_entry_range_for_deliveries(
    is_first_attempt: bool,
    ids: &RangeInclusive<DeliveryId>,
) -> RangeInclusive<String> {
    build_entry_sort_key(is_first_attempt, *ids.start(), 0)..=build_entry_sort_key(is_first_attempt, *ids.end(), 9)
}

/// The key of a quarantined entry, whose delivery record could not be read.
pub fn build_quarantined_entry_key(webhook: WebhookId, entry: QueueEntry) -> Key {
    build_key(build_queue_partition(webhook), format!("aside#{}#{}", entry.delivery, entry.attempt_number))
}

pub fn build_quarantined_entry_range() -> RangeInclusive<String> {
    "aside#".to_owned()..="aside#~".to_owned()
}

pub fn parse_entry(key: &Key) -> Option<QueueEntry> {
    let (rest, number) = key.sort.rsplit_once('#')?;
    let (rest, delivery) = rest.rsplit_once('#')?;
    let position = rest.strip_prefix(ORDERED_ENTRY_PREFIX).map(str::parse).transpose().ok()?;
    Some(QueueEntry { position, ..QueueEntry::new(delivery.parse().ok()?, number.parse().ok()?) })
}

// ---- Tenant and stack keys

/// The index partition of the items by which a tenant's projects can be found.
pub fn build_tenant_index_partition(tenant: TenantId) -> String {
    format!("tenant#{tenant}")
}

pub fn build_owner_key(tenant: TenantId) -> Key {
    build_key(format!("T#{tenant}"), "owner")
}

pub fn build_event_type_key(name: &EventName) -> Key {
    build_key(EVENT_TYPES.into(), name.as_str())
}

pub fn build_added_names_key() -> Key {
    build_key(STACK.into(), "event-types")
}

pub fn build_webhooks_indexed_key() -> Key {
    build_key(STACK.into(), "webhooks-indexed")
}

pub fn build_fingerprint_key() -> Key {
    build_key(STACK.into(), "key")
}

/// This item exists only during a key rotation.
pub fn build_next_fingerprint_key() -> Key {
    build_key(STACK.into(), "next-key")
}

/// The fingerprints of keys that together open every sealed value.
pub fn sufficient_keys() -> Key {
    build_key(STACK.into(), "sufficient-keys")
}

pub fn build_probe_key(id: Uuid) -> Key {
    build_key(STACK.into(), format!("probe#{id}"))
}

pub fn build_batched_probe_key(id: Uuid) -> Key {
    build_key(STACK.into(), format!("probe#{id}#batched"))
}

/// No purge deletes this item, so its key has only enough of the webhook's id to distinguish jobs due in the same
/// millisecond.
pub fn build_slow_job_key(webhook: WebhookId, due_at: Time) -> Key {
    build_key(SLOW_JOBS.into(), format!("{:013}#{:08x}", due_at.millis(), webhook.0.as_u128() as u32))
}

pub fn build_slow_job_range(from: Time, to: Time) -> RangeInclusive<String> {
    format!("{:013}", from.millis())..=format!("{:013}", to.millis())
}

fn build_key(partition: String, sort: impl Into<String>) -> Key {
    Key { partition, sort: sort.into() }
}

fn build_entry_sort_key(is_first_attempt: bool, delivery: DeliveryId, number: u8) -> String {
    format!("wait#{}#{delivery}#{number}", u8::from(is_first_attempt))
}

fn get_status_name(status: Status) -> &'static str {
    match status {
        Status::Pending => "pending",
        Status::Succeeded => "succeeded",
        Status::Failed => "failed",
        Status::Held => "held",
    }
}
