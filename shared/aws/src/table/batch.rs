//! Batch calls, which may return HTTP 200 and still leave some items unprocessed.

use std::time::Duration;

use aws_sdk_dynamodb::types::{
    BatchStatementErrorCodeEnum as StatementError, BatchStatementRequest, DeleteRequest, KeysAndAttributes,
    WriteRequest,
};
use taskhook_services::ports::{Insertion, Item, Key, Unavailable};

use super::attributes::{from_key, list_attributes, to_item};
use super::{DynamoTable, convert_sdk_error};

const RETRY_DELAYS: [Duration; 6] = {
    let ms = Duration::from_millis;
    [ms(25), ms(50), ms(100), ms(200), ms(400), ms(800)]
};

impl DynamoTable {
    pub(super) async fn get_batch(&self, keys: &[Key]) -> Result<Vec<Item>, Unavailable> {
        let mut backoff = BatchBackoff::new("BatchGetItem");
        let mut remaining: Vec<_> = keys.iter().cloned().map(from_key).collect();
        let mut items = Vec::new();
        loop {
            let request = KeysAndAttributes::builder().set_keys(Some(remaining)).consistent_read(true);
            let request = request.build().expect("the keys are set");
            let response = self.client.batch_get_item().request_items(&self.name, request).send().await;
            let response = response.map_err(|error| convert_sdk_error(backoff.operation, error))?;
            for mut attributes in response.responses.unwrap_or_default().into_values().flatten() {
                items.push(to_item(&mut attributes));
            }
            remaining = response
                .unprocessed_keys
                .unwrap_or_default()
                .into_values()
                .flat_map(|remaining| remaining.keys)
                .collect();
            if remaining.is_empty() {
                return Ok(items);
            }
            backoff.wait_before_retry().await?;
        }
    }

    /// PartiQL's `INSERT` is the only batch write that has a condition: it fails if the key exists.
    pub(super) async fn insert_batch(&self, items: Vec<Item>) -> Insertion {
        const OPERATION: &str = "BatchExecuteStatement";
        let mut written = vec![false; items.len()];
        let statements = items.into_iter().map(|item| self.build_insert_statement(item)).collect();
        let error_to_report = match self.client.batch_execute_statement().set_statements(Some(statements)).send().await
        {
            Ok(output) => {
                for (is_written, response) in written.iter_mut().zip(output.responses()) {
                    *is_written = response.error.is_none();
                }
                // Only the code is kept, since DynamoDB's message may quote the item.
                let mut codes = output.responses().iter().filter_map(|response| response.error()?.code());
                codes.rfind(|code| !is_expected_error(code)).map(|code| Unavailable::new(OPERATION, code.as_str()))
            }
            Err(error) => Some(convert_sdk_error(OPERATION, error)).filter(|error| !error.is_throttled),
        };
        Insertion { written, error: error_to_report }
    }

    fn build_insert_statement(&self, item: Item) -> BatchStatementRequest {
        let (names, values): (Vec<_>, Vec<_>) =
            list_attributes(item).map(|(name, value)| (format!("'{name}':?"), value)).unzip();
        BatchStatementRequest::builder()
            .statement(format!("INSERT INTO \"{}\" VALUE {{{}}}", self.name, names.join(",")))
            .set_parameters(Some(values))
            .build()
            .expect("the statement is set")
    }

    pub(super) async fn delete_batch(&self, keys: &[Key]) -> Result<(), Unavailable> {
        let mut backoff = BatchBackoff::new("BatchWriteItem");
        let mut remaining: Vec<_> = keys.iter().cloned().map(build_delete_request).collect();
        loop {
            let response = self.client.batch_write_item().request_items(&self.name, remaining).send().await;
            let response = response.map_err(|error| convert_sdk_error(backoff.operation, error))?;
            remaining = response.unprocessed_items.unwrap_or_default().into_values().flatten().collect();
            if remaining.is_empty() {
                return Ok(());
            }
            backoff.wait_before_retry().await?;
        }
    }
}

struct BatchBackoff {
    operation: &'static str,
    retry_count: usize,
}

impl BatchBackoff {
    fn new(operation: &'static str) -> Self {
        Self { operation, retry_count: 0 }
    }

    async fn wait_before_retry(&mut self) -> Result<(), Unavailable> {
        let exhausted = || Unavailable::throttled(self.operation, "DynamoDB kept leaving keys unprocessed");
        tokio::time::sleep(*RETRY_DELAYS.get(self.retry_count).ok_or_else(exhausted)?).await;
        self.retry_count += 1;
        Ok(())
    }
}

/// Whether a statement failed only because its item already exists or the table is throttled.
fn is_expected_error(code: &StatementError) -> bool {
    use StatementError::*;
    matches!(
        code,
        DuplicateItem | ProvisionedThroughputExceeded | RequestLimitExceeded | ThrottlingError | TransactionConflict
    )
}

fn build_delete_request(key: Key) -> WriteRequest {
    let delete = DeleteRequest::builder().set_key(Some(from_key(key))).build().expect("the key is set");
    WriteRequest::builder().delete_request(delete).build()
}
