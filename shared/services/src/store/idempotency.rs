//! Stored state of a request that has an idempotency key. The idempotency record is stored with the scope, where a
//! repeated request can find it. The response is stored with the webhook, so that they are erased together.

use std::sync::Arc;

use taskhook_rules::idempotency::{IdempotencyRecord, KeyedRequest, StoredResponse};
use taskhook_rules::ids::WebhookId;
use taskhook_rules::sealing::{Sealed, SealingKey};
use taskhook_rules::time::Time;

use super::{KeyRepository, Stored, Transaction, TypedTable, WebhookRepository, get_next_page_start};
use crate::ports::{Order, Query};
use crate::{Result, keys};

const RESPONSE_PAGE_SIZE: u32 = 100;

/// The result of looking up a request's idempotency key.
pub enum KeyLookup {
    Unused(UnusedKey),
    Used(KeyUsage),
}

pub enum KeyUsage {
    /// The stored response to the same request.
    Completed(StoredResponse),
    /// The same request completed earlier, and its webhook has since been deleted.
    ResponseErased,
    DifferentRequest,
}

/// A key with no idempotency record, or only an expired record that TTL has yet to delete.
pub struct UnusedKey {
    request: KeyedRequest,
    expired: Option<Stored<Sealed<IdempotencyRecord>>>,
}

/// The idempotency records and stored responses of API requests.
#[derive(Clone)]
pub struct IdempotencyRepository {
    pub(super) table: Arc<TypedTable>,
    pub(super) keys: KeyRepository,
    pub(super) webhooks: WebhookRepository,
}

impl IdempotencyRepository {
    pub async fn look_up_key(&self, request: &KeyedRequest, key: &SealingKey) -> Result<KeyLookup> {
        let stored =
            self.table.get_value::<Sealed<IdempotencyRecord>>(keys::build_idempotency_record_key(request)).await?;
        let idempotency_record = stored.as_ref().map(|sealed| key.open(sealed, request.scope)).transpose()?;
        let Some(idempotency_record) =
            idempotency_record.filter(|idempotency_record| self.table.now() <= idempotency_record.expires_at())
        else {
            return Ok(KeyLookup::Unused(UnusedKey { request: request.clone(), expired: stored }));
        };
        self.get_key_usage(request, &idempotency_record, key).await.map(KeyLookup::Used)
    }

    /// Calls `replace` with each response stored for `webhook`, including expired responses, and stores the result, if
    /// any.
    pub async fn replace_stored_responses(
        &self,
        webhook: WebhookId,
        key: &SealingKey,
        replace: impl Fn(StoredResponse) -> Option<StoredResponse>,
    ) -> Result<()> {
        let mut unread = Some(keys::build_stored_response_range());
        while let Some(range) = unread {
            let (partition, end) = (keys::build_attachments_partition(webhook), range.end().clone());
            let query = Query { partition, range: Some(range), order: Order::Ascending, limit: RESPONSE_PAGE_SIZE };
            let page = self.table.raw.query_items(query).await?;
            unread = get_next_page_start(&page).map(|start| start..=end);
            for item in page.items {
                let (item_key, expires) = (item.key.clone(), item.expires.map(|at| Time::from_millis(at * 1000)));
                let stored = Stored::<Sealed<StoredResponse>>::decode_item(item)?;
                let Some(response) = replace(key.open(&stored, webhook)?) else { continue };
                // Only another erasure can have written the item concurrently.
                let sealed = key.seal(&response, webhook, self.table.system.generate_random_bytes());
                self.table.compare_and_swap(item_key, &Stored::new_replacement(Some(stored), sealed), expires).await?;
            }
        }
        Ok(())
    }

    async fn get_key_usage(
        &self,
        request: &KeyedRequest,
        idempotency_record: &IdempotencyRecord,
        key: &SealingKey,
    ) -> Result<KeyUsage> {
        if !idempotency_record.matches_request(request) {
            return Ok(KeyUsage::DifferentRequest);
        }
        let Some(webhook) = self.webhooks.get(request.scope, idempotency_record.webhook).await? else {
            return Ok(KeyUsage::ResponseErased);
        };
        let Some(sealed) = self
            .table
            .get_value::<Sealed<StoredResponse>>(keys::build_stored_response_key(request, idempotency_record))
            .await?
        else {
            return Ok(KeyUsage::ResponseErased);
        };
        let secret = self.keys.open_destination(&webhook, key).await?.map(|destination| destination.secrets.current);
        Ok(KeyUsage::Completed(key.open(&sealed, idempotency_record.webhook)?.mask_stale_secret(secret.as_ref())))
    }
}

impl Transaction<'_> {
    /// Of two transactions that use the same key, only the first commits.
    pub fn save_idempotency_record(&mut self, unused: UnusedKey, response: &StoredResponse, key: &SealingKey) {
        let UnusedKey { request, expired } = unused;
        let system = &self.store.table.system;
        let idempotency_record = request.to_record(response.webhook, system.now());
        let sealed_record = Stored::new_replacement(
            expired,
            key.seal(&idempotency_record, request.scope, system.generate_random_bytes()),
        );
        let sealed_response = Stored::new(key.seal(response, response.webhook, system.generate_random_bytes()));
        let expires = Some(idempotency_record.expires_at());
        self.save_value(keys::build_idempotency_record_key(&request), &sealed_record, expires);
        self.save_value(keys::build_stored_response_key(&request, &idempotency_record), &sealed_response, expires);
    }
}
