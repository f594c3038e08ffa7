//! A token's claims, and their validation.

use serde::Deserialize;
use serde_json::{Map, Value};
use taskhook_rules::ids::{ProjectId, Scope, TenantId, UserId};
use taskhook_rules::time::{MINUTE, Time};
use taskhook_rules::webhook::audit::Author;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    pub user: UserId,
    /// The user's display name, for the audit trail.
    pub name: Option<String>,
    pub tenant: TenantId,
    pub scope: Scope,
    pub access: Access,
    /// The caller's email address, unless the token marks it as unverified.
    pub verified_email: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

#[derive(Deserialize)]
pub struct Claims {
    sub: UserId,
    tenant_id: TenantId,
    project_id: Option<ProjectId>,
    exp: f64,
    nbf: Option<f64>,
    /// Claims of any JSON type, so that a malformed optional claim, such as `email`, does not invalidate the token.
    #[serde(flatten)]
    optional: Map<String, Value>,
}

impl Caller {
    pub fn to_author(&self) -> Author {
        Author::new(self.user, self.name.as_deref())
    }
}

impl Claims {
    /// Validates the claims at `now`. The error is the reason for rejecting the token.
    pub fn into_caller(self, required_issuer: Option<&str>, now: Time) -> Result<Caller, &'static str> {
        let seconds = |time: Time| time.millis() as f64 / 1000.0;
        if self.exp <= seconds(now) {
            return Err("The token has expired.");
        }
        // Allows one minute of clock skew.
        if self.nbf.is_some_and(|not_before| not_before > seconds(now + MINUTE)) {
            return Err("The token is not valid yet.");
        }
        if required_issuer.is_some() && self.get_string_claim("iss") != required_issuer {
            return Err("The token's `iss` is not the issuer that this stack takes.");
        }
        Ok(Caller {
            user: self.sub,
            name: self.get_string_claim("name").map(str::to_owned),
            tenant: self.tenant_id,
            scope: self.parse_scope()?,
            access: self.parse_access()?,
            verified_email: self.get_verified_email(),
        })
    }

    fn parse_scope(&self) -> Result<Scope, &'static str> {
        match (self.optional.get("webhooks_scope").map(Value::as_str), self.project_id) {
            (None | Some(Some("project")), Some(project)) => Ok(project.into()),
            (None | Some(Some("project")), None) => {
                Err("The token needs a `project_id`, or `webhooks_scope` `tenant`.")
            }
            (Some(Some("tenant")), None) => Ok(Scope::Tenant(self.tenant_id)),
            (Some(Some("tenant")), Some(_)) => Err("A token whose `webhooks_scope` is `tenant` has no `project_id`."),
            (Some(_), _) => Err("The token's `webhooks_scope` must be `project` or `tenant`."),
        }
    }

    fn parse_access(&self) -> Result<Access, &'static str> {
        match self.optional.get("webhooks_access").map(Value::as_str) {
            None | Some(Some("write")) => Ok(Access::Write),
            Some(Some("read")) => Ok(Access::Read),
            Some(_) => Err("The token's `webhooks_access` must be `read` or `write`."),
        }
    }

    /// Some issuers write `email_verified` as a string.
    fn get_verified_email(&self) -> Option<String> {
        let flag = self.optional.get("email_verified");
        let is_verified = flag.is_none_or(|flag| flag.is_null() || *flag == true || *flag == "true");
        self.get_string_claim("email").filter(|_| is_verified).map(str::to_owned)
    }

    fn get_string_claim(&self, claim: &str) -> Option<&str> {
        self.optional.get(claim)?.as_str()
    }
}
