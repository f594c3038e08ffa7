//! A webhook, with its secrets masked.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::value::RawValue;
use taskhook_rules::event::filter::Filter;
use taskhook_rules::ids::{ProjectId, TenantId, UserId, WebhookId};
use taskhook_rules::request::tls::Certificate;
use taskhook_rules::request::{Destination, Format, SendOptions};
use taskhook_rules::sealing::SealingKey;
use taskhook_rules::secret::{MASK, Secret};
use taskhook_rules::time::Time;
use taskhook_rules::webhook::masked_options::{MaskedOAuth, MaskedOptions, MaskedTls};
use taskhook_rules::webhook::rate::Rate;
use taskhook_rules::webhook::{DeactivationReason, Mode, Webhook};
use utoipa::ToSchema;

use crate::{Result, Services};

/// The name of the sealed field that holds the URL, the secrets and the headers.
const DESTINATION: &str = "destination";

#[derive(Serialize, ToSchema)]
#[schema(as = Webhook)]
pub struct WebhookView {
    id: WebhookId,
    tenant_id: TenantId,
    /// Null for a tenant's own webhook, which receives the events of all its projects.
    #[schema(required)]
    project_id: Option<ProjectId>,
    #[schema(required)]
    external_id: Option<String>,
    mode: Mode,
    /// A password reads back as `********`, as do the path and query with any format but `json`. In `pull` mode, it is
    /// where the receiver fetches its deliveries.
    url: String,
    /// `********`, except in the responses to creation and rotation.
    secret: String,
    /// Names, prefixes such as `task.*`, or `*`.
    events: Vec<String>,
    is_active: bool,
    /// Whether it is inactive and keeps new events, as held.
    is_holding: bool,
    description: String,
    /// Gets a copy of this webhook's mail.
    #[schema(required)]
    contact_email: Option<String>,
    #[schema(required, value_type = Option<BTreeMap<String, Vec<serde_json::Value>>>)]
    filter: Option<Filter>,
    #[schema(required, value_type = Option<BTreeMap<String, Vec<serde_json::Value>>>)]
    exclude: Option<Filter>,
    /// Each value reads back as `********`.
    #[schema(value_type = BTreeMap<String, String>)]
    headers: BTreeMap<String, &'static str>,
    format: Format,
    /// A JSON object or array, for the formats `template` and `form`.
    #[schema(required, value_type = serde_json::Value)]
    template: Option<Box<RawValue>>,
    /// Each value reads back as `********`.
    #[schema(value_type = BTreeMap<String, String>)]
    template_secrets: BTreeMap<String, &'static str>,
    #[schema(required)]
    oauth: Option<MaskedOAuth>,
    #[schema(required)]
    tls: Option<MaskedTls>,
    #[schema(required)]
    client_certificate_expires_at: Option<DateTime<Utc>>,
    /// The client certificate without its chain, and then each of `ca_certificates`.
    certificates: Vec<CertificateView>,
    /// Whether 302 and 303 count as success.
    accept_redirect: bool,
    #[schema(required)]
    rate_limit_per_minute: Option<u32>,
    /// The maximum number of concurrent requests.
    #[schema(required)]
    max_in_flight: Option<u32>,
    /// Each event waits until the one before has succeeded or is cancelled.
    ordered: bool,
    /// The first failure since the last success, change of URL or reactivation.
    #[schema(required)]
    failing_since: Option<DateTime<Utc>>,
    #[schema(required)]
    deactivated_at: Option<DateTime<Utc>>,
    #[schema(required)]
    deactivated_reason: Option<DeactivationReason>,
    /// Until this time, requests are also signed with the previous secret.
    #[schema(required)]
    secret_overlap_ends_at: Option<DateTime<Utc>>,
    /// Stored fields that only a later release can read. If there are any, they show placeholders, the webhook's
    /// events are held, and it can only be read and deleted.
    unreadable_fields: Vec<String>,
    created_by: UserId,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Certificate)]
struct CertificateView {
    is_client: bool,
    /// Its common name, or else its first alternative name, or else its subject.
    name: String,
    expires_at: DateTime<Utc>,
}

impl CertificateView {
    fn list_from_options(options: &SendOptions) -> Vec<Self> {
        let Some(tls) = &options.tls else { return Vec::new() };
        let view = |is_client, certificate: Certificate| Self {
            is_client,
            expires_at: certificate.expires_at().to_utc(),
            name: certificate.name,
        };
        let client = tls.parse_client_chain().into_iter().take(1).map(|certificate| view(true, certificate));
        client.chain(tls.parse_authorities().into_iter().map(|certificate| view(false, certificate))).collect()
    }
}

impl WebhookView {
    pub fn with_revealed_secret(self, secret: &Secret) -> Self {
        Self { secret: secret.expose().to_owned(), ..self }
    }
}

#[derive(Clone, Copy)]
pub struct WebhookViewer<'a> {
    pub services: &'a Services,
    pub key: &'a SealingKey,
}

impl WebhookViewer<'_> {
    /// `tenant` is the webhook's current tenant.
    ///
    /// Fails if `key` is not the table's key. An error that affects only this webhook is reported in
    /// `unreadable_fields` instead.
    pub async fn build_view(self, webhook: &Webhook, tenant: TenantId) -> Result<WebhookView> {
        if let Some(options) = self.services.store.keys.open_options(webhook, self.key).await? {
            return self.build_view_with_options(webhook, tenant, &options).await;
        }
        let mut view = self.build_view_with_options(webhook, tenant, &SendOptions::default()).await?;
        view.unreadable_fields.push("options".to_owned());
        Ok(view)
    }

    /// For a webhook whose options are not in the table yet.
    pub async fn build_view_with_options(
        self,
        webhook: &Webhook,
        tenant: TenantId,
        options: &SendOptions,
    ) -> Result<WebhookView> {
        let destination = self.services.store.keys.open_destination(webhook, self.key).await?;
        let destination = destination.as_ref();
        let mut unreadable_fields = webhook.unreadable_fields.clone();
        if destination.is_none() && !unreadable_fields.iter().any(|field| field == DESTINATION) {
            unreadable_fields.push(DESTINATION.to_owned());
        }
        let header_names = destination.into_iter().flat_map(|destination| destination.headers.keys());
        let overlap_ends_at =
            destination.and_then(|destination| destination.secrets.get_overlap_end(self.services.now()));
        let settings = &webhook.settings;
        let deactivation = webhook.deactivation();
        let MaskedOptions { oauth, tls, template, template_secrets } = options.into();
        let certificates = CertificateView::list_from_options(options);
        Ok(WebhookView {
            id: webhook.key.id,
            tenant_id: tenant,
            project_id: webhook.key.project,
            external_id: settings.external_id.clone(),
            mode: settings.mode,
            url: self.build_masked_url(webhook, destination),
            secret: MASK.to_owned(),
            events: settings.events.iter().map(|event| event.as_str().to_owned()).collect(),
            is_active: webhook.is_active(),
            is_holding: webhook.is_holding(self.services.now()),
            description: settings.description.clone(),
            contact_email: settings.contact_email.clone(),
            filter: settings.filter.clone(),
            exclude: settings.exclude.clone(),
            headers: header_names.map(|name| (name.clone(), MASK)).collect(),
            format: settings.format,
            template,
            template_secrets,
            oauth,
            tls,
            client_certificate_expires_at: certificates
                .iter()
                .find(|certificate| certificate.is_client)
                .map(|certificate| certificate.expires_at),
            certificates,
            accept_redirect: settings.accept_redirect,
            rate_limit_per_minute: settings.get_effective_rate().map(Rate::per_minute),
            max_in_flight: settings.max_in_flight,
            ordered: settings.ordered,
            failing_since: webhook.health.failing_since.map(Time::to_utc),
            deactivated_at: deactivation.map(|deactivation| deactivation.since.to_utc()),
            deactivated_reason: deactivation.map(|deactivation| deactivation.reason),
            secret_overlap_ends_at: overlap_ends_at.map(Time::to_utc),
            unreadable_fields,
            created_by: webhook.created_by,
            created_at: webhook.created_at.to_utc(),
            updated_at: webhook.updated_at.to_utc(),
        })
    }

    fn build_masked_url(self, webhook: &Webhook, destination: Option<&Destination>) -> String {
        let Some(destination) = destination else { return MASK.to_owned() };
        let Some(url) = &destination.url else { return self.services.config.build_pull_url(webhook.key) };
        // An unreadable format may be one whose URL is a credential.
        url.to_masked_string(webhook.settings.format.should_mask_url() || !webhook.is_readable())
    }
}
