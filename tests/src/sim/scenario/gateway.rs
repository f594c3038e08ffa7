//! Webhooks with OAuth, certificates and a template, whose token endpoints fail and hang as receivers do.

use serde_json::{Value, json};

use super::actors::generate_responder;
use super::{Scenario, SimulatedWebhook};

const AUTHORITY: &str = include_str!("authority.pem");

impl SimulatedWebhook {
    /// Returns the host of the webhook's token endpoint.
    pub fn get_issuer_host(&self) -> String {
        format_issuer_host(&self.name)
    }
}

impl Scenario {
    pub(super) fn set_up_random_issuer(&mut self, name: &str) {
        let token = json!({"access_token": name, "expires_in": self.choose_random([10, 600, 86_400])});
        self.env.set_response_body(&format_issuer_host(name), &token.to_string());
        self.env.set_responder(&format_issuer_host(name), generate_responder(&mut self.rng));
    }
}

/// Adds OAuth, TLS and template settings to `fields`. The token and the template secret both equal `name`, so each
/// request identifies the webhook whose options it used.
pub fn add_options(fields: &mut Value, name: &str) {
    let token_url = format!("https://{}/token", format_issuer_host(name));
    fields["oauth"] = json!({"token_url": token_url, "client_id": name, "client_secret": name});
    fields["tls"] = json!({"ca_certificates": AUTHORITY});
    fields["template"] = json!(["{{$secrets.key}}", "{{$event}}"]);
    fields["template_secrets"] = json!({"key": name});
}

fn format_issuer_host(name: &str) -> String {
    format!("issuer.{name}.test")
}
