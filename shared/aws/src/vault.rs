//! The stack's secrets in Secrets Manager.

use async_trait::async_trait;
use aws_sdk_secretsmanager::Client;
use aws_sdk_secretsmanager::operation::get_secret_value::{GetSecretValueError, GetSecretValueOutput};
use taskhook_services::ports::{Unavailable, Vault};

use crate::Lazy;

const READ_OPERATION: &str = "GetSecretValue";

pub struct SecretsVault {
    pub client: Lazy<Client>,
    pub sealing_key_id: String,
    pub token_secret_id: String,
}

#[async_trait]
impl Vault for SecretsVault {
    async fn get_sealing_keys(&self) -> Result<String, Unavailable> {
        extract_secret_string(self.get_current_version(&self.sealing_key_id).await?)
    }

    async fn save_sealing_keys(&self, keys: &str) -> Result<(), Unavailable> {
        let request = self.client.put_secret_value().secret_id(&self.sealing_key_id).secret_string(keys);
        request.send().await.map(drop).map_err(|error| Unavailable::new("PutSecretValue", error))
    }

    async fn get_token_secrets(&self) -> Result<Vec<String>, Unavailable> {
        let current = self.get_current_version(&self.token_secret_id).await?;
        // The `AWSPENDING` label stays on a version until it is moved, so it may be left over from an earlier rotation.
        let pending = self
            .get_pending_version(&self.token_secret_id)
            .await?
            .filter(|version| version.created_date > current.created_date);
        [current].into_iter().chain(pending).map(extract_secret_string).collect()
    }
}

impl SecretsVault {
    async fn get_current_version(&self, id: &str) -> Result<GetSecretValueOutput, Unavailable> {
        self.client
            .get_secret_value()
            .secret_id(id)
            .send()
            .await
            .map_err(|error| Unavailable::new(READ_OPERATION, error))
    }

    async fn get_pending_version(&self, id: &str) -> Result<Option<GetSecretValueOutput>, Unavailable> {
        match self.client.get_secret_value().secret_id(id).version_stage("AWSPENDING").send().await {
            Ok(version) => Ok(Some(version)),
            Err(error) => match error.as_service_error() {
                Some(GetSecretValueError::ResourceNotFoundException(_)) => Ok(None),
                _ => Err(Unavailable::new(READ_OPERATION, error)),
            },
        }
    }
}

fn extract_secret_string(version: GetSecretValueOutput) -> Result<String, Unavailable> {
    let name = version.name.unwrap_or_default();
    let text = version.secret_string.filter(|text| !text.trim().is_empty());
    text.ok_or_else(|| Unavailable::new(READ_OPERATION, format!("the secret {name} holds no text")))
}
