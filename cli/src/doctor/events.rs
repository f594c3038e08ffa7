//! An end-to-end check: events go from the events queue, through `ingest` and the dispatcher, to a pull at the public
//! URL.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};
use taskhook_rules::event::incoming::attribute;
use taskhook_rules::ids::{ProjectId, TenantId, UserId, WebhookId, WebhookKey};
use taskhook_rules::request::signing::generate_secret;
use taskhook_rules::time::SECOND;
use taskhook_rules::webhook::edit::{self, Body};
use taskhook_services::Services;
use taskhook_services::ports::{Attribute, MAX_BATCH_ENTRIES, Message};
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::CheckResult;
use crate::listen::interrupt;
use crate::listen::pull_client::{PullClient, PullError, PulledBatch};
use crate::progress;
use crate::stack::Stack;

const MAX_PULL_SIZE: usize = 100;

/// The state of the check, which uses a temporary project with one pull webhook.
struct EventCheck<'a> {
    stack: &'a Stack,
    services: &'a Services,
    webhook: WebhookKey,
    /// Indexed by the event's number.
    sent_at: Vec<Instant>,
    latencies: BTreeMap<usize, Duration>,
    duplicate_count: usize,
}

pub async fn check_events(stack: &Stack, services: &Services, count: usize, timeout: Duration) -> Result<CheckResult> {
    let id = WebhookId::from_slot(0, services.system.generate_random_bytes());
    let webhook = WebhookKey { tenant: TenantId(Uuid::new_v4()), project: Some(ProjectId(Uuid::new_v4())), id };
    let mut check =
        EventCheck { stack, services, webhook, sent_at: Vec::new(), latencies: BTreeMap::new(), duplicate_count: 0 };
    let outcome = tokio::select! {
        outcome = check.send_and_pull_events(count, timeout) => outcome,
        () = interrupt::register_shutdown_signal()? => Err(anyhow!("it was interrupted")),
    };
    let scope = webhook.scope();
    services.delete_scope(scope).await.with_context(|| format!("cannot delete the temporary project {scope}"))?;
    outcome.map(|()| check.build_check_result(count))
}

impl EventCheck<'_> {
    async fn send_and_pull_events(&mut self, count: usize, timeout: Duration) -> Result<()> {
        let secrets = [self.create_webhook().await?];
        let url = self.services.config.build_pull_url(self.webhook).parse()?;
        let client = PullClient::new(&url, &secrets)?;
        let progress = progress::create_bar("Sending test events", count);
        let mut deadline = Instant::now() + timeout;
        let (mut ack, mut last_error) = (Vec::new(), None);
        // Sends and pulls alternate, so that an event's latency excludes the time to send the remaining events.
        while self.latencies.len() < count && Instant::now() <= deadline {
            let is_sending = self.sent_at.len() < count;
            if is_sending {
                self.send_batch(count).await?;
                deadline = Instant::now() + timeout;
            }
            match client.pull_deliveries(&ack, MAX_PULL_SIZE).await {
                Ok(PulledBatch { deliveries: waiting, .. }) => {
                    ack = waiting.iter().map(|item| item.id).collect();
                    waiting.iter().try_for_each(|item| self.record_arrival(&item.delivery.body))?;
                    last_error = None;
                }
                Err(PullError::Temporary(error)) => last_error = Some(error),
                Err(PullError::Permanent(error)) => bail!("PublicApiUrl does not point to this stack: {error}"),
            }
            progress.set_position(self.latencies.len() as u64);
            if !is_sending && (ack.is_empty() || last_error.is_some()) {
                sleep(SECOND / 4).await;
            }
        }
        last_error.map_or(Ok(()), |error| Err(error.context("cannot pull")))
    }

    /// Creates the pull webhook, and returns its secret.
    async fn create_webhook(&self) -> Result<String> {
        let services = self.services;
        let body: Body =
            serde_json::from_str(r#"{"mode": "pull", "events": ["*"], "description": "taskhook doctor"}"#)?;
        let context = edit::ValidationContext {
            guard: &services.config.guard,
            custom_event_types: &[],
            has_ordered_events: false,
            verified_email: None,
            pull_url: None,
        };
        let values = edit::parse_creation(&body, &context, generate_secret(services.system.generate_random_bytes()))
            .expect("the webhook body is valid");
        let key = services.load_key().await?;
        let plan = || async {
            let mut change = services.begin_change(&key, None);
            change.create_webhook(self.webhook, UserId(Uuid::nil()), &values).await?;
            taskhook_services::Result::<_>::Ok((change, ()))
        };
        services.execute_change(plan).await?;
        Ok(values.destination.secrets.current.expose().to_owned())
    }

    /// Sends the next batch of the `count` events, with the attributes that the manual recommends to publishers.
    async fn send_batch(&mut self, count: usize) -> Result<()> {
        let numbers = self.sent_at.len()..count.min(self.sent_at.len() + MAX_BATCH_ENTRIES);
        let (WebhookKey { tenant, project, .. }, now) = (self.webhook, self.services.now().to_string());
        let message = |number: usize| {
            let event = json!({"event": "task.created", "timestamp": now, "project_id": project, "number": number});
            let attributes =
                [(attribute::IDEMPOTENCY_KEY, number.to_string()), (attribute::TENANT_ID, tenant.to_string())];
            let attributes = attributes.map(|(name, text)| (name.to_owned(), Attribute::from_text(text))).into();
            Message { body: event.to_string(), group: Some(tenant.to_string()), attributes, ..Message::default() }
        };
        self.sent_at.resize(numbers.end, Instant::now());
        let rejected = self.stack.build_events_queue()?.send_batch(numbers.map(message).collect()).await?;
        ensure!(rejected.is_empty(), "the events queue rejected an event");
        Ok(())
    }

    fn record_arrival(&mut self, body: &[u8]) -> Result<()> {
        let event: Value = serde_json::from_slice(body).unwrap_or_default();
        let number =
            event["number"].as_u64().map(|number| number as usize).filter(|number| *number < self.sent_at.len());
        let number = number.context("received an event that the check did not send")?;
        self.duplicate_count += usize::from(self.latencies.insert(number, self.sent_at[number].elapsed()).is_some());
        Ok(())
    }

    fn build_check_result(&self, count: usize) -> CheckResult {
        let mut latencies: Vec<_> = self.latencies.values().map(Duration::as_secs_f32).collect();
        latencies.sort_by(f32::total_cmp);
        let mut report = format!("{} of {count} arrived", latencies.len());
        if let Some(max_latency) = latencies.last() {
            report += &format!(
                ", half within {:.1} s and all of those within {max_latency:.1} s",
                latencies[(latencies.len() - 1) / 2]
            );
        }
        if self.duplicate_count > 0 {
            report += &format!("; {} were redelivered after they were acknowledged", self.duplicate_count);
        }
        if latencies.len() == count && self.duplicate_count == 0 {
            return CheckResult::Passed(report);
        }
        let remedy =
            "Fix any failure above, and read the logs of ingest and the dispatcher. A backlog needs a longer --wait.";
        CheckResult::Failed { problem: report, remedy: remedy.into() }
    }
}
