//! The audit trail route.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use taskhook_rules::webhook::audit::AuditEntry;
use taskhook_services::store::AuditQuery;
use utoipa::{IntoParams, ToSchema};

use crate::App;
use crate::extract::LiveScope;
use crate::problem::Problem;
use crate::query::{self, Parameters};

#[derive(Serialize, ToSchema)]
pub struct AuditPage {
    items: Vec<AuditEntry>,
    #[schema(required)]
    next_cursor: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AuditParameters {
    /// Only this webhook's entries. It may have been deleted.
    #[param(value_type = Option<uuid::Uuid>, nullable = false)]
    webhook_id: Option<String>,
    #[param(value_type = Option<u32>, nullable = false, minimum = 1, maximum = 100, default = 25)]
    limit: Option<String>,
    /// The previous page's `next_cursor`.
    #[param(nullable = false)]
    cursor: Option<String>,
}

/// List the changes to the project's webhooks, newest first
///
/// A page may be short or empty; only a null `next_cursor` ends the list.
#[utoipa::path(
    get, path = "/audit", operation_id = "list_audit_entries", params(AuditParameters),
    responses((status = OK, description = "A page of the audit trail", body = AuditPage))
)]
pub async fn list_audit_entries(
    State(app): State<Arc<App>>,
    LiveScope(scope): LiveScope,
    Parameters(parameters): Parameters<AuditParameters>,
) -> Result<Json<AuditPage>, Problem> {
    let query = AuditQuery {
        scope,
        webhook: query::parse_optional(&parameters.webhook_id, |id| id.parse().ok(), "`webhook_id` must be a UUID.")?,
        from: query::get_non_blank(&parameters.cursor).map(str::parse).transpose().or(Err(Problem::MalformedCursor))?,
        limit: query::parse_limit(&parameters.limit)?,
    };
    let page = app.services.store.audit.list_entries(query, &app.key).await?;
    Ok(Json(AuditPage { items: page.entries, next_cursor: page.next.map(|next| next.to_string()) }))
}
