//! Checks that no data leaks between projects, and that no deleted data remains.

use taskhook_rules::request::signing::{compute_standard_signature, compute_task_signature};
use taskhook_rules::time::{SECOND, Time};
use taskhook_services::records::Contents;

use super::{CheckResult, WebhookCase, ensure};
use crate::environment::{JobChannel, Journal, ReceivedRequest};
use crate::sim::scenario::{NEW_SECRET, ROTATION_OVERLAP, Scenario, SimulatedWebhook};

pub fn check_requests_belong_to_webhook(case: &WebhookCase) -> CheckResult {
    let project = case.scenario.projects[case.hook.project].id.to_string();
    let SimulatedWebhook { name, has_options, .. } = case.hook;
    for request in &case.requests {
        let mut body = &*request.body;
        if *has_options {
            ensure!(
                request.get_header("authorization") == format!("Bearer {name}"),
                "another webhook's token at {}",
                request.at
            );
            let event = body.strip_prefix(&format!("[\"{name}\",")).and_then(|rest| rest.strip_suffix(']'));
            body = event.unwrap_or_default();
        }
        ensure!(request.has_custom_tls == *has_options, "the wrong certificates at {}", request.at);
        let is_own = if case.hook.is_chat || request.is_test() {
            body.contains(&project)
        } else {
            case.iter_project_events().any(|event| event.body == body)
        };
        ensure!(is_own, "got {:.150}", request.body);
    }
    Ok(())
}

pub fn check_request_signatures(case: &WebhookCase) -> CheckResult {
    for request in &case.requests {
        let signed_at = Time::from_millis(parse_timestamp_header(request) * 1000);
        let age = signed_at.max(request.at).duration_since(signed_at.min(request.at));
        // The timestamp is in whole seconds, and a request may wait a second for the CPU.
        ensure!(age < 3 * SECOND + case.measure_token_wait(request), "a stale signature at {}", request.at);
        ensure!(
            is_signed_with_expected_secrets(case, request),
            "the request at {} has the wrong signatures",
            request.at
        );
    }
    Ok(())
}

pub fn check_deleted_webhook_is_purged(case: &WebhookCase) -> CheckResult {
    let remaining_keys = find_keys_containing(case.scenario, &case.hook.id.to_string());
    ensure!(
        remaining_keys.is_empty() == case.hook.deleted,
        "deleted is {}, and the table has {remaining_keys:?}",
        case.hook.deleted
    );
    Ok(())
}

pub fn check_deleted_projects_leave_only_marker(scenario: &Scenario) -> CheckResult {
    for project in scenario.deleted_projects.iter().map(|index| scenario.projects[*index].id) {
        let remaining_keys = find_keys_containing(scenario, &project.to_string());
        ensure!(remaining_keys == [format!("P#{project} deleted")], "a deleted project left {remaining_keys:?}");
    }
    Ok(())
}

pub fn check_jobs_use_tenant_group(journal: &Journal) -> CheckResult {
    for posted in &journal.posted_jobs {
        let Some(task) = posted.job.task.as_attempt() else { continue };
        let is_fair = match &posted.channel {
            JobChannel::Queue { group, .. } => *group == Some(task.webhook.tenant.to_string()) && !posted.job.scheduled,
            JobChannel::Scheduler { .. } => posted.job.scheduled,
        };
        ensure!(is_fair, "{:?} was enqueued outside its tenant's message group", posted.job);
    }
    Ok(())
}

fn is_signed_with_expected_secrets(case: &WebhookCase, request: &ReceivedRequest) -> bool {
    let old = case.hook.name.as_str();
    let Some(call) = &case.hook.rotated else { return is_signed(request, old, &[old]) };
    // A rotation takes effect at some point during its API call, and its overlap is timed by two workers' clocks.
    let skew = case.scenario.fault_profile.clock_skew;
    let may_be_before = case.get_staleness_bound(request) < call.end;
    let may_be_during =
        (call.start..call.end + ROTATION_OVERLAP + skew + case.measure_token_wait(request)).contains(&request.at);
    let may_be_after = call.start + ROTATION_OVERLAP - skew <= request.at;
    (may_be_before && is_signed(request, old, &[old]))
        || (may_be_during && is_signed(request, old, &[NEW_SECRET, old]))
        || (may_be_after && is_signed(request, NEW_SECRET, &[NEW_SECRET]))
}

fn is_signed(request: &ReceivedRequest, single: &str, standard: &[&str]) -> bool {
    let sign = |secret: &&str| {
        compute_standard_signature(
            secret,
            request.get_header("webhook-id"),
            parse_timestamp_header(request),
            request.body.as_bytes(),
        )
    };
    request.get_header("x-task-signature") == compute_task_signature(single, request.body.as_bytes())
        && request.get_header("webhook-signature") == standard.iter().map(sign).collect::<Vec<_>>().join(" ")
}

fn parse_timestamp_header(request: &ReceivedRequest) -> i64 {
    request.get_header("webhook-timestamp").parse().unwrap()
}

/// Returns the keys of the items whose partition key, document or payload contains `id`.
fn find_keys_containing(scenario: &Scenario, id: &str) -> Vec<String> {
    let table = &scenario.env.infra.table;
    let in_text = |text: &str| text.contains(id);
    let matching_items = table.list_items().into_iter().filter(|item| {
        let contents = Contents::from_item(item.clone());
        in_text(&contents.doc) || contents.payload.as_deref().is_some_and(in_text)
    });
    let keys =
        table.list_keys().into_iter().filter(|key| in_text(&key.partition)).chain(matching_items.map(|item| item.key));
    keys.map(|key| format!("{} {}", key.partition, key.sort)).collect()
}
