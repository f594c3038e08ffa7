//! `taskhook token`: issues a token, as the tracker does when an administrator opens the settings page.

use std::io::Write;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum, value_parser};
use jsonwebtoken::{EncodingKey, Header, get_current_timestamp};
use serde_json::json;
use taskhook_rules::ids::{ProjectId, TenantId, UserId};
use uuid::{Uuid, uuid};

use crate::stack::{ServerStack, Stack};

/// The project of `make dev`'s demo and of the example events.
const DEMO_PROJECT: ProjectId = ProjectId(uuid!("7c9e6679-7425-40de-944b-e07fc1f90ae7"));
const DEMO_TENANT: TenantId = TenantId(uuid!("0b9f4c52-8d17-4e3a-b6a0-2f5c7e91d384"));

#[derive(Args)]
pub struct Options {
    /// Whose webhooks the token manages: one project's, or the tenant's own
    #[arg(long, value_enum, ignore_case = true, default_value_t = TokenScope::Project)]
    scope: TokenScope,
    /// The project that the token can access [default on a local stack: the demo's]
    #[arg(long, value_name = "UUID")]
    project: Option<ProjectId>,
    /// The tenant [default on a local stack: the demo's]
    #[arg(long, value_name = "UUID")]
    tenant: Option<TenantId>,
    /// The user, who is recorded as a new webhook's creator
    #[arg(long, value_name = "UUID", default_value_t = UserId(Uuid::nil()))]
    user: UserId,
    /// The token's lifetime
    #[arg(long, value_name = "SECONDS", default_value_t = 3600, value_parser = value_parser!(u32).range(1..))]
    ttl: u32,
    /// Give the token read-only access
    #[arg(long)]
    read_only: bool,
    /// Print a link that opens the settings page with the token
    #[arg(long)]
    link: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum TokenScope {
    Project,
    Tenant,
}

pub async fn run_command(options: Options, stack: &Stack, out: &mut dyn Write) -> Result<()> {
    ensure!(
        stack.get_jwks_url().is_none(),
        "this stack has JwksUrl set, so it accepts only tokens signed with a key of that set: get one from the tracker"
    );
    if options.scope == TokenScope::Tenant {
        ensure!(options.project.is_none(), "a tenant's token names no project: omit --project or --scope");
        ensure!(options.tenant.is_some() || stack.is_local(), "a token for a deployed stack needs --tenant");
    } else {
        let has_both_ids = options.tenant.is_some() && options.project.is_some();
        ensure!(has_both_ids || stack.is_local(), "a token for a deployed stack needs both --tenant and --project");
    }
    let tenant = options.tenant.unwrap_or(DEMO_TENANT);
    let project = (options.scope == TokenScope::Project).then(|| options.project.unwrap_or(DEMO_PROJECT));
    // A server checks `exp` against its database's clock.
    let now = match stack.downcast_ref::<ServerStack>() {
        None => get_current_timestamp(),
        Some(server) => server.database.get_clock().now().seconds().cast_unsigned(),
    };
    let mut claims = json!({
        "sub": options.user,
        "tenant_id": tenant,
        "aud": "webhooks",
        "exp": now + u64::from(options.ttl),
    });
    match project {
        Some(project) => claims["project_id"] = json!(project),
        None => claims["webhooks_scope"] = json!("tenant"),
    }
    if options.read_only {
        claims["webhooks_access"] = json!("read");
    }
    if let Some(issuer) = stack.get_jwt_issuer() {
        claims["iss"] = json!(issuer);
    }
    let secret = stack.fetch_token_secret().await?;
    let token = jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(secret.as_bytes())?)?;
    if options.link {
        let project = project.map(|project| format!("/projects/{project}")).unwrap_or_default();
        writeln!(out, "{}/tenants/{tenant}{project}/settings/webhooks#token={token}", stack.get_api_url()?)?;
    } else {
        writeln!(out, "{token}")?;
    }
    Ok(())
}
