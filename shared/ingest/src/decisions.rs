//! Decides which of a scope's webhooks receive an event, and why the others skip it.

use taskhook_rules::event::payload::Payload;
use taskhook_rules::log::{Decision, Decisions};
use taskhook_rules::webhook::SkipReason;
use taskhook_services::store::ScopeContents;

use crate::event::Event;

pub async fn match_webhooks(event: &Event, scope: &ScopeContents) -> Decisions {
    let payload = Payload::new(&event.payload);
    let mut decisions = Decisions::default();
    for webhook in &scope.webhooks {
        let skipped = webhook.find_skip_reason(&event.name, &payload, event.queued_at);
        decisions.0.push(Decision { webhook: webhook.into(), skipped });
        // Large filters are CPU-intensive, so yield to the batch's other projects.
        if webhook.settings.filter.is_some() || webhook.settings.exclude.is_some() {
            tokio::task::yield_now().await;
        }
    }
    decisions
}

/// Writes the event's single log line. If the scope has no webhooks or the event log is disabled, this is the only
/// trace of an event that no webhook matched.
pub fn log_decisions(event: &Event, scope: &ScopeContents, decisions: &Decisions) {
    let taken = decisions.count_accepted();
    let skipped = |reason| Some(decisions.count_skipped(reason)).filter(|count| *count > 0);
    let is_all_in_history = taken > 0 && taken == scope.webhooks.len();
    tracing::info!(
        tenant_id = scope.get_tenant().or(event.tenant).map(display),
        project_id = %event.project,
        event_id = %event.id,
        event = (!is_all_in_history).then_some(event.name.as_str()),
        taken,
        not_subscribed = skipped(SkipReason::NotSubscribed),
        filter = skipped(SkipReason::Filter),
        exclude = skipped(SkipReason::Exclude),
        inactive = skipped(SkipReason::Inactive),
    );
}
