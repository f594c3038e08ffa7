//! The routes that read and erase logged events.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::Deserialize;
use taskhook_rules::ids::LogId;
use taskhook_rules::log::LoggedEvent;
use taskhook_services::operations::event_erasure::EventEraser;
use taskhook_services::operations::search::LogSearch;
use taskhook_services::store::ScopeContents;
use taskhook_services::views::event::{EventPage, EventView};
use utoipa::IntoParams;
use uuid::Uuid;

use crate::auth::Caller;
use crate::extract::parse_path_id;
use crate::problem::Problem;
use crate::query::{self, Parameters};
use crate::{App, cursor};

/// With `include=deliveries`, a page looks up at most this many pairs of an event and a webhook.
const MAX_LOOKUPS: usize = 250;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct EventSearch {
    /// Its `id`, its `event_id`, a delivery's id, or words that are each found in its payload's text, in any letter
    /// case and width. `#42` also finds the task with that number.
    #[param(max_length = 200)]
    q: Option<String>,
    /// Only events queued at this time or later. For a redriven event, the time of the redrive applies.
    #[param(format = DateTime)]
    since: Option<String>,
    /// Only events queued before this time.
    #[param(format = DateTime)]
    until: Option<String>,
    #[param(value_type = Option<taskhook_rules::event::EventName>)]
    event: Option<String>,
    #[param(value_type = Option<u32>, minimum = 1, maximum = 100, default = 25)]
    limit: Option<String>,
    /// The previous page's `next_cursor`.
    cursor: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct IncludeParameters {
    /// `deliveries` adds the event's current delivery status at each webhook.
    include: Option<String>,
}

/// The event log of the caller's scope, which is verified not to be deleted.
pub struct OwnLog {
    app: Arc<App>,
    caller: Caller,
    contents: ScopeContents,
    /// `None` if the path has no valid event id.
    event: Option<LogId>,
}

/// List or search the project's events, newest first
///
/// The log has every event that arrived while the project had a webhook, whether or not any webhook matched it. A page
/// may be shorter than `limit`, even empty; only a null `next_cursor` ends the list.
#[utoipa::path(
    get, path = "/events", operation_id = "list_events", params(EventSearch, IncludeParameters),
    responses((status = OK, description = "A page", body = EventPage))
)]
pub async fn list_events(
    log: OwnLog,
    Parameters(search): Parameters<EventSearch>,
    Parameters(include): Parameters<IncludeParameters>,
) -> Result<Json<EventPage>, Problem> {
    let list_id = Uuid::new_v5(&log.caller.scope.into(), b"events");
    let from = query::parse_cursor(&search.cursor, list_id)?.map(LogId);
    let criteria = query::parse_criteria(&search.q, &search.since, &search.until, &search.event)?;
    let mut limit = query::parse_limit(&search.limit)?;
    if include.includes_deliveries()? {
        limit = limit.min(MAX_LOOKUPS / log.contents.webhooks.len().max(1));
    }
    let results = log.build_search().search_page(&criteria, from, limit).await?;
    Ok(Json(EventPage {
        items: log.build_views(&results.events, &include).await?,
        next_cursor: results.next.map(|id| cursor::encode(list_id, id.0)),
        searched_to: results.searched_to.to_utc(),
    }))
}

/// Read an event, and what each webhook did with it
#[utoipa::path(
    get, path = "/events/{id}", operation_id = "get_event", params(IncludeParameters),
    responses((status = OK, description = "The event", body = EventView))
)]
pub async fn get_event(
    log: OwnLog,
    Parameters(include): Parameters<IncludeParameters>,
) -> Result<Json<EventView>, Problem> {
    let id = log.event.ok_or(Problem::NO_EVENT)?;
    let event = log.app.services.store.event_log.get_event(log.caller.scope, id).await?.ok_or(Problem::NO_EVENT)?;
    Ok(Json(log.build_views(&[event.value], &include).await?.remove(0)))
}

/// Erase an event's text, and cancel its deliveries
///
/// The text leaves the log and every delivery of the event, with the receivers' responses. This cannot be undone.
/// Backups are not reached, and nor are dead letters on AWS.
#[utoipa::path(delete, path = "/events/{id}", operation_id = "erase_event", responses((status = NO_CONTENT, description = "Erased, now or earlier")))]
pub async fn erase_event(State(app): State<Arc<App>>, log: OwnLog) -> Result<StatusCode, Problem> {
    let (services, key, &Caller { tenant, scope, .. }) = (&app.services, &app.key, &log.caller);
    let id = log.event.ok_or(Problem::NO_EVENT)?;
    let event = services.store.event_log.get_event(scope, id).await?.ok_or(Problem::NO_EVENT)?;
    let tenant = log.contents.get_tenant().unwrap_or(tenant);
    EventEraser { services, key, scope }.erase_event(&event, tenant, Some(log.caller.to_author())).await?;
    Ok(StatusCode::NO_CONTENT)
}

impl IncludeParameters {
    fn includes_deliveries(&self) -> Result<bool, Problem> {
        let known = |text: &str| (text == "deliveries").then_some(());
        Ok(query::parse_optional(&self.include, known, "`include` must be `deliveries`.")?.is_some())
    }
}

impl OwnLog {
    fn build_search(&self) -> LogSearch<'_> {
        LogSearch { store: &self.app.services.store, scope: self.caller.scope, webhooks: &self.contents.webhooks }
    }

    async fn build_views(
        &self,
        events: &[LoggedEvent],
        include: &IncludeParameters,
    ) -> Result<Vec<EventView>, Problem> {
        let views = events.iter().map(|event| EventView::new(event, &self.contents.webhooks));
        let mut views = views.collect::<Result<Vec<_>, _>>()?;
        if include.includes_deliveries()? {
            let delivery_lists = self.build_search().list_delivery_outcomes(events).await?;
            views.iter_mut().zip(delivery_lists).for_each(|(view, deliveries)| view.set_deliveries(&deliveries));
        }
        Ok(views)
    }
}

impl FromRequestParts<Arc<App>> for OwnLog {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let caller = Caller::from_request_parts(parts, app).await?;
        let contents = app.services.store.webhooks.get_scope(caller.scope).await?.ok_or(Problem::SCOPE_DELETED)?;
        Ok(Self { app: app.clone(), caller, contents, event: parse_path_id(parts, "id").await })
    }
}
