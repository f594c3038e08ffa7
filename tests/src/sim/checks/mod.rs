//! The invariants that are checked after every scenario. Each check returns a description of the first violation.

mod case;
mod changes;
mod deactivation;
mod delays;
mod deliveries;
mod limits;
mod mail;
mod order;
mod privacy;
mod project_deletion;
mod retries;
mod scopes;
mod webhook_queue;

use self::case::WebhookCase;
pub use self::order::parse_event_number;
use super::scenario::Scenario;
use crate::environment::Journal;

pub type CheckResult = Result<(), String>;

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+));
        }
    };
}
use ensure;

const COMMON_CHECKS: &[fn(&WebhookCase) -> CheckResult] = &[
    deliveries::check_no_delivery_stays_pending,
    retries::check_single_retry_chain,
    retries::check_attempt_count_and_delays,
    retries::check_recorded_attempt_is_not_repeated,
    deactivation::check_no_missed_deactivation,
    deactivation::check_inactive_webhook_receives_only_tests,
    mail::check_one_mail_per_deactivation,
    mail::check_one_rate_limit_mail_per_day,
    mail::check_mails_go_to_owner,
    changes::check_toggles_applied_once,
    changes::check_each_change_audited_once,
    privacy::check_requests_belong_to_webhook,
    privacy::check_request_signatures,
    privacy::check_deleted_webhook_is_purged,
    limits::check_rate_limit,
    limits::check_max_in_flight,
    webhook_queue::check_retry_after_delays_other_deliveries,
    webhook_queue::check_slow_requests_leave_fast_queue,
    webhook_queue::check_bulk_redelivery_queue_depth,
];

const UNORDERED_CHECKS: &[fn(&WebhookCase) -> CheckResult] = &[
    deliveries::check_one_delivery_per_event,
    deliveries::check_every_event_arrives,
    deliveries::check_recovery_sends_missed_events_once,
    deliveries::check_replay_sends_each_event_once,
    deliveries::check_pull_repeats_until_acknowledged,
    deactivation::check_no_unjustified_deactivation,
    changes::check_tests_and_redeliveries_created_once,
    delays::check_first_attempt_delays,
];

const ORDERED_CHECKS: &[fn(&WebhookCase) -> CheckResult] =
    &[order::check_events_arrive_in_order, order::check_requests_do_not_overlap];

pub fn check_scenario(scenario: &Scenario, journal: &Journal) -> CheckResult {
    ensure!(scenario.has_ended, "the scenario did not terminate: jobs are re-enqueued indefinitely");
    if let Some(scope_scenario) = &scenario.scope_scenario {
        scopes::check_scopes(scenario, scope_scenario, journal)?;
        return project_deletion::check_all(scenario, scope_scenario, journal);
    }
    delays::check_no_queue_without_worker(scenario)?;
    for hook in &scenario.hooks {
        let case = WebhookCase::new(scenario, journal, hook);
        for check in [COMMON_CHECKS, if hook.is_ordered { ORDERED_CHECKS } else { UNORDERED_CHECKS }].concat() {
            check(&case).map_err(|message| format!("{}: {message}", hook.name))?;
        }
    }
    changes::check_webhooks_created_once(scenario, journal)?;
    limits::check_no_batch_times_out(journal)?;
    privacy::check_jobs_use_tenant_group(journal)?;
    privacy::check_deleted_projects_leave_only_marker(scenario)
}
