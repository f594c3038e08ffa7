//! The secrets, which come from the environment and never enter the database.

use async_trait::async_trait;
use taskhook_rules::sealing::SealingKey;
use taskhook_services::ports::{Unavailable, Vault};

const CLIENT_NAME_PREFIX: &str = "taskhook-server key ";

pub struct FixedVault {
    /// Oldest first.
    pub sealing_keys: Vec<String>,
    pub token_secrets: Vec<String>,
}

impl FixedVault {
    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        let keys = variable("SEALING_KEYS").unwrap_or_default();
        let secrets = ["TOKEN_SECRET", "NEXT_TOKEN_SECRET"].into_iter().filter_map(variable);
        Self {
            sealing_keys: keys
                .split([',', '\n'])
                .map(str::trim)
                .filter(|key| !key.is_empty())
                .map(Into::into)
                .collect(),
            token_secrets: secrets.map(|secret| secret.trim().to_owned()).filter(|secret| !secret.is_empty()).collect(),
        }
    }

    /// Returns the `application_name` of a server with these keys. It identifies the newest key, so that `rekey` can
    /// check that every server has it.
    pub fn build_client_name(&self) -> String {
        let newest =
            SealingKey::from_material(self.sealing_keys.last().map_or("", String::as_str)).get_active_fingerprint();
        format!("{CLIENT_NAME_PREFIX}{}", &newest[..8])
    }

    pub fn is_server_with_other_keys(&self, client_name: &str) -> bool {
        client_name.starts_with(CLIENT_NAME_PREFIX) && client_name != self.build_client_name()
    }
}

#[async_trait]
impl Vault for FixedVault {
    async fn get_sealing_keys(&self) -> Result<String, Unavailable> {
        match self.sealing_keys.is_empty() {
            true => Err(Unavailable::new("reading the sealing keys", "set SEALING_KEYS as the server has it")),
            false => Ok(self.sealing_keys.join("\n")),
        }
    }

    async fn save_sealing_keys(&self, _: &str) -> Result<(), Unavailable> {
        Err(Unavailable::new("adding a sealing key", "the server takes its keys from SEALING_KEYS"))
    }

    async fn get_token_secrets(&self) -> Result<Vec<String>, Unavailable> {
        match self.token_secrets.is_empty() {
            true => Err(Unavailable::new("reading the token secret", "set TOKEN_SECRET as the server has it")),
            false => Ok(self.token_secrets.clone()),
        }
    }
}
