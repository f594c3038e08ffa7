//! An in-memory fake of Secrets Manager.

use std::sync::Mutex;

use async_trait::async_trait;
use taskhook_services::ports::{Unavailable, Vault};

pub struct MemoryVault {
    pub sealing_keys: Mutex<String>,
    pub token_secrets: Mutex<Vec<String>>,
}

impl MemoryVault {
    pub fn new(sealing_key: &str, token_secret: &str) -> Self {
        Self { sealing_keys: Mutex::new(sealing_key.into()), token_secrets: Mutex::new(vec![token_secret.into()]) }
    }
}

#[async_trait]
impl Vault for MemoryVault {
    async fn get_sealing_keys(&self) -> Result<String, Unavailable> {
        Ok(self.sealing_keys.lock().unwrap().clone())
    }

    async fn save_sealing_keys(&self, keys: &str) -> Result<(), Unavailable> {
        *self.sealing_keys.lock().unwrap() = keys.into();
        Ok(())
    }

    async fn get_token_secrets(&self) -> Result<Vec<String>, Unavailable> {
        Ok(self.token_secrets.lock().unwrap().clone())
    }
}
