//! The adapters for the operator's commands and the stack's secrets.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use taskhook_rules::ids::Scope;
use taskhook_services::admin::Operator;
use taskhook_services::ports::{Directory, Item, Key, Progress, Unavailable, Vault};
use taskhook_services::{Services, keys};

use super::ports::FaultyAdapter;
use super::{TestEnvironment, build_default_config};

/// Small, so that every scan has several pages.
const SCAN_PAGE_SIZE: usize = 10;

struct NoopProgress;

impl TestEnvironment {
    pub fn create_operator(&self) -> Operator {
        let services = Services::new(self.infra.build_ports(), build_default_config());
        Operator::new(services, Arc::new(FaultyAdapter(self.infra.clone())), Arc::new(NoopProgress))
    }
}

impl Progress for NoopProgress {
    fn begin_stage(&self, _: &str, _: Option<usize>) {}
    fn advance_steps(&self, _: usize) {}
}

#[async_trait]
impl Directory for FaultyAdapter {
    async fn list_scopes(&self, index_partition: &str) -> Result<BTreeSet<Scope>, Unavailable> {
        let list = async {
            let listed =
                self.0.table.list_items().into_iter().filter(|item| item.index.as_deref() == Some(index_partition));
            Ok(listed.filter_map(|item| keys::parse_scope(&item.key.partition)).collect())
        };
        self.0.call_with_faults("scopes_under", list).await
    }

    async fn index_old_webhooks(&self, _: &dyn Progress) -> Result<BTreeSet<Scope>, Unavailable> {
        self.list_scopes(keys::ALL_WEBHOOKS).await
    }

    async fn scan_sealed_items(&self, after: Option<Key>) -> Result<(Vec<Item>, Option<Key>), Unavailable> {
        let scan = async {
            let unread = self.0.table.list_items().into_iter().filter(|item| Some(&item.key) > after.as_ref());
            let items: Vec<_> = unread.take(SCAN_PAGE_SIZE).collect();
            let last_key = items.last().map(|item| item.key.clone());
            Ok((items, last_key))
        };
        self.0.call_with_faults("scan_sealed_items", scan).await
    }
}

#[async_trait]
impl Vault for FaultyAdapter {
    async fn get_sealing_keys(&self) -> Result<String, Unavailable> {
        self.0.call_with_faults("sealing_keys", self.0.vault.get_sealing_keys()).await
    }

    async fn save_sealing_keys(&self, keys: &str) -> Result<(), Unavailable> {
        self.0.call_with_faults("save_sealing_keys", self.0.vault.save_sealing_keys(keys)).await
    }

    async fn get_token_secrets(&self) -> Result<Vec<String>, Unavailable> {
        self.0.call_with_faults("token_secrets", self.0.vault.get_token_secrets()).await
    }
}
