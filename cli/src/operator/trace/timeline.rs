//! Prints events and their deliveries in chronological order.

use std::io::Write;

use anyhow::Result;
use taskhook_rules::delivery::{Delivery, Progress};
use taskhook_rules::locale::Locale;
use taskhook_rules::request::attempt::{Attempt, Outcome};
use taskhook_rules::request::explain;
use taskhook_rules::time::Time;
use taskhook_services::operations::search::SearchHit;

use super::search::FoundEvent;
use crate::operator::to_api_name;
use crate::terminal;

/// A timestamp and a description.
type TimelineEntry = (Time, String);

pub fn write_timeline(events: &[FoundEvent], deliveries: &[SearchHit], out: &mut dyn Write) -> Result<()> {
    if events.is_empty() && deliveries.is_empty() {
        let hint = "Events are logged for EventLogDays, while their project has a webhook.";
        return Ok(writeln!(out, "No delivery matches, and no event in the log. {hint}")?);
    }
    let mut lines = Vec::new();
    for hit in events {
        lines.extend(
            build_event_entries(hit).into_iter().map(|(time, description)| (time, hit.event.id.0, description)),
        );
    }
    for hit in deliveries {
        lines.extend(
            build_delivery_entries(hit).into_iter().map(|(time, description)| (time, hit.delivery.id.0, description)),
        );
    }
    lines.sort_by_key(|(time, ..)| *time);
    for (time, id, description) in lines {
        writeln!(out, "{time}  {id}  {}", terminal::escape_line(&description))?;
    }
    Ok(())
}

/// Returns entries for the event's arrival and erasure, and for each webhook that has no delivery record for it.
fn build_event_entries(FoundEvent { event, webhooks, deliveries }: &FoundEvent) -> Vec<TimelineEntry> {
    let sequence = event.sequence.map(|sequence| format!(", sequence {sequence}")).unwrap_or_default();
    let arrival = format!("{} queued in project {} (event {}{sequence})", event.name, event.project, event.event_id);
    let mut entries = vec![(event.queued_at, arrival)];
    for webhook in *webhooks {
        let (id, Some(decision)) = (webhook.key.id, event.decisions.find_decision(webhook)) else { continue };
        let description = match decision.skipped {
            Some(reason) => format!("not sent to webhook {id} ({})", to_api_name(reason)),
            None if deliveries.iter().any(|(webhook, _)| *webhook == id) => continue,
            None => format!("still queued for webhook {id}, as delivery {}", event.derive_delivery_id(id)),
        };
        entries.push((event.id.created_at(), description));
    }
    entries.extend(event.erased_at.map(|time| (time, "erased".to_owned())));
    entries
}

/// Returns entries for the delivery's creation and each attempt. The last entry includes the current status.
fn build_delivery_entries(SearchHit { webhook, delivery, .. }: &SearchHit) -> Vec<TimelineEntry> {
    let origin = match delivery.redelivery_of {
        Some(original) => format!("again, after {original}"),
        None if delivery.is_test => "as a test".to_owned(),
        None => format!("event {}", delivery.event_id),
    };
    let mut entries = vec![(delivery.id.created_at(), format!("{} for webhook {webhook} ({origin})", delivery.event))];
    for (number, attempt) in (1..).zip(&delivery.attempts) {
        entries.push((attempt.started_at, format!("attempt {number}: {}", format_outcome(attempt))));
    }
    if let Progress::AcknowledgedAt(time) = delivery.progress {
        entries.push((time, "acknowledged by its puller".to_owned()));
    }
    let (_, last) = entries.last_mut().expect("the creation entry exists");
    last.push_str(&format!(" => {}", format_status(delivery)));
    entries
}

fn format_outcome(attempt: &Attempt) -> String {
    let summary = match &attempt.outcome {
        Outcome::Response(status, _) => format!("HTTP {status}"),
        other => explain::describe_failure(other, Locale::En).unwrap_or_default(),
    };
    format!("{summary} ({} ms)", attempt.duration_ms)
}

fn format_status(delivery: &Delivery) -> String {
    let status = to_api_name(delivery.status());
    if let Some(time) = delivery.next_attempt_at() {
        return format!("{status}, retry at {time}");
    }
    if let Some(time) = delivery.cancelled_at() {
        return format!("{status}, cancelled at {time}");
    }
    if let Some(awaited) = delivery.waiting_for() {
        return format!("{status}, waiting for {}", to_api_name(awaited));
    }
    match delivery.held_reason() {
        Some(reason) => format!("{status} ({})", to_api_name(reason)),
        None => status,
    }
}
