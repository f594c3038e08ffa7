//! Listing scopes from the index, and scanning the table.

use std::collections::BTreeSet;

use async_trait::async_trait;
use aws_sdk_dynamodb::operation::update_item::UpdateItemError;
use aws_sdk_dynamodb::types::AttributeValue::S;
use taskhook_rules::ids::Scope;
use taskhook_services::keys;
use taskhook_services::ports::{Directory, Item, Key, Order, Progress, Query, Unavailable};

use super::attributes::{Attributes, from_key, to_item, to_key};
use super::{DynamoTable, INDEX, convert_sdk_error};

#[async_trait]
impl Directory for DynamoTable {
    async fn list_scopes(&self, index_partition: &str) -> Result<BTreeSet<Scope>, Unavailable> {
        let query = Query { partition: index_partition.into(), range: None, order: Order::Ascending, limit: u32::MAX };
        let mut items = self.build_query("ix", query).index_name(INDEX).into_paginator().items().send();
        let mut scopes = BTreeSet::new();
        while let Some(key) = items.try_next().await.map_err(|error| convert_sdk_error("Query", error))? {
            scopes.extend(parse_key_scope(&key));
        }
        Ok(scopes)
    }

    async fn index_old_webhooks(&self, progress: &dyn Progress) -> Result<BTreeSet<Scope>, Unavailable> {
        let scan = self
            .client
            .scan()
            .table_name(&self.name)
            .consistent_read(true)
            .projection_expression("pk, sk, ix")
            .filter_expression("begins_with(sk, :webhook)")
            .expression_attribute_values(":webhook", S(keys::WEBHOOK_PREFIX.into()));
        let mut pages = scan.into_paginator().send();
        let mut scopes = BTreeSet::new();
        while let Some(page) = pages.try_next().await.map_err(|error| convert_sdk_error("Scan", error))? {
            progress.advance_steps(page.scanned_count as usize);
            for webhook in page.items.unwrap_or_default() {
                scopes.extend(parse_key_scope(&webhook));
                if !webhook.contains_key("ix") {
                    self.add_to_index(webhook).await?;
                }
            }
        }
        Ok(scopes)
    }

    /// Sealed values are inside compressed attributes, which no filter can read.
    async fn scan_sealed_items(&self, after: Option<Key>) -> Result<(Vec<Item>, Option<Key>), Unavailable> {
        let scan = self.client.scan().table_name(&self.name).consistent_read(true);
        let page = scan.set_exclusive_start_key(after.map(from_key)).send().await;
        let mut page = page.map_err(|error| convert_sdk_error("Scan", error))?;
        Ok((page.items.iter_mut().flatten().map(to_item).collect(), page.last_evaluated_key.as_mut().map(to_key)))
    }
}

impl DynamoTable {
    /// Sets only the index attribute, so it cannot overwrite a concurrent edit.
    async fn add_to_index(&self, key: Attributes) -> Result<(), Unavailable> {
        let update = self
            .client
            .update_item()
            .table_name(&self.name)
            .set_key(Some(key))
            .update_expression("SET ix = :partition")
            .expression_attribute_values(":partition", S(keys::ALL_WEBHOOKS.into()))
            // Without this condition, a webhook that was just deleted would be recreated as a partial item.
            .condition_expression("attribute_exists(pk)");
        let Err(error) = update.send().await else { return Ok(()) };
        match error.as_service_error() {
            Some(UpdateItemError::ConditionalCheckFailedException(_)) => Ok(()),
            _ => Err(convert_sdk_error("UpdateItem", error)),
        }
    }
}

fn parse_key_scope(key: &Attributes) -> Option<Scope> {
    keys::parse_scope(key.get("pk")?.as_s().ok()?)
}
