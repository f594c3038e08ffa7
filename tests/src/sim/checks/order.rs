//! Checks that an ordered receiver accepts events in the publisher's order.

use std::collections::BTreeSet;

use serde_json::Value;
use taskhook_rules::ids::DeliveryId;

use super::{CheckResult, WebhookCase, ensure};

/// Only a cancelled or dead-lettered event may be missing, and only the latest event may be repeated.
pub fn check_events_arrive_in_order(case: &WebhookCase) -> CheckResult {
    let events = &case.scenario.events;
    let may_be_missing = |number: &usize| events[*number].redrive_count > 0 || case.hook.skipped.contains(number);
    let expected = case
        .iter_project_events()
        .filter(|event| case.hook.is_subscribed_to(event))
        .map(|event| parse_event_number(&event.body));
    let expected: Vec<_> = expected.filter(|number| !may_be_missing(number)).collect();

    let accepted: Vec<(DeliveryId, &str)> = match &case.hook.puller {
        Some(puller) => puller.received_in_order.iter().map(|(id, body)| (*id, body.as_str())).collect(),
        None => {
            let accepted = case.requests.iter().filter(|request| request.succeeded && !request.is_test());
            accepted.map(|request| (request.get_delivery_id(), &*request.body)).collect()
        }
    };
    let requested_ids = find_requested_deliveries(case);
    let live = accepted.into_iter().filter(|(id, _)| !requested_ids.contains(id));
    let mut arrived: Vec<_> =
        live.map(|(_, body)| parse_event_number(body)).filter(|number| events[*number].redrive_count == 0).collect();
    ensure!(arrived.is_sorted(), "events arrived out of order: {arrived:?}");
    arrived.dedup();
    arrived.retain(|number| !may_be_missing(number));
    let is_complete = if case.hook.deleted { expected.starts_with(&arrived) } else { arrived == expected };
    ensure!(is_complete, "{arrived:?} arrived, out of {expected:?}");
    Ok(())
}

pub fn check_requests_do_not_overlap(case: &WebhookCase) -> CheckResult {
    let requests: Vec<_> = case.requests.iter().filter(|request| !request.is_test()).collect();
    let overlap = requests.windows(2).find(|pair| pair[1].at < pair[0].ended_at);
    ensure!(overlap.is_none(), "two requests were in flight at {}", overlap.unwrap()[1].at);
    Ok(())
}

/// Parses the event's number from the start of the title in `body`.
pub fn parse_event_number(body: &str) -> usize {
    let event: Value = body.parse().unwrap();
    event["task"]["title"].as_str().unwrap().split(' ').next().unwrap().parse().unwrap()
}

/// Returns the ids of tests, manual redeliveries, replayed deliveries, and redeliveries of any of those.
fn find_requested_deliveries(case: &WebhookCase) -> BTreeSet<DeliveryId> {
    let manual_redeliveries =
        case.iter_accepted_responses("redeliver").map(|response| response["id"].as_str().unwrap().parse().unwrap());
    let mut ids: BTreeSet<_> = manual_redeliveries.collect();
    for record in case.iter_final_records() {
        if record.is_test
            || record.is_bulk_redelivery
            || record.redelivery_of.is_some_and(|source| ids.contains(&source))
        {
            ids.insert(record.id);
        }
    }
    ids
}
