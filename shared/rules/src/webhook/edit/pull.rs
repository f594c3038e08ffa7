//! Parses the request body that a pull receiver sends: the ids to acknowledge and the batch size.

use serde::Deserialize;
use serde_json::Value;

use super::form::{FieldCode, Form, ValidationError, define_request_body};
use super::{Body, FieldError, fields};
use crate::ids::DeliveryId;

const DEFAULT_LIMIT: u32 = 25;
const MAX_DELIVERIES: u32 = 100;

#[derive(Debug, PartialEq, Eq)]
pub struct Pull {
    pub acknowledged: Vec<DeliveryId>,
    pub limit: usize,
}

define_request_body! {
    pub struct PullRequest {
        /// Deliveries to mark as succeeded. A repeated or unknown id is no error.
        #[schema(nullable = false, max_items = 100)]
        ack: Option<Vec<DeliveryId>>,
        #[schema(nullable = false, minimum = 1, maximum = 100, default = 25)]
        limit: Option<u32>,
    }
}

pub fn parse_pull(body: &Body) -> Result<Pull, Vec<FieldError>> {
    let form = Form::new(body);
    let request = PullRequest::new(&form);
    let acknowledged = request.ack.read(parse_ids).unwrap_or_default();
    let limit = request.limit.read(parse_limit).unwrap_or(DEFAULT_LIMIT);
    form.finish(&[], Some(Pull { acknowledged, limit: limit as usize }))
}

/// Ignores strings that are not valid ids, just as unknown ids are ignored.
fn parse_ids(value: &Value) -> Result<Vec<DeliveryId>, ValidationError> {
    let ids =
        Option::<Vec<&str>>::deserialize(value).or(Err(FieldCode::WrongType.with_message("must be a list of ids")))?;
    let ids = ids.unwrap_or_default();
    if ids.len() > MAX_DELIVERIES as usize {
        return Err(FieldCode::TooMany.with_message("must have at most 100 ids"));
    }
    Ok(ids.into_iter().filter_map(|id| id.trim().parse().ok()).collect())
}

fn parse_limit(value: &Value) -> Result<u32, ValidationError> {
    if value.is_null() {
        return Ok(DEFAULT_LIMIT);
    }
    let limit = fields::parse_integer(value)?.filter(|limit| (1..=MAX_DELIVERIES).contains(limit));
    limit.ok_or_else(|| FieldCode::OutOfRange.with_message("must be from 1 to 100"))
}
