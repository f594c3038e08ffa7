//! Checks that each notification mail is sent once, to the correct recipient.
//!
//! A mail may be duplicated only if its sender got no confirmation, or could not record the confirmation.

use taskhook_rules::delivery::HeldReason;
use taskhook_rules::time::{DAY, HOUR};

use super::deactivation::iter_deactivation_times;
use super::{CheckResult, WebhookCase, ensure};
use crate::environment::{OPERATOR_EMAIL, SentMail};
use crate::sim::scenario::OWNER;

pub fn check_one_mail_per_deactivation(case: &WebhookCase) -> CheckResult {
    let mails: Vec<_> = case.iter_mails().filter(|mail| is_about_deactivation(mail)).collect();
    let sent = mails.len();
    let confirmed = mails.iter().filter(|mail| is_send_recorded(case, mail)).count();
    let due = iter_deactivation_times(case).count();
    ensure!(confirmed <= due && (sent >= due || case.hook.deleted), "{sent} mails for {due} deactivations");
    Ok(())
}

pub fn check_one_rate_limit_mail_per_day(case: &WebhookCase) -> CheckResult {
    let mails: Vec<_> = case.iter_mails().filter(|mail| !is_about_deactivation(mail)).collect();
    let confirmed: Vec<_> = mails.iter().filter(|mail| is_send_recorded(case, mail)).collect();
    for pair in confirmed.windows(2) {
        // The day counts from when a mail became pending, and faults may have delayed sending it.
        ensure!(
            pair[1].at.duration_since(pair[0].at) >= DAY - 6 * HOUR,
            "a second mail about the limit at {}",
            pair[1].at
        );
    }
    let versions = case.records.values().flatten();
    let mut holds = versions.filter(|(_, record)| record.held_reason() == Some(HeldReason::RateLimit));
    let Some((held_at, _)) = holds.next() else {
        ensure!(mails.is_empty(), "a mail about the limit, though nothing was held for it");
        return Ok(());
    };
    ensure!(!mails.is_empty() || case.hook.deleted, "no mail about what the limit held at {held_at}");
    Ok(())
}

pub fn check_mails_go_to_owner(case: &WebhookCase) -> CheckResult {
    let owner = [OWNER, OPERATOR_EMAIL][case.hook.project];
    ensure!(case.iter_mails().all(|mail| mail.to == owner), "a mail went to someone other than {owner}");
    Ok(())
}

fn is_about_deactivation(mail: &SentMail) -> bool {
    mail.subject.contains("switched off")
}

fn is_send_recorded(case: &WebhookCase, mail: &SentMail) -> bool {
    let invocation_record = &case.journal.invocations[mail.invocation.unwrap()];
    mail.confirmed && invocation_record.finished_jobs.len() == invocation_record.jobs.len()
}
