//! One step of a recovery or a replay.

use taskhook_rules::delivery::bulk_redelivery::{BulkRedelivery, MAX_BATCH_SIZE, Step, StepAction};
use taskhook_rules::webhook::Mode;
use taskhook_services::jobs::{Job, StepTask};
use taskhook_services::operations::bulk_redelivery::BulkRedeliveries;
use taskhook_services::{Result, Services};

/// Maximum batches that one step fetches for a pull webhook. Extra fetches compensate for sparse batches, and the limit
/// bounds the time spent on the deliveries queue.
const MAX_FETCHES_PER_PULL_STEP: usize = 10;

/// Returns the job for the next step.
pub async fn execute_step(services: &Services, StepTask { webhook: key, step }: StepTask) -> Result<Option<Job>> {
    let store = &services.store;
    let Some(webhook) = store.webhooks.get(key.scope(), key.id).await? else { return Ok(None) };
    let mut next_move = StepAction::End;
    let take_step = |latest: Option<&BulkRedelivery>| {
        next_move = step.decide_action(latest, &webhook, services.now());
        latest
            .filter(|_| next_move == StepAction::Execute)
            .map(|bulk_redelivery| bulk_redelivery.with_completed_step(step))
    };
    let latest = store.bulk_redeliveries.update_latest(key, take_step).await?;
    let bulk_redelivery = match (next_move, latest) {
        (StepAction::Execute, Some(bulk_redelivery)) => bulk_redelivery,
        (StepAction::RetryAt(time), _) => return Ok(Some(Job::new_step(key, (step, time)))),
        _ => return Ok(None),
    };

    let redeliveries = BulkRedeliveries { services, webhook: &webhook };
    if bulk_redelivery.can_fetch_batch(&webhook) {
        match webhook.settings.mode {
            Mode::Push => services.queues.wake_if_needed(&webhook).await?,
            Mode::Pull => fetch_for_pull_webhook(redeliveries).await?,
        }
    } else if bulk_redelivery.replay.is_none() {
        services.queues.restore_quarantined_entries(key).await?;
    }
    Ok(Some(redeliveries.build_next_step_job(&bulk_redelivery)))
}

async fn fetch_for_pull_webhook(redeliveries: BulkRedeliveries<'_>) -> Result<()> {
    let mut remaining_count = Step::get_pull_batch_size();
    for _ in 0..MAX_FETCHES_PER_PULL_STEP {
        let open = redeliveries
            .services
            .store
            .bulk_redeliveries
            .get_latest(redeliveries.webhook.key)
            .await?
            .filter(|bulk_redelivery| bulk_redelivery.can_fetch_batch(redeliveries.webhook));
        let Some(bulk_redelivery) = open else { break };
        remaining_count -= redeliveries.fetch_batch(bulk_redelivery, remaining_count.min(MAX_BATCH_SIZE)).await?;
        if remaining_count == 0 {
            break;
        }
    }
    Ok(())
}
