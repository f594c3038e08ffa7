use std::sync::Arc;

use serde::Serialize;
use taskhook_rules::webhook::SkipReason;
use taskhook_rules::webhook::preview::{PathValues, SkipExplanation};
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
#[schema(as = Preview)]
pub struct PreviewView {
    would_deliver: bool,
    /// The first skip reason that applies. Also null if the only obstacle is the size of the template's body.
    #[schema(required)]
    reason: Option<SkipReason>,
    /// An explanation in English. For `filter` and `exclude`, it names the paths and their values.
    detail: String,
    /// The `filter` path that did not match, or the first path of `exclude`. Null if no single path is the cause.
    #[schema(required)]
    path: Option<String>,
    /// The values at `path`, each as JSON. A long value or a long list ends in `…`.
    found: Vec<String>,
    /// The matching values at each path of `exclude` if it rejects the event, or of `filter` if the event would be
    /// sent.
    matched: Vec<PathValues>,
    /// The text that would be sent.
    #[schema(required, value_type = Option<String>)]
    body: Option<Arc<str>>,
    /// For a chat format, the message in `body` as its readers would see it.
    #[schema(required)]
    text: Option<String>,
}

impl PreviewView {
    pub fn new_accepted(matched: Vec<PathValues>, body: Arc<str>, text: Option<String>) -> Self {
        let detail = "The event would be delivered.".to_owned();
        Self {
            would_deliver: true,
            reason: None,
            detail,
            path: None,
            found: Vec::new(),
            matched,
            body: Some(body),
            text,
        }
    }

    pub fn new_too_large() -> Self {
        let detail = "The template makes a body of over 1 MiB for this event, so each attempt would fail.".to_owned();
        let (found, matched) = (Vec::new(), Vec::new());
        Self { would_deliver: false, reason: None, detail, path: None, found, matched, body: None, text: None }
    }

    pub fn from_rejection(
        SkipExplanation { reason, detail, deciding_path }: SkipExplanation,
        matched: Vec<PathValues>,
    ) -> Self {
        let (path, found) = deciding_path.map(|deciding_path| (deciding_path.path, deciding_path.values)).unzip();
        let found = found.unwrap_or_default();
        Self { would_deliver: false, reason: Some(reason), detail, path, found, matched, body: None, text: None }
    }
}
