//! Attempts that arrive as their own jobs. For a fast webhook with no limits, an attempt costs one job, one request and
//! one write.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use futures_util::future::{BoxFuture, Shared};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use taskhook_rules::delivery::admission::{self, Admission, Route};
use taskhook_rules::delivery::{WRITE_BATCH_SIZE, WRITE_LINGER};
use taskhook_rules::ids::{DeliveryId, WebhookKey};
use taskhook_rules::time::Time;
use taskhook_services::Result;
use taskhook_services::batch::WorkFailure;
use taskhook_services::jobs::{AttemptTask, Job, Subject};
use taskhook_services::store::{Snapshot, Stored};
use taskhook_services::webhook_queue::Reservation;
use tracing::Span;

use super::{Attempts, DueAttempt, Preparation, RecordUpdate, Target, UnrecordedAttempt, group_by_webhook};
use crate::{JobOutcome, create_webhook_span};

/// One write to a webhook's `QueueState` makes the reservation for all of the batch's attempts on that webhook.
type SharedReservation<'a> = Shared<BoxFuture<'a, Result<Arc<Reservation>, WorkFailure>>>;

impl Attempts<'_> {
    /// Reads the webhooks and delivery records of `jobs` in one call, and sends all their requests concurrently. `jobs`
    /// must not contain two jobs for the same delivery.
    pub async fn execute_attempts(&self, jobs: Vec<(&Job, &AttemptTask)>) -> BTreeMap<DeliveryId, JobOutcome> {
        let services = self.services;
        let webhooks: Vec<_> = jobs.iter().map(|(_, task)| task.webhook).collect();
        let record_keys: Vec<_> = jobs.iter().map(|(_, task)| (task.webhook, task.delivery_id())).collect();
        let snapshot = match services
            .run_until(self.deadline, Span::none(), services.store.deliveries.read_snapshot(&webhooks, &record_keys))
            .await
        {
            Ok(snapshot) => snapshot,
            Err(failure) => return record_keys.into_iter().map(|(_, id)| (id, Err(failure))).collect(),
        };

        let now = snapshot.taken_at;
        let mut targets = BTreeMap::new();
        let mut outcomes = BTreeMap::new();
        let mut routed = Vec::new();
        for (job, task) in jobs {
            let outcome = match self.find_due_attempt(task, &snapshot, &mut targets) {
                Err(error) => Err(services.metrics.report_error(&create_webhook_span(task.webhook), &error)),
                Ok(None) => {
                    // An ordered queue may be blocked on this retry, whose delivery record has since been purged.
                    let needs_wake_up =
                        targets[&task.webhook].as_ref().is_some_and(|target| target.webhook.needs_wake_up_jobs());
                    Ok(defer_until_record_exists(job, task, now)
                        .or_else(|| needs_wake_up.then(|| Job::new_wake_up(task.webhook, now))))
                }
                Ok(Some(due)) => {
                    match admission::route_attempt(due.webhook(), &due.record.delivery, due.number, job.slow, now) {
                        Route::MoveToSlowQueue => Ok(Some(job.clone().defer_until(now).with_slow_queue(true))),
                        route => {
                            routed.push((due, route));
                            continue;
                        }
                    }
                }
            };
            outcomes.insert(task.delivery_id(), outcome);
        }
        let groups =
            tokio_stream::StreamExt::chunks_timeout(self.execute_routes(routed), WRITE_BATCH_SIZE, WRITE_LINGER);
        // With bounded concurrency, in-flight requests would not be polled while the table is slow.
        let recorded =
            groups.map(|group| self.record_outcomes(group).boxed()).buffer_unordered(usize::MAX).boxed().concat().await;
        outcomes.extend(recorded.into_iter().map(|attempt| (attempt.due.id(), attempt.result.map(|_| None))));
        outcomes
    }

    /// Returns `None` if the webhook has been erased or the delivery record is missing.
    fn find_due_attempt(
        &self,
        task: &AttemptTask,
        snapshot: &Snapshot,
        targets: &mut BTreeMap<WebhookKey, Option<Arc<Target>>>,
    ) -> Result<Option<DueAttempt>> {
        let target = match targets.entry(task.webhook) {
            Entry::Occupied(occupied) => occupied.get().clone(),
            Entry::Vacant(vacant) => {
                let webhook = snapshot.get_webhook(task.webhook)?;
                vacant.insert(webhook.map(|webhook| self.build_target(webhook, snapshot.taken_at))).clone()
            }
        };
        let Some(target) = target else { return Ok(None) };
        let record = match (snapshot.get_delivery_record(task.webhook, task.delivery_id())?, &task.subject) {
            (Some(record), _) => record,
            (None, Subject::New { delivery, payload }) => {
                Stored::new_record(task.webhook.id, delivery.clone(), payload.clone())
            }
            (None, Subject::Stored(_)) => return Ok(None),
        };
        Ok(Some(DueAttempt { target, record, number: task.number, job: task.job, position: None }))
    }

    fn execute_routes(&self, routed: Vec<(DueAttempt, Route)>) -> FuturesUnordered<BoxFuture<'_, UnrecordedAttempt>> {
        let mut reservations = BTreeMap::new();
        let to_reserve = routed.iter().filter_map(|(due, route)| match route {
            Route::ReservePermit(rate) => Some((due, *rate)),
            _ => None,
        });
        for (key, group) in group_by_webhook(to_reserve, |(due, _)| due.webhook().key) {
            let (target, rate) = (group[0].0.target.clone(), group[0].1);
            let deliveries = group.iter().map(|(due, _)| due.record.delivery.clone()).collect();
            let reservation = async move {
                self.services.queues.reserve_permits(&target.webhook, rate, deliveries).await.map(Arc::new)
            };
            reservations.insert(
                key,
                self.services.run_until(self.deadline, create_webhook_span(key), reservation).boxed().shared(),
            );
        }
        let execute = |(mut due, route): (DueAttempt, Route)| {
            let reservation = reservations.get(&due.webhook().key).cloned();
            let execution = async move {
                let update = self.admit_and_execute(&mut due, route, reservation).await;
                UnrecordedAttempt { due, update }
            };
            execution.boxed()
        };
        routed.into_iter().map(execute).collect()
    }

    async fn admit_and_execute(
        &self,
        due: &mut DueAttempt,
        route: Route,
        reservation: Option<SharedReservation<'_>>,
    ) -> Result<RecordUpdate, WorkFailure> {
        let (admission, reservation) = match route {
            Route::Decided(admission) => (admission, None),
            _ => {
                let reservation = reservation.expect("every rate-limited route has a reservation").await?;
                (reservation.get_admission(due.id()), Some(reservation))
            }
        };
        self.services
            .run_until(self.deadline, due.create_span(), self.execute_admission(due, admission, reservation.as_deref()))
            .await
    }

    async fn execute_admission(
        &self,
        due: &mut DueAttempt,
        admission: Admission,
        reservation: Option<&Reservation>,
    ) -> Result<RecordUpdate> {
        let update = match admission {
            Admission::AlreadyRecorded => return Ok(RecordUpdate::None),
            Admission::Defer(progress) => RecordUpdate::Defer(progress),
            Admission::Send => match self.prepare_request(due).await? {
                Preparation::Ready(prepared)
                    if reservation.is_none_or(|reservation| reservation.has_valid_permits(self.services.now())) =>
                {
                    return self.send_request(due, prepared).await;
                }
                Preparation::Ready(_) => RecordUpdate::Defer(admission::get_queued_progress(due.webhook())),
                Preparation::Skipped(update) => update,
            },
        };
        self.services.store.deliveries.externalize_large_payload(&mut due.record).await?;
        Ok(update)
    }
}

/// The job of a test or a redelivery can arrive before its delivery record is written. Returns `job` deferred to the
/// next check for the record, or `None` if no check remains.
fn defer_until_record_exists(job: &Job, task: &AttemptTask, now: Time) -> Option<Job> {
    let Subject::Stored(delivery) = task.subject else { return None };
    admission::get_next_record_poll_time(delivery, task.number, now).map(|time| job.clone().defer_until(time))
}
