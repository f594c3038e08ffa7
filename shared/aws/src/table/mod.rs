//! The table in DynamoDB.

mod attributes;
mod batch;
mod directory;
mod query;
mod transaction;

use std::collections::BTreeSet;

use async_trait::async_trait;
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::operation::put_item::PutItemError;
use aws_sdk_dynamodb::types::ReturnValuesOnConditionCheckFailure::AllOld;
use taskhook_services::ports::{Expect, Insertion, Item, Key, Page, Put, Query, Table, Unavailable, Write};

use attributes::{encode_number, from_item, to_item, to_key};

const INDEX: &str = "unfinished";
const MAX_BATCH_READS: usize = 100;
const MAX_BATCH_WRITES: usize = 25;
const IS_ABSENT: &str = "attribute_not_exists(pk)";
const HAS_REVISION: &str = "rev = :rev";
/// Includes transaction conflicts, which also need only a retry after a delay.
const THROTTLING_CODES: [&str; 4] = [
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "ThrottlingException",
    "TransactionConflictException",
];

pub struct DynamoTable {
    client: Client,
    name: String,
}

impl DynamoTable {
    pub fn new(client: Client, name: impl Into<String>) -> Self {
        Self { client, name: name.into() }
    }
}

#[async_trait]
impl Table for DynamoTable {
    async fn get_items(&self, keys: Vec<Key>) -> Result<Vec<Item>, Unavailable> {
        let distinct = Vec::from_iter(BTreeSet::from_iter(keys));
        let mut items = Vec::new();
        for keys in distinct.chunks(MAX_BATCH_READS) {
            items.extend(self.get_batch(keys).await?);
        }
        Ok(items)
    }

    async fn put_item(&self, item: Item, expect: Expect) -> Result<Put, Unavailable> {
        let revision = item.revision;
        let request = self.client.put_item().table_name(&self.name).set_item(Some(from_item(item)));
        let request = match expect {
            Expect::Absent => request.condition_expression(IS_ABSENT),
            Expect::Revision(expected) => {
                request.condition_expression(HAS_REVISION).expression_attribute_values(":rev", encode_number(expected))
            }
        };
        let Err(error) = request.return_values_on_condition_check_failure(AllOld).send().await else {
            return Ok(Put::Done);
        };
        let Some(PutItemError::ConditionalCheckFailedException(rejection)) = error.as_service_error() else {
            return Err(convert_sdk_error("PutItem", error));
        };
        Ok(match rejection.item.clone().as_mut().map(to_item) {
            Some(found) if found.revision == revision => Put::Done,
            found => Put::Conflict(found),
        })
    }

    async fn insert_items(&self, items: Vec<Item>) -> Insertion {
        let mut all = Insertion::default();
        let mut items = items.into_iter();
        while items.len() > 0 {
            let batch = self.insert_batch(items.by_ref().take(MAX_BATCH_WRITES).collect()).await;
            all.written.extend(batch.written);
            all.error = batch.error.or(all.error);
        }
        all
    }

    async fn transact_writes(&self, writes: Vec<Write>) -> Result<bool, Unavailable> {
        self.execute_transaction(writes).await
    }

    async fn delete_items(&self, keys: Vec<Key>) -> Result<(), Unavailable> {
        for keys in keys.chunks(MAX_BATCH_WRITES) {
            self.delete_batch(keys).await?;
        }
        Ok(())
    }

    async fn query_items(&self, query: Query) -> Result<Page<Item>, Unavailable> {
        query::fetch_page(self.build_query("pk", query).consistent_read(true), to_item).await
    }

    async fn query_keys(&self, query: Query) -> Result<Page<Key>, Unavailable> {
        let request = self.build_query("pk", query).consistent_read(true).projection_expression("pk, sk");
        query::fetch_page(request, to_key).await
    }

    async fn query_index(&self, query: Query) -> Result<Page<Key>, Unavailable> {
        query::fetch_page(self.build_query("ix", query).index_name(INDEX), to_key).await
    }
}

fn convert_sdk_error<E>(operation: &'static str, error: SdkError<E>) -> Unavailable
where
    E: ProvideErrorMetadata + std::error::Error + Send + Sync + 'static,
{
    let is_throttled = error.code().is_some_and(|code| THROTTLING_CODES.contains(&code));
    Unavailable { is_throttled, ..Unavailable::new(operation, error) }
}
