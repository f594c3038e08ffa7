//! Prints a scenario's journal in chronological order, for debugging a failed check.

use taskhook_rules::time::Time;

use crate::environment::Journal;

pub fn print_journal(journal: &Journal) {
    let mut lines: Vec<(Time, String)> = Vec::new();
    for (index, invocation_record) in journal.invocations.iter().enumerate() {
        let function = invocation_record.queue.map_or("Api".into(), |queue| format!("{queue:?}"));
        lines.push((invocation_record.at, format!("#{index} {function} begins")));
        for job in &invocation_record.jobs {
            lines.push((invocation_record.at, format!("#{index} has {}", job.encode().lines().next().unwrap())));
        }
        let finished = invocation_record.finished_jobs.len();
        lines.push((
            invocation_record.ended_at,
            format!("#{index} ends: {:?}, with {finished} jobs finished", invocation_record.outcome),
        ));
    }
    for (at, webhook) in journal.webhooks.values().flatten() {
        let state = format!("{:?} {:?} {:?}", webhook.state, webhook.health, webhook.responsiveness);
        let limits = (webhook.settings.get_effective_rate(), webhook.settings.max_in_flight);
        lines.push((*at, format!("webhook {} is {state} {limits:?}", webhook.key.id)));
    }
    for (at, record) in journal.records.values().flat_map(|records| records.values()).flatten() {
        let origin = record.redelivery_of.map(|id| format!(", repeats {id}")).unwrap_or_default();
        lines.push((
            *at,
            format!("record {} is {:?} after {} attempts{origin}", record.id, record.progress, record.attempts.len()),
        ));
    }
    for received in &journal.requests {
        let request = match received.headers.contains_key("x-task-delivery") {
            true => format!(
                "attempt {} of {} to {}",
                received.get_attempt_number(),
                received.get_delivery_id(),
                received.url
            ),
            false => format!("a token request to {}", received.url),
        };
        let outcome = format!("succeeded: {}, until {}", received.succeeded, received.ended_at);
        lines.push((received.at, format!("#{} sends {request}, {outcome}", received.invocation.unwrap())));
    }
    lines.extend(journal.mails.iter().map(|mail| (mail.at, format!("mail to {}: {}", mail.to, mail.subject))));

    lines.sort_by_key(|(at, _)| *at);
    for (at, line) in lines {
        println!("{at} {line}");
    }
}
