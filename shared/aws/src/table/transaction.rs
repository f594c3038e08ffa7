//! Several conditional writes in one transaction.

use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use aws_sdk_dynamodb::types::{CancellationReason, Delete, Put, TransactWriteItem};
use taskhook_services::ports::{Expect, Unavailable, Write};

use super::attributes::{encode_number, from_item, from_key};
use super::{DynamoTable, HAS_REVISION, IS_ABSENT, convert_sdk_error};

const OPERATION: &str = "TransactWriteItems";
/// Cancellation reasons that mean a conflict with an earlier or concurrent write.
const CONFLICT_REASONS: [&str; 2] = ["ConditionalCheckFailed", "TransactionConflict"];
const THROTTLING_REASONS: [&str; 2] = ["ProvisionedThroughputExceeded", "ThrottlingError"];

impl DynamoTable {
    /// The SDK's retries reuse the first attempt's `ClientRequestToken`, so they do not conflict with that attempt.
    pub(super) async fn execute_transaction(&self, writes: Vec<Write>) -> Result<bool, Unavailable> {
        let items = writes.into_iter().map(|write| self.build_transaction_item(write)).collect();
        let Err(error) = self.client.transact_write_items().set_transact_items(Some(items)).send().await else {
            return Ok(true);
        };
        let Some(TransactWriteItemsError::TransactionCanceledException(cancelled)) = error.as_service_error() else {
            return Err(convert_sdk_error(OPERATION, error));
        };
        let reasons: Vec<_> = cancelled.cancellation_reasons().iter().filter_map(CancellationReason::code).collect();
        if reasons.iter().any(|reason| CONFLICT_REASONS.contains(reason)) {
            return Ok(false);
        }
        let is_throttled = reasons.iter().any(|reason| THROTTLING_REASONS.contains(reason));
        Err(Unavailable { is_throttled, ..Unavailable::new(OPERATION, error) })
    }

    fn build_transaction_item(&self, write: Write) -> TransactWriteItem {
        const COMPLETE: &str = "the table, the item and the condition are set";
        let entry = TransactWriteItem::builder();
        match write {
            Write::Put(item, expect) => {
                let put = Put::builder().table_name(&self.name).set_item(Some(from_item(item)));
                let put = match expect {
                    Expect::Absent => put.condition_expression(IS_ABSENT),
                    Expect::Revision(revision) => put
                        .condition_expression(HAS_REVISION)
                        .expression_attribute_values(":rev", encode_number(revision)),
                };
                entry.put(put.build().expect(COMPLETE)).build()
            }
            Write::Delete(key, revision) => {
                let delete = Delete::builder().table_name(&self.name).set_key(Some(from_key(key)));
                let delete = delete
                    .condition_expression(HAS_REVISION)
                    .expression_attribute_values(":rev", encode_number(revision));
                entry.delete(delete.build().expect(COMPLETE)).build()
            }
        }
    }
}
