//! The routes that start, monitor and stop bulk redeliveries: recoveries and replays.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use taskhook_rules::delivery::bulk_redelivery::{BulkRedelivery, BulkRedeliveryRequest};
use taskhook_rules::event::subscription::Subscription;
use taskhook_rules::idempotency::StoredResponse;
use taskhook_rules::ids::JobId;
use taskhook_rules::webhook::Webhook;
use taskhook_rules::webhook::edit::{self, RecoveryRequest, ReplayRange, ReplayRequest};
use taskhook_services::operations::bulk_redelivery::BulkRedeliveries;
use taskhook_services::operations::change::Change;
use utoipa::IntoParams;

use crate::App;
use crate::change_request::{ChangeRequest, build_json_response};
use crate::extract::OwnWebhook;
use crate::problem::Problem;
use crate::query::{self, Parameters};
use crate::views::recovery::{RecoveryView, ReplayCount};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RecoveryParameters {
    /// If set, `waiting` is the number of deliveries that a new recovery with this `since` would queue.
    #[param(value_type = Option<chrono::DateTime<chrono::Utc>>, nullable = false)]
    since: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ReplayParameters {
    /// Inclusive, on a delivery's `created_at`.
    #[param(value_type = chrono::DateTime<chrono::Utc>, required = true)]
    since: Option<String>,
    /// Exclusive. Defaults to now.
    #[param(value_type = Option<chrono::DateTime<chrono::Utc>>, nullable = false)]
    until: Option<String>,
    /// Comma-separated names or prefixes. Defaults to all events.
    #[param(nullable = false)]
    events: Option<String>,
    /// Counts the logged events that match the webhook's current settings and have no delivery to it.
    #[param(value_type = Option<bool>, nullable = false)]
    only_missing: Option<String>,
}

/// Redeliver what the receiver has missed
///
/// Runs in the background, oldest first and once for each event, at the webhook's rate limit or else 10 per second. It
/// stops if the webhook is deactivated, and a later call sends the rest. 409 while the webhook is inactive or a replay
/// runs.
#[utoipa::path(
    post, path = "/webhooks/{id}/recover", operation_id = "recover", request_body = Option<RecoveryRequest>,
    responses((status = ACCEPTED, description = "The recovery has begun", body = RecoveryView))
)]
pub async fn start_recovery(request: ChangeRequest) -> Result<Response, Problem> {
    let plan = || async {
        let webhook = request.load_readable_webhook().await?;
        let since = edit::parse_recovery(&request.parse_body()?.into_body_or_default())?;
        plan_bulk_redelivery(&request, &webhook, BulkRedeliveryRequest::Recovery { since }).await
    };
    request.execute_change(plan).await
}

/// Redeliver every event in a time range, including successes
///
/// Sends each event once, oldest first, regardless of the current filters. It runs like a recovery, and is monitored
/// and stopped at the same route. 409 while the webhook is inactive, or a recovery or a replay runs. With
/// `only_missing`, it instead sends the logged events that the webhook never received.
#[utoipa::path(
    post, path = "/webhooks/{id}/replay", operation_id = "replay", request_body = ReplayRequest,
    responses((status = ACCEPTED, description = "The replay has begun", body = RecoveryView))
)]
pub async fn start_replay(request: ChangeRequest) -> Result<Response, Problem> {
    let plan = || async {
        let webhook = request.load_readable_webhook().await?;
        let body = request.parse_body()?.into_body_or_default();
        let range = edit::parse_replay(&body, &request.app.load_custom_types_for_body(&body).await?)?;
        plan_bulk_redelivery(&request, &webhook, BulkRedeliveryRequest::Replay(range)).await
    };
    request.execute_change(plan).await
}

/// Count what a replay would send
#[utoipa::path(
    get, path = "/webhooks/{id}/replay", operation_id = "count_replay", params(ReplayParameters),
    responses((status = OK, description = "The count", body = ReplayCount))
)]
pub async fn count_replay(
    State(app): State<Arc<App>>,
    OwnWebhook(webhook): OwnWebhook,
    Parameters(parameters): Parameters<ReplayParameters>,
) -> Result<Json<ReplayCount>, Problem> {
    let bulk_redelivery =
        BulkRedelivery::new_replay(JobId::default(), &parse_replay_range(&app, &parameters).await?, app.services.now());
    let count =
        BulkRedeliveries { services: &app.services, webhook: &webhook }.count_remaining(&bulk_redelivery).await?;
    Ok(Json(ReplayCount { count: count.count, count_is_exact: count.is_exact }))
}

/// Count the deliveries that the receiver has missed, and read the latest recovery or replay
#[utoipa::path(
    get, path = "/webhooks/{id}/recovery", operation_id = "get_recovery", params(RecoveryParameters),
    responses((status = OK, description = "The count and the run", body = RecoveryView))
)]
pub async fn get_recovery(
    State(app): State<Arc<App>>,
    OwnWebhook(webhook): OwnWebhook,
    Parameters(parameters): Parameters<RecoveryParameters>,
) -> Result<Json<RecoveryView>, Problem> {
    let (services, bulk_redelivery) =
        (&app.services, app.services.store.bulk_redeliveries.get_latest(webhook.key).await?);
    let bulk_redeliveries = BulkRedeliveries { services, webhook: &webhook };
    let waiting = match query::parse_since(&parameters.since)? {
        None => bulk_redeliveries.count_waiting(bulk_redelivery.as_deref(), usize::MAX).await?,
        since => {
            bulk_redeliveries
                .count_remaining(&BulkRedelivery::new_recovery(JobId::default(), since, services.now()))
                .await?
        }
    };
    Ok(Json(RecoveryView::new(waiting, bulk_redelivery.as_deref(), &webhook)))
}

/// Stop the recovery or replay
///
/// Deliveries that it has already queued, about one second's worth, are still sent.
#[utoipa::path(
    delete, path = "/webhooks/{id}/recovery", operation_id = "stop_run",
    responses((status = NO_CONTENT, description = "Nothing is running now"))
)]
pub async fn stop_bulk_redelivery(request: ChangeRequest) -> Result<StatusCode, Problem> {
    let services = &request.app.services;
    let webhook = request.load_readable_webhook().await?;
    let stop = |latest: Option<&BulkRedelivery>| {
        let mut bulk_redelivery = latest?.clone();
        bulk_redelivery.stop(&webhook, services.now());
        Some(bulk_redelivery)
    };
    services.store.bulk_redeliveries.update_latest(webhook.key, stop).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn plan_bulk_redelivery<'a>(
    request: &'a ChangeRequest,
    webhook: &Webhook,
    requested: BulkRedeliveryRequest,
) -> Result<(Change<'a>, StoredResponse), Problem> {
    let services = &request.app.services;
    // Counting is slow, so it uses a draft. The real bulk redelivery must be saved immediately after it is planned.
    let latest = services.store.bulk_redeliveries.get_latest(webhook.key).await?;
    let draft = requested.start(JobId::default(), webhook, latest.as_deref(), services.now())?;
    let waiting = BulkRedeliveries { services, webhook }.count_remaining(&draft).await?;

    let mut change = request.begin_change();
    let bulk_redelivery = change.start_bulk_redelivery(webhook, &requested).await?;
    let view = RecoveryView::new(waiting, Some(&bulk_redelivery), webhook);
    Ok((change, build_json_response(StatusCode::ACCEPTED, webhook.key.id, &view)))
}

async fn parse_replay_range(app: &App, parameters: &ReplayParameters) -> Result<ReplayRange, Problem> {
    const TIME_HELP: &str = "`since` is required, and it and `until` must be times such as 2026-05-27T10:00:00Z.";
    const EVENTS_HELP: &str = "`events` must be names or prefixes from GET /event-types, with commas between them.";
    let since = query::parse_optional(&parameters.since, query::parse_time_bound, TIME_HELP)?;
    let until = query::parse_optional(&parameters.until, query::parse_time_bound, TIME_HELP)?;

    let names = query::get_non_blank(&parameters.events).into_iter().flat_map(|list| list.split(','));
    let names: Vec<_> = names.map(|name| name.trim().to_owned()).collect();
    let custom_event_types = app.load_custom_types_for_names(&names).await?;
    let subscriptions = |_: &str| names.iter().map(|name| Subscription::parse(name, &custom_event_types)).collect();
    let events = query::parse_optional(&parameters.events, subscriptions, EVENTS_HELP)?;
    let boolean = |text: &str| text.to_ascii_lowercase().parse().ok();
    let only_missing =
        query::parse_optional(&parameters.only_missing, boolean, "`only_missing` must be true or false.")?;
    let only_missing = only_missing.unwrap_or_default();
    Ok(ReplayRange { since: since.ok_or(Problem::MalformedQuery(TIME_HELP))?, until, events, only_missing })
}
