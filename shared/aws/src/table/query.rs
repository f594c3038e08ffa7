//! Reading a range of one partition, of the table or of its index.

use aws_sdk_dynamodb::operation::query::builders::QueryFluentBuilder;
use aws_sdk_dynamodb::types::AttributeValue::S;
use taskhook_services::ports::{Order, Page, Query, Unavailable};

use super::attributes::Attributes;
use super::{DynamoTable, convert_sdk_error};

impl DynamoTable {
    pub(super) fn build_query(&self, partition_attribute: &str, query: Query) -> QueryFluentBuilder {
        let request = self
            .client
            .query()
            .table_name(&self.name)
            .scan_index_forward(query.order == Order::Ascending)
            .limit(query.limit.try_into().unwrap_or(i32::MAX))
            .expression_attribute_values(":partition", S(query.partition));
        match query.range.map(|range| range.into_inner()) {
            None => request.key_condition_expression(format!("{partition_attribute} = :partition")),
            Some((low, high)) => request
                .key_condition_expression(format!("{partition_attribute} = :partition AND sk BETWEEN :low AND :high"))
                .expression_attribute_values(":low", S(low))
                .expression_attribute_values(":high", S(high)),
        }
    }
}

/// Returns the first non-empty page, because callers resume from the last item that they received.
pub(super) async fn fetch_page<T>(
    request: QueryFluentBuilder,
    read: fn(&mut Attributes) -> T,
) -> Result<Page<T>, Unavailable> {
    let mut start_key = None;
    loop {
        let response = request.clone().set_exclusive_start_key(start_key).send().await;
        let response = response.map_err(|error| convert_sdk_error("Query", error))?;
        let items: Vec<_> = response.items.into_iter().flatten().map(|mut attributes| read(&mut attributes)).collect();
        start_key = response.last_evaluated_key.filter(|key| !key.is_empty());
        if !items.is_empty() || start_key.is_none() {
            return Ok(Page { items, has_more: start_key.is_some() });
        }
    }
}
