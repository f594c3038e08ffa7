//! Every error response of the API, as RFC 9457 problem details.

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use taskhook_rules::delivery::bulk_redelivery::BulkRedeliveryRejection;
use taskhook_rules::sealing::WrongKey;
use taskhook_rules::webhook::edit::{FieldCode, FieldError};
use taskhook_services::Error;
use taskhook_services::operations::change::StartError;
use utoipa::ToSchema;

pub const MEDIA_TYPE: &str = "application/problem+json";

#[derive(Debug)]
pub enum Problem {
    MalformedJson(String),
    MalformedQuery(&'static str),
    MalformedCursor,
    MalformedHeader(&'static str),
    Unauthorized(&'static str),
    ReadOnly,
    NotFound(&'static str),
    MethodNotAllowed,
    WebhookInactive,
    WebhookUnreadable,
    BulkRedeliveryRunning,
    ChangedMeanwhile,
    IdempotencyKeyReused,
    AlreadyDelivered,
    /// The request reads the payload of an erased event.
    PayloadErased,
    /// The request would redeliver an erased event.
    EventErased,
    WebhookLimit,
    ExternalIdTaken,
    BodyTooLarge,
    EventTooLarge,
    InvalidFields(Vec<FieldError>),
    Failed(Error),
    Panicked,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Problem)]
pub struct ProblemDetails {
    status: u16,
    title: &'static str,
    detail: String,
    code: ProblemCode,
    /// With a 422, one error for each invalid field.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    errors: Vec<FieldError>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum ProblemCode {
    MalformedJson,
    MalformedQuery,
    MalformedCursor,
    Unauthorized,
    NotFound,
    MethodNotAllowed,
    WebhookInactive,
    WebhookLimit,
    BodyTooLarge,
    InvalidFields,
    Internal,
    Unavailable,
    MalformedHeader,
    ReadOnly,
    WebhookUnreadable,
    RunInProgress,
    ChangedMeanwhile,
    IdempotencyKeyReused,
    AlreadyDelivered,
    Erased,
    ExternalIdTaken,
}

impl Problem {
    pub const SCOPE_DELETED: Self = Self::NotFound("This project or tenant has been deleted.");
    pub const NO_WEBHOOK: Self = Self::NotFound("This project or tenant has no such webhook.");
    pub const NO_DELIVERY: Self = Self::NotFound("This webhook has no such delivery.");
    pub const NO_EVENT: Self = Self::NotFound("The log has no such event.");
    pub const RESPONSE_ERASED: Self =
        Self::NotFound("This request was carried out, and its webhook or its event has since been deleted.");

    fn describe_problem(&self) -> (StatusCode, ProblemCode, String) {
        use {ProblemCode as Code, StatusCode as Http};
        let (status, code, detail): (_, _, &str) = match self {
            Self::MalformedJson(why) => (Http::BAD_REQUEST, Code::MalformedJson, why),
            Self::MalformedQuery(why) => (Http::BAD_REQUEST, Code::MalformedQuery, why),
            Self::MalformedCursor => {
                (Http::BAD_REQUEST, Code::MalformedCursor, "`cursor` must be a `next_cursor` from this same list.")
            }
            Self::Unauthorized(why) => (Http::UNAUTHORIZED, Code::Unauthorized, why),
            Self::MalformedHeader(why) => (Http::BAD_REQUEST, Code::MalformedHeader, why),
            Self::ReadOnly => (Http::FORBIDDEN, Code::ReadOnly, "This token may read, and change nothing."),
            Self::WebhookUnreadable => (
                Http::CONFLICT,
                Code::WebhookUnreadable,
                "Some of this webhook's stored settings cannot be read, so it can only be viewed and deleted. \
                 Tell the operator.",
            ),
            Self::BulkRedeliveryRunning => {
                (Http::CONFLICT, Code::RunInProgress, "A recovery or a replay is running. Wait for it, or stop it.")
            }
            Self::ChangedMeanwhile => (
                Http::PRECONDITION_FAILED,
                Code::ChangedMeanwhile,
                "The webhook has been changed since you read it. Read it again, and redo your edit.",
            ),
            Self::IdempotencyKeyReused => (
                Http::UNPROCESSABLE_ENTITY,
                Code::IdempotencyKeyReused,
                "This `Idempotency-Key` has been used for a request with another path or body.",
            ),
            Self::AlreadyDelivered => (Http::CONFLICT, Code::AlreadyDelivered, "It has been delivered already."),
            Self::PayloadErased => (Http::GONE, Code::Erased, "This event has been erased."),
            Self::EventErased => (Http::CONFLICT, Code::Erased, "This event has been erased, so it cannot be sent."),
            Self::NotFound(message) => (Http::NOT_FOUND, Code::NotFound, message),
            Self::MethodNotAllowed => {
                (Http::METHOD_NOT_ALLOWED, Code::MethodNotAllowed, "This route does not take this method.")
            }
            Self::WebhookInactive => (Http::CONFLICT, Code::WebhookInactive, "Switch the webhook on first."),
            Self::WebhookLimit => (
                Http::CONFLICT,
                Code::WebhookLimit,
                "A project can have at most 50 webhooks, and a tenant 20 of its own.",
            ),
            Self::ExternalIdTaken => (Http::CONFLICT, Code::ExternalIdTaken, "Another webhook has this `external_id`."),
            Self::BodyTooLarge => (Http::PAYLOAD_TOO_LARGE, Code::BodyTooLarge, "The body must be at most 64 KiB."),
            Self::EventTooLarge => (Http::PAYLOAD_TOO_LARGE, Code::BodyTooLarge, "An event must be at most 256 KiB."),
            Self::InvalidFields(_) => {
                (Http::UNPROCESSABLE_ENTITY, Code::InvalidFields, "See `errors` for the fields to correct.")
            }
            Self::Failed(Error::Unavailable(_) | Error::DeadlineExceeded | Error::StaleRead) => {
                (Http::SERVICE_UNAVAILABLE, Code::Unavailable, "A service that we need is failing. Try again shortly.")
            }
            Self::Failed(Error::WrongKey(_) | Error::Unreadable(_)) => {
                (Http::INTERNAL_SERVER_ERROR, Code::Internal, "Stored data cannot be read. Tell the operator.")
            }
            Self::Panicked => {
                (Http::INTERNAL_SERVER_ERROR, Code::Internal, "An internal error occurred. Tell the operator.")
            }
        };
        (status, code, detail.to_owned())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let (status, code, detail) = self.describe_problem();
        let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        let mut details = ProblemDetails {
            status: status.as_u16(),
            title: status.canonical_reason().unwrap_or_default(),
            detail,
            code,
            errors: Vec::new(),
        };
        match self {
            Self::InvalidFields(errors) => details.errors = errors,
            Self::IdempotencyKeyReused => details.errors = vec![build_reused_key_error()],
            Self::Failed(error) => tracing::error!(error = &error as &dyn std::error::Error, "a request failed"),
            _ => {}
        }
        (status, challenge, [(CONTENT_TYPE, MEDIA_TYPE)], Json(details)).into_response()
    }
}

/// Builds the field error for a reused `Idempotency-Key`, since clients may rely on every 422 having `errors`.
fn build_reused_key_error() -> FieldError {
    let message = "`Idempotency-Key` must be new for each new request.".to_owned();
    FieldError::new("Idempotency-Key", FieldCode::InvalidValue, message)
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<WrongKey> for Problem {
    fn from(error: WrongKey) -> Self {
        Self::Failed(error.into())
    }
}

impl From<Vec<FieldError>> for Problem {
    fn from(errors: Vec<FieldError>) -> Self {
        Self::InvalidFields(errors)
    }
}

impl From<StartError> for Problem {
    fn from(error: StartError) -> Self {
        match error {
            StartError::Rejected(rejection) => rejection.into(),
            StartError::Failed(error) => error.into(),
        }
    }
}

impl From<BulkRedeliveryRejection> for Problem {
    fn from(rejection: BulkRedeliveryRejection) -> Self {
        match rejection {
            BulkRedeliveryRejection::WebhookInactive => Self::WebhookInactive,
            BulkRedeliveryRejection::AlreadyRunning => Self::BulkRedeliveryRunning,
        }
    }
}
