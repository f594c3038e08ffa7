//! A webhook's options with their secrets masked, as shown in the API and the audit trail.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::request::SendOptions;
use crate::request::oauth::ClientAuth;
use crate::request::template::Template;
use crate::secret::MASK;

pub struct MaskedOptions {
    pub oauth: Option<MaskedOAuth>,
    pub tls: Option<MaskedTls>,
    pub template: Option<Box<RawValue>>,
    pub template_secrets: BTreeMap<String, &'static str>,
}

/// OAuth 2.0's client credentials. Each value is at most 2 KiB.
#[derive(Serialize, ToSchema)]
#[schema(as = OAuth)]
pub struct MaskedOAuth {
    token_url: String,
    client_id: String,
    /// Returned as `********`.
    client_secret: String,
    scope: Option<String>,
    audience: Option<String>,
    /// Defaults to `basic`.
    #[schema(required = false)]
    client_auth: ClientAuth,
}

/// In PEM, and at most 16 KiB in all.
#[derive(Serialize, ToSchema)]
#[schema(as = Tls)]
pub struct MaskedTls {
    /// Trusted in addition to the public roots. May include the server's own self-signed certificate.
    ca_certificates: Option<String>,
    /// The client certificate and its chain. Requires `client_key`.
    client_certificate: Option<String>,
    /// Must not be encrypted. Returned as `********`.
    client_key: Option<String>,
}

impl From<&SendOptions> for MaskedOptions {
    fn from(SendOptions { oauth, tls, template, template_secrets }: &SendOptions) -> Self {
        Self {
            oauth: oauth.as_ref().map(|oauth| MaskedOAuth {
                token_url: oauth.token_url.to_masked_string(false),
                client_id: oauth.client_id.clone(),
                client_secret: MASK.to_owned(),
                scope: oauth.scope.clone(),
                audience: oauth.audience.clone(),
                client_auth: oauth.client_auth,
            }),
            tls: tls.as_ref().map(|tls| MaskedTls {
                ca_certificates: tls.ca_certificates.clone(),
                client_certificate: tls.client_certificate.clone(),
                client_key: tls.client_key.as_ref().map(|_| MASK.to_owned()),
            }),
            template: template.as_ref().map(Template::to_json),
            template_secrets: template_secrets.keys().map(|name| (name.clone(), MASK)).collect(),
        }
    }
}
