//! One line of a webhook import file.

use serde::de::DeserializeOwned;
use taskhook_rules::ids::{ProjectId, Scope, TenantId, UserId};
use taskhook_rules::webhook::edit::Body;

/// The API's limit on the size of a request body.
const MAX_LINE_BYTES: usize = 64 * 1024;

pub struct ImportLine {
    pub tenant: TenantId,
    pub project: Option<ProjectId>,
    pub creator: UserId,
    /// The equivalent API request body.
    pub body: Body,
}

impl ImportLine {
    /// The error message never quotes `text`, which contains a secret.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_LINE_BYTES {
            return Err("It is over the API's limit of 64 KiB.".into());
        }
        let mut body: Body = serde_json::from_str(text).map_err(|error| {
            format!("It is not one whole JSON object (column {}). Put each webhook on one line.", error.column())
        })?;
        let required = |field: &str| format!("`{field}` is required.");
        let tenant = parse_uuid_field(&body, "tenant_id")?.ok_or_else(|| required("tenant_id"))?;
        let creator = parse_uuid_field(&body, "created_by")?.ok_or_else(|| required("created_by"))?;
        let project = parse_uuid_field(&body, "project_id")?;
        if let Some(id) = body.remove("id")
            && body.get("external_id").is_none_or(|value| value.get() == "null")
        {
            body.insert("external_id".into(), id);
        }
        Ok(Self { tenant, project, creator, body })
    }

    pub fn get_scope(&self) -> Scope {
        self.project.map_or(Scope::Tenant(self.tenant), Scope::Project)
    }
}

fn parse_uuid_field<Id: DeserializeOwned>(body: &Body, field: &str) -> Result<Option<Id>, String> {
    let id = body.get(field).map_or(Ok(None), |value| serde_json::from_str(value.get()));
    id.map_err(|_| format!("`{field}` must be a UUID."))
}
